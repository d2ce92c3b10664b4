//! The messages that the proxy itself sends to the client.

use serde_json::{Value, json};

use super::Line;
use super::message::{Addressee, Id, Refusal};

/// Clients show a tool's result to the model, and need not show it an error of the protocol.
///
/// Modern clients insist on `resultType`. Some check `structuredContent` even in a failure, so there is none.
pub fn result(id: &Id, text: &str, is_error: bool) -> Line {
    let result = json!({"resultType": "complete", "isError": is_error, "content": [{"type": "text", "text": text}]});
    line(response(id.json(), "result", &result))
}

pub fn refusal(refusal: &Refusal) -> Option<Line> {
    let error = json!({"code": refusal.code, "message": format!("signoff did not forward this: {}", refusal.cause)});
    let to = |id: &Id| response(id.json(), "error", &error);
    Some(line(match &refusal.whom {
        Addressee::Nobody => return None,
        Addressee::Batch(ids) if ids.is_empty() => return None,
        Addressee::Batch(ids) => format!("[{}]", ids.iter().map(to).collect::<Vec<_>>().join(",")),
        Addressee::Request(id) => to(id),
        Addressee::Unknown => response("null", "error", &error),
    }))
}

pub fn progress(token: &Id, progress: f64, message: &str) -> Line {
    let params = format!(r#"{{"progressToken":{},"progress":{progress},"message":{}}}"#, token.json(), json!(message));
    line(format!(r#"{{"jsonrpc":"2.0","method":"notifications/progress","params":{params}}}"#))
}

/// Written out so that the id keeps every digit.
fn response(id: &str, key: &str, value: &Value) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"{key}":{value}}}"#)
}

pub fn line(json: String) -> Line {
    (json + "\n").into_bytes()
}
