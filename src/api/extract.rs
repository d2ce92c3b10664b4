//! Reading requests and writing replies, with every refusal as a [`Problem`] that names its field.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::IntoParams;

use super::Problem;
use crate::kernel::{Caller, Error, Kernel};

const LONGEST_WAIT_SECS: f64 = 300.0;
const LONGEST_PAGE: usize = 1000;
const BODY_PATIENCE: Duration = Duration::from_secs(30);

pub type Answer = Result<Reply, Problem>;

/// The caller behind the bearer token.
pub struct Authenticated(pub Arc<Caller>);

impl FromRequestParts<Kernel> for Authenticated {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, kernel: &Kernel) -> Result<Self, Problem> {
        // A widget's token is short-lived and stored, so the layer that knows it has looked it up.
        if let Some(caller) = parts.extensions.get::<Arc<Caller>>() {
            return Ok(Self(caller.clone()));
        }
        let caller = match bearer(&parts.headers) {
            Some(token) => kernel.settings().authenticate(token).ok_or("this token is not known"),
            None => Err("send the header `Authorization: Bearer <token>`"),
        };
        caller.map(Self).map_err(|detail| Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", detail))
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = std::str::from_utf8(headers.get(header::AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// A JSON object, whatever content type it is sent with.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let too_slow = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "too_slow", "the body did not arrive within 30 s");
        let bytes = tokio::time::timeout(BODY_PATIENCE, Bytes::from_request(request, state)).await.map_err(too_slow)?;
        let bytes = bytes.map_err(|rejection| match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => Problem::new(rejection.status(), "too_large", "the body is over 1 MiB"),
            status => Problem::new(status, "bad_body", rejection.body_text()),
        })?;
        let malformed = |detail: String| Problem::new(StatusCode::BAD_REQUEST, "malformed_json", detail);
        let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
        if has_errors {
            return Err(malformed("the body is not UTF-8 text; save it as UTF-8".into()));
        }
        // Serde would also fill a struct from an array, by position.
        if !text.trim_start().starts_with('{') {
            return Err(malformed("the body must be a JSON object".into()));
        }
        serde_json::from_str(&text).map(Self).map_err(|error| {
            // Tracking the path slows parsing down, so it is done only to explain a failure.
            // Serde also calls a number in place of a word, or one out of range, a syntax error.
            let is_json = serde_json::from_str::<IgnoredAny>(&text).is_ok();
            match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(&text)) {
                Err(traced) if is_json => invalid_field(&traced.path().to_string(), &error.to_string()).into(),
                _ => malformed(format!("the body is not valid JSON: {error}")),
            }
        })
    }
}

/// A missing or repeated field is named only in serde's message.
fn invalid_field(path: &str, message: &str) -> Error {
    Error::invalid(if path == "." { message.split('`').nth(1).unwrap_or("body") } else { path }, message)
}

/// The query string.
pub struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Query::try_from_uri(&parts.uri).map(|Query(params)| Self(params)).map_err(|rejection| {
            // The text reads "<what failed>: <parameter>: <why>", with no parameter where one is repeated.
            let text = rejection.body_text();
            let fault = text.split_once(": ").map_or(&*text, |(_, fault)| fault);
            let (path, message) = fault.split_once(": ").unwrap_or((".", fault));
            invalid_field(path, message).into()
        })
    }
}

/// The variable parts of the path.
pub struct Segments<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Segments<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let invalid = |detail| Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid_path", detail);
        Path::from_request_parts(parts, state)
            .await
            .map(|Path(segments)| Self(segments))
            .map_err(|rejection| invalid(rejection.body_text()))
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Wait {
    /// Hold the call until the request closes, for this many seconds and at most 300.
    #[serde(default, deserialize_with = "seconds")]
    #[param(value_type = Option<f64>, minimum = 0)]
    wait: Duration,
}

fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let secs = String::deserialize(deserializer)?.parse::<f64>().ok().filter(|secs| *secs >= 0.0);
    secs.map(|secs| Duration::from_secs_f64(secs.abs().min(LONGEST_WAIT_SECS)))
        .ok_or_else(|| serde::de::Error::custom("must be a number of seconds, such as 30"))
}

impl Wait {
    pub fn patience(&self) -> Duration {
        self.wait
    }
}

/// Checks a list's `cursor` and `limit`.
pub fn paging(cursor: Option<&str>, limit: Option<usize>) -> Result<(Option<i64>, usize), Error> {
    let cursor = cursor.filter(|cursor| !cursor.is_empty()).map(str::parse).transpose();
    let cursor = cursor.map_err(|_| Error::invalid("cursor", "pass back the `next` of the page before"))?;
    match limit.unwrap_or(100) {
        0 => Err(Error::invalid("limit", "must be at least 1")),
        limit => Ok((cursor, limit.min(LONGEST_PAGE))),
    }
}

/// For a list that is short enough to be read whole.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    #[param(minimum = 1)]
    limit: Option<usize>,
    cursor: Option<String>,
}

impl Paging {
    /// One page of the list, and the cursor of the next.
    pub fn cut<T>(&self, all: Vec<T>) -> Result<(Vec<T>, Option<String>), Error> {
        let (cursor, limit) = paging(self.cursor.as_deref(), self.limit)?;
        let start = cursor.unwrap_or(0).unsigned_abs() as usize;
        let next = Some(start.saturating_add(limit)).filter(|next| *next < all.len());
        Ok((all.into_iter().skip(start).take(limit).collect(), next.map(|next| next.to_string())))
    }
}

/// A JSON reply, written out at once so that it can borrow from the handler.
pub struct Reply(StatusCode, Vec<u8>);

impl Reply {
    pub fn ok(value: &impl Serialize) -> Self {
        Self::with(StatusCode::OK, value)
    }

    pub fn with(status: StatusCode, value: &impl Serialize) -> Self {
        let mut json = Vec::with_capacity(2048);
        serde_json::to_writer(&mut json, value).expect("a reply has only text for keys");
        Self(status, json)
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let mut response = Response::new(self.1.into());
        *response.status_mut() = self.0;
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        response
    }
}
