//! The inbox and the widget.

mod pass;
mod widget;

use axum::Router;

pub use pass::sign_in_link;

use crate::kernel::Kernel;

/// Puts the pages beside the API.
pub fn mount(router: Router, kernel: Kernel) -> Router {
    widget::mount(router, kernel)
}
