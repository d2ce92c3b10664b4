//! One HTTP call from start to end: reading its parameters, applying a fault, and holding a long poll.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Form, FromRequest, Multipart, Query};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use axum::response::{Html, IntoResponse, Response};
use serde_json::{Map, Value};
use tokio::time::{Instant, timeout_at};

use super::server::{Shared, broken_connection};
use super::world::World;
use super::{Call, Fault, SimFile};
use crate::payload;

#[derive(Default)]
pub(super) struct Request {
    pub path: String,
    pub authorization: String,
    pub is_json: bool,
    /// From the query and the body together.
    pub params: Map<String, Value>,
    pub file: Option<SimFile>,
    /// Rises with each call of one kind.
    pub serial: usize,
    /// False once a long poll's time is up.
    pub may_wait: bool,
    uri: String,
}

pub(super) enum Answer {
    Reply {
        status: u16,
        body: Value,
        retry_after: Option<u32>,
    },
    /// Nothing yet: ask again after each change, for this many seconds.
    Wait(i64),
}

impl Answer {
    pub fn new(status: u16, body: Value) -> Self {
        Self::Reply { status, body, retry_after: None }
    }
}

impl Request {
    /// The last segment of the path.
    pub fn method(&self) -> &str {
        self.path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.params.get(name).map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    }

    pub fn integer(&self, name: &str) -> Option<i64> {
        self.params.get(name).and_then(payload::integer)
    }

    /// A structure may come as JSON, or as a string that holds JSON.
    pub fn json(&self, name: &str) -> Value {
        self.text(name).and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
    }

    async fn read(raw: axum::extract::Request) -> Option<Self> {
        let headers = raw.headers();
        let header = move |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let content_type = header(CONTENT_TYPE).to_owned();
        let mut request = Self {
            path: raw.uri().path().to_owned(),
            uri: raw.uri().to_string(),
            authorization: header(AUTHORIZATION).to_owned(),
            is_json: content_type.starts_with("application/json"),
            params: Query::try_from_uri(raw.uri()).ok()?.0,
            may_wait: true,
            ..Self::default()
        };
        if request.is_json {
            let body = String::from_request(raw, &()).await.ok()?;
            if !body.is_empty() {
                request.params.extend(serde_json::from_str::<Map<_, _>>(&body).ok()?);
            }
        } else if content_type.starts_with("application/x-www-form-urlencoded") {
            request.params.extend(Form::<Map<_, _>>::from_request(raw, &()).await.ok()?.0);
        } else if content_type.starts_with("multipart/form-data") {
            let mut parts = Multipart::from_request(raw, &()).await.ok()?;
            while let Some(part) = parts.next_field().await.ok()? {
                match part.file_name().map(str::to_owned) {
                    Some(name) => request.file = Some(SimFile { name, content: part.bytes().await.ok()?.into() }),
                    None => drop(request.params.insert(part.name()?.to_owned(), part.text().await.ok()?.into())),
                }
            }
        }
        Some(request)
    }
}

pub(super) async fn serve(world: Arc<Shared<World>>, raw: axum::extract::Request) -> Response {
    let Some(mut request) = Request::read(raw).await else { return StatusCode::BAD_REQUEST.into_response() };
    let (mut changes, started) = (world.subscribe(), Instant::now());
    let (mut is_new, mut loses_reply) = (true, false);
    loop {
        changes.mark_unchanged();
        let step = advance(&mut world.lock(), &mut request, is_new, &mut loses_reply);
        // A poll that merely goes on waiting wakes nobody, or two of them would wake each other for ever.
        if std::mem::take(&mut is_new) || !matches!(step, Step::Wait(_)) {
            world.wake();
        }
        match step {
            Step::Respond(_) if loses_reply => return broken_connection(),
            Step::Respond(response) => return response,
            Step::Hang { releases } => world.wait_until(|| world.lock().traffic.releases > releases).await,
            Step::Wait(wait) => request.may_wait = timeout_at(started + wait, changes.changed()).await.is_ok(),
        }
    }
}

enum Step {
    Respond(Response),
    Wait(Duration),
    Hang { releases: usize },
}

/// Counting and acting share one lock, so whoever sees a call counted also sees what it did.
fn advance(world: &mut World, request: &mut Request, is_new: bool, loses_reply: &mut bool) -> Step {
    let (dialect, call) = (world.dialect, world.dialect.call(request));
    if is_new {
        request.serial = count(world, call, request.method());
    }
    let fault = if *loses_reply { None } else { world.traffic.next_fault(call) };
    *loses_reply |= fault == Some(Fault::LostReply);
    let answer = match fault {
        None | Some(Fault::LostReply) => dialect.answer(world, request),
        Some(Fault::RateLimited(secs)) => dialect.rate_limited(secs),
        Some(Fault::ServerError) => dialect.server_error(),
        Some(Fault::Reply(status, body)) => Answer::new(status, body),
        Some(Fault::Garbage) => return Step::Respond(garbage(request)),
        Some(Fault::Disconnect) => return Step::Respond(broken_connection()),
        Some(Fault::Hang) => return Step::Hang { releases: world.traffic.releases },
    };
    match answer {
        Answer::Wait(secs) => Step::Wait(Duration::from_secs(secs.unsigned_abs())),
        Answer::Reply { status, body, retry_after } => {
            let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
            let retry_after = retry_after.map(|secs| [(RETRY_AFTER, secs.to_string())]);
            Step::Respond((status, retry_after, Json(body)).into_response())
        }
    }
}

fn count(world: &mut World, call: Call, method: &str) -> usize {
    *world.traffic.by_method.entry(method.to_lowercase()).or_default() += 1;
    let count = world.traffic.by_call.entry(call).or_default();
    *count += 1;
    *count
}

/// Not a 5xx, after which teloxide would sleep.
fn garbage(request: &Request) -> Response {
    let page = format!("<h1>Access denied</h1><p>{}</p><p>{}</p>", request.uri, request.authorization);
    (StatusCode::FORBIDDEN, Html(page)).into_response()
}
