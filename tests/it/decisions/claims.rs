//! One approval, one action.

use super::*;

#[tokio::test]
async fn a_hundred_concurrent_claims_give_one_success() {
    let daemon = Setup::new("").spawn().await;
    let (agent, request) = (daemon.api("agent"), approved(&daemon, REFUND).await);
    let claims =
        (0..100).map(|attempt| act(&agent, &request, "claim", refund(json!({"call_id": attempt.to_string()}))));
    let replies = futures_util::future::join_all(claims).await;
    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 1);
    assert_eq!(replies.iter().filter(|reply| reply.json["code"] == "already_used").count(), 99);
}

#[tokio::test]
async fn only_what_was_approved_can_be_claimed() {
    let (daemon, _) = start("").await;
    let agent = daemon.api("agent");
    let call =
        r#"{"tool": "refund", "details": {"order": 9007199254740993, "sum": 900, "to": "я", "password": "hunter22"}}"#;
    let request = agent.ask(call).await;
    act(&agent, &request, "claim", call).await.expect_problem(409, "not_approved");
    daemon.api("anna").vote(&request, true).await.expect(200);
    for (approved, other) in
        [("993", "992"), ("900,", "9000,"), ("900,", "\"900\","), ("hunter22", "hunter23"), ("refund", "pay")]
    {
        act(&agent, &request, "claim", call.replace(approved, other)).await.expect_problem(409, "payload_mismatch");
    }
    act(&daemon.api("other-agent"), &request, "claim", call).await.expect_problem(404, "not_found");
    let reordered =
        r#"{"details":{"password":"hunter22","to":"\u044f","sum":900,"order":9007199254740993},"tool":"refund"}"#;
    act(&agent, &request, "claim", reordered).await.expect(200);
    act(&agent, &request, "claim", reordered).await.expect_problem(409, "already_used");
}

#[tokio::test]
async fn a_grant_expires_and_so_does_the_recovery_of_its_claim() {
    let (daemon, clock) = start(&refund_policy("grant_secs: 60")).await;
    let (agent, claim) = (daemon.api("agent"), refund(json!({"call_id": "1"})));
    let (early, late) = (approved(&daemon, REFUND).await, approved(&daemon, REFUND).await);
    clock.advance(secs(59));
    act(&agent, &early, "claim", &claim).await.expect(200);
    act(&agent, &early, "claim", &claim).await.expect(200);
    clock.advance(secs(1));
    act(&agent, &early, "claim", &claim).await.expect_problem(409, "already_used");
    act(&agent, &late, "claim", &claim).await.expect_problem(409, "grant_expired");
}

#[tokio::test]
async fn a_result_needs_a_claim_is_recorded_once_and_ends_the_recovery() {
    let (daemon, _) = start("").await;
    let (agent, claim) = (daemon.api("agent"), refund(json!({"call_id": "1"})));
    let (request, success) = (approved(&daemon, REFUND).await, json!({"result_status": "success"}));
    act(&agent, &request, "result", &success).await.expect_problem(409, "not_claimed");
    act(&agent, &request, "claim", &claim).await.expect(200);
    act(&agent, &request, "result", &success).await.expect(200);
    act(&agent, &request, "result", &success).await.expect(200);
    act(&agent, &request, "result", json!({"result_status": "failure"})).await.expect_problem(409, "result_conflict");
    act(&agent, &request, "claim", &claim).await.expect_problem(409, "already_used");
}

#[tokio::test]
async fn a_secret_is_in_no_reply_no_log_and_no_sqlite_file() {
    const SECRET: &str = "ghp_0123456789abcdefghijABCDEFGHIJ012345";
    let mut daemon = Setup::new(refund_policy(r#"title: "{{ details.note }}""#)).spawn().await;
    let (agent, said) = (daemon.api("agent"), format!("use {SECRET} here"));
    let claim = json!({"tool": "refund", "details": {"password": "correct-horse", "note": said}});
    let context = json!({"user_request": said, "summary": said, "messages": [{"role": "user", "content": said}]});
    let more = json!({"details": claim["details"], "action": said, "reason": said, "context": context, "sandbox_context": {"env": said}});
    let request = agent.ask(refund(more)).await;
    daemon.api("anna").post(&Api::path(&request), json!({"approved": true, "comment": said})).await.expect(200);
    act(&agent, &request, "claim", claim).await.expect(200);
    let last = act(&agent, &request, "result", json!({"result_status": "failure", "failure_reason": said})).await;
    daemon.kill().await;

    let files =
        std::fs::read_dir(daemon.path("data")).unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
    let stored = String::from_utf8_lossy(&files.flatten().collect::<Vec<_>>()).into_owned();
    assert!(stored.contains(id(&request)));
    for text in [stored, last.expect(200).to_string(), daemon.log()] {
        assert!(!text.contains(SECRET) && !text.contains("correct-horse"));
    }
}
