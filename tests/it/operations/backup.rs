use std::fs;
use std::os::unix::fs::{MetadataExt, chown};

use serde_json::{Value, json};

use super::{ends_with, mode, sqlite};
use crate::support::{Api, Daemon, Reply, Setup};

async fn run(code: i32, daemon: &Daemon, args: &[&str]) -> String {
    ends_with(code, daemon.command("root", args)).await
}

async fn claim(agent: &Api, approval: &Value) -> Reply {
    agent.post(&format!("{}/claim", Api::path(approval)), json!({"tool": "pay", "details": {}})).await
}

#[tokio::test]
async fn nothing_in_a_restored_sqlite_backup_can_be_spent_again() {
    let mut daemon = Setup::new("tools: [{ name: pay, approval: { allow_for_secs: 600 } }]").on_sqlite().spawn().await;
    let (agent, anna) = (daemon.api("agent"), daemon.api("anna"));
    let (open, granted) = (agent.ask(json!({"tool": "pay"})).await, agent.ask(json!({"tool": "pay"})).await);
    anna.vote(&granted, true).await.expect(200);
    let in_session = json!({"tool": "pay", "session_id": "s"});
    let giver = agent.post("/v1/gate", &in_session).await.expect(200)["approval"].clone();
    anna.post(&Api::path(&giver), json!({"approved": true, "scope": "timed_grant"})).await.expect(200);
    for _ in 0..2 {
        assert_eq!(agent.post("/v1/gate", &in_session).await.expect(200)["allowed"], true);
    }

    run(0, &daemon, &["backup", "it's a copy.db"]).await;
    assert_eq!(mode(&daemon.path("it's a copy.db")), 0o600);
    claim(&agent, &granted).await.expect(200);
    let later = agent.ask(json!({"tool": "pay"})).await;
    assert!(run(2, &daemon, &["restore", "it's a copy.db", "--replace"]).await.contains("already using"));
    daemon.kill().await;
    assert!(run(2, &daemon, &["restore", "it's a copy.db"]).await.contains("--replace"));
    // Only root can give the folder away; for anyone else the two owners are the same already.
    drop(chown(daemon.path("data"), Some(4242), None));
    let report = run(0, &daemon, &["restore", "it's a copy.db", "--replace"]).await;
    assert!(report.contains("cancelled: 1. Grants voided: 2"), "{report}");
    assert_eq!(mode(&daemon.path("data/signoff.db")), 0o600);
    let owner = |name| daemon.path(name).metadata().unwrap().uid();
    assert_eq!([owner("data/signoff.db"), owner("data/signoff.lock")], [owner("data"); 2]);

    daemon.start().await;
    assert_eq!(agent.current(&open).await["status"], "cancelled");
    claim(&agent, &granted).await.expect_problem(409, "grant_expired");
    agent.get(&Api::path(&later)).await.expect(404);
    let again = agent.post("/v1/gate", &in_session).await.expect(200);
    assert_eq!((&again["status"], &again["approval"]["digest"]), (&json!("pending"), &open["digest"]));
    run(0, &daemon, &["audit", "verify"]).await;
    assert!(run(0, &daemon, &["audit", "export"]).await.contains("backup_restored"));

    let aside = report.lines().find_map(|line| line.strip_prefix("The earlier database is in ")).unwrap();
    fs::write(daemon.path("old.yaml"), format!("data_dir: {}", aside.trim_end_matches('.'))).unwrap();
    let old_log = run(0, &daemon, &["audit", "export", "--config", "old.yaml"]).await;
    assert!(old_log.contains(later["request_id"].as_str().unwrap()));
}

#[tokio::test]
async fn an_sqlite_backup_overwrites_nothing_and_a_bad_one_replaces_nothing() {
    let mut daemon = Setup::new("").on_sqlite().spawn().await;
    let open = daemon.api("agent").ask(json!({"tool": "pay", "details": {"sum": 900}})).await;
    assert!(run(2, &daemon, &["backup", "data/signoff.db"]).await.contains("exists already"));
    assert!(run(2, &daemon, &["backup", "nowhere/copy.db"]).await.contains("cannot write nowhere/copy.db"));
    run(0, &daemon, &["backup", "good.db"]).await;
    daemon.stop().await;

    let good = fs::read(daemon.path("good.db")).unwrap();
    fs::write(daemon.path("short.db"), &good[..good.len() / 2]).unwrap();
    fs::write(daemon.path("empty.db"), "").unwrap();
    sqlite(&daemon.path("foreign.db"), "CREATE TABLE notes (text)");
    fs::write(daemon.path("changed.db"), &good).unwrap();
    sqlite(&daemon.path("changed.db"), "UPDATE approvals SET request = replace(request, ':900', ':9')");
    for (file, cause) in [
        ("short.db", "damaged"),
        ("empty.db", "not a file that"),
        ("foreign.db", "not a file that"),
        ("changed.db", "not intact"),
        ("missing.db", "No such file"),
    ] {
        let refusal = run(2, &daemon, &["restore", file, "--replace"]).await;
        assert!(refusal.contains(cause) && refusal.contains(file), "{refusal}");
    }
    daemon.start().await;
    assert_eq!(daemon.api("agent").current(&open).await["status"], "pending");

    daemon.stop().await;
    fs::remove_dir_all(daemon.path("data")).unwrap();
    run(0, &daemon, &["restore", "good.db"]).await;
    daemon.start().await;
    assert_eq!(daemon.api("agent").current(&open).await["details"], json!({"sum": 900}));
}

#[tokio::test]
async fn a_database_put_back_by_other_means_is_disarmed_in_place() {
    let mut daemon = Setup::new("").spawn().await;
    let open = daemon.api("agent").ask(json!({"tool": "pay"})).await;
    daemon.stop().await;
    assert!(run(0, &daemon, &["restore", "--in-place"]).await.contains("cancelled: 1"));
    daemon.start().await;
    assert_eq!(daemon.api("agent").current(&open).await["status"], "cancelled");
}
