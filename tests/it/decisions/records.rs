//! The three records, and the exported log.

use super::*;

pub fn ticket() -> Value {
    json!({
        "kind": "approval_request", "approval_id": "apr-2026-04-07-001", "trace_id": "trace-approval-001",
        "session_id": "session-approval-001", "agent_id": "support-triage-agent", "tenant_id": "tenant-acme",
        "principal_id": "user-42", "capability": "ticket_write", "risk_tier": "high",
        "requested_action": "create_incident_ticket", "reason": "write_path_requires_human_review",
        "requested_fields": {"summary": "Open a Sev-2 onboarding incident", "idempotency_key": "ticket-req-2026-04-09-001",
            "target_system": "jira", "destination": "project://OPS"},
        "sandbox_context": {"sandbox_profile_contract": "sandbox-profile-v1", "workspace_entries_reviewed": true,
            "permissions_profile": "restricted-shell-network-denied", "network_secrets_posture": "network:denied,secrets:none",
            "snapshot_policy": "required_on_completion"},
        "required_role": "oncall_manager", "status": "pending"
    })
}

async fn records(daemon: &Daemon, approval: &Value) -> Value {
    daemon.api("agent").get(&format!("{}/records", Api::path(approval))).await.expect(200)
}

#[tokio::test]
async fn a_request_record_posts_as_it_stands_and_one_trace_tells_its_whole_story() {
    let daemon = Setup::new("").spawn().await;
    put_role(&daemon, "oncall_manager", json!(1), &["op:anna"]).await;
    let (agent, mut expected) = (daemon.api("agent"), ticket());
    let request = agent.ask(ticket()).await;
    agent.ask(REFUND).await;
    expected["external_id"] = std::mem::replace(&mut expected["approval_id"], json!(id(&request)));
    assert_has(&records(&daemon, &request).await, json!({"approval_request": expected, "approval_decision": null}));

    daemon.api("anna").post(&Api::path(&request), json!({"approved": true, "comment": "Proceed"})).await.expect(200);
    act(&agent, &request, "claim", json!({"tool": "ticket_write", "details": ticket()["requested_fields"]}))
        .await
        .expect(200);
    assert_eq!(records(&daemon, &request).await["approval_audit_record"].get("executed"), Some(&Value::Null));
    act(&agent, &request, "result", json!({"result_status": "success", "tool_principal": "svc-ticket-writer"}))
        .await
        .expect(200);
    assert_has(
        &records(&daemon, &request).await,
        json!({
            "approval_decision": {"kind": "approval_decision", "approval_id": id(&request), "decision": "approved",
                "decided_by": "op:anna", "role": "oncall_manager", "note": "Proceed", "scope": "single_request"},
            "approval_audit_record": {"kind": "approval_audit_record", "trace_id": "trace-approval-001", "executed": true,
                "executed_capability": "ticket_write", "tool_principal": "svc-ticket-writer", "result_status": "success",
                "idempotency_key": "ticket-req-2026-04-09-001",
                "linked_events": ["approval_requested", "approval_resolved", "tool_called", "tool_succeeded"]}
        }),
    );

    let lines = cli(&daemon, "", &["audit", "export", "--trace-id", "trace-approval-001"], 0).await;
    let story: Value = lines.lines().map(|line| line.parse::<Value>().unwrap()).collect();
    assert_eq!(
        each(&story, "event"),
        ["approval_requested", "approval_vote", "approval_resolved", "tool_called", "tool_succeeded"]
    );
    assert_eq!(story[0]["request"]["details"], ticket()["requested_fields"]);
    assert_eq!(daemon.api("anna").get("/v1/audit?trace_id=trace-approval-001").await.json["events"], story);
}

#[tokio::test]
async fn a_kernel_event_posts_as_it_stands() {
    let (daemon, _) = start("").await;
    let event = json!({
        "pid": 41, "session_id": "s", "user_id": "u", "request_id": "r-1", "tool": "charge", "action": "Списать 100 ₽ по счёту №7",
        "details": {"sum": 100}, "severity": "high", "approver": "any", "timestamp": 1775562120
    });
    assert_has(&daemon.api("agent").ask(event).await, json!({"status": "pending", "pid": 41, "external_id": "r-1"}));
}

#[tokio::test]
async fn every_way_to_end_has_its_records() {
    let (daemon, clock) = start("").await;
    let agent = daemon.api("agent");
    let (denied, cancelled, expired) = (agent.ask(REFUND).await, agent.ask(REFUND).await, agent.ask(REFUND).await);
    daemon.api("anna").vote(&denied, false).await.expect(200);
    act(&agent, &cancelled, "cancel", "").await.expect(200);
    clock.advance(secs(600));
    for (request, decision) in
        [(denied, "rejected"), (cancelled, "cancelled"), (agent.closed(&expired).await, "expired")]
    {
        let audit = json!({"decision": decision, "executed": false, "linked_events": ["approval_requested", "approval_resolved"]});
        let expected = json!({"approval_decision": {"decision": decision}, "approval_audit_record": audit});
        assert_has(&records(&daemon, &request).await, expected);
    }
    let failed = approved(&daemon, REFUND).await;
    act(&agent, &failed, "claim", REFUND).await.expect(200);
    act(&agent, &failed, "result", json!({"result_status": "failure", "failure_reason": "timeout"})).await.expect(200);
    let audit = json!({"failure_reason": "timeout", "linked_events": ["approval_requested", "approval_resolved", "tool_called", "tool_failed"]});
    assert_has(&records(&daemon, &failed).await["approval_audit_record"], audit);
}

#[tokio::test]
async fn the_csv_export_keeps_users_text_as_text_and_is_filtered_by_time() {
    let (daemon, clock) = start("").await;
    let request = daemon.api("agent").ask(refund(json!({"action": "=1+1", "session_id": "007"}))).await;
    clock.advance(secs(60));
    daemon
        .api("anna")
        .post(&Api::path(&request), json!({"approved": false, "comment": "Нет, \"дорого\"\nочень"}))
        .await
        .expect(200);
    let text = cli(&daemon, "", &["audit", "export", "--format", "csv", "--session-id", "007"], 0).await;
    assert!(text.starts_with('\u{feff}'));
    let rows =
        csv::Reader::from_reader(text.as_bytes()).into_deserialize::<std::collections::HashMap<String, String>>();
    let rows = json!(rows.map(Result::unwrap).collect::<Vec<_>>());
    let decision =
        json!({"kind": "approval", "who": "op:anna", "status": "denied", "comment": "Нет, \"дорого\"\nочень"});
    assert_has(&rows, json!([{"action": "'=1+1", "session_id": "'007"}, {}, decision]));
    for (bound, lines) in [("--since", 2), ("--until", 1)] {
        assert_eq!(
            cli(&daemon, "", &["audit", "export", bound, "2027-01-31T12:01:00+03:00"], 0).await.lines().count(),
            lines
        );
    }
}
