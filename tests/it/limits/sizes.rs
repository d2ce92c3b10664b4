use tokio::io::AsyncWriteExt;

use super::*;
use crate::support::{Bot, PATIENCE};

fn too_large(path: &str) -> &'static str {
    if path.starts_with("/v1") { "the body is over 1048576 bytes" } else { "The form is too large" }
}

#[tokio::test]
async fn a_huge_declared_body_is_refused_before_it_is_sent() {
    let daemon = Confined::start(Setup::new("")).await;
    for (path, token, largest) in DOORS {
        for length in [largest + 1, 1 << 40] {
            let wire =
                Wire::request(&daemon.api(token), &format!("POST {path}"), &format!("content-length: {length}\r\n"))
                    .await;
            wire.expect_refusal(413, too_large(path)).await;
        }
    }
    let vote =
        Wire::request(&daemon.widget("web:1").await, "POST /v1/approvals/apr_1", "content-length: 9000000000\r\n")
            .await;
    vote.expect_refusal(413, "too_large").await;
    assert_serves(&daemon.api("agent")).await;
}

#[tokio::test]
async fn a_client_that_reads_only_after_sending_its_whole_body_still_learns_why() {
    let daemon = Confined::start(Setup::new("")).await;
    let body = vec![b' '; 16 << 20];
    for (token, status, code) in [("agent", 413, "too_large"), ("nobody", 401, "unauthorized")] {
        let mut wire =
            Wire::request(&daemon.api(token), "POST /v1/gate", &format!("content-length: {}\r\n", body.len())).await;
        wire.send(&body).await;
        wire.expect_refusal(status, code).await;
    }
}

#[tokio::test]
async fn an_endless_chunked_body_is_cut_off() {
    let daemon = Confined::start(Setup::new("")).await;
    let chunk = format!("1000\r\n{}\r\n", " ".repeat(0x1000));
    for (path, token, _) in DOORS {
        let mut wire =
            Wire::request(&daemon.api(token), &format!("POST {path}"), "transfer-encoding: chunked\r\n").await;
        let (mut answer, mut body) = wire.0.split();
        let send_until_answered = async {
            let mut first = [0];
            tokio::select! {
                _ = answer.peek(&mut first) => {}
                () = async { while body.write_all(chunk.as_bytes()).await.is_ok() {} } => {}
            }
        };
        tokio::time::timeout(PATIENCE, send_until_answered).await.unwrap();
        wire.expect_refusal(413, too_large(path)).await;
    }
    assert_serves(&daemon.api("agent")).await;
}

#[tokio::test]
async fn a_huge_head_is_refused() {
    let daemon = Confined::start(Setup::new("")).await;
    let (agent, long) = (daemon.api("agent"), "x".repeat(64 << 10));
    for (line, headers) in [
        ("GET /healthz".into(), format!("cookie: {long}\r\n")),
        ("GET /healthz".into(), "a: b\r\n".repeat(100)),
        (format!("GET /approvals?q={long}"), String::new()),
    ] {
        Wire::request(&agent, &line, &headers).await.expect_refusal(431, "").await;
    }
    assert_eq!(
        Wire::request(&agent, "GET /healthz", &format!("cookie: {}\r\n", &long[1024..])).await.status().await,
        200
    );
    assert_serves(&agent).await;
}

#[tokio::test]
async fn deep_nesting_is_refused_wherever_a_body_takes_any_json() {
    let daemon = Confined::start(Setup::new("")).await;
    let deep = "[".repeat(400_000) + &"]".repeat(400_000);
    for (token, path, body, field) in [
        ("agent", "/v1/gate", r#"{"tool": "a", "details": DEEP}"#, "details"),
        ("agent", "/v1/gate", r#"{"tool": "a", "sandbox_context": DEEP}"#, "sandbox_context"),
        ("agent", "/v1/gate", r#"{"tool": "a", "pid": DEEP}"#, "pid"),
        ("agent", "/v1/gate", r#"{"tool": "a", "user_id": DEEP}"#, "user_id"),
        (
            "agent",
            "/v1/gate",
            r#"{"tool": "a", "context": {"messages": [{"role": "user", "content": DEEP}]}}"#,
            "context",
        ),
        ("agent", "/v1/approvals/apr_1/claim", r#"{"tool": "a", "details": DEEP}"#, "details"),
        ("root", "/v1/approvals/roles", r#"{"name": "a", "quorum": DEEP}"#, "quorum"),
        ("shop", "/v1/widget/tokens", r#"{"user": "web:1", "session_id": DEEP}"#, "session_id"),
    ] {
        let problem =
            daemon.api(token).post(path, body.replace("DEEP", &deep)).await.expect_problem(422, "invalid_field");
        assert!(problem["field"].as_str().unwrap().starts_with(field), "{problem}");
    }
    assert_serves(&daemon.api("agent")).await;
}

#[tokio::test]
async fn a_body_of_very_many_tiny_values_is_shown_whole_everywhere() {
    let bot = Bot::start(signoff_channels::Service::Telegram).await;
    let (chat, entry) = (bot.private(1), bot.entry(None, ""));
    let yaml = format!(
        "approval: {{ operator_notify: [{entry}] }}\ntools: [{{ name: a, approval: {{ approver: end_user }} }}]"
    );
    let daemon = Confined::start(Setup::new(yaml).bot(&bot)).await;
    // As rows, each of the values would repeat the long key.
    let details = format!(r#"{{"{}": [{}["the last"]]}}"#, "я".repeat(70), "0,".repeat(500_000));
    let origin = json!({"user": chat.who(), "chat": chat.who()});
    let call = format!(r#"{{"tool": "a", "details": {details}, "origin": {origin}, "session_id": "chat"}}"#);
    let approval = daemon.api("agent").ask(call).await;
    chat.card(&approval).await;
    let page = daemon.page(&format!("/{}", approval["request_id"].as_str().unwrap())).await;
    assert!(page.text().await.unwrap().contains("the last"));
    assert!(daemon.widget(&chat.who()).await.get("/v1/widget/cards").await.text.contains("the last"));
    assert_serves(&daemon.api("agent")).await;
}

#[tokio::test]
async fn the_widget_lists_large_requests_a_few_at_a_time() {
    let daemon = Confined::start(Setup::new("tools: [{ name: a, approval: { approver: end_user } }]")).await;
    let call = json!({"tool": "a", "details": {"k".repeat(70): vec![[0]; 9000]}, "origin": {"user": "web:1"}, "session_id": "chat"});
    let (agent, widget, mut asked) = (daemon.api("agent"), daemon.widget("web:1").await, Vec::new());
    for _ in 0..5 {
        asked.push(agent.ask(&call).await);
    }
    let listed = async || {
        let cards = widget.get("/v1/widget/cards").await.expect(200);
        cards["cards"].as_array().unwrap().iter().map(|card| card["request_id"].clone()).collect::<Vec<_>>()
    };
    let ids: Vec<_> = asked.iter().map(|approval| approval["request_id"].clone()).collect();
    assert_eq!(listed().await, ids[..4]);
    widget.vote(&asked[0], false).await.expect(200);
    assert_eq!(listed().await, ids[1..]);
}
