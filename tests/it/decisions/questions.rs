//! `human_approval` tools, and the summary of a dialogue.

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;

use super::*;

#[tokio::test]
async fn a_question_takes_its_text_and_timeout_from_the_call_and_gives_back_a_comment() {
    let (daemon, _) =
        start("tools: [{ kind: human_approval, name: ask_first, prompt: 'Отправить?', timeout_secs: 60 }]").await;
    let agent = daemon.api("agent");
    let plain = gate(&agent, json!({"tool": "ask_first"})).await["approval"].clone();
    assert_has(&plain, json!({"action": "Отправить?", "timeout_secs": 60, "approver": "any"}));
    let own = gate(&agent, json!({"tool": "ask_first", "action": "Удалить?", "timeout_secs": 7200})).await["approval"]
        .clone();
    assert_has(&own, json!({"action": "Удалить?", "timeout_secs": 7200}));
    daemon.api("anna").post(&Api::path(&plain), json!({"approved": true, "comment": "завтра"})).await.expect(200);
    assert_has(&agent.closed(&plain).await, json!({"approved": true, "comment": "завтра"}));
    assert_eq!(gate(&agent, json!({"tool": "ask_first", "action": "Удалить?"})).await["status"], "pending");
}

/// A daemon whose language model gives this reply, or none at all, and what the model was sent.
async fn with_model(policy: &str, reply: Option<(u16, Value)>) -> (Daemon, Arc<Mutex<Vec<String>>>) {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    let model = move |headers: HeaderMap, body: String| async move {
        log.lock().push(format!("{} {body}", headers["authorization"].to_str().unwrap()));
        let Some((status, body)) = reply else { return std::future::pending().await };
        (StatusCode::from_u16(status).unwrap(), body.to_string())
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let llm = format!("llm: {{ url: 'http://{}/v1', model: small, token_env: LLM }}", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/v1/chat/completions", axum::routing::post(model)))
            .into_future(),
    );
    let setup = Setup::new(refund_policy(policy) + &llm).variable("LLM", "llm-key");
    (setup.simulate(&Clock::simulated(Clock::default().now())).await, asked)
}

fn with_dialogue() -> Value {
    let messages =
        json!([{"role": "user", "content": "карта 4111 1111 1111 1111"}, {"role": "assistant", "content": "Оформляю"}]);
    refund(json!({"context": {"messages": messages}}))
}

#[tokio::test]
async fn the_model_is_asked_once_sees_masked_text_and_decides_nothing() {
    let reply = json!({"choices": [{"message": {"content": "APPROVED. Клиент просит возврат"}}]});
    let (daemon, asked) = with_model("context: { summary: true, recent_turns: 0 }", Some((200, reply))).await;
    let agent = daemon.api("agent");
    for _ in 0..2 {
        let expected =
            json!({"status": "pending", "context": {"summary": "APPROVED. Клиент просит возврат", "messages": []}});
        assert_has(&gate(&agent, with_dialogue()).await["approval"], expected);
    }
    assert_eq!(
        agent.ask(refund(json!({"context": {"summary": "own", "user_request": "x"}}))).await["context"]["summary"],
        "own"
    );
    let [sent] = &asked.lock().clone()[..] else { panic!("{asked:?}") };
    assert!(
        sent.starts_with("Bearer llm-key") && sent.contains("Оформляю") && !sent.contains("1111 1111 1111"),
        "{sent}"
    );
}

#[tokio::test]
async fn a_model_that_fails_or_hangs_leaves_the_recent_turns() {
    for reply in [Some((500, json!({}))), Some((200, json!({"choices": []}))), None] {
        let (daemon, _) = with_model("context: { summary: true }", reply).await;
        let request = daemon.api("agent").ask(with_dialogue()).await;
        assert_has(&request, json!({"status": "pending", "context": {"summary": null, "messages": [{}, {}]}}));
    }
}
