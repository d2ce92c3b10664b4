use super::*;

fn delegated(principal: &str, scope: &str) -> Value {
    refund(
        json!({"authorization_mode": "user_delegated", "delegated_principal_id": principal, "delegated_scope": scope}),
    )
}

#[tokio::test]
async fn a_delegated_call_must_show_its_authority_and_needs_the_reviewer() {
    let operating = "approvals: { delegated_authorization: { reviewer_required_for_user_delegation: manager, \
        require_principal_binding: true, require_scope_visibility: true } }\n";
    let (daemon, _) = start(&(refund_policy(r#"rules: [{ when: "true", then: approve }]"#) + operating)).await;
    put_role(&daemon, "manager", json!(1), &["op:boris"]).await;
    let agent = daemon.api("agent");
    for (more, field) in [
        (json!({"authorization_mode": "user_delegated"}), "delegated_principal_id"),
        (json!({"delegated_principal_id": "u"}), "delegated_scope"),
        (json!({"delegated_principal_id": "u", "delegated_scope": "s", "principal_id": "v"}), "delegated_principal_id"),
        (json!({"delegated_principal_id": "u", "authorization_mode": "platform_owned"}), "authorization_mode"),
    ] {
        assert_eq!(agent.post("/v1/gate", refund(more)).await.expect(422)["field"], field);
    }
    let request = gate(&agent, delegated("u", "s")).await["approval"].clone();
    daemon.api("anna").vote(&request, true).await.expect_problem(403, "not_eligible");
    assert_eq!(daemon.api("boris").vote(&request, true).await.expect(200)["status"], "approved");
}

#[tokio::test]
async fn a_subagent_must_bring_its_own_delegation() {
    let (daemon, _) = start("").await;
    let call = refund(json!({"authorization_mode": "user_delegated", "parent_agent_id": "parent"}));
    assert_says(&daemon.api("agent").post("/v1/gate", call).await.expect(422)["detail"], "explicit_only");
}

#[tokio::test]
async fn revoking_a_scope_cancels_its_open_requests_and_unclaimed_grants() {
    let (daemon, _) = start("").await;
    let agent = daemon.api("agent");
    let open = agent.ask(delegated("u", "crm:read tickets:write")).await;
    let (granted, used) = (
        approved(&daemon, delegated("u", "tickets:write")).await,
        approved(&daemon, delegated("u", "tickets:write")).await,
    );
    act(&agent, &used, "claim", REFUND).await.expect(200);
    let (other_scope, other_user) =
        (agent.ask(delegated("u", "crm:read")).await, agent.ask(delegated("v", "tickets:write")).await);

    let revoke = async |body| daemon.api("root").post("/v1/delegations/revoke", body).await.expect(200);
    let revoked = revoke(json!({"delegated_principal_id": "u", "delegated_scope": "tickets:write"})).await;
    assert_eq!(revoked, json!({"cancelled": [id(&open)], "voided": [id(&granted)]}));
    assert_has(&agent.current(&open).await, json!({"status": "cancelled", "decision": {"reason": "revoked"}}));
    act(&agent, &granted, "claim", REFUND).await.expect_problem(409, "grant_expired");
    assert_eq!(revoke(json!({"delegated_principal_id": "u"})).await["cancelled"], json!([id(&other_scope)]));
    assert_eq!(agent.current(&other_user).await["status"], "pending");
    let numbered = agent.ask(delegated("42", "crm:read")).await;
    assert_eq!(revoke(json!({"delegated_principal_id": 42})).await["cancelled"], json!([id(&numbered)]));
}
