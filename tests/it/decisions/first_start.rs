//! `signoff serve` in an empty folder.

use std::fs::{self, File};
use std::path::Path;

use tokio::process::{Child, Command};

use super::*;
use crate::support::{eventually, signal};

fn signoff(folder: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_signoff"));
    command.args(args).current_dir(folder).env_clear().kill_on_drop(true);
    command
}

const SERVE: [&str; 5] = ["serve", "--listen", "127.0.0.1:0", "--log-format", "json"];

/// The process, its URL and what it has printed.
async fn serve(folder: &Path) -> (Child, String, String) {
    let log = File::create(folder.join("log")).unwrap();
    let child = signoff(folder, &SERVE).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    let listening = async || {
        let log = fs::read_to_string(folder.join("log")).unwrap();
        let line =
            log.lines().filter_map(|line| line.parse::<Value>().ok()).find(|line| line["message"] == "listening")?;
        Some((line["url"].as_str()?.to_owned(), log))
    };
    let (url, log) = eventually("the daemon to listen", listening).await;
    (child, url, log)
}

fn api(url: &str, shown: &str, role: &str) -> Api {
    let token = shown.split_whitespace().find(|word| word.starts_with(&format!("signoff_{role}_"))).unwrap();
    Api { http: reqwest::Client::builder().no_proxy().build().unwrap(), url: url.into(), token: token.into() }
}

#[tokio::test]
async fn with_no_config_it_runs_on_sqlite_gates_everything_and_shows_its_tokens_once() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let (mut daemon, url, shown) = serve(folder).await;
    let agent = api(&url, &shown, "agent");
    let request = gate(&agent, json!({"tool": "anything"})).await["approval"].clone();
    assert_eq!(request["status"], "pending");
    for args in [&SERVE[..], &["reset-tokens"]] {
        assert!(printed(signoff(folder, args).output().await.unwrap(), 2).contains("another"));
    }
    daemon.kill().await.unwrap();
    for file in fs::read_dir(folder.join("data")).unwrap() {
        assert!(!String::from_utf8_lossy(&fs::read(file.unwrap().path()).unwrap()).contains(&agent.token));
    }

    let (mut daemon, url, again) = serve(folder).await;
    assert!(!again.contains("signoff_admin_"));
    api(&url, &shown, "admin").vote(&request, true).await.expect(200);
    daemon.kill().await.unwrap();

    let renewed = printed(signoff(folder, &["reset-tokens"]).output().await.unwrap(), 0);
    let (_daemon, url, _) = serve(folder).await;
    api(&url, &shown, "agent").get(&Api::path(&request)).await.expect_problem(401, "unauthorized");
    assert_eq!(api(&url, &renewed, "agent").current(&request).await["status"], "approved");
}

#[tokio::test]
async fn sigterm_answers_a_parked_waiter_and_ends_cleanly_on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let (mut daemon, url, shown) = serve(folder.path()).await;
    let (agent, admin) = (api(&url, &shown, "agent"), api(&url, &shown, "admin"));
    let (parked, ()) = tokio::join!(agent.post("/v1/approvals?wait=300", REFUND), async {
        first_in_queue(&admin).await;
        signal(&daemon, "TERM").await;
    });
    assert_eq!(parked.expect(201)["status"], "pending");
    assert!(daemon.wait().await.unwrap().success());
}

#[tokio::test]
async fn a_named_config_that_is_missing_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let output = signoff(folder.path(), &[&SERVE[..], &["--config", "prod.yaml"]].concat()).output().await.unwrap();
    assert!(printed(output, 2).contains("prod.yaml"));
}
