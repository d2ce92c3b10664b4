//! The inbox and the widget.

use axum::Router;

use crate::kernel::Kernel;

/// Puts the pages beside the API.
pub fn mount(api: Router, _: Kernel) -> Router {
    api
}
