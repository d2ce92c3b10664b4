//! Lets widget tokens, and the sites in `widget.origins`, make the widget's three calls and no other.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;

use super::token::{PREFIX, Pass};
use crate::api::{Problem, bearer};
use crate::kernel::{Caller, Error, Kernel};

const EVENTS: &str = "/v1/events";

/// The daemon's routes, with and without the widget's checks. As a layer, those would slow every other call down.
#[derive(Clone)]
pub struct Entrance {
    direct: Router,
    for_widget: Router,
}

impl Entrance {
    pub fn new(routes: Router, kernel: Kernel) -> Self {
        let for_widget = Router::new().fallback_service(routes.clone()).layer(from_fn_with_state(kernel, admit));
        Self { direct: routes, for_widget }
    }

    pub fn routes_for<B>(&self, request: &Request<B>) -> &Router {
        if secret_of(request).is_some() || is_widget_preflight(request) { &self.for_widget } else { &self.direct }
    }
}

fn secret_of<B>(request: &Request<B>) -> Option<&str> {
    bearer(request.headers())?.strip_prefix(PREFIX)
}

async fn admit(State(kernel): State<Kernel>, request: Request, next: Next) -> Response {
    let is_listed = |origin: &&HeaderValue| kernel.settings().config.widget_origins.iter().any(|own| own == *origin);
    let origin = request.headers().get(header::ORIGIN).filter(is_listed).cloned();
    let mut response = match secret_of(&request).map(str::to_owned) {
        Some(secret) => serve(&kernel, secret, request, next).await.into_response(),
        None => preflight(origin.is_some()),
    };
    let headers = response.headers_mut();
    headers.extend(origin.map(|origin| (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin)));
    headers.append(header::VARY, HeaderValue::from_static("origin"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

fn is_widget_call(method: &str, path: &str) -> bool {
    match method {
        "GET" => [EVENTS, "/v1/widget/cards"].contains(&path),
        "POST" => path.strip_prefix("/v1/approvals/").is_some_and(|id| id != "roles" && !id.contains('/')),
        _ => false,
    }
}

fn is_widget_preflight<B>(request: &Request<B>) -> bool {
    let wanted = || request.headers().get(header::ACCESS_CONTROL_REQUEST_METHOD)?.to_str().ok();
    request.method() == Method::OPTIONS && wanted().is_some_and(|method| is_widget_call(method, request.uri().path()))
}

fn preflight(is_listed: bool) -> Response {
    if !is_listed {
        let detail = "add this site to `widget.origins` in the config";
        return Problem::new(StatusCode::FORBIDDEN, "origin_not_allowed", detail).into_response();
    }
    let headers = [
        (header::ACCESS_CONTROL_ALLOW_HEADERS, "authorization, content-type, last-event-id"),
        (header::ACCESS_CONTROL_MAX_AGE, "600"),
    ];
    (StatusCode::NO_CONTENT, headers).into_response()
}

async fn serve(kernel: &Kernel, secret: String, mut request: Request, next: Next) -> Result<Response, Problem> {
    let found = Pass::find(kernel, secret).await?.and_then(|pass| Some((pass.caller(&kernel.settings())?, pass)));
    let detail = "this widget token has expired or is not known; get a new one from POST /v1/widget/tokens";
    let (caller, pass) = found.ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", detail))?;
    if !is_widget_call(request.method().as_str(), request.uri().path()) {
        return Err(Error::Forbidden("a widget token can only list its cards, follow events and answer").into());
    }
    let is_stream = request.uri().path() == EVENTS;
    let caller = Arc::new(caller);
    request.extensions_mut().insert(caller.clone());
    let response = next.run(request).await;
    if !is_stream || !response.status().is_success() {
        return Ok(response);
    }
    let end = lapse(kernel.clone(), pass, caller);
    Ok(response.map(|events| Body::from_stream(events.into_data_stream().take_until(end))))
}

/// Returns when the pass expires, or a reloaded config changes what it stands for.
async fn lapse(kernel: Kernel, pass: Pass, caller: Arc<Caller>) {
    let mut reloads = kernel.reloads();
    tokio::select! {
        () = kernel.clock().sleep_until(pass.expires_at()) => {}
        _ = reloads.wait_for(|settings| pass.caller(settings).as_ref() != Some(&*caller)) => {}
    }
}
