//! `signoff mcp`, `hook` and `run`, as real processes in front of a real daemon.

mod hooks;
mod mcp;
mod outages;
mod run;

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::support::{Api, Daemon, PATIENCE, Setup, eventually};

const POLICY: &str = r#"
approval: { required_tools: [write_file, Shell, run_shell_command] }
tools:
  - name: Bash
    approval:
      rules:
        - { when: "details.command == 'ls'", then: approve }
        - { when: "details.command == 'reboot'", then: deny }
  - { name: refund, approval: { rules: [{ when: "details.amount <= 500", then: approve }] } }
  - { name: forbidden, approval: { rules: [{ when: "true", then: deny }] } }
  - { name: deploy, approval: { approvers: ["op:anna", "op:boris"], quorum: 2 } }
  - { kind: human_approval, name: ask_before_send, description: "Ask first.", prompt: "Send it?" }
"#;

async fn daemon() -> Daemon {
    Setup::new(POLICY).spawn().await
}

/// Every request so far, newest first.
async fn requests(daemon: &Daemon) -> Vec<Value> {
    daemon.api("anna").get("/v1/approvals?status=all").await.expect(200)["approvals"].as_array().unwrap().clone()
}

async fn pending(daemon: &Daemon) -> Value {
    let open = async || requests(daemon).await.into_iter().find(|request| request["status"] == "pending");
    eventually("an open request", open).await
}

async fn decide(daemon: &Daemon, approved: bool) -> Value {
    let path = Api::path(&pending(daemon).await);
    daemon.api("anna").post(&path, json!({"approved": approved, "comment": "seen"})).await.expect(200)
}

async fn current(daemon: &Daemon, request: &Value) -> Value {
    daemon.api("anna").current(request).await
}

async fn result(daemon: &Daemon, request: &Value) -> Value {
    eventually("a result", async || current(daemon, request).await.get("result").cloned()).await
}

fn start(mut command: Command) -> Child {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

async fn start_with(command: Command, input: impl AsRef<[u8]>) -> Child {
    let mut child = start(command);
    // A process that fails at once never reads it.
    drop(child.stdin.take().unwrap().write_all(input.as_ref()).await);
    child
}

#[derive(Debug)]
struct Ended {
    code: i32,
    stdout: String,
    stderr: String,
}

async fn ended(child: Child) -> Ended {
    let output = tokio::time::timeout(PATIENCE, child.wait_with_output()).await.expect("the process ends").unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ended { code: output.status.code().expect("it exits"), stdout: text(output.stdout), stderr: text(output.stderr) }
}
