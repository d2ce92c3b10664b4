//! Reading a request's body, within limits on its size and time.

use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use futures_util::StreamExt;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::Problem;
use super::extract::invalid_field;

pub const LARGEST_BODY: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(30);

/// A JSON object, whatever content type it is sent with.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let is_compressed = request.headers().get(header::CONTENT_ENCODING).is_some_and(|name| name != "identity");
        let bytes = read_body(request.into_body(), LARGEST_BODY).await?;
        // A byte order mark selects UTF-16. Without one, UTF-16 passes for UTF-8 with NULs in it.
        let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
        if has_errors || text.contains('\0') {
            return Err(malformed(if is_compressed {
                "the body is compressed; send it with no Content-Encoding"
            } else {
                "the body is not UTF-8 text; send it as UTF-8"
            }));
        }
        parse(&text).map(Self)
    }
}

pub async fn read_body(body: axum::body::Body, largest: usize) -> Result<Vec<u8>, Problem> {
    let too_large =
        || Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", format!("the body is over {largest} bytes"));
    if body.size_hint().lower() > largest as u64 {
        return Err(too_large());
    }
    let read = async {
        let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|error| Problem::new(StatusCode::BAD_REQUEST, "bad_body", error))?;
            if bytes.len() + chunk.len() > largest {
                return Err(too_large());
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    };
    tokio::time::timeout(PATIENCE, read).await.unwrap_or_else(|_| {
        let detail = format!("the body did not arrive within {} s", PATIENCE.as_secs());
        Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "too_slow", detail))
    })
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Problem> {
    // Serde would also fill a struct from an array, by position.
    match text.trim_start().chars().next() {
        Some('{') => {}
        Some(other) => return Err(malformed(format!("the body must be a JSON object, but starts with `{other}`"))),
        None => return Err(malformed("the body is empty; send a JSON object")),
    }
    serde_json::from_str(text).map_err(|error| {
        // Tracking the path slows parsing down, so it is done only to explain a failure.
        // Serde also calls a number in place of a word, or one out of range, a syntax error.
        let is_json = serde_json::from_str::<IgnoredAny>(text).is_ok();
        match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text)) {
            Err(traced) if is_json => invalid_field(&traced.path().to_string(), &error.to_string()).into(),
            _ => malformed(format!("the body is not valid JSON: {error}{}", hint(text, &error))),
        }
    })
}

/// Serde's message gives only the place of these common faults.
fn hint(text: &str, error: &serde_json::Error) -> &'static str {
    let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    match line.as_bytes().get(error.column().saturating_sub(1)..).unwrap_or_default() {
        [b'N', b'a', b'N', ..] | [b'I', b'n', b'f', ..] => "; JSON has no NaN or Infinity",
        [b'/', b'/' | b'*', ..] => "; JSON has no comments",
        _ if error.to_string().starts_with("key must be") => "; use double quotes, and check that the shell keeps them",
        _ => "",
    }
}

fn malformed(detail: impl ToString) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, "malformed_json", detail)
}
