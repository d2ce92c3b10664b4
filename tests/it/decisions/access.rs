//! What each kind of token may do and see.

use reqwest::Method;

use super::*;

#[tokio::test]
async fn every_documented_path_but_the_probes_needs_a_token() {
    let (daemon, _) = start("").await;
    let stranger = daemon.api("nobody");
    let document = stranger.get("/openapi.json").await.expect(200);
    for (path, item) in document["paths"].as_object().unwrap() {
        for method in item.as_object().unwrap().keys() {
            let reply = stranger.send(method.to_uppercase().parse().unwrap(), path, "").await.unwrap();
            assert_eq!(reply.status, if path.ends_with('z') { 200 } else { 401 }, "{method} {path}");
        }
    }
}

#[tokio::test]
async fn the_openapi_document_has_no_dangling_reference_or_repeated_operation() {
    let (daemon, _) = start("").await;
    let Reply { text, json: document, .. } = daemon.api("nobody").get("/openapi.json").await;
    let references: Vec<_> = text.split(r##""$ref":"#"##).skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert!(references.len() > 20);
    references.iter().for_each(|pointer| assert!(document.pointer(pointer).is_some(), "{pointer}"));
    let mut names = std::collections::HashSet::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        for operation in item.as_object().unwrap().values() {
            assert!(names.insert(operation["operationId"].as_str().unwrap()), "{operation}");
            let in_path = operation["parameters"].as_array().into_iter().flatten().filter(|each| each["in"] == "path");
            assert_eq!(in_path.count(), path.matches('{').count(), "{path}");
        }
    }
}

#[tokio::test]
async fn each_call_is_refused_to_the_roles_that_it_is_not_for() {
    let (daemon, _) = start("").await;
    let path = Api::path(&daemon.api("agent").ask(refund(json!({"origin": {"user": "web:7"}}))).await);
    let (not_agents, not_staff, not_admins) =
        (&["anna", "root", "shop"][..], &["agent", "shop"][..], &["agent", "shop", "anna"][..]);
    for (method, path, body, tokens) in [
        (Method::POST, "/v1/approvals", REFUND, not_agents),
        (Method::POST, "/v1/gate", REFUND, not_agents),
        (Method::POST, &format!("{path}/claim"), REFUND, not_agents),
        (Method::POST, &format!("{path}/result"), r#"{"result_status": "success"}"#, not_agents),
        (Method::GET, &format!("{path}/records"), "", &["shop"]),
        (Method::GET, "/v1/approvals", "", not_staff),
        (Method::GET, "/v1/audit", "", not_staff),
        (Method::GET, "/v1/channels", "", not_staff),
        (Method::GET, "/v1/grants", "", not_staff),
        (Method::GET, "/v1/approvals/roles", "", not_admins),
        (Method::POST, "/v1/approvals/roles", r#"{"name": "a"}"#, not_admins),
        (Method::POST, "/v1/approvals/roles/a/members", r#"{"member": "tg:1"}"#, not_admins),
        (Method::DELETE, "/v1/approvals/roles/a", "", not_admins),
        (Method::GET, "/v1/people", "", not_admins),
        (Method::POST, "/v1/people", r#"{"name": "a", "accounts": ["tg:1"]}"#, not_admins),
        (Method::POST, "/v1/delegations/revoke", r#"{"delegated_principal_id": "u"}"#, not_admins),
    ] {
        for token in tokens {
            let reply = daemon.api(token).send(method.clone(), path, body).await.unwrap();
            assert_eq!(reply.status, 403, "{token}: {method} {path}");
        }
    }
    daemon.api("other-agent").get(&path).await.expect_problem(404, "not_found");
}

#[tokio::test]
async fn an_agents_vote_is_refused_and_audited() {
    let (daemon, _) = start("").await;
    let request = daemon.api("agent").ask(REFUND).await;
    for token in ["agent", "other-agent"] {
        daemon.api(token).vote(&request, true).await.expect_problem(403, "forbidden");
    }
    let log = json!(daemon.api("root").audit(&request).await);
    assert_has(
        &log,
        json!([{"request": {"status": "pending"}}, {"event": "vote_refused", "data": {"approver": "op:agent"}}]),
    );
}

#[tokio::test]
async fn a_scoped_operator_cannot_see_or_decide_another_templates_request() {
    let daemon = Setup::new("").spawn().await;
    let (agent, scoped) = (daemon.api("agent"), daemon.api("scoped"));
    let own = agent.ask(refund(json!({"template": "support"}))).await;
    put_role(&daemon, "finance", json!(1), &[]).await;
    for other in [agent.ask(refund(json!({"template": "billing"}))).await, agent.ask(REFUND).await] {
        scoped.get(&Api::path(&other)).await.expect_problem(404, "not_found");
        scoped.get(&format!("{}/records", Api::path(&other))).await.expect_problem(404, "not_found");
        scoped.vote(&other, false).await.expect_problem(404, "not_found");
        assert!(scoped.audit(&other).await.is_empty());
    }
    assert_eq!(each(&scoped.get("/v1/approvals?status=all").await.json["approvals"], "request_id"), [id(&own)]);
    assert_eq!(each(&scoped.get("/v1/audit").await.json["events"], "request_id"), [id(&own)]);
    scoped.vote(&own, true).await.expect(200);
}

#[tokio::test]
async fn a_scoped_token_keeps_to_its_templates() {
    let tokens = "tokens:
  - { name: one, role: agent, token_env: ONE, templates: [support] }
  - { name: two, role: agent, token_env: TWO, templates: [support, billing] }
  - { name: lead, role: admin, token_env: LEAD, templates: [support] }";
    let setup = Setup::new(tokens).variable("ONE", "one-secret").variable("TWO", "two-secret");
    let daemon = setup.variable("LEAD", "lead-secret").spawn().await;
    assert_eq!(daemon.api("one").ask(REFUND).await["template"], "support");
    daemon.api("one").post("/v1/gate", refund(json!({"template": "billing"}))).await.expect_problem(403, "forbidden");
    assert_eq!(daemon.api("two").post("/v1/gate", REFUND).await.expect(422)["field"], "template");
    daemon.api("lead").post("/v1/approvals/roles", json!({"name": "a"})).await.expect_problem(403, "forbidden");
}

#[tokio::test]
async fn an_on_behalf_token_votes_only_for_its_own_people() {
    let (daemon, _) = start(&refund_policy("quorum: 2")).await;
    let (desk, request) = (daemon.api("desk"), daemon.api("agent").ask(REFUND).await);
    assert_eq!(desk.vote(&request, true).await.expect(422)["field"], "approver");
    let vote =
        async |who| desk.post(&Api::path(&request), json!({"approved": true, "approver": who})).await.expect(200);
    vote("17").await;
    assert_has(&vote("ext:desk/17").await, json!({"status": "pending", "quorum": {"have": 1}}));
    let closed = vote("op:root").await;
    assert_eq!(each(&closed["votes"], "approver"), ["ext:desk/17", "ext:desk/op:root"]);
    assert_eq!(closed["status"], "approved");
}

#[tokio::test]
async fn a_frontend_relays_the_end_users_answer_and_no_one_elses() {
    let (daemon, _) = start(&refund_policy("approver: end_user")).await;
    let (shop, request) =
        (daemon.api("shop"), daemon.api("agent").ask(refund(json!({"origin": {"user": "tg:7"}}))).await);
    let vote =
        async |who| shop.post(&Api::path(&request), json!({"approved": true, "approver": who, "comment": "да"})).await;
    shop.vote(&request, true).await.expect(422);
    vote("tg:8").await.expect_problem(403, "not_eligible");
    daemon.api("root").vote(&request, true).await.expect_problem(403, "not_eligible");
    assert_has(
        &vote("TG:7").await.expect(200),
        json!({"comment": "да", "decision": {"approver": "tg:7", "approved": true}}),
    );
    let nobody = daemon.api("agent").ask(REFUND).await;
    assert_has(&nobody, json!({"status": "denied", "decision": {"reason": "no_approver"}}));
    shop.get(&Api::path(&nobody)).await.expect_problem(404, "not_found");
}

#[tokio::test]
async fn a_frontend_never_learns_an_operators_name_or_comment() {
    let (daemon, _) = start(&refund_policy("role: finance")).await;
    put_role(&daemon, "finance", json!(2), &["op:anna", "op:boris"]).await;
    let (shop, request) =
        (daemon.api("shop"), daemon.api("agent").ask(refund(json!({"origin": {"user": "tg:7"}}))).await);
    let path = Api::path(&request);
    let relay = async |who| shop.post(&path, json!({"approved": true, "approver": who})).await;
    let mut seen = Vec::new();
    for (operator, approved) in [("anna", true), ("boris", false)] {
        daemon.api(operator).post(&path, json!({"approved": approved, "comment": "a fraudster"})).await.expect(200);
        let (guessed, missed) = (relay("op:anna").await, relay("op:root").await);
        assert_eq!((guessed.status, &guessed.text), (403, &missed.text));
        seen.extend([guessed.text, relay("tg:7").await.text, shop.get(&path).await.text]);
    }
    let mut events = stream::Events::open(&shop, Some("0")).await;
    seen.extend([events.next().await.1.to_string(), events.next().await.1.to_string()]);
    assert!(seen.last().unwrap().contains("ApprovalResolved"));
    for text in seen {
        assert!(["anna", "boris", "fraudster", "finance"].iter().all(|secret| !text.contains(secret)), "{text}");
    }
}
