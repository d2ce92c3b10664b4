//! The HTTP API. Handlers read the request, call the kernel and shape its answer.

mod approvals;
mod audit;
mod body;
mod directory;
mod events;
mod extract;
mod gate;
mod health;
mod openapi;
mod operations;
mod paging;
mod problem;
mod reply;
mod waiting;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;

pub use body::{Body, LARGEST_BODY, read_body};
pub use extract::{Authenticated, Params, Segments, bearer};
pub use problem::Problem;
pub use reply::{Answer, Reply};
pub use waiting::{Crowded, MayStay};

use crate::kernel::Kernel;

pub fn router(kernel: Kernel) -> Router {
    operations::routes()
        .route("/openapi.json", get(async || Reply::ok(&openapi::document())))
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "not_found", "there is no such path; see /openapi.json"))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", "this path does not take this method")
        })
        .with_state(kernel)
}
