use super::parse;

#[track_caller]
fn refused(yaml: &str, expected: &str) {
    let fault = parse(yaml).expect_err(yaml).to_string();
    assert!(fault.starts_with("server.yaml:") && fault.contains(expected), "{yaml}\ngave: {fault}");
    assert!(!fault.contains("hidden"), "{fault}");
}

fn policy(keys: &str) -> String {
    format!("tools: [{{ name: refund, approval: {{ {keys} }} }}]")
}

fn notify(entries: &str) -> String {
    format!("approval: {{ operator_notify: [{entries}] }}")
}

#[test]
fn an_error_gives_the_file_the_line_the_key_and_the_fix() {
    refused(
        "language: en\ntools:\n  - name: refund\n    approval:\n      timeout_sec: 5\n",
        "server.yaml:5: tools[0].approval.timeout_sec is an unknown key; did you mean timeout_secs?",
    );
    refused("tools:\n  - name: a\n\n  - approval:\n", "server.yaml:4: tools[1].name is required");
}

#[test]
fn faults_of_the_file_as_a_whole() {
    for (yaml, expected) in [
        ("- a", "the file must be a mapping"),
        ("language: en\nlanguage: ru", ":2: language is given twice"),
        ("language: en\n---\nlanguage: ru", "second YAML document"),
        ("token: hidden\nlimits:\n\tx: 1", ":3: this is not valid YAML"),
        ("language:\u{a0}en\ndata_dir: x", "line 1 holds a no-break space"),
        ("listen: 8417", "such as 127.0.0.1:8417"),
        ("language: de", "language must be ru or en"),
        ("timezone: Moscow", "Europe/Moscow"),
        ("public_url: example.com", "starts with https://"),
        ("tools_dir: nowhere", "not a folder"),
        ("widget: { origins: ['https://a.example/chat'] }", "scheme and host alone"),
        ("approval: { required_tools: refund }", "must be a list"),
        ("approval: { required_tools: ['a['] }", "required_tools[0] is not a valid name or glob"),
    ] {
        refused(yaml, expected);
    }
}

#[test]
fn faults_of_the_operating_policy() {
    refused("approvals: []", "'approvals' must be a mapping");
    for (keys, expected) in [
        ("default_reviewer: 7", "approvals.default_reviewer must be a string"),
        ("default_reviewer: ' '", "approvals.default_reviewer is required"),
        ("default_reviewer: ", "approvals.default_reviewer is required"),
        ("escalation_sla_minutes: '30'", "approvals.escalation_sla_minutes must be an integer"),
        ("escalation_sla_minutes: true", "approvals.escalation_sla_minutes must be an integer"),
        ("escalation_sla_minutes: 1.5", "approvals.escalation_sla_minutes must be an integer"),
        ("escalation_sla_minutes: 0", "approvals.escalation_sla_minutes must be positive"),
        ("escalation_sla_minutes: -1", "approvals.escalation_sla_minutes must be positive"),
        ("delegated_authorization: x", "approvals.delegated_authorization must be a mapping"),
    ] {
        refused(&format!("approvals: {{ {keys} }}"), expected);
    }
    for (keys, expected) in [
        ("x: 1", "approvals.delegated_authorization must be DelegatedAuthorizationPolicy"),
        ("require_principal_binding: yes", "delegated_authorization.require_principal_binding must be a boolean"),
        ("require_scope_visibility: 'true'", "delegated_authorization.require_scope_visibility must be a boolean"),
        ("on_scope_revoked: ignore", "on_scope_revoked must be cancel_or_reapprove"),
        ("subagent_inheritance: always", "subagent_inheritance must be explicit_only"),
    ] {
        refused(&format!("approvals: {{ delegated_authorization: {{ {keys} }} }}"), expected);
    }
}

#[test]
fn faults_of_a_token() {
    for (keys, expected) in [
        ("name: b, token_env: UNSET", "the variable UNSET, which is not set"),
        ("name: b, token_env: EMPTY", "the variable EMPTY, which is empty"),
        ("name: b, token_env: SPACED", "the variable SPACED, which has a space"),
        ("name: b, token_env: '123:hidden'", "must be a variable's name"),
        ("name: b, token_env: hidden0123456789abcdef", "looks like a secret"),
        ("name: b, token: hidden", "did you mean token_env?"),
        ("name: b, token_env: SAME_2", "gives b the same value as a"),
        ("name: A, token_env: B", "tokens[1].name repeats A"),
        ("name: b/c, token_env: B", "no `/`"),
        ("name: b, token_env: B, templates: []", "templates is empty"),
        ("name: b, token_env: B, on_behalf: true", "is for operator and admin tokens"),
    ] {
        refused(
            &format!("tokens: [{{ name: a, role: admin, token_env: SAME_1 }}, {{ role: agent, {keys} }}]"),
            expected,
        );
    }
}

#[test]
fn faults_of_a_policy() {
    for (keys, expected) in [
        ("timeout_secs: 0", "must be positive"),
        ("grant_secs: 2592001", "from 1 to 2592000"),
        ("severity: hihg", "did you mean high?"),
        ("quorum: 0", "any, all or a number"),
        ("quorum: all", "needs a group"),
        ("approvers: []", "approvers is empty"),
        ("approvers: ", "approvers is empty"),
        ("role: ", "role is required"),
        ("approvers: ['tg:-100']", "is a group chat"),
        ("approvers: [123]", "tg:<user id>"),
        ("title: '{{ details.amount'", "not a valid MiniJinja template"),
        ("rules: [{ when: 'amount < 5', then: approve }]", "rules[0].when is not valid"),
        ("rules: [{ when: true }]", "does nothing"),
        ("rules: [{ when: true, then: deny, required: false }]", "cannot be false beside `then`"),
        ("role: finance, quorum: all, rules: [{ when: true, approver: admin }]", "needs a group"),
    ] {
        refused(&policy(keys), expected);
    }
    let reviewer = "\napprovals: { default_reviewer: manager }";
    assert!(parse(&(policy("quorum: all") + reviewer)).is_ok());
    refused(&(policy("quorum: all, approver: any") + reviewer), "needs a group");
    refused("tools: [{ name: a, approval: }, { name: ' A', approval: }]", "repeats the tool A from server.yaml:1");
    refused("tools: [{ name: a, role: finance }]", "belongs inside the tool's `approval` block");
    refused("tools: [{ name: a, kind: human_approval, approval: { required: false } }]", "always asks");
}

#[test]
fn faults_of_a_channel() {
    for (entries, expected) in [
        ("{ type: telegramm }", "did you mean telegram?"),
        ("{ type: telegram, token_env: T, chat_id: '@ops' }", "not a @name"),
        ("{ type: telegram, token_env: T, chat_id: \u{2212}100123 }", "(U+2212), so retype it"),
        ("{ type: vk, token_env: T, chat_id: 5 }", "chat_id is an unknown key"),
        ("{ type: yandex, token_env: T, chat_id: 0/0/a, login: b }", "one entry for each"),
        ("{ type: telegram, token_env: T, chat_id: -5, members: [] }", "members is empty"),
        ("{ type: telegram, token_env: T, members: ['tg:1'] }", "needs a chat"),
        ("{ type: vk, token_env: T }, { type: vk, token_env: T, proxy_env: PROXY }", "proxy_env differs"),
        ("{ type: vk, token_env: T }, { type: vk, token_env: T, api_url: 'http://h' }", "api_url differs"),
        ("{ type: vk, token_env: T, proxy_env: P }", "not a proxy's URL"),
        ("{ type: vk, token_env: T, name: a }, { type: vk, token_env: U, name: a }", "second channel named a"),
        ("{ type: webhook, url: 'ftp://h/hidden' }", "must be a URL"),
        ("{ type: webhook, url: 'http://h', events: [Resolved] }", "ApprovalResolved"),
    ] {
        refused(&notify(entries), expected);
    }
}

#[test]
fn what_is_probably_not_meant_gets_one_warning() {
    let agent = "tokens: [{ name: a, role: agent, token_env: A }]\n";
    for (yaml, expected) in [
        (policy("remind_after_secs: 600, rules: [{ when: true, then: ask }]"), "never reminds"),
        (policy("escalate_to: chief"), "set approvals.escalation_sla_minutes"),
        (policy("allow_for_secs: 60, quorum: 2"), "never uses allow_for_secs"),
        (policy("approvers: ['op:a', 'op:a'], quorum: 2"), "denies every call"),
        (policy("approvers: ['vk:5']"), "no vk bot"),
        (policy("context: { summary: true }"), "set `llm`"),
        (policy("required: false") + "\napproval: { required_tools: ['ref*'] }", "gated despite"),
        ("tools: [{ name: '*', approval: }, { name: a, approval: }]".into(), "gets the policy of `*`"),
        ("approvals: { escalation_sla_minutes: 10 }".into(), "never fires"),
        ("approval: { context_template: '{% if' }".into(), "cards will use the default"),
        (notify("{ type: vk, token_env: T, peer_id: 2000000001, members: ['tg:1'] }"), "no telegram bot"),
        (agent.into(), "no operator can decide"),
    ] {
        let warnings = parse(&yaml).unwrap().warnings;
        assert!(matches!(&warnings[..], [only] if only.contains(expected)), "{yaml}\ngave: {warnings:?}");
    }
}
