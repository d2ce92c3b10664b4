use serde_json::{Value, json};
use signoff::time::{Clock, DAY};

use super::{ends_with, sqlite};
use crate::support::{Api, Daemon, Setup, eventually};

const POLICY: &str = "tools: [{ name: slow, approval: { timeout_secs: 2000000, grant_secs: 2000000 } }]";

async fn closed(daemon: &Daemon, tool: &str, secret: &str, approved: bool) -> Value {
    let call = json!({"tool": tool, "action": secret, "details": {"to": secret}, "context": {"user_request": secret}});
    daemon.api("anna").vote(&daemon.api("agent").ask(call).await, approved).await.expect(200)
}

async fn dropped(daemon: &Daemon, approval: &Value) -> Value {
    let bare = async || Some(daemon.api("anna").current(approval).await).filter(|now| now["details"].is_null());
    eventually("the payload to go", bare).await
}

#[tokio::test]
async fn only_old_and_spent_payloads_go_and_only_when_asked_for() {
    let clock = Clock::simulated(Clock::default().now());
    let mut daemon = Setup::new(POLICY).simulate(&clock).await;
    let (agent, anna) = (daemon.api("agent"), daemon.api("anna"));
    let open = agent.ask(json!({"tool": "slow", "details": {"to": "open"}})).await;
    let claimable = closed(&daemon, "slow", "claimable", true).await;
    let old = closed(&daemon, "pay", "Ivanova", true).await;
    clock.advance(DAY * 8);
    let recent = closed(&daemon, "pay", "recent", false).await;
    daemon.stop().await;
    daemon.configure(|yaml| *yaml += "\nretention_days: 7");
    assert!(!ends_with(0, daemon.command("", &["audit", "export"])).await.contains("payload_dropped"));
    daemon.start().await;

    let bare = dropped(&daemon, &old).await;
    assert_eq!((&bare["digest"], &bare["votes"], &bare["tool"]), (&old["digest"], &old["votes"], &old["tool"]));
    for kept in [&open, &claimable, &recent] {
        assert_eq!(anna.current(kept).await["details"], kept["details"]);
    }
    let log = ends_with(0, daemon.command("", &["audit", "export"])).await;
    assert!(!log.contains("Ivanova") && !bare.to_string().contains("Ivanova"), "{log}");
    anna.get(&format!("{}/records", Api::path(&old))).await.expect(200);

    clock.advance(DAY * 30);
    agent.closed(&open).await;
    clock.advance(DAY * 8);
    for passed_over in [&claimable, &recent, &open] {
        dropped(&daemon, passed_over).await;
    }
    assert_eq!(anna.audit(&old).await.iter().filter(|row| row["event"] == "payload_dropped").count(), 1);
    ends_with(0, daemon.command("", &["audit", "verify"])).await;
}

#[tokio::test]
async fn in_sqlite_the_bytes_go_and_tampering_is_still_caught() {
    let clock = Clock::simulated(Clock::default().now());
    let mut daemon = Setup::new("retention_days: 1").on_sqlite().simulate(&clock).await;
    let changed = closed(&daemon, "pay", "Petrova", false).await;
    let old = closed(&daemon, "pay", &"Ivanova ".repeat(2000), false).await;
    let database = daemon.path("data/signoff.db");
    let swap =
        |from, to| sqlite(&database, &format!("UPDATE approvals SET request = replace(request, '{from}', '{to}')"));
    swap("Petrova", "Sidorova");
    clock.advance(DAY * 2);
    dropped(&daemon, &old).await;
    assert_eq!(daemon.api("anna").current(&changed).await["details"]["to"], "Sidorova");
    daemon.stop().await;
    assert!(ends_with(1, daemon.command("", &["audit", "verify"])).await.contains("number 1"));
    swap("Sidorova", "Petrova");
    ends_with(0, daemon.command("", &["audit", "verify"])).await;

    sqlite(&database, "PRAGMA wal_checkpoint(TRUNCATE)");
    assert!(!String::from_utf8_lossy(&std::fs::read(&database).unwrap()).contains("Ivanova"));
    swap(r#""details":null"#, r#""details":{}"#);
    assert!(ends_with(1, daemon.command("", &["audit", "verify"])).await.contains("number 2"));
}
