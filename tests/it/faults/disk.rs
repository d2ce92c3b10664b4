//! A disk that takes no more writes, with the log on it as well as the store.
#![cfg(target_os = "linux")]

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::process::{Resource, Rlimit, geteuid, prlimit};
use serde_json::{Value, json};

use crate::limits::confined::Confined;
use crate::support::Setup;

const SECOND: &str = r#"{"tool": "refund", "idempotency_key": "second"}"#;

/// Past the limit on a file's size a write fails, as on a full disk, provided that the signal for it is ignored.
/// Root must also give up its right to write to any file.
fn launch() -> String {
    let as_anyone =
        if geteuid().is_root() { "setpriv --inh-caps=-dac_override --bounding-set=-dac_override" } else { "" };
    format!("trap '' XFSZ && exec {as_anyone}")
}

async fn start() -> (Confined, Value) {
    let daemon = Confined::start_by(Setup::new("data_dir: data").unstarted().await, &launch()).await;
    let approval = daemon.api("agent").ask(json!({"tool": "refund"})).await;
    (daemon, approval)
}

fn limit_files_to(daemon: &Confined, bytes: Option<u64>) {
    prlimit(Some(daemon.pid()), Resource::Fsize, Rlimit { current: bytes, maximum: None }).unwrap();
}

fn set_writable(folder: &Path, is_writable: bool) {
    let write = if is_writable { 0o200 } else { 0 };
    for file in fs::read_dir(folder).unwrap() {
        fs::set_permissions(file.unwrap().path(), Permissions::from_mode(0o400 | write)).unwrap();
    }
    fs::set_permissions(folder, Permissions::from_mode(0o500 | write)).unwrap();
}

async fn assert_decides_nothing(daemon: &Confined, approval: &Value) {
    let agent = daemon.api("agent");
    for path in ["/v1/approvals", "/v1/gate"] {
        agent.post(path, SECOND).await.expect_problem(503, "store_unavailable");
    }
    daemon.api("anna").vote(approval, true).await.expect_problem(503, "store_unavailable");
    agent.get("/readyz").await.expect(503);
    agent.get("/healthz").await.expect(200);
    assert_eq!(agent.current(approval).await["status"], "pending");
}

async fn assert_recovered(daemon: &Confined, approval: &Value) {
    daemon.api("agent").get("/readyz").await.expect(200);
    daemon.api("agent").ask(SECOND).await;
    assert_eq!(daemon.api("anna").vote(approval, true).await.expect(200)["status"], "approved");
    assert!(daemon.home.command("", &["audit", "verify"]).output().await.unwrap().status.success());
}

#[tokio::test]
async fn a_full_sqlite_disk_gives_503_and_no_decision_and_then_recovers() {
    let (daemon, approval) = start().await;
    daemon.api("agent").current(&approval).await;
    limit_files_to(&daemon, Some(0));
    assert_decides_nothing(&daemon, &approval).await;
    limit_files_to(&daemon, None);
    assert_recovered(&daemon, &approval).await;
}

#[tokio::test]
async fn a_read_only_sqlite_store_gives_503_and_no_decision_and_then_recovers() {
    let (daemon, approval) = start().await;
    let data = daemon.home.path("data");
    // As when a file system turns read-only: a write to an open file fails, and none can be opened for writing again.
    set_writable(&data, false);
    limit_files_to(&daemon, Some(0));
    daemon.api("agent").get("/readyz").await.expect(503);
    limit_files_to(&daemon, None);
    assert_decides_nothing(&daemon, &approval).await;
    assert!(daemon.home.log().contains("readonly database"));
    set_writable(&data, true);
    assert_recovered(&daemon, &approval).await;
}

#[tokio::test]
async fn a_start_on_a_read_only_sqlite_folder_names_it_and_loses_nothing() {
    let mut home = Setup::new("data_dir: data").spawn().await;
    let approval = home.api("agent").ask(json!({"tool": "refund"})).await;
    home.kill().await;
    set_writable(&home.path("data"), false);
    let start = Confined::command(&home, &launch()).output();
    let ended = tokio::time::timeout(crate::support::PATIENCE, start).await.unwrap().unwrap();
    set_writable(&home.path("data"), true);
    let said = String::from_utf8(ended.stderr).unwrap();
    assert!(!ended.status.success(), "{said}");
    assert!(said.contains("cannot use the data folder") && said.contains("data: Permission denied"), "{said}");
    assert_recovered(&Confined::start_by(home, &launch()).await, &approval).await;
}
