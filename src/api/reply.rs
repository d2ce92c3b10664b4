use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use super::Problem;

pub type Answer = Result<Reply, Problem>;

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
