use std::fs;

use serde_json::json;
use signoff::time::{Clock, DAY};
use signoff_channels::Service;
use signoff_channels::sim::{Call, Fault, Quirk};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpSocket};

use super::{ends_with, notifying, signoff};
use crate::support::{Bot, Chat, Daemon, Setup, eventually};

#[track_caller]
fn has_line(report: &str, start: &str, part: &str) {
    assert!(report.lines().any(|line| line.starts_with(start) && line.contains(part)), "{start} … {part}:\n{report}");
}

async fn doctor(code: i32, daemon: &Daemon) -> String {
    ends_with(code, daemon.command("", &["doctor"])).await
}

/// The report on a folder that has only these two files.
async fn fresh(code: i32, yaml: &str, env: &str) -> String {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("server.yaml"), yaml).unwrap();
    fs::write(folder.path().join(".env"), env).unwrap();
    fs::set_permissions(folder.path().join(".env"), std::os::unix::fs::PermissionsExt::from_mode(0o644)).unwrap();
    let report = ends_with(code, signoff(folder.path(), &["doctor"])).await;
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2, "doctor creates nothing");
    report
}

async fn of_bot(code: i32, bot: &Bot, more: &str, env: &str) -> String {
    let yaml = format!("approval: {{ operator_notify: [{}] }}", bot.entry(Some(&bot.private(1)), more));
    let report = fresh(code, &yaml, &format!("{}={}\n{env}", bot.variable(), bot.token())).await;
    assert!(!report.contains(&bot.token()), "{report}");
    report
}

#[tokio::test]
async fn a_sound_bot_passes_and_is_neither_polled_nor_written_to() {
    for service in Service::ALL {
        let bot = Bot::start(service).await;
        let report = of_bot(0, &bot, "", "").await;
        has_line(&report, &format!("ok    {}", service.name()), "no daemon is reading");
        has_line(&report, "ok    clock", "agrees");
        has_line(&report, "warn  secrets", "chmod 600");
        assert_eq!((bot.calls(Call::Poll), bot.calls(Call::Send)), (0, 0));
    }
}

#[tokio::test]
async fn a_bad_token_and_a_dead_proxy_are_named() {
    // Bound and not listening, so that it refuses and nobody else can take the port.
    let dead = TcpSocket::new_v4().unwrap();
    dead.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let proxy = format!("PROXY=http://user:hunter2@{}", dead.local_addr().unwrap());
    for service in Service::ALL {
        let (bot, start) = (Bot::start(service).await, format!("FAIL  {}", service.name()));
        has_line(&of_bot(1, &bot, "", &format!("{}=1:wrong", bot.variable())).await, &start, "token");
        let report = of_bot(1, &bot, "proxy_env: PROXY", &proxy).await;
        has_line(&report, &start, "check the proxy");
        assert!(!report.contains("hunter2"));
    }
}

#[tokio::test]
async fn a_webhook_on_the_bot_is_named_and_left_alone() {
    for service in [Service::Telegram, Service::Yandex] {
        let bot = Bot::start(service).await;
        bot.set_webhook(Some("https://example.com/hook"));
        has_line(&of_bot(1, &bot, "", "").await, "FAIL", "has a webhook");
        assert!(bot.webhook().is_some());
    }
}

#[tokio::test]
async fn vk_settings_and_rights_are_named() {
    let faults = [
        (Quirk::VkLongPollOff, "Long Poll"),
        (Quirk::VkTapEventsOff, "message_event"),
        (Quirk::VkTokenWithoutManage, "right"),
    ];
    for (quirk, fix) in faults {
        let bot = Bot::start(Service::Vk).await;
        bot.set_quirk(quirk, true);
        has_line(&of_bot(1, &bot, "", "").await, "FAIL  vk", fix);
    }
}

#[tokio::test]
async fn a_group_where_an_objection_would_go_unheard_is_named() {
    for (service, fix) in [(Service::Telegram, "/setprivacy"), (Service::Vk, "Доступ ко всей переписке")]
    {
        let bot = Bot::start(service).await;
        let (group, private) = (bot.in_group(1), bot.private(1));
        let name = format!("{}:{}", service.prefix(), group.id);
        let report = async |code, chat: &Chat<'_>, approval: &str| {
            let tools = format!("tools: [{{ name: pay, approval: {{ {approval} }} }}]");
            let yaml = format!("approval: {{ operator_notify: [{}] }}\n{tools}", bot.entry(Some(chat), ""));
            fresh(code, &yaml, &format!("{}={}", bot.variable(), bot.token())).await
        };
        has_line(&report(0, &group, "on_timeout: allow").await, &format!("ok    {name}"), "objection");

        bot.set_quirk(Quirk::MentionsOnly, true);
        for allowing in ["on_timeout: allow", "rules: [{ when: 'details.sum < 5', on_timeout: allow }]"] {
            let report = report(1, &group, allowing).await;
            has_line(&report, &format!("FAIL  {name}: the policy of pay"), fix);
        }
        let to_one_person = format!("on_timeout: allow, approvers: ['{}']", private.who());
        for (chat, approval) in [(&group, "severity: low"), (&private, "on_timeout: allow"), (&group, &to_one_person)] {
            assert!(!report(0, chat, approval).await.contains("objection"), "{approval}");
        }
        assert_eq!((bot.calls(Call::Poll), bot.calls(Call::Send)), (0, 0));
    }
}

#[tokio::test]
async fn a_fault_that_only_a_poll_shows_is_taken_from_the_daemon() {
    let bot = Bot::start(Service::Telegram).await;
    let daemon = notifying(&[&bot.private(1)]).spawn().await;
    daemon.healthy().await;
    has_line(&doctor(0, &daemon).await, "ok    telegram", "read by the daemon");
    let conflict = json!({"ok": false, "error_code": 409, "description": "Conflict: terminated by other request"});
    bot.fail_always(Call::Poll, Fault::Reply(409, conflict));
    let is_down = async || daemon.api("root").get("/v1/channels").await.json["channels"][0]["healthy"] == false;
    eventually("the fault", async || is_down().await.then_some(())).await;
    has_line(&doctor(1, &daemon).await, "FAIL  telegram", "another program");
}

#[tokio::test]
async fn members_who_cannot_be_reached_are_named() {
    let bot = Bot::start(Service::Telegram).await;
    let (reached, blocking) = (bot.private(1), bot.private(2));
    bot.block(&blocking.id);
    let yaml = format!(
        "approval: {{ operator_notify: [{}] }}\ntools: [{{ name: pay, approval: {{ role: finance }} }}]",
        bot.entry(None, "")
    );
    let daemon = Setup::new(yaml).bot(&bot).spawn().await;
    let role = json!({"name": "finance", "members": [reached.who(), blocking.who(), "vk:5"]});
    assert!(daemon.api("root").post("/v1/approvals/roles", role).await.status < 300);

    let tested = ends_with(1, daemon.command("", &["doctor", "--send-test"])).await;
    has_line(&tested, &format!("ok    {}", reached.who()), "arrived");
    has_line(&tested, &format!("FAIL  {}", blocking.who()), "unblock");
    has_line(&tested, "FAIL  vk:5", "operator_notify");
    assert_eq!(reached.received().len(), 1);

    daemon.api("agent").ask(json!({"tool": "pay"})).await;
    daemon.settled().await;
    has_line(&doctor(1, &daemon).await, &format!("FAIL  {}", blocking.who()), "its last card failed");
    bot.unblock(&blocking.id);
    daemon.api("agent").ask(json!({"tool": "pay"})).await;
    daemon.settled().await;
    assert!(!doctor(1, &daemon).await.contains(&blocking.who()));
}

#[tokio::test]
async fn a_missing_role_and_a_quorum_that_cannot_be_met_are_named() {
    let daemon = Setup::new("tools: [{ name: pay, approval: { role: finance, quorum: 2 } }]").spawn().await;
    has_line(&doctor(1, &daemon).await, "FAIL  role finance", "does not exist");
    let root = daemon.api("root");
    root.post("/v1/approvals/roles", json!({"name": "finance", "members": ["op:anna", "op:boris"]})).await;
    has_line(&doctor(0, &daemon).await, "ok    quorums", "enough");
    root.post("/v1/people", json!({"name": "Anna", "accounts": ["op:anna", "op:boris"]})).await;
    has_line(&doctor(1, &daemon).await, "FAIL  policy of pay", "approvals needed: 2");
}

#[tokio::test]
async fn a_rule_that_never_matched_is_named() {
    let rules = r#"[{ when: 'details.to_whom == "100%!"', then: deny }, { when: "details.sum > 5", quorum: 2 }]"#;
    let tools = format!(
        "tools: [{{ name: pay, approval: {{ rules: {rules} }} }}, {{ name: tip, approval: {{ rules: {rules} }} }}]"
    );
    let daemon = Setup::new(tools).spawn().await;
    daemon.api("agent").ask(json!({"tool": "shop.pay", "details": {"to_whom": "100%!"}})).await;
    daemon.api("agent").ask(json!({"tool": "pay", "details": {"to_whom": "the second rule fails"}})).await;
    let report = doctor(0, &daemon).await;
    has_line(&report, "ok    rule `details.to_whom", "of pay: has matched");
    has_line(&report, "warn  rule `details.to_whom", "of tip: has never matched");
    has_line(&report, "warn  rule `details.sum", "of pay: has never matched");
}

#[tokio::test]
async fn a_wrong_clock_is_named() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let entry = format!("{{ type: vk, token_env: VK, api_url: 'http://{}' }}", listener.local_addr().unwrap());
    let dated = axum::Router::new().fallback(async || [("date", "Sat, 01 Jan 2000 00:00:00 GMT")]);
    tokio::spawn(axum::serve(listener, dated).into_future());
    let report = fresh(1, &format!("approval: {{ operator_notify: [{entry}] }}"), "VK=token").await;
    has_line(&report, "FAIL  clock", "ahead of the messenger's");

    let daemon = Setup::new("").simulate(&Clock::simulated(Clock::default().now() + DAY)).await;
    daemon.api("agent").ask(json!({"tool": "pay"})).await;
    has_line(&doctor(1, &daemon).await, "FAIL  clock", "behind the last logged event");
}

#[tokio::test]
async fn a_broken_config_and_an_unusable_data_folder_are_named() {
    has_line(&fresh(1, "lisen: 1", "").await, "FAIL  config", "did you mean listen");
    has_line(&fresh(1, "data_dir: .env/data", "").await, "FAIL  disk", "data_dir");
}
