use std::fs;
use std::path::Path;
use std::process::Stdio;

use signoff::config::Config;
use signoff_channels::Service;
use signoff_channels::sim::{Call, GroupKind};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use super::{ends_with, mode, notifying, signoff};
use crate::support::{Bot, Chat, PATIENCE};

fn unattended(folder: &Path, bot: &Bot, more: &[&str]) -> Command {
    let mut command = signoff(folder, &["init", "--yes", "--messenger", bot.service().name()]);
    command.args(["--api-url", &bot.api_url()]).args(more).env(bot.variable(), bot.token());
    command
}

fn written(folder: &TempDir) -> Config {
    Config::load(Some(&folder.path().join("server.yaml"))).unwrap()
}

/// Answers the questions, writes the code in the chat, and approves the card.
async fn walk_through(chat: Chat<'_>) -> TempDir {
    let (bot, folder) = (chat.bot, TempDir::new().unwrap());
    let mut command = signoff(folder.path(), &["init", "--api-url", &bot.api_url()]);
    let mut init = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let answers = format!("what\n{}\n {} \n\nen\n\n", bot.service().name(), bot.token());
    init.stdin.take().unwrap().write_all(answers.as_bytes()).await.unwrap();

    let mut lines = BufReader::new(init.stdout.take().unwrap()).lines();
    let mut printed = String::new();
    while let Some(line) = tokio::time::timeout(PATIENCE, lines.next_line()).await.unwrap().unwrap() {
        if let Some((_, code)) = line.split_once("write there: ") {
            bot.private(7).say("12345678");
            chat.say(if chat.id == chat.user { code.rsplit(' ').next().unwrap() } else { code });
        }
        if line.contains("Approve it") {
            chat.approve(&chat.sees("the test card", |message| !message.buttons.is_empty()).await);
        }
        printed += &line;
    }
    assert!(init.wait().await.unwrap().success(), "{printed}");
    assert!(printed.contains("Everything works") && !printed.contains(&bot.token()), "{printed}");
    assert!(chat.received()[0].text.contains("Approved") && bot.private(7).received().is_empty());
    assert_eq!(mode(&folder.path().join(".env")), 0o600);
    assert!(!fs::read_to_string(folder.path().join("server.yaml")).unwrap().contains(&bot.token()));
    let config = written(&folder);
    assert_eq!((config.staff.posts[0].chat.as_ref().unwrap().id(), config.warnings.len()), (&*chat.id, 0));
    folder
}

#[tokio::test]
async fn a_token_leads_to_an_approved_card_in_each_messenger() {
    for service in Service::ALL {
        walk_through(Bot::start(service).await.private(1)).await;
        walk_through(Bot::start(service).await.in_group(1)).await;
    }
}

#[tokio::test]
async fn in_a_public_group_only_the_one_who_paired_decides() {
    let bot = Bot::start(Service::Telegram).await;
    let chat = Chat { id: bot.add_group(GroupKind::Public), ..bot.in_group(1) };
    let folder = walk_through(chat.clone()).await;
    assert_eq!(written(&folder).staff.posts[0].members, Some(vec![chat.who().parse().unwrap()]));
}

#[tokio::test]
async fn nothing_is_overwritten_unasked() {
    let (bot, folder) = (Bot::start(Service::Telegram).await, TempDir::new().unwrap());
    let (config, env) = (folder.path().join("server.yaml"), folder.path().join(".env"));
    fs::write(&config, "language: en").unwrap();
    fs::write(&env, "\u{feff}# mine\r\nAGENT_TOKEN=\r\nADMIN_TOKEN=kept").unwrap();
    let refusal = ends_with(2, unattended(folder.path(), &bot, &["--chat", "-100", "--no-test"])).await;
    assert!(refusal.contains("--force") && fs::read_to_string(&config).unwrap() == "language: en", "{refusal}");

    let mut forced = unattended(folder.path(), &bot, &["--chat", "-100", "--no-test", "--force"]);
    forced.env("AGENT_TOKEN", r"it's-$5\");
    ends_with(0, forced).await;
    let variables = signoff::config::env_file(&env).unwrap();
    assert_eq!([&variables["ADMIN_TOKEN"], &variables["AGENT_TOKEN"]], ["kept", r"it's-$5\"]);
    assert_eq!((&variables["TG_TOKEN"], mode(&env), bot.calls(Call::Poll)), (&bot.token(), 0o600, 0));
}

#[tokio::test]
async fn a_bad_token_or_a_code_that_never_comes_writes_nothing() {
    let (bot, folder) = (Bot::start(Service::Telegram).await, TempDir::new().unwrap());
    let mut wrong = unattended(folder.path(), &bot, &[]);
    wrong.env(bot.variable(), "1:wrong");
    assert!(ends_with(2, wrong).await.contains("@BotFather"));
    assert!(ends_with(2, unattended(folder.path(), &bot, &["--timeout", "1"])).await.contains("did not arrive"));
    assert!(ends_with(2, signoff(folder.path(), &["init"])).await.contains("--messenger"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_card_that_is_refused_or_unanswered_is_no_success() {
    let (bot, folder) = (Bot::start(Service::Vk).await, TempDir::new().unwrap());
    let silent = ends_with(1, unattended(folder.path(), &bot, &["--chat", &bot.user(1), "--timeout", "1"])).await;
    assert!(silent.contains("no answer"), "{silent}");
    bot.block(&bot.user(2));
    let refused = ends_with(2, unattended(folder.path(), &bot, &["--chat", &bot.user(2), "--force"])).await;
    assert!(refused.contains("the test card was refused"), "{refused}");
}

#[tokio::test]
async fn the_bot_of_a_running_daemon_is_not_polled() {
    let bot = Bot::start(Service::Telegram).await;
    let daemon = notifying(&[&bot.private(1)]).spawn().await;
    daemon.healthy().await;
    let refusal = ends_with(2, unattended(daemon.folder(), &bot, &["--force"])).await;
    assert!(refusal.contains("would take its updates") && !refusal.contains("Write this code"), "{refusal}");
}

#[tokio::test]
async fn the_starter_for_coding_agents_frees_only_plain_reading() {
    let (bot, folder) = (Bot::start(Service::Yandex).await, TempDir::new().unwrap());
    ends_with(0, unattended(folder.path(), &bot, &["--chat", &bot.user(1), "--no-test", "--policy", "coding"])).await;
    assert_eq!(written(&folder).warnings, [""; 0]);
    for (tool, details, expected) in [
        ("Read", r#"{"file_path": "/app/main.rs", "limit": 5}"#, "not gated"),
        ("Grep", "{}", "not gated"),
        ("Read", r#"{"file_path": "/app/.env"}"#, "severity   high"),
        ("Bash", r#"{"command": "cargo fmt"}"#, "severity   medium"),
        ("run_shell_command", r#"{"command": "ls; rm -r x"}"#, "severity   high"),
        ("apply_patch", "{}", "allow for"),
        ("Grep", r#"{"pattern": "process.env", "cwd": "/my.environment"}"#, "not gated"),
        ("Grep", r#"{"pattern": "KEY", "path": "prod.env"}"#, "severity   high"),
        ("read_many_files", r#"{"include": [".env"]}"#, "a person is asked"),
        ("Write", r#"{"file_path": "/app/.claude/worktrees/a/main.js", "content": "process.env"}"#, "severity   low"),
        ("Write", r#"{"file_path": "/home/a/.claude/settings.json"}"#, "severity   high"),
        ("apply_patch", r#"{"command": "*** Add File: .git/hooks/pre-commit"}"#, "severity   high"),
        ("mcp_mail_mark_read", "{}", "a person is asked"),
        ("WebFetch", "{}", "a person is asked"),
    ] {
        let report = ends_with(0, signoff(folder.path(), &["explain", tool, "--details", details])).await;
        assert!(report.contains(expected), "{tool} {details}: {report}");
    }
}
