mod faults;
mod files;

use std::time::Duration;

use secrecy::ExposeSecret;

use super::{ChannelKind, Config, ConfigError, Language, TokenRole};
use crate::approval::{Approver, Call, PublicEvent};

const SAMPLE: &str = include_str!("../../../server.yaml");

/// Every variable is set to a value of its own, except those whose names say otherwise.
fn parse(yaml: &str) -> Result<Config, ConfigError> {
    Config::parse(yaml, "etc".as_ref(), &|name| match name {
        "EMPTY" => Some("  ".into()),
        "SPACED" => Some("hidden value".into()),
        "PROXY" => Some("socks5h://user:hidden@127.0.0.1:1".into()),
        _ if name.starts_with("SAME") => Some("hidden".into()),
        _ if name.starts_with("UNSET") || name.starts_with("hidden") => None,
        _ => Some(format!(" hidden-{name}\n")),
    })
}

#[test]
fn the_sample_works_with_no_variable_set() {
    let config = Config::parse(SAMPLE, "".as_ref(), &|_| None).unwrap();
    assert_eq!(config.warnings, [""; 0]);
    assert!(config.tokens.is_empty() && config.policies.is_gated("refund"));
}

#[test]
fn the_samples_examples_work_with_the_variables_of_env_example() {
    let names: Vec<_> =
        include_str!("../../../.env.example").lines().filter_map(|line| line.strip_suffix('=')).collect();
    // Prose starts with a capital letter, and examples do not.
    let switched_on = regex::Regex::new(r"(?m)^( *)# ([^A-Z])").unwrap().replace_all(SAMPLE, "$1$2");
    let config = Config::parse(&switched_on, "".as_ref(), &|name| names.contains(&name).then(|| name.into())).unwrap();
    assert_eq!(config.warnings, [""; 0]);
    assert_eq!((config.tokens.len(), config.channels.len(), config.policies.tools()[0].rules.len()), (3, 4, 2));
    assert!(names.iter().all(|name| switched_on.contains(name)));
}

#[test]
fn the_manuals_examples_load() {
    for page in [include_str!("../../../docs/configuration.md"), include_str!("../../../docs/policies.md")] {
        for example in page.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next()) {
            assert_eq!(parse(example).unwrap().warnings, [""; 0], "{example}");
        }
    }
}

#[test]
fn every_setting_arrives_and_no_secret_shows() {
    let config = parse(
        r#"
listen: localhost:9000
public_url: https://approvals.example.com/
data_dir: state
database_url_env: DATABASE
language: en
timezone: UTC
tokens:
  - { name: bot, role: agent, token_env: A, templates: [support] }
  - { name: desk, role: operator, token_env: D, on_behalf: true }
  - { name: root, role: admin, token_env: R }
limits: { max_pending_per_agent: 5 }
llm: { url: "https://llm.example.com/hidden/", model: small, token_env: L }
widget: { origins: ["https://Shop.example.com:443/"] }
tools:
  - { kind: human_approval, name: ask, description: Ask., prompt: "Send?", timeout_secs: 7200 }
approval:
  context_template: "{{ user_request }}"
  operator_notify:
    - { type: webhook, url: "https://ops.example.com/hidden?key=hidden", secret_env: S, proxy_env: PROXY }
approvals:
  default_reviewer: Manager
  escalation_sla_minutes: 30
  delegated_authorization: { reviewer_required_for_user_delegation: lead, require_principal_binding: true,
    require_scope_visibility: true, on_scope_revoked: cancel_or_reapprove, subagent_inheritance: explicit_only }
"#,
    )
    .unwrap();
    assert!(!format!("{config:?}").contains("hidden"));
    assert_eq!(config.warnings, [""; 0]);
    assert_eq!((config.listen.port(), config.language, config.max_pending_per_agent), (9000, Language::En, 5));
    assert_eq!(config.public_url.unwrap(), "https://approvals.example.com");
    assert_eq!((config.data_dir, config.widget_origins), ("etc/state".into(), vec!["https://shop.example.com".into()]));
    assert_eq!((config.tokens[0].role, config.tokens[0].value.expose_secret()), (TokenRole::Agent, "hidden-A"));
    let operators: Vec<_> = config.staff.operators.iter().map(|own| (&*own.name, own.admin, own.on_behalf)).collect();
    assert_eq!(operators, [("desk", false, true), ("root", true, false)]);
    assert_eq!(config.staff.webhooks[0].events, [PublicEvent::ApprovalRequest]);
    assert_eq!(config.operating.default_reviewer.unwrap().as_str(), "manager");
    assert_eq!(config.operating.escalate_after, Some(Duration::from_secs(1800)));
    assert!(config.operating.require_principal_binding && config.operating.require_scope_visibility);

    let policy = config.policies.resolve(&Call::new("ask", Default::default()), true).policy;
    assert_eq!((policy.question, policy.approver, policy.prompt), (true, Approver::Any, Some("Send?".into())));
    assert_eq!(config.policies.questions().map(|question| question.timeout_secs).collect::<Vec<_>>(), [7200]);
}

#[test]
fn entries_with_one_token_share_a_bot() {
    let config = parse(
        r#"
approval:
  operator_notify:
    - { type: telegram, token_env: SAME_1, chat_id: "-100", thread_id: 7, api_url: "http://127.0.0.1:1/" }
    - { type: vk, token_env: VK, peer_id: "vk:2000000001", name: sales }
    - { type: telegram, token_env: SAME_2, api_url: "http://127.0.0.1:1" }
    - { type: yandex, token_env: YM, login: Anna@Corp.ru }
"#,
    )
    .unwrap();
    let posts = config.staff.posts.iter().map(|post| (&*post.channel, post.chat.as_ref().map(|chat| chat.as_str())));
    let expected = [
        ("telegram:SAME_1", Some("tg:-100")),
        ("sales", Some("vk:2000000001")),
        ("telegram:SAME_1", None),
        ("yandex:YM", Some("ym:anna@corp.ru")),
    ];
    assert_eq!(posts.collect::<Vec<_>>(), expected);
    assert_eq!((config.channels.len(), config.staff.posts[0].thread), (3, Some(7)));
}

#[test]
fn webhooks_keep_their_names_when_reordered() {
    let named = [("http://h/a", "webhook:h"), ("http://h/b", "webhook:h#2"), ("http://h:81/a", "webhook:h:81")];
    for order in [[0, 1, 2], [2, 1, 0]] {
        let entries = order.map(|at| format!("{{ type: webhook, url: '{}' }}", named[at].0)).join(",");
        let channels = parse(&format!("approval: {{ operator_notify: [{entries}] }}")).unwrap().channels;
        let found = channels.iter().filter_map(|channel| match &channel.kind {
            ChannelKind::Webhook { url, .. } => Some((url.as_str(), channel.name.as_str())),
            ChannelKind::Messenger { .. } => None,
        });
        assert_eq!(found.collect::<Vec<_>>(), order.map(|at| named[at]));
    }
}

#[test]
fn anchors_and_merges_share_settings() {
    let yaml = "tools:\n- { name: a, approval: &strict { timeout_secs: 5 } }\n- { name: b, approval: { <<: *strict } }";
    assert_eq!(parse(yaml).unwrap().policies.tools()[1].policy.timeout_secs, 5);
}
