//! Crashes, failing messengers and a failing disk.

mod checker;
mod disk;
mod run;
mod story;
