//! The style sheets, the script and the icon.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};

const STYLES: &str =
    concat!(include_str!("../../../templates/web/base.css"), include_str!("../../../templates/web/pages.css"));

const FILES: [(&str, &str, &str); 3] = [
    ("inbox.css", "text/css; charset=utf-8", STYLES),
    ("inbox.js", "text/javascript; charset=utf-8", include_str!("../../../templates/web/inbox.js")),
    ("icon.svg", "image/svg+xml", include_str!("../../../templates/web/icon.svg")),
];

/// Part of each file's address, so that a browser can keep them and still sees an upgrade.
pub static VERSION: LazyLock<String> = LazyLock::new(|| {
    hex::encode(&FILES.iter().fold(Sha256::new(), |hash, (.., text)| hash.chain_update(text)).finalize()[..6])
});

pub async fn serve(Path(name): Path<String>) -> Response {
    let Some((_, kind, text)) = FILES.into_iter().find(|(known, ..)| *known == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, text).into_response()
}
