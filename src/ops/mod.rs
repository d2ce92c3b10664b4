//! Setting up and looking after a daemon.

pub mod backup;
mod chores;
mod deafness;
pub mod doctor;
pub mod init;
mod metrics;
mod reloading;
mod retention;

use axum::Router;
use axum::routing::get;

pub(crate) use chores::run_chores;
pub use reloading::{reload, vet};

use crate::kernel::Kernel;

pub fn router(kernel: Kernel) -> Router {
    Router::new().route("/metrics", get(metrics::serve)).with_state(kernel)
}
