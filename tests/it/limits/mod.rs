//! Input past each limit in `docs/limits.md`. The daemon must refuse it, stay under a cap on memory and go on serving.
#![cfg(target_os = "linux")]

pub mod confined;
mod crowds;
mod sizes;
mod slow_clients;
mod templates;
mod wire;

use confined::Confined;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use wire::Wire;

use crate::support::{Api, Setup};

/// Everything that takes a body: a path, its token and the most that it takes.
const DOORS: [(&str, &str, usize); 3] = [
    ("/v1/gate", "agent", 1 << 20),
    ("/v1/widget/tokens", "shop", 1 << 20),
    ("/approvals/sign-in", "nobody", 64 << 10),
];

/// A whole approval, through this agent's token.
async fn assert_serves(agent: &Api) {
    let operator = Api { token: "anna-secret".into(), ..agent.clone() };
    let approval = agent.ask(json!({"tool": "afterwards"})).await;
    assert_eq!(operator.vote(&approval, true).await.expect(200)["status"], "approved");
}

/// Enough of the largest requests to fill any socket's buffers.
async fn ask_large(agent: &Api) -> Vec<Value> {
    let call = json!({"tool": "upload", "details": {"text": " ".repeat(1_000_000)}}).to_string();
    stream::iter(0..8).then(|_| agent.ask(&call)).collect().await
}
