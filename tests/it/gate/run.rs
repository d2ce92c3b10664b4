use std::fs;

use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use super::{current, daemon, decide, ended, pending, requests, result, start, start_with};
use crate::support::{Daemon, eventually, signal};

fn run(daemon: &Daemon, args: &[&str]) -> Child {
    start(daemon.command("agent", &[&["run"], args].concat()))
}

async fn expect_not_run(daemon: &Daemon, run: Child, cause: &str) {
    let end = ended(run).await;
    assert!(end.code == 125 && end.stdout.is_empty() && end.stderr.contains(cause), "{end:?}");
    assert!(!daemon.path("ran").exists());
}

async fn appears(daemon: &Daemon, file: &str) {
    eventually(file, async || daemon.path(file).exists().then_some(())).await;
}

/// Through another process: a file that this one has open for writing while a test forks cannot be executed.
async fn write_program(daemon: &Daemon, name: &str, text: &str) {
    let mut sh = wrapper(daemon, "sh");
    sh.args(["-c", r#"printf %s "$1" > "$0" && chmod +x "$0""#, name, text]);
    assert!(sh.status().await.unwrap().success());
}

/// Another program that starts signoff, as `$SIGNOFF`.
fn wrapper(daemon: &Daemon, program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(daemon.folder()).env("SIGNOFF", env!("CARGO_BIN_EXE_signoff")).kill_on_drop(true);
    command.env("SIGNOFF_URL", daemon.url()).env("SIGNOFF_TOKEN", "agent-secret");
    command.env("SHELL", "/bin/sh").env("TERM", "xterm");
    command
}

#[tokio::test]
async fn an_approved_command_runs_once_with_its_input_arguments_and_exit_code() {
    let daemon = daemon().await;
    let argv = ["sh", "-c", r#"cat; echo "$0"; echo once >> ran; exit 7"#, "a b; $HOME"];
    let waiting = start_with(daemon.command("agent", &[&["run", "--"], &argv[..]].concat()), "piped\n").await;
    let request = pending(&daemon).await;
    assert!(!daemon.path("ran").exists());
    assert_eq!((&request["tool"], &request["details"]["argv"]), (&json!("run"), &json!(argv)));
    assert_eq!(request["details"]["cwd"], json!(daemon.folder().canonicalize().unwrap()));
    assert_eq!(request["details"]["host"], json!(rustix::system::uname().nodename().to_str().unwrap()));
    assert_eq!(request["title"], r#"sh -c 'cat; echo "$0"; echo once >> ran; exit 7' 'a b; $HOME'"#);

    decide(&daemon, true).await;
    let end = ended(waiting).await;
    assert_eq!((end.code, end.stdout.as_str()), (7, "piped\na b; $HOME\n"));
    assert!(end.stderr.contains("approved by op:anna: seen") && !end.stderr.contains('\x1b'), "{end:?}");
    assert_eq!(fs::read_to_string(daemon.path("ran")).unwrap(), "once\n");
    let result = result(&daemon, &request).await;
    assert_eq!((&result["result_status"], &result["failure_reason"]), (&json!("failure"), &json!("exit status: 7")));
}

#[tokio::test]
async fn whatever_keeps_it_from_running_is_125() {
    let mut daemon = daemon().await;
    let denied = run(&daemon, &["--", "touch", "ran"]);
    decide(&daemon, false).await;
    expect_not_run(&daemon, denied, "denied by op:anna: seen").await;
    expect_not_run(&daemon, run(&daemon, &["--tool", "forbidden", "touch", "ran"]), "denied").await;
    expect_not_run(&daemon, run(&daemon, &["--timeout", "1", "touch", "ran"]), "timed out").await;
    expect_not_run(&daemon, run(&daemon, &["--timeout", "soon", "touch", "ran"]), "--timeout").await;

    write_program(&daemon, "removed", "#!/bin/sh\ntouch ran\n").await;
    let removed = run(&daemon, &["./removed"]);
    pending(&daemon).await;
    fs::remove_file(daemon.path("removed")).unwrap();
    let request = decide(&daemon, true).await;
    expect_not_run(&daemon, removed, "cannot start ./removed").await;
    assert_eq!(result(&daemon, &request).await["result_status"], "failure");

    let mut not_text = daemon.command("agent", &["run", "touch", "ran"]);
    not_text.arg(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"\xff"));
    expect_not_run(&daemon, start(not_text), "not UTF-8").await;
    daemon.kill().await;
    expect_not_run(&daemon, run(&daemon, &["touch", "ran"]), "cannot reach the daemon").await;
}

#[tokio::test]
async fn nobody_is_asked_about_a_command_that_cannot_start() {
    let daemon = daemon().await;
    fs::write(daemon.path("plain"), "#!/bin/sh\ntouch ran\n").unwrap();
    fs::create_dir(daemon.path("folder")).unwrap();
    for (command, cause) in [
        ("./no-such-program", "cannot start ./no-such-program: there is no such file"),
        ("no-such-program", "it is not in PATH"),
        ("", "it is not in PATH"),
        ("plain", "write ./plain"),
        ("touch ran", "sh -c"),
        ("./plain", "chmod +x"),
        ("./folder", "it is not a file"),
    ] {
        expect_not_run(&daemon, run(&daemon, &["--", command]), cause).await;
    }
    for (first_line, cause) in [
        ("#!/no/such/shell -e\n", "its #! line names /no/such/shell: there is no such file"),
        ("#!/usr/bin/env no-such-shell\n", "its #! line names no-such-shell: it is not in PATH"),
        ("#!/bin/sh\r\n", "Windows line ends"),
        ("#!/bin/sh -e\r\n", "Windows line ends"),
        ("#!/usr/bin/env sh\r\n", "Windows line ends"),
        ("\u{FEFF}#!/bin/sh\n", "byte order mark"),
        ("", "#!/bin/sh"),
    ] {
        write_program(&daemon, "script", &format!("{first_line}touch ran\n")).await;
        expect_not_run(&daemon, run(&daemon, &["./script"]), cause).await;
    }
    assert!(requests(&daemon).await.is_empty());
}

#[tokio::test]
async fn a_script_is_found_as_a_shell_finds_it() {
    let daemon = daemon().await;
    fs::create_dir(daemon.path("first")).unwrap();
    fs::write(daemon.path("first/greet"), "not executable").unwrap();
    for first_line in ["#! /bin/sh -e", "#!/usr/bin/env sh", "#!/usr/bin/env -S sh -e"] {
        write_program(&daemon, "greet", &format!("{first_line}\necho hello\n")).await;
        let mut command = daemon.command("agent", &["run", "greet"]);
        command.env("PATH", "first::/usr/bin:/bin");
        let waiting = start(command);
        decide(&daemon, true).await;
        assert_eq!(ended(waiting).await.stdout, "hello\n");
    }
    write_program(&daemon, "first/stale", "#!/gone/python\n").await;
    let mut command = daemon.command("agent", &["run", "stale"]);
    command.env("PATH", "first");
    expect_not_run(&daemon, start(command), "first/stale: its #! line names /gone/python").await;
}

#[tokio::test]
async fn stopping_the_wait_cancels_the_request() {
    let daemon = daemon().await;
    let waiting = run(&daemon, &["--tool", "deploy", "touch", "ran"]);
    let request = pending(&daemon).await;
    signal(&waiting, "INT").await;
    expect_not_run(&daemon, waiting, "cancelled").await;
    assert_eq!(daemon.api("anna").closed(&request).await["status"], "cancelled");
    assert_eq!(daemon.api("anna").vote(&request, true).await.status, 409);
}

#[tokio::test]
async fn a_signal_that_comes_with_the_approval_outranks_it() {
    let daemon = daemon().await;
    for (args, code) in [(&["run", "touch", "ran"][..], 125), (&["ask", "Deploy?"], 1)] {
        let waiting = start(daemon.command("agent", args));
        pending(&daemon).await;
        signal(&waiting, "STOP").await;
        decide(&daemon, true).await;
        signal(&waiting, "TERM").await;
        signal(&waiting, "CONT").await;
        assert_eq!(ended(waiting).await.code, code);
    }
    assert!(!daemon.path("ran").exists());
}

#[tokio::test]
async fn a_signal_goes_on_to_the_command_and_its_end_is_recorded() {
    let daemon = daemon().await;
    let running = run(&daemon, &["sh", "-c", "touch started; exec sleep 600"]);
    let request = decide(&daemon, true).await;
    appears(&daemon, "started").await;
    signal(&running, "TERM").await;
    assert_eq!(ended(running).await.code, 143);
    assert_eq!(current(&daemon, &request).await["result"]["failure_reason"], "signal: 15 (SIGTERM)");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_terminal_shows_who_is_asked_and_its_ctrl_c_reaches_the_command_once() {
    let daemon = daemon().await;
    let counter = "trap 'echo INT >> signals' INT; touch started; until [ -e finish ]; do sleep 0.02; done; exit 0";
    fs::write(daemon.path("counter.sh"), counter).unwrap();
    let mut script = wrapper(&daemon, "script");
    script.args(["-qefc", r#"exec "$SIGNOFF" run -- sh counter.sh"#, "screen"]);
    let mut terminal = start(script);
    let screen = || fs::read_to_string(daemon.path("screen")).unwrap_or_default();
    eventually("the spinner", async || screen().contains("left for an approver in the inbox").then_some(())).await;

    let request = decide(&daemon, true).await;
    appears(&daemon, "started").await;
    let mut keyboard = terminal.stdin.take().unwrap();
    keyboard.write_all(b"\x03").await.unwrap();
    appears(&daemon, "signals").await;
    fs::write(daemon.path("finish"), "").unwrap();
    assert_eq!(ended(terminal).await.code, 0);
    assert_eq!(fs::read_to_string(daemon.path("signals")).unwrap(), "INT\n");
    assert_eq!(result(&daemon, &request).await["result_status"], "success");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn nohup_holds_for_the_wait_and_for_the_command() {
    let daemon = daemon().await;
    let mut nohup = wrapper(&daemon, "nohup");
    nohup.args([env!("CARGO_BIN_EXE_signoff"), "run", "sh", "-c", "kill -HUP $$; echo alive"]);
    let waiting = start(nohup);
    pending(&daemon).await;
    signal(&waiting, "HUP").await;
    decide(&daemon, true).await;
    assert_eq!(ended(waiting).await.stdout, "alive\n");
    assert_eq!(requests(&daemon).await.len(), 1);
}
