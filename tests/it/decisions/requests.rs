//! Making, deciding and cancelling a request.

use super::*;

#[tokio::test]
async fn an_approval_has_the_documented_shape_before_and_after_its_decision() {
    let (daemon, clock) = start("").await;
    let call = json!({
        "tool": "refund", "action": "Вернуть 4 900 ₽", "details": {"order": 7}, "severity": "high", "timeout_secs": 300,
        "idempotency_key": "refund-7", "template": "support", "origin": {"user": "web:7"},
        "context": {"user_request": "Верни", "summary": "Возврат", "messages": [{"role": "user", "content": "Верни"}]}
    });
    let made = daemon.api("agent").ask(&call).await;
    assert_has(&made, call);
    assert_has(
        &made,
        json!({
            "status": "pending", "approver": "operator", "timestamp": "2027-01-31T09:00:00.000Z",
            "expires_at": "2027-01-31T09:05:00.000Z", "quorum": {"needed": 1, "have": 0}, "votes": [], "deliveries": []
        }),
    );
    assert!(["approved", "decision", "role"].iter().all(|key| made.get(key) == Some(&Value::Null)));
    assert!(id(&made).starts_with("apr_") && made["code"].as_str().unwrap().len() == 4);

    clock.advance(secs(60));
    let (agent, anna, path) = (daemon.api("agent"), daemon.api("anna"), Api::path(&made));
    let (woken, vote) =
        tokio::join!(agent.closed(&made), anna.post(&path, json!({"approved": true, "comment": " ok "})));
    assert_eq!(woken, vote.expect(200));
    assert_has(
        &woken,
        json!({
            "status": "approved", "approved": true, "comment": "ok", "quorum": {"have": 1},
            "votes": [{"approver": "op:anna", "name": "anna", "approved": true, "comment": "ok", "at": "2027-01-31T09:01:00.000Z"}],
            "decision": {"approved": true, "comment": "ok", "approver": "op:anna", "reason": "human", "scope": "single_request",
                "decided_at": "2027-01-31T09:01:00.000Z", "expires_at": "2027-01-31T09:16:00.000Z"}
        }),
    );
}

#[tokio::test]
async fn a_request_closes_once_and_a_late_voter_learns_how() {
    let (daemon, _) = start("").await;
    let (anna, boris) = (daemon.api("anna"), daemon.api("boris"));
    let request = daemon.api("agent").ask(REFUND).await;
    anna.vote(&request, false).await.expect(200);
    anna.vote(&request, false).await.expect(200);
    anna.vote(&request, true).await.expect_problem(409, "already_closed");
    let late = boris.vote(&request, true).await.expect_problem(409, "already_closed");
    assert_has(&late["approval"], json!({"status": "denied", "decision": {"approver": "op:anna"}}));
    let expected = ["approval_requested", "approval_vote", "approval_resolved", "vote_refused", "vote_refused"];
    assert_eq!(events_of(&daemon, &request).await, expected);
    anna.post("/v1/approvals/apr_0", json!({"approved": true})).await.expect_problem(404, "not_found");
}

#[tokio::test]
async fn a_cancelled_request_cannot_be_approved_and_a_cancelled_grant_cannot_be_claimed() {
    let (daemon, _) = start("").await;
    let agent = daemon.api("agent");
    let open = agent.ask(REFUND).await;
    act(&daemon.api("anna"), &open, "cancel", "").await.expect_problem(403, "forbidden");
    act(&daemon.api("other-agent"), &open, "cancel", "").await.expect_problem(404, "not_found");
    for _ in 0..2 {
        let cancelled = act(&agent, &open, "cancel", "").await.expect(200);
        assert_has(&cancelled, json!({"status": "cancelled", "decision": {"reason": "cancelled", "approver": null}}));
    }
    daemon.api("anna").vote(&open, true).await.expect_problem(409, "already_closed");

    let granted = approved(&daemon, REFUND).await;
    let voided = act(&daemon.api("root"), &granted, "cancel", "").await.expect(200);
    assert_has(&voided, json!({"status": "approved", "voided": "cancelled"}));
    act(&agent, &granted, "claim", REFUND).await.expect_problem(409, "grant_expired");
}

#[tokio::test]
async fn a_retried_create_makes_one_request_for_each_token_and_tool() {
    let (daemon, _) = start("").await;
    let (agent, call) = (daemon.api("agent"), refund(json!({"idempotency_key": "k"})));
    let tries = futures_util::future::join_all((0..10).map(|_| agent.post("/v1/approvals", &call))).await;
    assert_eq!(tries.iter().filter(|reply| reply.status == 201).count(), 1);
    assert!(tries.iter().all(|reply| id(&reply.json) == id(&tries[0].json)));
    let later = refund(json!({"idempotency_key": "k", "session_id": "after-a-crash", "trace_id": "2"}));
    agent.post("/v1/approvals", later).await.expect(200);

    daemon.api("other-agent").ask(&call).await;
    agent.ask(json!({"tool": "mail", "idempotency_key": "k"})).await;
    let in_details = json!({"tool": "ticket", "details": {"idempotency_key": "t-1"}});
    assert_eq!(agent.ask(&in_details).await["idempotency_key"], "t-1");
    agent.post("/v1/approvals", in_details).await.expect(200);
}

#[tokio::test]
async fn an_idempotency_key_carries_no_approval_to_other_arguments_or_another_authority() {
    let (daemon, _) = start("").await;
    approved(&daemon, refund(json!({"idempotency_key": "k"}))).await;
    for (field, value) in [
        ("details", json!({"amount": 9000})),
        ("tenant_id", json!("other")),
        ("parent_agent_id", json!("parent")),
        ("required_role", json!("finance")),
        ("delegated_scope", json!("all")),
    ] {
        let call = refund(json!({"idempotency_key": "k", field: value}));
        for path in ["/v1/approvals", "/v1/gate"] {
            let refused = daemon.api("agent").post(path, &call).await.expect_problem(422, "idempotency_key_reused");
            assert_eq!(refused["field"], field);
        }
    }
}

#[tokio::test]
async fn a_request_can_only_tighten_its_policy() {
    let (daemon, _) = start(&refund_policy("severity: medium, timeout_secs: 100, on_timeout: allow")).await;
    let agent = daemon.api("agent");
    let looser = agent.ask(refund(json!({"severity": "low", "timeout_secs": 9000, "approver": "any"}))).await;
    assert_has(
        &looser,
        json!({"severity": "medium", "timeout_secs": 100, "approver": "operator", "on_timeout": "allow"}),
    );
    let tighter = agent.ask(refund(json!({"severity": "high", "timeout_secs": 99, "approver": "admin"}))).await;
    assert_has(&tighter, json!({"severity": "high", "timeout_secs": 99, "approver": "admin", "on_timeout": "deny"}));
    daemon.api("anna").vote(&tighter, true).await.expect_problem(403, "not_eligible");
    assert_eq!(daemon.api("root").vote(&tighter, true).await.expect(200)["status"], "approved");
}

#[tokio::test]
async fn numbers_keep_their_text_in_every_reply() {
    let (daemon, _) = start("").await;
    let details = r#"{"order":9007199254740993,"sum":100.10,"big":18446744073709551617}"#;
    let request = daemon.api("agent").ask(format!(r#"{{"tool": "refund", "details": {details}}}"#)).await;
    let (anna, path) = (daemon.api("anna"), Api::path(&request));
    for path in [&path, &format!("{path}/records"), "/v1/approvals", "/v1/audit"] {
        assert!(anna.get(path).await.text.contains(details), "{path}");
    }
    assert!(act(&daemon.api("agent"), &request, "claim", REFUND).await.text.contains(details));
}

#[tokio::test]
async fn a_chat_history_is_taken_as_chat_apis_write_it_and_only_its_end_is_kept() {
    let (daemon, _) = start("").await;
    let messages = json!([
        {"role": "system", "content": "rules"}, {"role": "user", "content": "one"}, {"role": "assistant", "content": "two"},
        {"role": "user", "content": [{"type": "text", "text": "three"}, {"type": "image_url"}]},
        {"role": "assistant", "content": null, "tool_calls": []}, {"role": "assistant", "content": "four"}
    ]);
    let context = &daemon.api("agent").ask(refund(json!({"context": {"messages": messages}}))).await["context"];
    assert_eq!(each(&context["messages"], "content"), ["two", "three", "four"]);
    assert_eq!(context["user_request"], "three");
}

#[tokio::test]
async fn a_runaway_agent_is_stopped_and_nothing_of_its_excess_is_stored() {
    let (daemon, _) = start("limits: { max_pending_per_agent: 2 }").await;
    let (agent, keyed) = (daemon.api("agent"), refund(json!({"idempotency_key": "k"})));
    let first = agent.ask(&keyed).await;
    agent.ask(REFUND).await;
    for path in ["/v1/approvals", "/v1/gate"] {
        agent.post(path, REFUND).await.expect_problem(429, "too_many_pending");
    }
    agent.post("/v1/approvals", keyed).await.expect(200);
    assert_eq!(each(&daemon.api("root").get("/v1/audit").await.json["events"], "event").len(), 2);
    daemon.api("other-agent").ask(REFUND).await;
    daemon.api("anna").vote(&first, false).await.expect(200);
    agent.ask(REFUND).await;
}

#[tokio::test]
async fn a_masked_value_stays_masked_where_the_agent_repeats_it_but_hides_no_other_argument() {
    let (daemon, _) = start(&refund_policy("redact: [iban]")).await;
    let words = "pay DE89370400440532013000 as anna with swordfish";
    let details = json!({"iban": "DE89370400440532013000", "password": "swordfish", "then": "drop swordfish"});
    let context = json!({"summary": words, "messages": [{"role": "user", "content": words}]});
    let call = refund(json!({"details": details, "action": words, "reason": words, "context": context}));
    let masked = "pay •••(22) as anna with •••(9)";
    assert_has(
        &daemon.api("agent").ask(call).await,
        json!({
            "details": {"then": "drop swordfish"}, "action": masked, "reason": masked,
            "context": {"user_request": masked, "summary": masked, "messages": [{"content": masked}]}
        }),
    );
}
