//! What each version of the stored format wrote must open whole in every later version.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use signoff::time::{Clock, Time};
use signoff_channels::Service;
use signoff_channels::sim::WebhookReceiver;

use crate::support::{Api, Bot, Daemon, Setup};

const FORMATS: [&str; 2] = ["format-1", "format-2"];
const WRITTEN_AT: Time = Time(1_799_000_000_000);
const LISTS: [&str; 5] = ["approvals?status=all", "audit?limit=1000", "approvals/roles", "people", "grants"];
const DETAILS: &str = r#"{"order": 9007199254740993, "amount": 100.10, "клиент": "Анна", "api_key": "k-123456"}"#;

fn folder(format: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/stored").join(format)
}

fn call(tool: &str, key: &str) -> String {
    format!(r#"{{"tool": "{tool}", "details": {DETAILS}, "idempotency_key": "{key}", "session_id": "s-1"}}"#)
}

fn claim(tool: &str) -> String {
    format!(r#"{{"tool": "{tool}", "details": {DETAILS}}}"#)
}

async fn start(bot: &Bot, webhook: &WebhookReceiver, clock: &Clock) -> Daemon {
    let (entry, url) = (bot.entry(None, ""), webhook.url());
    let setup = Setup::new(format!(
        "approval: {{ operator_notify: [{entry}, {{ type: webhook, name: ops, url: '{url}', tools: [refund] }}] }}
tools: [{{ name: refund, approval: {{ role: finance }} }}, {{ name: deploy, approval: {{ allow_for_secs: 600 }} }}]"
    ));
    setup.on_sqlite().bot(bot).simulate(clock).await
}

async fn lists(admin: &Api) -> Value {
    let mut lists = json!({});
    for list in LISTS {
        lists[list] = admin.get(&format!("/v1/{list}")).await.expect(200);
    }
    lists
}

async fn verified_export(daemon: &Daemon, head: &str) -> String {
    let run = async |args: &[&str]| {
        let output = daemon.command("", args).output().await.unwrap();
        assert!(output.status.success(), "{args:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    run(&["audit", "verify", "--head", head]).await;
    let export = run(&["audit", "export", "--session-id", "s-1"]).await;
    assert!(export.contains("approval_resolved"), "{export}");
    export
}

/// A later version may add fields, and must keep every one that was there.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, path: &str) {
    match (now, then) {
        (_, Value::Object(fields)) => {
            fields.iter().for_each(|(key, then)| assert_holds(&now[key], then, &format!("{path}.{key}")));
        }
        (Value::Array(now), Value::Array(then)) => {
            assert_eq!(now.len(), then.len(), "{path}");
            now.iter().zip(then).for_each(|(now, then)| assert_holds(now, then, path));
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

#[tokio::test]
async fn every_stored_sqlite_format_opens_whole_and_goes_on_working() {
    for format in FORMATS {
        let clock = Clock::simulated(WRITTEN_AT);
        let (bot, webhook) = (Bot::on_clock(Service::Telegram, &clock).await, WebhookReceiver::start().await);
        let mut daemon = start(&bot, &webhook, &clock).await;
        daemon.stop().await;
        daemon.configure(|yaml| *yaml += "\ndata_dir: stored");
        fs::create_dir(daemon.path("stored")).unwrap();
        fs::copy(folder(format).join("signoff.db"), daemon.path("stored/signoff.db")).unwrap();

        let then: Value = serde_json::from_slice(&fs::read(folder(format).join("lists.json")).unwrap()).unwrap();
        let last = then["audit?limit=1000"]["events"].as_array().unwrap().last().unwrap();
        let head = format!("{}:{}", last["seq"], last["hash"].as_str().unwrap());
        let before_upgrade = verified_export(&daemon, &head).await;
        daemon.start().await;
        assert_eq!(verified_export(&daemon, &head).await, before_upgrade);
        assert_holds(&lists(&daemon.api("root")).await, &then, format);

        let agent = daemon.api("agent");
        let repeat = agent.post("/v1/approvals", call("refund", "half-approved")).await;
        assert!(repeat.text.contains(r#""order":9007199254740993,"amount":100.10"#), "{}", repeat.text);
        let open = repeat.expect(200);
        assert_eq!(daemon.api("anna").vote(&open, true).await.expect(200)["status"], "approved");
        agent.post(&format!("{}/claim", Api::path(&open)), claim("refund")).await.expect(200);
        assert_eq!(agent.post("/v1/gate", call("deploy", "spent")).await.expect(200)["status"], "already_used");
        assert_eq!(agent.post("/v1/gate", call("deploy", "under-the-grant")).await.expect(200)["allowed"], true);

        clock.advance(signoff::time::MINUTE);
        assert_eq!(webhook.wait_for(|posts| !posts.is_empty()).await[0].json()["request_id"], open["request_id"]);
    }
}

#[tokio::test]
#[ignore = "writes the fixture of a new format: add its name to FORMATS, then run this once"]
async fn write_the_newest_sqlite_format() {
    let target = folder(FORMATS[FORMATS.len() - 1]);
    fs::create_dir(&target).expect("a fixture is never written again");
    let clock = Clock::simulated(WRITTEN_AT);
    let (bot, webhook) = (Bot::on_clock(Service::Telegram, &clock).await, WebhookReceiver::start().await);
    webhook.set_status(503);
    let daemon = start(&bot, &webhook, &clock).await;
    let (agent, anna, admin, chat) = (daemon.api("agent"), daemon.api("anna"), daemon.api("root"), bot.private(1));

    admin.post("/v1/people", json!({"name": "Вера", "accounts": [chat.who(), "op:boris"]})).await.expect(200);
    let finance = json!({"name": "finance", "quorum": 2, "members": [chat.who(), "op:anna"]});
    admin.post("/v1/approvals/roles", finance).await.expect(200);
    let half_approved = agent.ask(call("refund", "half-approved")).await;
    chat.approve(&chat.card(&half_approved).await);
    chat.sees("the progress", |card| card.edits > 0).await;

    let spent = Api::path(&agent.post("/v1/gate", call("deploy", "spent")).await.expect(200)["approval"]);
    anna.post(&spent, json!({"approved": true, "scope": "timed_grant"})).await.expect(200);
    agent.post(&format!("{spent}/claim"), claim("deploy")).await.expect(200);
    let failure = json!({"result_status": "failure", "failure_reason": "timed out"});
    agent.post(&format!("{spent}/result"), failure).await.expect(200);
    let denied = Api::path(&agent.ask(call("delete", "denied")).await);
    anna.post(&denied, json!({"approved": false, "comment": "не тот заказ"})).await.expect(200);
    let cancelled = Api::path(&agent.ask(call("delete", "cancelled")).await);
    agent.post(&format!("{cancelled}/cancel"), "").await.expect(200);

    let lists = lists(&admin).await;
    assert_eq!(lists["approvals?status=all"]["approvals"].as_array().unwrap().len(), 4);
    fs::write(target.join("lists.json"), serde_json::to_string_pretty(&lists).unwrap() + "\n").unwrap();
    let database = rusqlite::Connection::open(daemon.path("data/signoff.db")).unwrap();
    database.execute("VACUUM INTO ?1", [target.join("signoff.db").to_str()]).unwrap();
}
