//! A disk that takes no more writes, by way of the limit on a process's file size.
#![cfg(target_os = "linux")]

use std::process::Stdio;

use reqwest::Method;
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::json;
use tokio::process::Command;

use crate::support::{Setup, eventually};

#[tokio::test]
async fn a_full_sqlite_disk_gives_503_and_no_decision_and_then_recovers() {
    let mut daemon = Setup::new("").spawn().await;
    daemon.stop().await;
    // Past the limit a write fails, as on a full disk, provided that the signal for it is ignored.
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        r#"trap '' XFSZ; exec "$0" serve --listen "$1""#,
        env!("CARGO_BIN_EXE_signoff"),
        &daemon.url().replace("http://", ""),
    ]);
    let process =
        shell.current_dir(daemon.folder()).env_clear().stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let pid = Pid::from_raw(process.id().unwrap().cast_signed());
    let limit_files_to = |bytes| prlimit(pid, Resource::Fsize, Rlimit { current: bytes, maximum: None }).unwrap();
    let (agent, operator) = (daemon.api("agent"), daemon.api("anna"));
    eventually("the daemon", async || agent.send(Method::GET, "/readyz", "").await.ok()).await;
    let approval = agent.ask(json!({"tool": "refund"})).await;
    agent.current(&approval).await;

    limit_files_to(Some(0));
    let second = json!({"tool": "refund", "idempotency_key": "second"});
    agent.post("/v1/approvals", &second).await.expect_problem(503, "store_unavailable");
    operator.vote(&approval, true).await.expect_problem(503, "store_unavailable");
    agent.get("/readyz").await.expect(503);
    agent.get("/healthz").await.expect(200);
    assert_eq!(agent.current(&approval).await["status"], "pending");

    limit_files_to(None);
    agent.get("/readyz").await.expect(200);
    agent.post("/v1/approvals", &second).await.expect(201);
    assert_eq!(operator.vote(&approval, true).await.expect(200)["status"], "approved");
    assert!(daemon.command("", &["audit", "verify"]).status().await.unwrap().success());
}
