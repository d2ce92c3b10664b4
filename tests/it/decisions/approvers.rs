//! Roles, quorums, linked accounts and end users.

use signoff_channels::Service;

use super::*;
use crate::support::Bot;

async fn link(daemon: &Daemon, name: &str, accounts: &[&str]) -> Reply {
    daemon.api("root").post("/v1/people", json!({"name": name, "accounts": accounts})).await
}

#[tokio::test]
async fn a_hire_and_a_dismissal_take_effect_at_once() {
    let daemon = Setup::new(refund_policy("role: finance, quorum: any")).spawn().await;
    let (root, anna, boris) = (daemon.api("root"), daemon.api("anna"), daemon.api("boris"));
    put_role(&daemon, "finance", json!(2), &["op:anna", "ext:desk/1"]).await;
    let request = daemon.api("agent").ask(REFUND).await;
    assert_has(
        &anna.vote(&request, true).await.expect(200),
        json!({"status": "pending", "quorum": {"needed": 2, "have": 1}}),
    );
    for outsider in [&boris, &root] {
        outsider.vote(&request, true).await.expect_problem(403, "not_eligible");
    }

    root.delete("/v1/approvals/roles/finance/members/op:anna").await.expect(200);
    root.delete("/v1/approvals/roles/finance/members/op:anna").await.expect_problem(404, "not_found");
    assert_has(&root.current(&request).await, json!({"votes": [], "quorum": {"needed": 2, "have": 0}}));
    anna.vote(&request, true).await.expect_problem(403, "not_eligible");
    root.post("/v1/approvals/roles/finance/members", json!({"member": "op:boris"})).await.expect(200);
    assert_eq!(boris.vote(&request, true).await.expect(200)["status"], "pending");
    let last = daemon.api("desk").post(&Api::path(&request), json!({"approved": true, "approver": "1"})).await;
    assert_eq!(last.expect(200)["status"], "approved");

    let log = root.get("/v1/audit").await.json;
    let count = |event| each(&log["events"], "event").into_iter().filter(|name| *name == event).count();
    assert_eq!(["role_changed", "vote_refused", "vote_voided"].map(count), [3, 3, 1]);
}

#[tokio::test]
async fn a_customer_cannot_approve_their_own_refund() {
    let bot = Bot::start(Service::Telegram).await;
    let (customer, in_staff_chat) = (bot.private(1), bot.in_group(1));
    let notify = format!("approval: {{ operator_notify: [{}] }}", bot.entry(Some(&in_staff_chat), ""));
    let daemon = Setup::new(notify).bot(&bot).spawn().await;
    link(&daemon, "Anna", &[&customer.who(), "op:anna"]).await.expect(200);
    let origin = json!({"user": customer.who(), "chat": customer.who()});
    let request = daemon.api("agent").ask(refund(json!({"origin": origin, "approver": "end_user"}))).await;
    assert!(customer.sees("the notice", |message| message.text.contains("передан оператору")).await.buttons.is_empty());

    let card = in_staff_chat.card(&request).await;
    in_staff_chat.approve(&card);
    let refused = async || events_of(&daemon, &request).await.contains(&"vote_refused".into()).then_some(());
    crate::support::eventually("the refusal", refused).await;
    daemon.api("anna").vote(&request, true).await.expect_problem(403, "not_eligible");
    let relayed = json!({"approved": true, "approver": customer.who()});
    daemon.api("shop").post(&Api::path(&request), relayed).await.expect_problem(403, "not_eligible");
    bot.in_group(2).approve(&card);
    assert_eq!(daemon.api("agent").closed(&request).await["decision"]["approver"], bot.in_group(2).who());
}

#[tokio::test]
async fn linked_accounts_vote_once_and_unlinking_adds_no_vote() {
    let (daemon, _) = start(&refund_policy(r#"approvers: ["op:anna", "op:boris", "op:root"], quorum: 2"#)).await;
    link(&daemon, "Анна", &["op:anna", "op:boris"]).await.expect(200);
    link(&daemon, "Борис", &["op:boris"]).await.expect_problem(409, "conflict");
    let request = daemon.api("agent").ask(REFUND).await;
    daemon.api("anna").vote(&request, true).await.expect(200);
    let one_vote = json!({"status": "pending", "quorum": {"have": 1}, "votes": [{"name": "Анна"}]});
    assert_has(&daemon.api("boris").vote(&request, true).await.expect(200), one_vote.clone());
    daemon.api("root").delete("/v1/people/Анна").await.expect(204);
    assert_has(&daemon.api("boris").vote(&request, true).await.expect(200), one_vote);
    assert_eq!(daemon.api("root").vote(&request, true).await.expect(200)["status"], "approved");
}

#[tokio::test]
async fn with_no_list_unlinked_accounts_of_two_kinds_are_not_two_people() {
    let (daemon, _) = start(&refund_policy("quorum: 2")).await;
    let request = daemon.api("agent").ask(REFUND).await;
    daemon.api("anna").vote(&request, true).await.expect(200);
    let mixed = daemon.api("desk").post(&Api::path(&request), json!({"approved": true, "approver": "anna"})).await;
    assert_has(&mixed.expect(200), json!({"status": "pending", "quorum": {"have": 1}}));
    assert_eq!(daemon.api("boris").vote(&request, true).await.expect(200)["status"], "approved");
}

#[tokio::test]
async fn all_means_every_current_member_and_any_operator_can_deny() {
    let (daemon, _) = start(&refund_policy("role: finance")).await;
    put_role(&daemon, "finance", json!("all"), &["op:anna", "op:boris"]).await;
    let request = daemon.api("agent").ask(REFUND).await;
    put_role(&daemon, "finance", json!("all"), &["op:anna", "op:boris", "op:scoped"]).await;
    for member in ["anna", "boris"] {
        assert_eq!(daemon.api(member).vote(&request, true).await.expect(200)["status"], "pending");
    }
    assert_eq!(daemon.api("root").vote(&request, false).await.expect(200)["status"], "denied");
}

#[tokio::test]
async fn where_nobody_can_decide_the_request_is_denied_at_once() {
    let (daemon, _) = start(&refund_policy("role: finance, on_timeout: allow")).await;
    let call = refund(json!({"origin": {"user": "op:boris"}}));
    for (role, cause) in [
        (json!({"name": "other"}), "does not exist"),
        (json!({"name": "finance"}), "no members"),
        (json!({"name": "finance", "members": ["op:anna"], "enabled": false}), "disabled"),
        (json!({"name": "finance", "members": ["op:anna"], "quorum": 2}), "needed: 2"),
        // Naming a member as the end user must not take them out of the quorum.
        (json!({"name": "finance", "members": ["op:anna", "op:boris"], "quorum": "all"}), "needed: 2"),
    ] {
        daemon.api("root").post("/v1/approvals/roles", role).await.expect(200);
        let request = daemon.api("agent").ask(&call).await;
        assert_has(&request, json!({"status": "denied", "decision": {"reason": "no_approver"}}));
        assert_says(&request["decision"]["comment"], cause);
    }
}

#[tokio::test]
async fn a_required_role_adds_to_the_route_and_never_replaces_it() {
    let (daemon, _) = start(&refund_policy(r#"approvers: ["op:anna", "op:boris"]"#)).await;
    put_role(&daemon, "oncall", json!(1), &["op:boris", "op:root"]).await;
    let request = daemon.api("agent").ask(refund(json!({"required_role": "oncall"}))).await;
    for token in ["anna", "root"] {
        daemon.api(token).vote(&request, true).await.expect_problem(403, "not_eligible");
    }
    assert_eq!(daemon.api("boris").vote(&request, true).await.expect(200)["status"], "approved");
}
