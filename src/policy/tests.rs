use super::condition::Facts;
use super::{Condition, Policies, Resolution};
use crate::approval::{Approver, Call, OnTimeout, Quorum, Ruling, Severity};
use crate::config::Config;

fn policies(yaml: &str) -> Policies {
    Config::parse(yaml, "".as_ref(), &|_| None).unwrap().policies
}

fn call(tool: &str, details: &str) -> Call {
    Call::new(tool, details.parse().unwrap())
}

fn at_gate(policies: &Policies, tool: &str) -> Resolution {
    policies.resolve(&call(tool, "{}"), true)
}

/// Also checks that the arguments which the condition does not read make no difference.
fn evaluate(condition: &str, details: &str) -> Result<bool, String> {
    let (condition, call) = (condition.parse::<Condition>().unwrap(), call("Bash", details));
    let verdict = condition.holds(&Facts::new("bash", &call, |key| condition.may_read(key))?);
    assert_eq!(verdict, condition.holds(&Facts::new("bash", &call, |_| true)?), "{condition}");
    verdict
}

#[test]
fn a_condition_gets_the_arguments_that_it_names_or_else_all() {
    for (source, reads_others) in [
        ("details.a == 1", false),
        ("has(details.a) && !has(details.c)", false),
        ("has(details.list) && details.list.all(item, item.x == details.a)", false),
        ("{'k': [details.a]}.k[0] == 1", false),
        ("details['b'] == 2", true),
        ("details[details.key] == 2", true),
        ("'b' in details", true),
        ("size(details) == 4 && details.size() == 4", true),
        ("details.exists(key, key == 'b')", true),
        ("[details].all(whole, has(whole.b))", true),
        ("(details.a == 1 ? details : {}).b == 2", true),
    ] {
        assert_eq!(evaluate(source, r#"{"a": 1, "b": 2, "key": "b", "list": [{"x": 1}]}"#), Ok(true), "{source}");
        assert_eq!(source.parse::<Condition>().unwrap().may_read("b"), reads_others, "{source}");
    }
    let rules = "[{ when: 'details.a == 0', then: approve }, { when: 'has(details.b)', then: deny }]";
    let policies = policies(&format!("tools: [{{ name: pay, approval: {{ rules: {rules} }} }}]"));
    assert!(matches!(policies.resolve(&call("pay", r#"{"a": 1, "b": 2}"#), true).ruling, Ruling::Deny(_)));
}

const REFUND: &str = r#"
tools:
  - name: refund
    approval:
      approvers: ["op:anna"]
      redact: [iban]
      rules:
        - { when: "details.amount <= 500", then: approve }
        - { when: "details.amount > 1000000", then: deny }
        - { when: "details.amount > 100000", role: finance, quorum: 2, redact: [inn] }
"#;

#[test]
fn with_no_policy_everything_is_gated() {
    for yaml in ["", "approval: { required_tools: [] }", "tools: [{ kind: human_approval, name: ask }]"] {
        let policies = policies(yaml);
        assert!(at_gate(&policies, "anything").required && policies.is_gated("anything"), "{yaml}");
    }
}

#[test]
fn the_fullest_name_wins_then_the_exact_one_then_the_first_glob() {
    let policies = policies(
        r#"
approval: { required_tools: [send_email], default_timeout_secs: 9 }
tools:
  - { name: "ref*", approval: { timeout_secs: 1 } }
  - { name: "re*", approval: { timeout_secs: 2 } }
  - { name: Refund, approval: { timeout_secs: 3 } }
  - { name: "mcp__prod__*", approval: { timeout_secs: 4 } }
"#,
    );
    let expected = [("reflect", 1), ("read", 2), (" REFUND ", 3), ("mcp__shop__refund", 3), ("mcp__prod__refund", 4)];
    for (tool, timeout) in expected.into_iter().chain([("shop.send_email", 9)]) {
        let Resolution { required, policy, .. } = at_gate(&policies, tool);
        assert_eq!((required, policy.timeout_secs), (true, timeout), "{tool}");
    }
    assert!(!at_gate(&policies, "search").required && !policies.is_gated("search"));
    assert!(policies.resolve(&call("search", "{}"), false).required);
}

#[test]
fn a_lenient_short_name_does_not_swallow_a_gated_tool() {
    let policies = policies(
        r#"
approval: { required_tools: ["mcp__prod__*", "drop_*"], auto_approve: low }
tools:
  - { name: status, approval: { required: false } }
  - { name: read, approval: { on_timeout: allow, rules: [{ when: true, then: approve }] } }
  - { name: list, approval: { severity: low } }
  - { name: ask, kind: human_approval }
"#,
    );
    for tool in ["mcp__prod__status", "mcp__prod__read", "mcp__prod__list", "mcp__prod__ask", "mcp_db_drop_status"] {
        let Resolution { required, policy, ruling } = at_gate(&policies, tool);
        assert!(required && policies.is_gated(tool), "{tool}");
        assert_eq!((ruling, policy.on_timeout, policy.approver), (Ruling::Ask, OnTimeout::Deny, Approver::Operator));
    }
    assert!(!at_gate(&policies, "mcp__test__status").required);
    assert_eq!(at_gate(&policies, "mcp__test__read").ruling, Ruling::Approve("true".into()));
}

#[test]
fn a_blanket_exemption_does_not_hide_a_namespaced_tool() {
    let policies = policies(
        r#"
approval: { required_tools: [wipe] }
tools:
  - { name: "*", approval: { required: false } }
  - { name: "mcp__sandbox__*", approval: { required: false } }
  - { name: refund, approval: }
"#,
    );
    for (tool, gated) in
        [("mcp__shop__refund", true), ("wipe", true), ("mcp__sandbox__refund", false), ("mcp__shop__read", false)]
    {
        assert_eq!((at_gate(&policies, tool).required, policies.is_gated(tool)), (gated, gated), "{tool}");
    }
}

#[test]
fn the_first_rule_that_holds_decides() {
    let policies = policies(REFUND);
    let resolve = |amount: &str, gate| policies.resolve(&call("refund", &format!(r#"{{"amount": {amount}}}"#)), gate);
    assert_eq!(resolve("500.00", true).ruling, Ruling::Approve("details.amount <= 500".into()));
    assert_eq!(resolve("500", false).ruling, Ruling::Ask);
    assert_eq!((resolve("501", true).ruling, resolve("501", true).policy.rule), (Ruling::Ask, None));
    for gate in [true, false] {
        assert_eq!(resolve("2e6", gate).ruling, Ruling::Deny("details.amount > 1000000".into()));
        assert!(matches!(resolve("null", gate).ruling, Ruling::Error(_)));
    }
    let policy = resolve("100000.01", true).policy;
    assert_eq!((policy.role, policy.quorum), (Some("finance".parse().unwrap()), "2".parse::<Quorum>().unwrap()));
    assert_eq!((policy.approvers, policy.redact), (vec![], vec!["iban".into(), "inn".into()]));
    assert_eq!(policy.rule.as_deref(), Some("details.amount > 100000"));
}

#[test]
fn an_exempt_tool_is_still_held_to_its_rules() {
    let policies = policies(
        r#"
tools:
  - name: bash
    approval:
      required: false
      rules:
        - { when: "details.command.contains('rm ')", then: deny }
        - { when: "details.command.startsWith('git push')", severity: high }
"#,
    );
    let resolve = |command: &str| policies.resolve(&call("Bash", &format!(r#"{{"command": "{command}"}}"#)), true);
    assert!(!resolve("ls").required && resolve("git push").required && policies.is_gated("Bash"));
    assert!(matches!(resolve("rm x"), Resolution { required: true, ruling: Ruling::Deny(_), .. }));
    assert!(matches!(at_gate(&policies, "bash"), Resolution { required: true, ruling: Ruling::Error(_), .. }));
}

#[test]
fn the_severity_dial_judges_the_higher_severity_at_the_gate_only() {
    let policies = policies(
        r#"
approval: { auto_approve: low }
tools:
  - { name: note, approval: { severity: low, rules: [{ when: "has(details.public)", then: ask }] } }
  - { name: pay, approval: }
  - { name: ask, kind: human_approval, approval: { severity: low } }
"#,
    );
    let with = |tool, severity| Call { severity: Some(severity), ..call(tool, "{}") };
    assert_eq!(at_gate(&policies, "note").ruling, Ruling::ApproveIfRoutine("auto_approve: low".into()));
    for (call, gate) in [
        (call("note", "{}"), false),
        (call("note", r#"{"public": 1}"#), true),
        (with("note", Severity::Medium), true),
        (with("pay", Severity::Low), true),
        (call("ask", "{}"), true),
    ] {
        assert_eq!(policies.resolve(&call, gate).ruling, Ruling::Ask, "{call:?}");
    }
}

#[test]
fn an_amount_that_is_no_number_is_an_error_that_names_it_and_hides_it() {
    for condition in [
        "details.amount <= 500",
        "!(details.amount > 500)",
        "details.amount != 900",
        "!(details.amount in [900, 901])",
        "details.amount * 2 < 1000",
        "details.amount <= details.limit",
        "[details.amount] != [900]",
        "[1].all(n, details['amount'] != n)",
    ] {
        for amount in [r#""other": 1"#, r#""amount": null"#, r#""amount": "hunter2""#, r#""amount": [5]"#] {
            let fault = evaluate(condition, &format!(r#"{{{amount}, "limit": "z"}}"#)).unwrap_err();
            assert!(fault.contains("; details") && !fault.contains("hunter2"), "{fault}");
        }
    }
    let fault = evaluate("details.limits[details.key] > 1", r#"{"limits": {}, "key": "hunter2"}"#).unwrap_err();
    assert!(!fault.contains("hunter2"), "{fault}");
    assert!(evaluate("details.amount", r#"{"amount": 1}"#).unwrap_err().contains("not true or false"));
}

#[test]
fn no_number_is_rounded() {
    for (condition, n, expected) in [
        ("details.n <= 500", "500.0000000000000000001", false),
        ("details.n >= 500", "499.9999999999999999999", false),
        ("details.n == 9007199254740992", "9007199254740993", false),
        ("details.n <= 9007199254740992.0", "9007199254740993", false),
        ("details.n <= 9007199254740992", "9007199254740993.0", false),
        ("details.n > 18446744073709551615u", "18446744073709551617", true),
        ("details.n > 0", "1e-350", true),
        ("details.n == 100.1", "100.10", true),
        ("details.n + 0.2 <= 0.3", "0.1", true),
        ("details.n * 3 == 29.97", "9.99", true),
        ("details.n / 100 <= 5", "599", false),
        ("details.n + 1 < 0", "9223372036854775807", false),
        ("-details.n < -0.5", "0.50000000000000000001", true),
        ("double(details.n) <= 500", r#""500.0000000000000000001""#, false),
    ] {
        assert_eq!(evaluate(condition, &format!(r#"{{"n": {n}}}"#)), Ok(expected), "{condition} for {n}");
    }
    for n in ["1e999999999", "1e-999999999", &"9".repeat(5000), r#""NaN""#] {
        assert!(evaluate("double(details.n) <= 500", &format!(r#"{{"n": {n}}}"#)).is_err(), "{n}");
    }
    assert_eq!(evaluate("details.n < 1", r#"{"n": 0, "unread": 1e999999999}"#), Ok(true));
}

#[test]
fn ordinary_cel_keeps_its_meaning() {
    let details = r#"{"to": "a@corp.ru", "note": null, "day": "2027-01-02", "items": [{"price": 1.5}, {"price": 7}]}"#;
    for condition in [
        "details.to.endsWith('@corp.ru') && details.to.matches('^[a-z]+@')",
        "!has(details.amount) || details.amount < 5",
        "details.note == null && type(details.to) == string && 'to' in details",
        "details.items.all(item, item.price < 10) && details.items.exists_one(item, item.price == 7)",
        "details.items.map(item, item.price * 2) == [3, 14] && size(details.items.filter(i, i.price > 2)) == 1",
        "details.day >= '2027-01-01' && details.to + '!' == 'a@corp.ru!' && details.items[1].price % 2 == 1",
        "tool == 'Bash' && tool in ['Bash', 'Edit'] && tool.startsWith('BA') && tool.matches('^B')",
        "template == '' && tenant_id != 'acme' && (agent_id == 'x' ? false : true)",
    ] {
        assert_eq!(evaluate(condition, details), Ok(true), "{condition}");
    }
}

#[test]
fn long_and_deep_conditions_fit_the_stack() {
    let alternatives = (0..100).map(|n| format!("details.n == {n}")).collect::<Vec<_>>().join(" || ");
    let deep = format!("{}details.n{} == 99", "double(".repeat(10), ")".repeat(10));
    for condition in [alternatives, deep] {
        assert_eq!(evaluate(&condition, r#"{"n": 99}"#), Ok(true));
    }
}

#[test]
fn a_condition_that_runs_away_is_stopped() {
    let details = format!(r#"{{"items": {:?}}}"#, vec![1; 1000]);
    let fault = evaluate("details.items.all(a, details.items.all(b, true))", &details).unwrap_err();
    assert!(fault.contains("too long"), "{fault}");
}

#[test]
fn a_faulty_condition_is_refused_when_it_is_read() {
    for (condition, expected) in [
        ("details.amount <=", "not a CEL expression"),
        ("details.amount = 5", "not a CEL expression"),
        ("amount < 5", "details.amount"),
        ("details.to.endswith('x')", "no function `endswith`"),
        ("details.to.matches('(')", "not a regular expression"),
        ("details.amount < 500.00000000000000001", "would be rounded"),
        (&format!("{}1{}", "(".repeat(2000), ")".repeat(2000)), "Recursion limit"),
    ] {
        let fault = condition.parse::<Condition>().unwrap_err();
        assert!(fault.contains(expected), "{fault}");
    }
}

#[test]
fn the_fingerprint_follows_the_policy_and_not_the_layout() {
    let original = policies(REFUND).fingerprint();
    assert_eq!(policies(&format!("# moved\nlanguage: en\n{REFUND}")).fingerprint(), original);
    for changed in [REFUND.replace("500", "501"), format!("{REFUND}approval: {{ required_tools: [x] }}")] {
        assert_ne!(policies(&changed).fingerprint(), original);
    }
}
