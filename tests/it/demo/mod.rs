mod command;
mod widget;
