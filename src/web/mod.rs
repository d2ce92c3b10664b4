//! The inbox and the widget.

mod inbox;
pub(crate) mod widget;

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use sha2::{Digest, Sha256};

pub use inbox::sign_in_link;

use crate::approval::Payload;
use crate::kernel::Kernel;
use crate::payload::{Json, Row};

/// Puts the pages beside the API.
pub fn mount(api: Router, kernel: Kernel) -> Router {
    // A fallback, so that the demo can put its own page at `/`. Relative, for a proxy's path prefix.
    let bare_address = Router::new().route("/", get(Redirect::to("approvals"))).fallback_service(api.clone());
    api.fallback_service(bare_address).merge(inbox::router(kernel)).merge(widget::router())
}

fn rows(payload: &Payload) -> Vec<Row> {
    Json::parse(payload).unwrap_or_else(|_| Json::String(payload.as_str().into())).rows()
}

/// Ties a pass to a value, and is no help in guessing either.
fn salted(secret: &str, value: &[u8]) -> String {
    hex::encode(Sha256::new().chain_update(secret).chain_update(value).finalize())
}
