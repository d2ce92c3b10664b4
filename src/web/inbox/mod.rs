//! The operators' pages. They hold no rule: each calls the kernel as the token that is signed in.

mod assets;
mod attempts;
mod audit;
mod bulk_deny;
mod channels;
mod chart;
mod detail;
mod fields;
mod frame;
mod grants;
mod history;
mod page;
mod people;
mod queue;
mod render;
mod search;
mod session;
mod sign_in;
mod stream;
mod summary;
mod test_card;

use std::sync::Arc;

use axum::routing::{get, post};
use axum::{Extension, Router, middleware};

pub use session::sign_in_link;

use crate::kernel::Kernel;

/// No page lies deeper than one step below `/approvals`, which the cookie's default path relies on.
pub(super) fn router(kernel: Kernel) -> Router {
    Router::new()
        .route("/approvals", get(queue::show))
        .route("/approvals/", get(async || page::Go::to("")))
        .route("/approvals/sign-in", get(sign_in::show).post(sign_in::submit))
        .route("/approvals/enter", get(sign_in::show_link).post(sign_in::use_link))
        .route("/approvals/sign-out", post(sign_in::sign_out))
        .route("/approvals/stream", get(stream::follow))
        .route("/approvals/deny", get(bulk_deny::confirm).post(bulk_deny::deny))
        .route("/approvals/history", get(history::show))
        .route("/approvals/export", get(audit::export))
        .route("/approvals/verify", post(audit::verify))
        .route("/approvals/grants", get(grants::show).post(grants::revoke))
        .route("/approvals/people", get(people::show).post(people::change))
        .route("/approvals/channels", get(channels::show).post(channels::retry))
        .route("/approvals/{id}", get(detail::show).post(detail::decide))
        .route_layer(middleware::from_fn_with_state(kernel.clone(), frame::surround))
        .route("/approvals/assets/{name}", get(assets::serve))
        .route_layer(Extension(Arc::new(attempts::Attempts::default())))
        .route_layer(Extension(Arc::new(audit::Chain::default())))
        .with_state(kernel)
}
