use std::fs;

use serde_json::json;
use signoff_channels::Service;
use signoff_channels::sim::Call;

use super::{ends_with, notifying};
use crate::support::{Bot, Daemon, Setup, eventually};

/// Sends SIGHUP, and gives what the daemon logged about it.
async fn hang_up(daemon: &Daemon) -> String {
    let before = daemon.log().len();
    daemon.send_signal("HUP").await;
    let is_over = |log: &String| log.contains("reloaded") && log.ends_with('\n');
    eventually("the reload", async || Some(daemon.log()[before..].to_owned()).filter(is_over)).await
}

async fn reload(daemon: &mut Daemon, change: impl FnOnce(&mut String)) -> String {
    daemon.configure(change);
    hang_up(daemon).await
}

#[tokio::test]
async fn a_new_zone_has_its_days_counted_and_saved_in_sqlite() {
    let mut daemon = Setup::new("timezone: UTC").spawn().await;
    daemon.api("agent").ask(json!({"tool": "pay"})).await;
    reload(&mut daemon, |yaml| *yaml = yaml.replace("UTC", "Asia/Tokyo")).await;
    let database = rusqlite::Connection::open(daemon.path("data/signoff.db")).unwrap();
    let sql = "SELECT 1 FROM settings WHERE key = 'tally' AND value LIKE '%Asia/Tokyo%'";
    eventually("the counts to be saved", async || database.query_row(sql, [], |_| Ok(())).ok()).await;
}

#[tokio::test]
async fn a_new_policy_binds_new_requests_and_not_open_ones() {
    let mut daemon = Setup::new("tools: [{ name: pay, approval: { quorum: 2 } }]").spawn().await;
    let (agent, anna) = (daemon.api("agent"), daemon.api("anna"));
    let open = agent.ask(json!({"tool": "pay"})).await;
    reload(&mut daemon, |yaml| *yaml = yaml.replace('2', "1")).await;
    assert_eq!(anna.vote(&open, true).await.expect(200)["status"], "pending");
    assert_eq!(anna.vote(&agent.ask(json!({"tool": "pay"})).await, true).await.expect(200)["status"], "approved");
}

#[tokio::test]
async fn a_removed_token_loses_its_access_and_its_votes() {
    let daemon = Setup::new("tools: [{ name: pay, approval: { quorum: 2 } }]").spawn().await;
    let open = daemon.api("agent").ask(json!({"tool": "pay"})).await;
    daemon.api("anna").vote(&open, true).await.expect(200);
    let yaml = fs::read_to_string(daemon.path("server.yaml")).unwrap();
    let kept: Vec<_> = yaml.lines().filter(|line| !line.contains("anna")).collect();
    fs::write(daemon.path("server.yaml"), kept.join("\n")).unwrap();
    let env = fs::read_to_string(daemon.path(".env")).unwrap();
    fs::write(daemon.path(".env"), env.replace("boris-secret", "rotated-secret")).unwrap();
    hang_up(&daemon).await;

    for gone in ["anna", "boris"] {
        daemon.api(gone).get("/v1/approvals").await.expect(401);
    }
    assert_eq!(daemon.api("rotated").current(&open).await["quorum"], json!({"needed": 2, "have": 0}));
}

#[tokio::test]
async fn a_bad_file_leaves_the_old_config_and_says_why() {
    let daemon = Setup::new("approval: { required_tools: [pay] }").spawn().await;
    let (path, folder) = (daemon.path("server.yaml"), daemon.path("cards"));
    let good = fs::read_to_string(&path).unwrap().replace("[pay]", "[other]");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("card.j2"), "{% if %}").unwrap();
    for (text, cause) in [
        (Some(format!("{good}\nlisen: 1")), "did you mean listen"),
        (Some(String::new()), "no `tokens`"),
        (None, "cannot be read"),
        (Some(format!("{good}\ntemplates_dir: cards")), "card.j2"),
    ] {
        text.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
        let log = hang_up(&daemon).await;
        assert!(log.contains("old one stays") && log.contains(cause), "{log}");
        assert_eq!(daemon.api("agent").post("/v1/gate", json!({"tool": "pay"})).await.expect(200)["status"], "pending");
    }
    assert!(ends_with(2, daemon.command("", &["check"])).await.contains("card.j2"));
}

#[tokio::test]
async fn a_key_that_needs_a_restart_is_named_and_the_rest_applies() {
    let mut daemon = Setup::new("").spawn().await;
    let log = reload(&mut daemon, |yaml| *yaml += "\ndata_dir: moved\napproval: { required_tools: [pay] }").await;
    assert!(log.contains("data_dir has changed") && !log.contains("listen has"), "{log}");
    assert_eq!(daemon.api("agent").post("/v1/gate", json!({"tool": "look"})).await.json["status"], "not_required");
}

#[tokio::test]
async fn templates_reload_and_bots_reconnect_only_when_the_channels_change() {
    let (telegram, vk) = (Bot::start(Service::Telegram).await, Bot::start(Service::Vk).await);
    let (first, second) = (telegram.private(1), vk.private(1));
    let mut daemon = notifying(&[&first]).bot(&vk).spawn().await;
    daemon.healthy().await;
    let connects = telegram.calls(Call::Connect);
    fs::create_dir(daemon.path("cards")).unwrap();
    let own = format!("Our own heading\n{}", include_str!("../../../templates/card/card.j2"));
    fs::write(daemon.path("cards/card.j2"), own).unwrap();
    reload(&mut daemon, |yaml| *yaml += "\ntemplates_dir: cards").await;
    let open = daemon.api("agent").ask(json!({"tool": "pay"})).await;
    let card = first.card(&open).await;
    assert!(card.text.contains("Our own heading"), "{}", card.text);
    assert_eq!(telegram.calls(Call::Connect), connects);

    let added = format!("operator_notify: [{}, ", vk.entry(Some(&second), ""));
    reload(&mut daemon, |yaml| *yaml = yaml.replace("operator_notify: [", &added)).await;
    second.card(&open).await;
    first.approve(&card);
    assert_eq!(daemon.api("agent").closed(&open).await["status"], "approved");
}
