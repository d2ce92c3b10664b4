//! The MCP proxy, hooks, `run` and the Python package, each as the process that users start.

use std::io::BufRead;
use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use crate::cycles::APPROVE;
use crate::daemon::{Daemon, OPERATOR, REFUNDS};
use crate::wire::path_in;
use crate::{payloads, report, time};

/// The argument with which this program plays an MCP server.
pub const AS_SERVER: &str = "--mcp-server";

/// Answers each call at once. The caller numbers its calls from 0.
pub fn serve_mcp() {
    for (id, _) in std::io::stdin().lock().lines().enumerate() {
        println!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"content":[{{"type":"text","text":"done"}}]}}}}"#);
    }
}

pub async fn all() {
    let daemon = Daemon::start(REFUNDS, "").await;
    let this = std::env::current_exe().unwrap().display().to_string();
    for ((size, details), runs) in payloads().into_iter().zip([1000, 20]) {
        let (direct, few) = (daemon.program(&this, &[AS_SERVER]), runs / 10 + 8);
        mcp(&format!("MCP call, direct, {size}"), direct, "lookup", &details, runs).await;
        let both = async |what: &str, tool: &str| {
            let proxy = daemon.command(&["mcp", "--", &this, AS_SERVER]);
            mcp(&format!("MCP call through the proxy, {what}, {size}"), proxy, tool, &details, few).await;
            time(&format!("hook, {what}, whole process, {size}"), few, async || hook(&daemon, tool, &details).await)
                .await;
        };
        both("not gated", "lookup").await;
        let approved = async {
            both("approved at once", "refund").await;
            time(&format!("run, approved at once, whole process, {size}"), few, async || run(&daemon, &details).await)
                .await;
        };
        tokio::select! {
            () = approved => {}
            () = approve_each(&daemon) => unreachable!(),
        }
    }
    python(&daemon).await;
}

/// Polls without a pause, and never ends.
async fn approve_each(daemon: &Daemon) {
    let mut operator = daemon.operator().await;
    loop {
        let queue = operator.get("/v1/approvals").await;
        if queue.contains("request_id") {
            operator.post(&path_in(&queue), APPROVE).await;
        }
    }
}

/// The payload is the command's arguments, in pieces that the system accepts and with no quotes to escape.
async fn run(daemon: &Daemon, details: &str) {
    let letters: Vec<char> = details.replace('"', "'").chars().collect();
    let mut run = daemon.command(&["run", "--", "true"]);
    run.args(letters.chunks(50_000).map(String::from_iter));
    assert!(run.stderr(Stdio::null()).status().await.unwrap().success());
}

async fn mcp(measure: &str, mut server: Command, tool: &str, arguments: &str, runs: usize) {
    let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut input, mut output) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let mut ids = 0..;
    let call = async || {
        let (id, params) = (ids.next().unwrap(), format!(r#"{{"name":"{tool}","arguments":{arguments}}}"#));
        let line = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#) + "\n";
        input.write_all(line.as_bytes()).await.unwrap();
        assert!(output.next_line().await.unwrap().unwrap().contains("done"));
    };
    time(measure, runs, call).await;
}

async fn hook(daemon: &Daemon, tool: &str, arguments: &str) {
    let event = format!(
        r#"{{"hook_event_name":"PreToolUse","session_id":"s-1","cwd":"/srv","tool_name":"{tool}","tool_input":{arguments}}}"#
    );
    let mut hook = daemon
        .command(&["hook", "claude-code"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    hook.stdin.take().unwrap().write_all(event.as_bytes()).await.unwrap();
    let output = hook.wait_with_output().await.unwrap();
    assert!(output.status.success() && !String::from_utf8_lossy(&output.stdout).contains("deny"));
}

async fn python(daemon: &Daemon) {
    let Ok(python) = std::env::var("SIGNOFF_BENCH_PYTHON") else {
        return println!("  Python not measured: set SIGNOFF_BENCH_PYTHON to an interpreter that has the package");
    };
    let mut script = daemon.program(&python, &[concat!(env!("CARGO_MANIFEST_DIR"), "/clients/python/bench.py")]);
    let output = script.env("SIGNOFF_OPERATOR_TOKEN", OPERATOR).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    for (measure, millis) in String::from_utf8_lossy(&output.stdout).lines().filter_map(|line| line.split_once('\t')) {
        report(&measure.replace('_', " "), millis.parse().unwrap(), "ms");
    }
}
