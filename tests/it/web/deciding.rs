use serde_json::json;
use signoff::time::MINUTE;

use super::{Visitor, id, start};

const APPROVE: &[(&str, &str)] = &[("choice", "approve")];
const APPROVE_IS_OFF: &str = r#"value="approve" disabled"#;

#[tokio::test]
async fn the_whole_payload_shows_exactly_with_hidden_characters_as_escapes() {
    let (daemon, _) = start("").await;
    let command = format!("{} && rm -rf data", "echo ok; ".repeat(700).trim());
    let call = format!(
        r#"{{"tool": "run", "action": "Pay {{code}}\u202Egnp", "reason": "a\u200Bb", "details": {{"order": 18446744073709551617,
            "amount": 100.10, "path": "x\u200By", "command": "{command}", "api_key": "hunter2hunter2"}}}}"#
    );
    let approval = daemon.api("agent").ask(call).await;
    let anna = Visitor::signed_in(&daemon, "anna").await;
    let detail = anna.get(&format!("/{}", id(&approval))).await.expect(200);
    let detail = ["order 18446744073709551617", "amount 100.10", r"x\u{200B}y", r"a\u{200B}b", &command]
        .into_iter()
        .fold(detail, |page, words| page.says(words));
    for page in [detail, anna.get("").await] {
        let page = page.says(r"Pay {code}\u{202E}gnp");
        assert!(!page.html.contains(['\u{200B}', '\u{202E}']) && !page.html.contains("hunter2"));
    }
}

#[tokio::test]
async fn only_a_member_is_offered_approve_and_the_quorum_counts_up() {
    let (daemon, _) = start("tools: [{ name: '*', approval: { role: finance } }]").await;
    let role = json!({"name": "finance", "quorum": 2, "members": ["op:anna", "op:boris"]});
    assert!(daemon.api("root").post("/v1/approvals/roles", role).await.status < 300);
    let approval = daemon.api("agent").ask(json!({"tool": "pay"})).await;
    let page = format!("/{}", id(&approval));

    let root = Visitor::signed_in(&daemon, "root").await;
    assert!(root.get(&page).await.says("Only the people named").html.contains(APPROVE_IS_OFF));
    root.post(&page, &[("choice", "approve"), ("comment", "Kept")]).await.expect(403).says("Kept");

    let anna = Visitor::signed_in(&daemon, "anna").await;
    assert!(!anna.get(&page).await.says("0 of 2").html.contains(APPROVE_IS_OFF));
    anna.post(&page, APPROVE).await.expect(303);
    anna.get(&page).await.says("1 of 2").says("Your vote is counted").says("Waiting for: op:boris");
    let boris = Visitor::signed_in(&daemon, "boris").await;
    boris.post(&page, &[("choice", "approve"), ("comment", "One\r\ntwo")]).await.expect(303);
    assert_eq!(daemon.api("agent").current(&approval).await["decision"]["comment"], "One\ntwo");
    root.get(&page).await.says("A vote by op:root was not counted").says("anna approved").says("boris approved");
}

#[tokio::test]
async fn a_late_vote_is_told_what_really_happened() {
    let (daemon, clock) = start("").await;
    let agent = daemon.api("agent");
    let (denied, expired) = (agent.ask(json!({"tool": "a"})).await, agent.ask(json!({"tool": "b"})).await);
    let anna = Visitor::signed_in(&daemon, "anna").await;
    anna.post(&format!("/{}", id(&denied)), &[]).await.expect(422);
    daemon.api("boris").vote(&denied, false).await.expect(200);
    anna.post(&format!("/{}", id(&denied)), APPROVE).await.expect(409).says("already closed").says("Denied boris");
    clock.advance(11 * MINUTE);
    anna.post(&format!("/{}", id(&expired)), APPROVE).await.expect(404).says("Expired No answer in time");
}

#[tokio::test]
async fn a_timed_grant_is_given_listed_and_revoked() {
    let (daemon, _) = start("tools: [{ name: '*', approval: { allow_for_secs: 5400 } }]").await;
    let agent = daemon.api("agent");
    let call = |n: u32| json!({"tool": "mail", "session_id": "s1", "details": {"n": n}});
    let (first, anna) = (agent.ask(call(1)).await, Visitor::signed_in(&daemon, "anna").await);
    let page = format!("/{}", id(&first));
    anna.get(&page).await.says("Allow this tool for 1 h 30 min").says("whatever its arguments");
    anna.post(&page, &[("choice", "grant")]).await.expect(303);
    assert_eq!(agent.post("/v1/gate?wait=0", call(2)).await.json["allowed"], true);
    assert_eq!(anna.get("/grants").await.says("session s1").says("Given by anna").listed(), [id(&first)]);

    anna.post("/grants", &[("id", id(&first))]).await.expect(303);
    anna.get("/grants").await.says("No grant is in force");
    anna.get(&page).await.says("The timed grant was ended · anna");
    assert_eq!(agent.post("/v1/gate?wait=0", call(3)).await.json["allowed"], false);
}
