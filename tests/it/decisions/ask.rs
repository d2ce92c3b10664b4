//! `signoff ask`.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use super::*;
use crate::support::signal;

/// The command once it says that it waits, and its request.
async fn asking(daemon: &Daemon) -> (Child, Value) {
    let mut command =
        daemon.command("agent", &["ask", "Deploy?", "--details", r#"{"build": 412}"#, "--timeout", "7200"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let said = BufReader::new(child.stderr.as_mut().unwrap()).lines().next_line().await.unwrap().unwrap();
    assert!(said.starts_with("Waiting"), "{said}");
    (child, first_in_queue(&daemon.api("anna")).await)
}

async fn ended(child: Child, code: i32) -> String {
    printed(child.wait_with_output().await.unwrap(), code)
}

#[tokio::test]
async fn its_exit_code_is_the_answer() {
    let (mut daemon, clock) = start("").await;
    for (approved, code, line) in [(true, 0, "approved by op:anna: so\n"), (false, 1, "denied by op:anna: so\n")] {
        let (child, request) = asking(&daemon).await;
        assert_has(&request, json!({"action": "Deploy?", "details": {"build": 412}, "timeout_secs": 7200}));
        daemon.api("anna").post(&Api::path(&request), json!({"approved": approved, "comment": "so"})).await.expect(200);
        assert_eq!(ended(child, code).await, line);
        assert_eq!(daemon.api("anna").current(&request).await["claimed_at"].is_string(), approved);
    }
    let (child, _) = asking(&daemon).await;
    clock.advance(secs(7200));
    assert!(ended(child, 1).await.contains("timed out"));

    cli(&daemon, "nobody", &["ask", "Deploy?"], 2).await;
    cli(&daemon, "agent", &["ask", " "], 2).await;
    cli(&daemon, "agent", &["ask", "Deploy?", "--details", "{"], 2).await;
    daemon.stop().await;
    cli(&daemon, "agent", &["ask", "Deploy?"], 2).await;
}

#[tokio::test]
async fn a_signal_cancels_its_request() {
    let (daemon, _) = start("").await;
    for name in ["INT", "TERM", "HUP"] {
        let (child, request) = asking(&daemon).await;
        signal(&child, name).await;
        ended(child, 1).await;
        daemon.api("anna").closed(&request).await;
        let late = daemon.api("anna").vote(&request, true).await.expect(409);
        assert_eq!(late["approval"]["status"], "cancelled");
    }
}

#[tokio::test]
async fn it_rides_out_a_restart() {
    let mut daemon = Setup::new("").spawn().await;
    let (child, request) = asking(&daemon).await;
    daemon.kill().await;
    daemon.start().await;
    daemon.api("anna").vote(&request, true).await.expect(200);
    ended(child, 0).await;
}

#[tokio::test]
async fn an_approval_that_was_withdrawn_before_it_was_read_does_not_count() {
    let (daemon, _) = start("").await;
    let (child, request) = asking(&daemon).await;
    signal(&child, "STOP").await;
    daemon.api("anna").vote(&request, true).await.expect(200);
    act(&daemon.api("root"), &request, "cancel", "").await.expect(200);
    signal(&child, "CONT").await;
    assert!(ended(child, 1).await.contains("withdrawn"));
}
