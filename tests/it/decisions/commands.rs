//! The commands for operators and admins.

use super::*;

#[track_caller]
fn assert_keys(object: &Value, keys: &str) {
    keys.split_whitespace().for_each(|key| assert!(!object[key].is_null(), "{key} is not in {object}"));
}

#[tokio::test]
async fn inspect_and_resolve_show_the_lineage_before_and_after() {
    let (daemon, _) = start("").await;
    put_role(&daemon, "oncall_manager", json!(1), &["op:anna"]).await;
    let request = daemon.api("agent").ask(records::ticket()).await;
    daemon.api("agent").ask(r#"{"tool": "sum", "details": {"beyond_a_double": 1e999}}"#).await;

    let all = cli_json(&daemon, "anna", &["inspect-approvals"]).await;
    assert_has(
        &all,
        json!({"count": 2, "trace_id": "", "approvals": [{"reviewer": "oncall_manager"}, {"tenant_id": ""}]}),
    );
    assert_keys(
        &all,
        "trace_id session_id tenant_id agent_id count approval_ids pending_approval_ids approval_capability_names
        pending_approval_capability_names approval_status_counts idempotency_keys approvals",
    );
    let shared = "approval_id tenant_id agent_id capability_name requested_by reviewer status capability_session_id
        capability_session_status authorization_mode delegated_principal_id delegated_scope idempotency_key";
    assert_keys(&all["approvals"][1], &format!("{shared} reason"));
    for label in ["trace_id", "session_id", "tenant_id", "agent_id"] {
        let flag = format!("--{}={}", label.replace('_', "-"), request[label].as_str().unwrap());
        let found = cli_json(&daemon, "anna", &["inspect-approvals", &flag]).await;
        assert_has(&found, json!({"pending_approval_ids": [id(&request)], "tenant_id": "tenant-acme"}));
    }

    let resolve = ["resolve-approval", "--approval-id", id(&request), "--decision", "rejected", "--note", "Не сейчас"];
    assert!(cli(&daemon, "anna", &resolve[..3], 2).await.contains("--decision"));
    assert!(cli(&daemon, "agent", &resolve, 2).await.contains("never decides"));
    let unknown = cli(&daemon, "anna", &[&resolve[..4], &["maybe"]].concat(), 2).await;
    assert!(unknown.contains("Approval status is not supported: maybe"));
    let resolved = cli_json(&daemon, "anna", &resolve).await;
    assert_keys(
        &resolved,
        &format!(
            "{shared} approval_ids trace_id session_id approval_capability_names
        pending_approval_capability_names idempotency_keys"
        ),
    );
    assert_has(
        &resolved,
        json!({
            "status": "rejected", "reviewer": "op:anna", "resolution_note": "Не сейчас", "pending_approval_ids": [],
            "approval_status_counts": {"rejected": 1}
        }),
    );
}

#[tokio::test]
async fn roles_and_people_are_managed_from_the_command_line() {
    let (daemon, _) = start("").await;
    let run = async |line: &str| cli_json(&daemon, "root", &line.split(' ').collect::<Vec<_>>()).await;
    run("roles set finance TG:1 ext:desk/7 --quorum 2").await;
    run("roles add finance ym:Anna@corp.ru").await;
    run("roles remove finance ext:desk/7").await;
    run("roles set finance --enabled false").await;
    let role = json!({"name": "finance", "quorum": 2, "members": ["tg:1", "ym:anna@corp.ru"], "enabled": false});
    assert_eq!(run("roles list").await, json!({"roles": [role]}));
    run("roles delete finance").await;
    assert!(cli(&daemon, "root", &["roles", "delete", "finance"], 2).await.contains("no such role"));
    assert!(cli(&daemon, "anna", &["roles", "list"], 2).await.contains("admin"));

    run("people set Анна? tg:1 vk:2").await;
    assert_eq!(run("people list").await, json!({"people": [{"name": "Анна?", "accounts": ["tg:1", "vk:2"]}]}));
    assert!(cli(&daemon, "", &["audit", "verify"], 0).await.contains("intact"));
    run("people delete Анна?").await;
    assert_eq!(run("people list").await, json!({"people": []}));
}

#[tokio::test]
async fn explain_reads_the_folders_config() {
    let (daemon, _) = start(&refund_policy("role: finance")).await;
    assert!(cli(&daemon, "", &["explain", "mcp__shop__refund"], 0).await.contains("the role finance"));
    assert!(cli(&daemon, "", &["explain", "refund", "--details", "{"], 2).await.contains("--details"));
}
