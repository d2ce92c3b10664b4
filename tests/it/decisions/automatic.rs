//! Rules, the severity dial and timed grants.

use super::*;

const RULES: &str = r#"rules: [
    { when: "details.amount <= 500", then: approve },
    { when: "details.amount > 1000000", then: deny },
    { when: "details.amount > 100000", quorum: 2, severity: high }]"#;

fn amount(amount: Value) -> Value {
    refund(json!({"details": {"amount": amount}, "session_id": "s"}))
}

async fn give_timed_grant(daemon: &Daemon, call: &Value) -> Value {
    let request = gate(&daemon.api("agent"), call).await["approval"].clone();
    daemon.api("anna").post(&Api::path(&request), json!({"approved": true, "scope": "timed_grant"})).await.expect(200)
}

#[tokio::test]
async fn a_rule_decides_at_the_gate_and_is_named_in_the_log() {
    let (daemon, _) = start(&refund_policy(&RULES.replace('\n', ""))).await;
    let agent = daemon.api("agent");
    let small = gate(&agent, amount(json!(500))).await;
    assert_eq!(small["allowed"], true);
    let decision = json!({"reason": "rule", "comment": "details.amount <= 500", "approver": null});
    assert_has(
        &daemon.api("root").audit(&small["approval"]).await[1],
        json!({"kind": "approval", "data": {"decision": decision}}),
    );
    let large = gate(&agent, amount(json!(100_001))).await;
    assert_has(
        &large["approval"],
        json!({"quorum": {"needed": 2}, "severity": "high", "rule": "details.amount > 100000"}),
    );
    assert_eq!(agent.ask(amount(json!(500))).await["status"], "pending");
    assert_has(&agent.ask(amount(json!(2_000_000))).await, json!({"status": "denied", "decision": {"reason": "rule"}}));

    for call in [amount(json!(null)), amount(json!("5")), amount(json!([5])), json!({"tool": "refund"})] {
        let answer = gate(&agent, call).await;
        assert_has(&answer, json!({"allowed": false, "approval": {"decision": {"reason": "policy_error"}}}));
        assert_says(&answer["message"], "details.amount");
    }
}

#[tokio::test]
async fn the_dial_approves_only_routine_calls_of_low_severity() {
    let (daemon, _) = start(
        r#"approval: { auto_approve: low }
tools:
  - { name: routine, approval: { severity: low } }
  - { name: medium, approval: { severity: medium } }
  - { name: listed, approval: { severity: low, approvers: ["op:anna"] } }
  - { name: role, approval: { severity: low, role: finance } }
  - { name: pair, approval: { severity: low, quorum: 2 } }"#,
    )
    .await;
    put_role(&daemon, "finance", json!(1), &["op:anna"]).await;
    let agent = daemon.api("agent");
    let routine = gate(&agent, json!({"tool": "routine"})).await;
    assert_has(
        &routine,
        json!({"allowed": true, "approval": {"decision": {"reason": "rule", "comment": "auto_approve: low"}}}),
    );
    let others = ["medium", "listed", "role", "pair"].map(|tool| json!({"tool": tool, "severity": "low"}));
    let tightened =
        [json!({"tool": "routine", "severity": "high"}), json!({"tool": "routine", "required_role": "finance"})];
    for call in others.iter().chain(&tightened) {
        assert_eq!(gate(&agent, call).await["status"], "pending", "{call}");
    }
}

#[tokio::test]
async fn a_timed_grant_covers_one_token_session_and_rule_for_a_while() {
    let (daemon, clock) = start(&refund_policy(&format!("allow_for_secs: 300, {}", RULES.replace('\n', "")))).await;
    let agent = daemon.api("agent");
    let giver = give_timed_grant(&daemon, &amount(json!(900))).await;
    assert_eq!(giver["decision"]["scope"], "timed_grant");
    let covered = gate(&agent, amount(json!(901))).await;
    assert_has(
        &covered,
        json!({"allowed": true, "approval": {"decision": {"reason": "grant", "scope": "timed_grant"}}}),
    );
    assert_says(&covered["approval"]["decision"]["comment"], id(&giver));

    let subagent = refund(json!({"session_id": "s", "parent_agent_id": "p"}));
    for call in [refund(json!({"session_id": "other"})), subagent, amount(json!(200_000))] {
        assert_eq!(gate(&agent, &call).await["status"], "pending", "{call}");
    }
    assert_eq!(gate(&daemon.api("other-agent"), amount(json!(902))).await["status"], "pending");
    assert_eq!(agent.ask(amount(json!(902))).await["status"], "pending");
    let pair = gate(&agent, amount(json!(200_000))).await;
    let for_a_while = json!({"approved": true, "scope": "timed_grant"});
    daemon.api("anna").post(&Api::path(&pair["approval"]), for_a_while).await.expect_problem(403, "not_eligible");
    clock.advance(secs(300));
    assert_eq!(gate(&agent, amount(json!(903))).await["status"], "pending");
}

#[tokio::test]
async fn a_timed_grant_ends_when_revoked_or_when_its_giver_loses_the_right() {
    let (daemon, _) = start(&refund_policy("allow_for_secs: 300, role: finance")).await;
    put_role(&daemon, "finance", json!(1), &["op:anna", "op:boris"]).await;
    let giver = give_timed_grant(&daemon, &amount(json!(1))).await;
    let listed = cli_json(&daemon, "boris", &["grants", "list"]).await;
    assert_has(&listed, json!({"grants": [{"request_id": id(&giver), "given_by": "op:anna", "session_id": "s"}]}));
    assert_eq!(cli_json(&daemon, "scoped", &["grants", "list"]).await, json!({"grants": []}));
    cli(&daemon, "boris", &["grants", "revoke", id(&giver)], 0).await;

    let second = give_timed_grant(&daemon, &amount(json!(2))).await;
    assert_ne!(id(&second), id(&giver));
    put_role(&daemon, "finance", json!(1), &["op:boris"]).await;
    put_role(&daemon, "finance", json!(1), &["op:anna", "op:boris"]).await;
    assert_eq!(gate(&daemon.api("agent"), amount(json!(3))).await["status"], "pending");
    assert_eq!(events_of(&daemon, &second).await.last().unwrap(), "timed_grant_ended");
}
