//! The inbox and the widget, over HTTP.
