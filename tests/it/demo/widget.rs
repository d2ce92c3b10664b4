//! The widget's tokens and calls.

use reqwest::Method;
use serde_json::{Value, json};
use signoff::time::{Clock, MINUTE, SECOND, Time};

use crate::support::{Api, Daemon, PATIENCE, Setup};

const SITE: &str = "https://shop.example";
const CONFIG: &str = "
widget: { origins: [https://shop.example] }
approval: { default_timeout_secs: 3600 }
tools: [{ name: cancel_order, approval: { approver: end_user, timeout_secs: 3600 } }]
";
const OWN_TOKENS: &str = "
tokens:
  - { name: agent, role: agent, token_env: AGENT }
  - { name: shop, role: frontend, token_env: SHOP, templates: [support] }
";

async fn start() -> (Daemon, Clock) {
    let clock = Clock::simulated(Time(1_800_000_000_000));
    (Setup::new(CONFIG).simulate(&clock).await, clock)
}

fn with_own_tokens() -> Setup {
    let setup = Setup::new(format!("{CONFIG}{OWN_TOKENS}"));
    setup.variable("AGENT", "agent-secret").variable("SHOP", "shop-secret").variable("NEW", "new-secret")
}

async fn widget(daemon: &Daemon) -> Api {
    let shop = daemon.api("shop");
    let issued = shop.post("/v1/widget/tokens", json!({"user": "web:1", "session_id": "s1"})).await.expect(200);
    Api { token: issued["token"].as_str().unwrap().into(), ..shop }
}

fn call(tool: &str, user: &str, session: &str) -> Value {
    json!({"tool": tool, "details": {"order": "private-7"}, "origin": {"user": user}, "session_id": session})
}

async fn cards(widget: &Api) -> Vec<Value> {
    widget.get("/v1/widget/cards").await.expect(200)["cards"].as_array().unwrap().clone()
}

async fn follow(widget: &Api) -> reqwest::Response {
    let request = widget.http.get(format!("{}/v1/events", widget.url)).bearer_auth(&widget.token).timeout(PATIENCE);
    request.send().await.unwrap().error_for_status().unwrap()
}

#[tokio::test]
async fn only_a_frontend_token_gets_one_and_only_for_a_person_in_a_session() {
    let (daemon, clock) = start().await;
    let visitor = json!({"user": "web:1", "session_id": "s1"});
    for api in [daemon.api("agent"), daemon.api("root"), widget(&daemon).await] {
        api.post("/v1/widget/tokens", &visitor).await.expect_problem(403, "forbidden");
    }
    for (body, field) in [
        (json!({"user": "maria", "session_id": "s1"}), "user"),
        (json!({"user": "tg:-100123", "session_id": "s1"}), "user"),
        (json!({"user": "web:1", "session_id": " "}), "session_id"),
        (json!({"user": "web:1", "session_id": "s".repeat(5000)}), "session_id"),
        (json!({"user": "web:1"}), "session_id"),
    ] {
        assert_eq!(daemon.api("shop").post("/v1/widget/tokens", body).await.expect(422)["field"], field);
    }
    let issued = daemon.api("shop").post("/v1/widget/tokens", visitor).await.expect(200);
    assert_eq!(issued["expires_at"], json!(clock.now() + 15 * MINUTE));
}

#[tokio::test]
async fn it_sees_and_answers_only_its_own_user_in_its_own_session() {
    let (daemon, _) = start().await;
    let (agent, widget) = (daemon.api("agent"), widget(&daemon).await);
    let mut events = follow(&widget).await;
    let others =
        [agent.ask(call("cancel_order", "web:2", "s1")).await, agent.ask(call("cancel_order", "web:1", "s2")).await];
    let own = agent.ask(call("cancel_order", "web:1", "s1")).await;
    assert_eq!(cards(&widget).await.iter().map(|card| &card["request_id"]).collect::<Vec<_>>(), [&own["request_id"]]);
    for other in &others {
        widget.vote(other, true).await.expect_problem(404, "not_found");
    }
    assert_eq!(widget.vote(&own, true).await.expect(200)["decision"]["approver"], "web:1");

    let mut streamed = String::new();
    while !streamed.contains("ApprovalResolved") {
        streamed += &String::from_utf8_lossy(&events.chunk().await.unwrap().unwrap());
    }
    let is_streamed = |approval: &Value| streamed.contains(approval["request_id"].as_str().unwrap());
    assert!(is_streamed(&own) && !others.iter().any(is_streamed), "{streamed}");
}

#[tokio::test]
async fn an_open_card_is_listed_however_many_came_after_it() {
    let (daemon, _) = start().await;
    let (agent, widget) = (daemon.api("agent"), widget(&daemon).await);
    futures_util::future::join_all((0..110).map(|_| agent.ask(call("cancel_order", "web:2", "s1")))).await;
    let own = agent.ask(call("cancel_order", "web:1", "s1")).await;
    futures_util::future::join_all((0..25).map(|_| agent.ask(call("cancel_order", "web:2", "s1")))).await;
    assert_eq!(cards(&widget).await[0]["request_id"], own["request_id"]);
}

#[tokio::test]
async fn an_operators_request_shows_neither_its_payload_nor_its_operator() {
    let (daemon, _) = start().await;
    let widget = widget(&daemon).await;
    let approval = daemon.api("agent").ask(call("refund", "web:1", "s1")).await;
    let refusal = widget.vote(&approval, true).await;
    assert_eq!(refusal.status, 403);
    daemon.api("anna").post(&Api::path(&approval), json!({"approved": false, "comment": "fraud"})).await.expect(200);
    let listed = widget.get("/v1/widget/cards").await;
    assert_eq!(listed.json["cards"][0]["status"], "denied");
    for text in [refusal.text, listed.text] {
        assert!(!["private-7", "anna", "fraud"].iter().any(|secret| text.contains(secret)), "{text}");
    }
}

#[tokio::test]
async fn it_can_make_no_other_call() {
    let (daemon, _) = start().await;
    let widget = widget(&daemon).await;
    let own = Api::path(&daemon.api("agent").ask(call("cancel_order", "web:1", "s1")).await);
    for path in ["/v1/approvals", "/v1/tools", "/v1/audit", "/metrics", "/approvals", &own] {
        widget.get(path).await.expect_problem(403, "forbidden");
    }
    for path in ["/v1/gate", "/v1/approvals/roles", &format!("{own}/cancel")] {
        widget.post(path, "{}").await.expect_problem(403, "forbidden");
    }
    daemon.api("shop").get("/v1/widget/cards").await.expect_problem(403, "forbidden");
}

#[tokio::test]
async fn its_stream_ends_when_it_expires() {
    let (daemon, clock) = start().await;
    let widget = widget(&daemon).await;
    let approval = daemon.api("agent").ask(call("cancel_order", "web:1", "s1")).await;
    clock.advance(15 * MINUTE - SECOND);
    let events = follow(&widget).await;
    clock.advance(SECOND);
    events.text().await.expect("the stream ends");
    widget.vote(&approval, true).await.expect_problem(401, "unauthorized");
}

#[tokio::test]
async fn it_keeps_to_the_templates_of_its_frontend_token() {
    let daemon = with_own_tokens().simulate(&Clock::default()).await;
    let mut call = call("cancel_order", "web:1", "s1");
    for template in ["billing", "support"] {
        call["template"] = json!(template);
        daemon.api("agent").ask(&call).await;
    }
    assert_eq!(cards(&widget(&daemon).await).await.len(), 1);
}

#[tokio::test]
async fn it_outlives_a_restart_but_not_its_frontend_token() {
    for (old, new) in [("SHOP", "NEW"), ("role: frontend", "role: operator"), ("name: shop", "name: other")] {
        let mut daemon = with_own_tokens().simulate(&Clock::default()).await;
        let widget = widget(&daemon).await;
        for (replacement, status) in [(old, 200), (new, 401)] {
            daemon.stop().await;
            daemon.configure(|yaml| *yaml = yaml.replace(old, replacement));
            daemon.start().await;
            widget.get("/v1/widget/cards").await.expect(status);
        }
    }
}

#[tokio::test]
async fn its_stream_ends_when_a_reload_replaces_its_frontend_token() {
    let mut daemon = with_own_tokens().spawn().await;
    let widget = widget(&daemon).await;
    let events = follow(&widget).await;
    daemon.configure(|yaml| *yaml = yaml.replace("SHOP", "NEW"));
    daemon.send_signal("HUP").await;
    events.text().await.expect("the stream ends");
    widget.get("/v1/events").await.expect_problem(401, "unauthorized");
}

#[tokio::test]
async fn only_listed_sites_may_call_and_only_as_the_widget() {
    let (daemon, _) = start().await;
    let (widget, root) = (widget(&daemon).await, daemon.api("root"));
    let is_allowed = async |request: reqwest::RequestBuilder, origin: &str| {
        let response = request.header("origin", origin).send().await.unwrap();
        response.headers().get("access-control-allow-origin").inspect(|allowed| assert_eq!(*allowed, origin)).is_some()
    };
    let url = |path: &str| format!("{}{path}", daemon.url());
    for (method, path, is_widgets) in [
        ("GET", "/v1/widget/cards", true),
        ("GET", "/v1/events", true),
        ("POST", "/v1/approvals/apr_1", true),
        ("POST", "/v1/widget/tokens", false),
        ("POST", "/v1/approvals/roles", false),
        ("POST", "/v1/approvals/apr_1/cancel", false),
        ("GET", "/v1/approvals", false),
    ] {
        let preflight =
            || root.http.request(Method::OPTIONS, url(path)).header("access-control-request-method", method);
        assert_eq!(is_allowed(preflight(), SITE).await, is_widgets, "{method} {path}");
        assert!(!is_allowed(preflight(), "https://shop.example.org").await, "{method} {path}");
    }
    let events = |token: &str| root.http.get(url("/v1/events")).bearer_auth(token);
    assert!(is_allowed(events(&widget.token), SITE).await);
    assert!(is_allowed(events("signoff_widget_unknown"), SITE).await, "the widget must be able to read a 401");
    assert!(!is_allowed(events(&widget.token), "null").await);
    assert!(!is_allowed(events(&root.token), SITE).await);
}
