use reqwest::Method;

use super::*;

#[track_caller]
fn assert_names(reply: Reply, field: &str, detail: &str) {
    let problem = reply.expect_problem(422, "invalid_field");
    assert_eq!(problem["field"], field, "{problem}");
    assert_says(&problem["detail"], detail);
}

#[tokio::test]
async fn each_fault_in_a_call_names_its_field_and_stores_nothing() {
    let (daemon, _) = start("").await;
    let nested = |depth| format!(r#""details": {}{}"#, "[".repeat(depth), "]".repeat(depth));
    let too_deep = nested(65);
    let long = format!(r#""trace_id": "{}""#, "x".repeat(257));
    for (more, field, detail) in [
        (r#""detials": {}"#, "detials", "unknown field"),
        (r#""tool": "b""#, "tool", "duplicate"),
        (r#""details": {"a": {"b": 1, "\u0062": 2}}"#, "details", "duplicate key at a.b"),
        (r#""sandbox_context": {"a": 1, "a": 2}"#, "sandbox_context", "duplicate key"),
        (&too_deep, "details", "deeper than 64"),
        (&long, "trace_id", "at most 256"),
        (r#""session_id": "a\nb""#, "session_id", "line breaks"),
        (r#""severity": "urgent""#, "severity", "`low`"),
        (r#""severity": 3"#, "severity", ""),
        (r#""timeout_secs": 0"#, "timeout_secs", "at least 1"),
        (r#""timeout_secs": -5"#, "timeout_secs", "-5"),
        (r#""timeout_secs": 1e999"#, "timeout_secs", "out of range"),
        (r#""origin": {"user": "111"}"#, "origin.user", "tg:<user id>"),
        (r#""origin": {"chat": -100123}"#, "origin.chat", "tg:<user id>"),
        (r#""user_id": 9007199254740993.0"#, "user_id", "whole number"),
        (r#""user_id": 1.5"#, "user_id", "whole number"),
        (r#""user_id": 18446744073709551616"#, "user_id", "64 bits"),
        (r#""origin": {"user": "tg:-100"}"#, "origin.user", "group chat"),
        (r#""context": {"messages": [{"role": "user", "content": 1}]}"#, "context.messages[0].content", "text"),
        (r#""authorization_mode": "root""#, "authorization_mode", "Authorization mode is not supported: root"),
        (r#""required_role": "../x""#, "required_role", "such as finance"),
        (r#""call_id": "1""#, "call_id", "/v1/gate"),
        (r#""pid": {}"#, "pid", "string or a number"),
    ] {
        assert_names(
            daemon.api("agent").post("/v1/approvals", format!(r#"{{"tool": "a", {more}}}"#)).await,
            field,
            detail,
        );
    }
    assert_names(daemon.api("agent").post("/v1/gate", "{}").await, "tool", "missing");
    assert_names(daemon.api("agent").post("/v1/gate", r#"{"tool": " "}"#).await, "tool", "empty");
    assert_has(&daemon.api("root").get("/v1/audit").await.json, json!({"events": []}));
    daemon.api("agent").ask(format!(r#"{{"tool": "a", {}}}"#, nested(64))).await;
}

#[tokio::test]
async fn a_body_must_be_one_json_object_of_at_most_a_mebibyte() {
    let (daemon, _) = start("").await;
    let agent = daemon.api("agent");
    let post = async |body: &[u8]| agent.send(Method::POST, "/v1/approvals", body.to_vec()).await.unwrap();
    let text = "{\"tool\": \"refund\",\r\n \"details\": {\"сумма\": 900}}\r\n";
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for (body, cause) in [
        (&b""[..], "empty"),
        (b"[]", "starts with `[`"),
        (b"'{tool:a}'", "starts with `'`"),
        (b"{tool:a}", "double quotes"),
        (b"{\"details\": [NaN]}", "no NaN"),
        (b"{\"details\": [-Infinity]}", "no NaN or Infinity"),
        (b"{\r\n  // why\r\n}", "no comments"),
        (b"{", "EOF"),
        (b"{\"tool\": \"a\"} x", "trailing characters"),
        (b"{\"tool\": \"a\",}", "trailing comma"),
        (b"{\"tool\": \"\xe4\xe0\"}", "not UTF-8"),
        (&utf16(text), "not UTF-8"),
    ] {
        assert_says(&post(body).await.expect_problem(400, "malformed_json")["detail"], cause);
    }
    let with_mark = format!("\u{feff}{text}");
    for body in [with_mark.as_bytes(), &utf16(&with_mark)] {
        assert_eq!(post(body).await.expect(201)["details"], json!({"сумма": 900}));
    }
    let padded = |size: usize| REFUND.to_owned() + &" ".repeat(size - REFUND.len());
    post(padded(1 << 20).as_bytes()).await.expect(201);
    post(padded((1 << 20) + 1).as_bytes()).await.expect_problem(413, "too_large");
}

#[tokio::test]
async fn a_number_serves_as_an_id_and_null_as_an_absent_field() {
    let (daemon, _) = start("").await;
    let call = json!({
        "tool": "a", "user_id": 9_007_199_254_740_993_u64, "session_id": -100_123, "idempotency_key": 7.0, "timeout_secs": 30.0,
        "trace_id": null,
        "details": null, "origin": {"user": null, "chat": null}, "context": {"user_request": "Hi", "messages": null}
    });
    let approval = daemon.api("agent").ask(call).await;
    assert_has(
        &approval,
        json!({"user_id": "9007199254740993", "session_id": "-100123", "timeout_secs": 30, "trace_id": null}),
    );
    let document = daemon.api("agent").get("/openapi.json").await.json;
    for schema in ["Call", "RequestRecord"] {
        let field = &document["components"]["schemas"][schema]["properties"]["sandbox_context"];
        assert_eq!(field, &json!({"$ref": "#/components/schemas/Payload"}));
    }
    let visitor = json!({"user": "web:1", "session_id": -100_123});
    daemon.api("shop").post("/v1/widget/tokens", visitor).await.expect(200);
    let as_text = json!({"tool": "a", "user_id": "9007199254740993", "idempotency_key": "7"});
    assert_eq!(id(&daemon.api("agent").post("/v1/approvals", as_text).await.expect(200)), id(&approval));
}

#[tokio::test]
async fn a_vote_must_say_yes_or_no() {
    let (daemon, _) = start("").await;
    let (anna, request) = (daemon.api("anna"), daemon.api("agent").ask(REFUND).await);
    for (vote, field) in [
        (json!({}), "approved"),
        (json!({"approved": "false"}), "approved"),
        (json!({"approved": true, "comment": "я".repeat(2001)}), "comment"),
        (json!({"approved": true, "approver": "op:boris"}), "approver"),
    ] {
        assert_names(anna.post(&Api::path(&request), vote).await, field, "");
    }
    assert_eq!(anna.current(&request).await["status"], "pending");
}

#[tokio::test]
async fn a_fault_in_the_query_names_its_parameter() {
    let (daemon, _) = start("").await;
    for (path, field) in [
        ("/v1/approvals?status=done", "status"),
        ("/v1/approvals?limit=0", "limit"),
        ("/v1/approvals?limit=x", "limit"),
        ("/v1/approvals?cursor=x", "cursor"),
        ("/v1/approvals?traceid=1", "traceid"),
        ("/v1/approvals?tool=a&tool=b", "tool"),
        ("/v1/approvals?tool=%00", "tool"),
        ("/v1/audit?since=yesterday", "since"),
        ("/v1/approvals/apr_1?wait=-1", "wait"),
        ("/v1/approvals/apr_1?wait=NaN", "wait"),
    ] {
        assert_names(daemon.api("anna").get(path).await, field, "");
    }
    assert_eq!(daemon.api("agent").post("/v1/approvals?wait=0.01", REFUND).await.expect(201)["status"], "pending");
}

#[tokio::test]
async fn a_malformed_role_or_person_is_shown_the_accepted_form() {
    let (daemon, _) = start("").await;
    let root = daemon.api("root");
    for (path, body, field, detail) in [
        ("approvals/roles", json!({"name": "../etc"}), "name", "such as finance"),
        ("approvals/roles", json!({"name": "a", "quorum": 0}), "quorum", "any, all or a number"),
        ("approvals/roles", json!({"name": "a", "members": ["anna"]}), "members[0]", "tg:<user id>"),
        ("approvals/roles", json!({"name": "a", "members": ["tg:-100"]}), "members", "group chat"),
        ("approvals/roles/a/members", json!({"member": "tg:@anna"}), "member", "tg:<user id>"),
        ("people", json!({"name": "..", "accounts": ["tg:1"]}), "name", "such as"),
        ("people", json!({"name": "Anna", "accounts": []}), "accounts", "tg:123"),
    ] {
        assert_names(root.post(&format!("/v1/{path}"), body).await, field, detail);
    }
    let in_path = root.delete("/v1/approvals/roles/a/members/anna").await.expect_problem(422, "invalid_path");
    assert_says(&in_path["detail"], "tg:<user id>");

    let untidy = json!({"name": " Finance ", "members": ["TG:123", " tg: 123", "ym:Anna@Corp.RU"]});
    let clean = json!({"name": "finance", "members": ["tg:123", "ym:anna@corp.ru"], "quorum": "any", "enabled": true});
    assert_eq!(root.post("/v1/approvals/roles", untidy).await.expect(200), clean);
    assert_has(
        &root.delete("/v1/approvals/roles/FINANCE/members/TG:123").await.expect(200),
        json!({"members": ["ym:anna@corp.ru"]}),
    );
}

#[tokio::test]
async fn an_unknown_path_or_method_is_a_problem_too() {
    let (daemon, _) = start("").await;
    let root = daemon.api("root");
    root.get("/v1/approval").await.expect_problem(404, "not_found");
    root.get("/v1/gate").await.expect_problem(405, "method_not_allowed");
    let response = root.http.get(format!("{}/v1/approvals", root.url)).send().await.unwrap();
    assert_eq!(response.headers()["content-type"], "application/problem+json");
    assert_eq!(response.headers()["www-authenticate"], "Bearer");
}
