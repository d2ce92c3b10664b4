//! The far end of a webhook.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::http::header::{LOCATION, RETRY_AFTER};
use axum::response::{IntoResponse, Response};
use serde_json::Value;

use super::server::{Server, Shared};

/// Records every request and answers with a status that can be changed. Dropping it stops the server.
pub struct WebhookReceiver {
    log: Arc<Shared<Log>>,
    server: Server,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Received {
    /// With the query.
    pub path: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: String,
    /// What the receiver answered.
    pub status: u16,
}

struct Log {
    status: StatusCode,
    retry_after: Option<u32>,
    requests: Vec<Received>,
}

impl WebhookReceiver {
    pub async fn start() -> Self {
        let log = Arc::new(Shared::new(Log { status: StatusCode::OK, retry_after: None, requests: Vec::new() }));
        let served = Arc::clone(&log);
        Self { log, server: Server::start(move |request| record(Arc::clone(&served), request)).await }
    }

    pub fn url(&self) -> String {
        format!("{}/hook", self.server.url)
    }

    /// A redirect points back at this receiver.
    pub fn set_status(&self, status: u16) {
        self.log.lock().status = StatusCode::from_u16(status).expect("an HTTP status has three digits");
    }

    /// In seconds, for every reply from now on.
    pub fn set_retry_after(&self, secs: u32) {
        self.log.lock().retry_after = Some(secs);
    }

    /// Refused ones too, oldest first.
    pub fn requests(&self) -> Vec<Received> {
        self.log.lock().requests.clone()
    }

    /// Returns the requests once they meet the condition. Has no deadline.
    pub async fn wait_for(&self, mut condition: impl FnMut(&[Received]) -> bool) -> Vec<Received> {
        self.log.wait_until(|| condition(&self.requests())).await;
        self.requests()
    }
}

impl Received {
    /// `Null` if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

async fn record(log: Arc<Shared<Log>>, request: Request) -> Response {
    let path = request.uri().to_string();
    let headers = (request.headers().iter())
        .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned()))
        .collect();
    let Ok(body) = String::from_request(request, &()).await else { return StatusCode::BAD_REQUEST.into_response() };
    let (status, retry_after) = log.change(|log| {
        log.requests.push(Received { path, headers, body, status: log.status.as_u16() });
        (log.status, log.retry_after)
    });
    let pause = retry_after.map(|secs| [(RETRY_AFTER, secs.to_string())]);
    (status, status.is_redirection().then_some([(LOCATION, "/moved")]), pause, ()).into_response()
}
