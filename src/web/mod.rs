//! The inbox and the widget.

mod inbox;
pub(crate) mod widget;

use axum::Router;

pub use inbox::sign_in_link;

use crate::kernel::Kernel;

/// Puts the pages beside the API.
pub fn mount(api: Router, kernel: Kernel) -> Router {
    widget::mount(api.merge(inbox::router(kernel.clone())), kernel)
}
