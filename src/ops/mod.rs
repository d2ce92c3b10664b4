//! Setting up and looking after a daemon.

use axum::Router;

use crate::kernel::Kernel;

pub fn router(_: Kernel) -> Router {
    Router::new()
}
