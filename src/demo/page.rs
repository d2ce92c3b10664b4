//! The demo's page and the calls behind it. They take no token, so only this machine's own browser may make them.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use minijinja::value::Serde;
use minijinja::{Environment, context};
use serde::Deserialize;
use serde_json::{Value, json};
use signoff_channels::Service;
use signoff_channels::sim::Received;

use super::phone::Phone;
use super::story::{CUSTOMER, SESSION, Story};
use super::{Stage, VISITOR};
use crate::api::{Body, Problem, Reply, Segments};
use crate::kernel::Error;

const WEBHOOKS_SHOWN: usize = 20;
const CONTENT_POLICY: &str = "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'";

type Shared = State<Arc<Stage>>;

pub(super) fn router(stage: Arc<Stage>) -> anyhow::Result<Router> {
    let asset = |kind: &'static str, text: &'static str| get(async move || ([(header::CONTENT_TYPE, kind)], text));
    Ok(Router::new()
        .route("/", get(Html(html(&stage)?)))
        .route("/demo/demo.css", asset("text/css; charset=utf-8", include_str!("../../templates/demo/demo.css")))
        .route("/demo/demo.js", asset("text/javascript; charset=utf-8", include_str!("../../templates/demo/demo.js")))
        .route("/demo/state", get(state))
        .route("/demo/story", post(start_story))
        .route("/demo/phones/{service}/say", post(say))
        .route("/demo/phones/{service}/tap", post(tap))
        .route("/demo/widget-token", post(widget_token))
        .route("/demo/inbox", post(enter_inbox))
        .route_layer(middleware::from_fn(local_only))
        .with_state(stage))
}

fn html(stage: &Stage) -> anyhow::Result<String> {
    let variables = context! {
        words => Serde(&stage.words),
        words_json => serde_json::to_string(&stage.words)?,
        language => stage.kernel.settings().config.language.code(),
        stories => Serde(Story::ALL),
        services => Serde(Service::ALL.map(Service::name)),
    };
    Ok(Environment::new().render_named_str("page.html", include_str!("../../templates/demo/page.html"), variables)?)
}

/// A foreign `Host` is another site's name that was pointed at loopback; a foreign `Origin` is another site's page.
async fn local_only(request: Request, next: Next) -> Response {
    let headers = request.headers();
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let is_local = ["127.0.0.1", "localhost"].contains(&host.rsplit_once(':').map_or(host, |(name, _)| name));
    if !is_local || headers.get(header::ORIGIN).is_some_and(|origin| *origin != format!("http://{host}")) {
        return Problem::from(Error::Forbidden("the demo answers only its own page, at 127.0.0.1")).into_response();
    }
    let mut response = next.run(request).await;
    response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(CONTENT_POLICY));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

async fn state(State(stage): Shared) -> Reply {
    let received = stage.webhook.requests();
    let latest = received.iter().enumerate().skip(received.len().saturating_sub(WEBHOOKS_SHOWN));
    Reply::ok(&json!({
        "scene": stage.agent.scene(),
        "phones": stage.phones.iter().map(Phone::screen).collect::<Vec<_>>(),
        "webhooks": latest.map(webhook_line).collect::<Vec<_>>(),
    }))
}

fn webhook_line((id, request): (usize, &Received)) -> Value {
    let event = request.json();
    let text = |key: &str| event[key].as_str().unwrap_or_default();
    let news = match text("type") {
        "ApprovalVote" => format!("{}, {}/{}", text("name"), event["quorum"]["have"], event["quorum"]["needed"]),
        "ApprovalRequest" => text("title").to_owned(),
        _ => format!("{} {}", text("status"), text("comment")),
    };
    json!({"id": id, "type": text("type"), "summary": format!("{}: {news}", text("type")), "body": request.body})
}

#[derive(Deserialize)]
struct Start {
    story: Story,
}

async fn start_story(State(stage): Shared, Body(Start { story }): Body<Start>) -> StatusCode {
    stage.agent.start(story);
    StatusCode::NO_CONTENT
}

fn phone<'a>(stage: &'a Stage, service: &str) -> Result<&'a Phone, Error> {
    stage.phones.iter().find(|phone| phone.service.name() == service).ok_or(Error::NotFound("phone"))
}

#[derive(Deserialize)]
struct Typed {
    text: String,
}

async fn say(
    State(stage): Shared,
    Segments(service): Segments<String>,
    Body(typed): Body<Typed>,
) -> Result<StatusCode, Problem> {
    let Phone { simulator, user, .. } = phone(&stage, &service)?;
    simulator.say(user, user, &typed.text);
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
struct Tap {
    message: i64,
    button: usize,
}

async fn tap(
    State(stage): Shared,
    Segments(service): Segments<String>,
    Body(Tap { message, button }): Body<Tap>,
) -> Result<StatusCode, Problem> {
    let Phone { simulator, user, .. } = phone(&stage, &service)?;
    // The page may still show buttons that an edit has just taken away, as a real phone may.
    let tapped = simulator.tap(user, user, message, button);
    tapped.or_else(|_| simulator.tap_removed(user, user, message, button)).map_err(|_| Error::NotFound("button"))?;
    Ok(StatusCode::NO_CONTENT)
}

/// What a site's backend does for its signed-in customer.
async fn widget_token(State(stage): Shared) -> Result<Json<Value>, Problem> {
    let customer = json!({"user": CUSTOMER, "session_id": SESSION});
    let issued = stage.shop.post(&["widget", "tokens"], &[], &customer).await;
    issued.map(Json).map_err(|error| Problem::new(StatusCode::BAD_GATEWAY, "no_token", error))
}

async fn enter_inbox(State(stage): Shared) -> Result<Redirect, Problem> {
    Ok(Redirect::to(&crate::web::sign_in_link(&stage.kernel, VISITOR).await?))
}
