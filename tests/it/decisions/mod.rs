//! The rules, the HTTP API and the record.

mod access;
mod approvers;
mod ask;
mod automatic;
mod bad_input;
mod claims;
mod commands;
mod deadlines;
mod delegation;
mod embedding;
mod first_start;
mod gate;
mod lists;
mod property;
mod questions;
mod records;
mod requests;
mod sqlite_tampering;
mod stream;

use std::process::Output;
use std::time::Duration;

use serde_json::{Value, json};
use signoff::time::Clock;

use crate::support::{Api, Daemon, Reply, Setup};

const REFUND: &str = r#"{"tool": "refund", "details": {"amount": 900}}"#;

/// A daemon inside the test, and the clock that it runs on.
async fn start(yaml: &str) -> (Daemon, Clock) {
    let clock = Clock::simulated("2027-01-31T09:00:00Z".parse().unwrap());
    (Setup::new(yaml).simulate(&clock).await, clock)
}

/// A config with this policy, in YAML's flow style, for the tool `refund`.
fn refund_policy(policy: &str) -> String {
    format!("tools: [{{ name: refund, approval: {{ {policy} }} }}]\n")
}

/// [`REFUND`] with more fields.
fn refund(more: Value) -> Value {
    let mut call: Value = serde_json::from_str(REFUND).unwrap();
    call.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    call
}

fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// Checks the fields that `expected` names, at any depth. A null also stands for an absent field.
#[track_caller]
fn assert_has(actual: &Value, expected: Value) {
    fn has(actual: &Value, expected: &Value) -> bool {
        match (actual, expected) {
            (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(key, value)| has(&actual[key], value)),
            (Value::Array(own), Value::Array(items)) => {
                own.len() == items.len() && own.iter().zip(items).all(|(own, item)| has(own, item))
            }
            _ => actual == expected,
        }
    }
    assert!(has(actual, &expected), "expected {expected}\nin {actual}");
}

#[track_caller]
fn assert_says(text: &Value, part: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(part)), "{part:?} is not in {text}");
}

fn id(approval: &Value) -> &str {
    approval["request_id"].as_str().unwrap()
}

/// One field of each item.
fn each<'a>(items: &'a Value, field: &str) -> Vec<&'a str> {
    items.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}

/// Posts to a path below the approval's.
async fn act(api: &Api, approval: &Value, action: &str, body: impl ToString) -> Reply {
    api.post(&format!("{}/{action}", Api::path(approval)), body).await
}

async fn gate(api: &Api, call: impl ToString) -> Value {
    api.post("/v1/gate", call).await.expect(200)
}

async fn approved(daemon: &Daemon, call: impl ToString) -> Value {
    daemon.api("anna").vote(&daemon.api("agent").ask(call).await, true).await.expect(200)
}

async fn put_role(daemon: &Daemon, name: &str, quorum: Value, members: &[&str]) {
    let role = json!({"name": name, "quorum": quorum, "members": members});
    daemon.api("root").post("/v1/approvals/roles", role).await.expect(200);
}

async fn events_of(daemon: &Daemon, approval: &Value) -> Vec<String> {
    let rows = daemon.api("root").audit(approval).await;
    rows.iter().map(|row| row["event"].as_str().unwrap().to_owned()).collect()
}

/// Runs the binary, checks its exit code and gives all that it printed.
async fn cli(daemon: &Daemon, token: &str, args: &[&str], code: i32) -> String {
    printed(daemon.command(token, args).output().await.unwrap(), code)
}

async fn cli_json(daemon: &Daemon, token: &str, args: &[&str]) -> Value {
    serde_json::from_str(&cli(daemon, token, args, 0).await).unwrap()
}

#[track_caller]
fn printed(output: Output, code: i32) -> String {
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{text}");
    text
}

/// Waits until the queue holds a request, and gives it.
async fn first_in_queue(operator: &Api) -> Value {
    let look = async || operator.get("/v1/approvals").await.expect(200)["approvals"].get(0).cloned();
    crate::support::eventually("a request", look).await
}
