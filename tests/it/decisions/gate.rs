//! `/v1/gate`.

use super::*;

#[tokio::test]
async fn only_gated_tools_are_stopped_whatever_their_namespace() {
    let (daemon, _) = start("approval: { required_tools: [refund] }").await;
    let agent = daemon.api("agent");
    assert_has(
        &gate(&agent, json!({"tool": "search"})).await,
        json!({"allowed": true, "status": "not_required", "approval": null}),
    );
    let stopped = gate(&agent, json!({"tool": "mcp__shop__refund"})).await;
    assert_has(&stopped, json!({"allowed": false, "status": "pending"}));
    assert_says(&stopped["message"], "Call again");
    for (name, gated) in [("search", false), ("shop%2FRefund", true)] {
        assert_eq!(agent.get(&format!("/v1/tools/{name}")).await.expect(200)["gated"], gated);
    }
    assert_eq!(agent.ask(json!({"tool": "search"})).await["status"], "pending");
}

#[tokio::test]
async fn identical_calls_share_a_request_and_only_one_runs_on_it() {
    let (daemon, _) = start("").await;
    let agent = daemon.api("agent");
    let request = gate(&agent, REFUND).await["approval"].clone();
    assert_eq!(id(&gate(&agent, refund(json!({"trace_id": "2", "timeout_secs": 30}))).await["approval"]), id(&request));
    daemon.api("anna").vote(&request, true).await.expect(200);

    let attempts = ["1", "2", "3"].map(|call_id| refund(json!({"call_id": call_id})));
    let answers = futures_util::future::join_all(attempts.iter().map(|call| gate(&agent, call))).await;
    let winners: Vec<_> = attempts.iter().zip(&answers).filter(|(_, answer)| answer["allowed"] == true).collect();
    let [(winner, _)] = winners[..] else { panic!("{answers:?}") };
    assert_has(&gate(&agent, winner).await, json!({"allowed": true, "approval": {"request_id": id(&request)}}));
    act(&agent, &request, "result", json!({"result_status": "success"})).await.expect(200);
    assert_has(&gate(&agent, winner).await, json!({"allowed": false, "status": "already_used"}));
}

#[tokio::test]
async fn calls_that_differ_in_any_circumstance_are_asked_about_apart() {
    let (daemon, _) = start("").await;
    let mut seen = vec![gate(&daemon.api("other-agent"), REFUND).await["approval"]["request_id"].clone()];
    let labels = [
        "idempotency_key",
        "session_id",
        "user_id",
        "tenant_id",
        "template",
        "delegated_principal_id",
        "delegated_scope",
        "parent_agent_id",
    ];
    let others =
        [json!({}), json!({"origin": {"user": "tg:1"}}), json!({"sandbox_context": {}}), json!({"approver": "admin"})];
    for more in labels.map(|label| json!({label: "x"})).into_iter().chain(others) {
        let request = gate(&daemon.api("agent"), refund(more.clone())).await["approval"]["request_id"].clone();
        assert!(!seen.contains(&request), "{more}");
        seen.push(request);
    }
}

#[tokio::test]
async fn a_call_that_shortens_its_timeout_gets_no_consent_by_silence_from_an_earlier_one() {
    let (daemon, clock) = start(&refund_policy("on_timeout: allow")).await;
    let agent = daemon.api("agent");
    let lenient = gate(&agent, REFUND).await["approval"].clone();
    clock.advance(secs(600));
    assert_eq!(agent.closed(&lenient).await["status"], "approved");
    assert_has(
        &gate(&agent, refund(json!({"timeout_secs": 30}))).await,
        json!({"allowed": false, "status": "pending"}),
    );
    assert_eq!(gate(&agent, REFUND).await["allowed"], true);
}

#[tokio::test]
async fn a_denial_is_repeated_for_a_minute_with_the_persons_comment() {
    let (daemon, clock) = start("").await;
    let (agent, anna) = (daemon.api("agent"), daemon.api("anna"));
    let deny = async {
        anna.post(&Api::path(&first_in_queue(&anna).await), json!({"approved": false, "comment": "too much"})).await
    };
    let (waited, _) = tokio::join!(agent.post("/v1/gate?wait=60", REFUND), deny);
    let denied = waited.expect(200);
    assert_has(&denied, json!({"allowed": false, "status": "denied", "comment": "too much"}));
    assert_says(&denied["message"], "too much");
    clock.advance(secs(59));
    assert_eq!(gate(&agent, REFUND).await, denied);
    clock.advance(secs(1));
    assert_eq!(gate(&agent, REFUND).await["status"], "pending");
}

#[tokio::test]
async fn a_blind_retry_with_the_same_key_is_pointed_to_the_first_approval() {
    let (daemon, _) = start("").await;
    let (agent, call) = (daemon.api("agent"), refund(json!({"idempotency_key": "k"})));
    let request = gate(&agent, &call).await["approval"].clone();
    daemon.api("anna").vote(&request, true).await.expect(200);
    assert_has(&gate(&agent, &call).await, json!({"allowed": true, "status": "approved"}));
    let retry = gate(&agent, &call).await;
    assert_has(&retry, json!({"allowed": false, "status": "already_used", "approval": {"request_id": id(&request)}}));
    assert_says(&retry["message"], id(&request));
}

#[tokio::test]
async fn each_idempotency_key_has_its_own_request_and_runs_once() {
    let (daemon, _) = start("").await;
    let agent = daemon.api("agent");
    let [first, second] = ["k1", "k2"].map(|key| refund(json!({"idempotency_key": key})));
    gate(&agent, &first).await;
    let request = gate(&agent, &second).await["approval"].clone();
    assert_eq!(request["idempotency_key"], "k2");
    daemon.api("anna").vote(&request, true).await.expect(200);
    assert_eq!(gate(&agent, &first).await["status"], "pending");
    assert_eq!(gate(&agent, &second).await["allowed"], true);
    assert_eq!(gate(&agent, &second).await["status"], "already_used");
}
