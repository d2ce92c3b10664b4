//! The widget for a site's own chat: its script, its tokens and its cards.

mod access;
pub(crate) mod cards;
pub(crate) mod token;

use std::sync::LazyLock;

use axum::Router;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;

pub use access::Entrance;

pub(super) fn router() -> Router {
    Router::new().route("/widget.js", get(script))
}

/// Joins the modules and the styles into one classic script, which any site can load with no CORS and no build.
fn bundle() -> String {
    let modules = [
        include_str!("../../../templates/widget/words.js"),
        include_str!("../../../templates/widget/card.js"),
        include_str!("../../../templates/widget/session.js"),
        include_str!("../../../templates/widget/element.js"),
    ];
    let lines = modules.into_iter().flat_map(str::lines).filter(|line| !line.starts_with("import "));
    let code = lines.map(|line| line.strip_prefix("export ").unwrap_or(line)).collect::<Vec<_>>().join("\n");
    let styles = serde_json::Value::from(include_str!("../../../templates/widget/widget.css")).to_string();
    format!("(() => {{\n\"use strict\";\n{}\n}})();\n", code.replace("\"widget.css\"", &styles))
}

async fn script() -> impl IntoResponse {
    static SCRIPT: LazyLock<String> = LazyLock::new(bundle);
    let headers = [
        (header::CONTENT_TYPE, "text/javascript; charset=utf-8"),
        (header::CACHE_CONTROL, "max-age=300"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, SCRIPT.as_str())
}
