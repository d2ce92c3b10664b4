//! The widget for a site's own chat.

use axum::Router;

use crate::kernel::Kernel;

pub(super) fn mount(router: Router, _: Kernel) -> Router {
    router
}
