use serde_json::{Value, json};
use tokio::process::{Child, Command};

use super::{Ended, current, daemon, decide, ended, pending, requests, start, start_with};
use crate::support::{Daemon, signal};

const HOSTS: [&str; 4] = ["claude-code", "codex", "gemini", "cursor"];

fn event(host: &str, tool: &str, input: Value) -> Value {
    let mut event = match host {
        "claude-code" => json!({"hook_event_name": "PreToolUse", "session_id": host, "transcript_path": "/t.jsonl",
            "permission_mode": "default", "tool_use_id": "toolu_1"}),
        "codex" => json!({"hook_event_name": "PreToolUse", "session_id": host, "transcript_path": null,
            "turn_id": "1", "model": "m", "tool_use_id": "call_1"}),
        "gemini" => json!({"hook_event_name": "BeforeTool", "session_id": host, "timestamp": "2027-01-01T00:00:00Z"}),
        _ => json!({"hook_event_name": "preToolUse", "conversation_id": host, "generation_id": "g",
            "workspace_roots": ["/root-of-project"], "user_email": null}),
    };
    (event["cwd"], event["tool_name"], event["tool_input"]) = (json!("/project"), json!(tool), input);
    event
}

fn shell(host: &str, command: &str) -> Value {
    let tool = match host {
        "gemini" => "run_shell_command",
        "cursor" => "Shell",
        _ => "Bash",
    };
    event(host, tool, json!({"command": command}))
}

async fn hook(daemon: &Daemon, args: &[&str], input: impl ToString) -> Child {
    start_with(daemon.command("agent", &[&["hook"], args].concat()), input.to_string()).await
}

/// The decision and its reason, read as the host reads them.
fn heard(host: &str, end: Ended) -> (String, String) {
    if end.code == 2 {
        assert!(end.stdout.is_empty() && !end.stderr.trim().is_empty(), "{end:?}");
        return ("deny".into(), end.stderr);
    }
    assert_eq!((end.code, end.stderr.as_str()), (0, ""));
    if end.stdout == if host == "cursor" { "{}\n" } else { "" } {
        return ("none".into(), String::new());
    }
    let json: Value = serde_json::from_str(&end.stdout).unwrap();
    let (decision, reason) = match host {
        "gemini" => (&json["decision"], &json["reason"]),
        "cursor" => (&json["permission"], &json["agent_message"]),
        _ => {
            let specific = &json["hookSpecificOutput"];
            assert_eq!(specific["hookEventName"], "PreToolUse");
            (&specific["permissionDecision"], &specific["permissionDecisionReason"])
        }
    };
    (decision.as_str().unwrap().into(), reason.as_str().unwrap().into())
}

async fn expect(host: &str, hook: Child, decision: &str, reason: &str) {
    let heard = heard(host, ended(hook).await);
    assert!(heard.0 == decision && heard.1.contains(reason), "{host}: {heard:?}");
}

#[tokio::test]
async fn each_host_hears_a_persons_answer_in_its_own_format() {
    let daemon = daemon().await;
    for host in HOSTS {
        let waiting = hook(&daemon, &[host], shell(host, "git push")).await;
        let request = decide(&daemon, true).await;
        assert_eq!(request["details"], json!({"command": "git push", "cwd": "/project"}));
        assert_eq!((&request["agent_id"], &request["session_id"]), (&json!(host), &json!(host)));
        assert!(request["title"].as_str().unwrap().ends_with(": git push"));
        let (decision, reason) = if host == "codex" { ("none", "") } else { ("allow", "seen") };
        expect(host, waiting, decision, reason).await;
        assert!(current(&daemon, &request).await["claimed_at"].is_string());

        let again = hook(&daemon, &[host], shell(host, "git push")).await;
        decide(&daemon, false).await;
        expect(host, again, "deny", "a person denied this call. Their comment: \"seen\"").await;
    }
}

#[tokio::test]
async fn no_opinion_where_no_person_was_asked() {
    let daemon = daemon().await;
    for host in HOSTS {
        expect(host, hook(&daemon, &[host], event(host, "Read", json!({"file_path": "a"}))).await, "none", "").await;
    }
    assert!(requests(&daemon).await.is_empty());
    let host = "claude-code";
    expect(host, hook(&daemon, &[host], shell(host, "ls")).await, "none", "").await;
    expect(host, hook(&daemon, &[host], shell(host, "reboot")).await, "deny", "the policy forbids").await;
}

#[tokio::test]
async fn cursor_alone_can_be_told_allow_in_place_of_no_opinion() {
    let (daemon, args) = (daemon().await, ["cursor", "--allow-unasked"]);
    let ungated = hook(&daemon, &args, event("cursor", "Read", json!({}))).await;
    assert_eq!(ended(ungated).await.stdout, "{\"permission\":\"allow\"}\n");
    expect("cursor", hook(&daemon, &args, event("cursor", "forbidden", json!({}))).await, "deny", "forbids").await;
    let settings = hook(&daemon, &["cursor", "--allow-unasked", "--print-config"], "").await;
    assert!(ended(settings).await.stdout.contains(" --allow-unasked"));
    expect("gemini", hook(&daemon, &["gemini", "--allow-unasked"], "").await, "deny", "only cursor").await;
}

#[tokio::test]
async fn arguments_that_the_daemon_cannot_take_pass_only_for_an_ungated_tool() {
    let (daemon, host) = (daemon().await, "claude-code");
    for (tool, decision, reason) in [("Write", "none", ""), ("write_file", "deny", "must be checked")] {
        let large = event(host, tool, json!({"content": "x".repeat(2 << 20)}));
        expect(host, hook(&daemon, &[host], large).await, decision, reason).await;
        let half_an_emoji = event(host, tool, json!({"content": "HALF"})).to_string().replace("HALF", r"\ud83d");
        expect(host, hook(&daemon, &[host], half_an_emoji).await, decision, reason).await;
    }
}

#[tokio::test]
async fn a_reused_idempotency_key_is_named_with_the_way_out() {
    let (daemon, host) = (daemon().await, "claude-code");
    let refund = |amount: u32, key: &str| event(host, "refund", json!({"amount": amount, "idempotency_key": key}));
    expect(host, hook(&daemon, &[host], refund(100, "a")).await, "none", "").await;
    let reason = format!(
        "Not run: this idempotency key was already used for {}, which differs in `details`. \
         If this is another action, call again with a new idempotency key.",
        requests(&daemon).await[0]["request_id"].as_str().unwrap()
    );
    assert_eq!(heard(host, ended(hook(&daemon, &[host], refund(200, "a")).await).await), ("deny".into(), reason));
    expect(host, hook(&daemon, &[host], refund(200, "b")).await, "none", "").await;
}

#[tokio::test]
async fn cursors_other_events_and_an_argument_named_cwd() {
    let daemon = daemon().await;
    let before_shell = json!({"hook_event_name": "beforeShellExecution", "command": "make", "cwd": "",
        "workspace_roots": ["/app"]});
    let before_mcp = json!({"hook_event_name": "beforeMCPExecution", "tool_name": "refund", "command": "npx shop",
        "tool_input": r#"{"amount": 9007199254740993, "cwd": "/theirs"}"#, "workspace_roots": ["/app"]});
    for (input, details) in [
        (before_shell, json!({"command": "make", "cwd": "/app"})),
        (before_mcp, json!({"amount": 9007199254740993u64, "cwd": "/theirs", "agent_cwd": "/app"})),
    ] {
        let waiting = hook(&daemon, &["cursor"], format!("\u{FEFF}{input}\r\n")).await;
        assert_eq!(decide(&daemon, true).await["details"], details);
        expect("cursor", waiting, "allow", "").await;
    }
}

#[tokio::test]
async fn every_error_is_a_denial() {
    let mut daemon = daemon().await;
    for host in HOSTS {
        let ungated = event(host, "Read", json!({}));
        for input in ["", "{", "[]", "{}", r#"{"tool_name": 1}"#, r#"{"hook_event_name": "Stop"}"#] {
            expect(host, hook(&daemon, &[host], input).await, "deny", "not run").await;
        }
        expect(host, hook(&daemon, &[host, "--timeout", "soon"], &ungated).await, "deny", "--timeout").await;
        let stranger = start_with(daemon.command("stranger", &["hook", host]), ungated.to_string()).await;
        expect(host, stranger, "deny", "this token is not known").await;
    }
    daemon.kill().await;
    let down = HOSTS.map(async |host| {
        let hook = hook(&daemon, &[host], event(host, "Read", json!({}))).await;
        expect(host, hook, "deny", "cannot reach the daemon").await;
    });
    futures_util::future::join_all(down).await;
}

#[tokio::test]
async fn a_signal_denies_and_cancels() {
    let daemon = daemon().await;
    for (host, name) in HOSTS.into_iter().zip(["TERM", "INT", "HUP", "TERM"]) {
        let waiting = hook(&daemon, &[host], shell(host, "git push")).await;
        let request = pending(&daemon).await;
        signal(&waiting, name).await;
        expect(host, waiting, "deny", "stopped").await;
        assert_eq!(daemon.api("anna").closed(&request).await["status"], "cancelled");
    }
}

#[tokio::test]
async fn the_hook_denies_by_its_own_deadline() {
    let daemon = daemon().await;
    let hosts = HOSTS.map(async |host| {
        expect(host, hook(&daemon, &[host, "--timeout", "3"], shell(host, "git push")).await, "deny", "timed out")
            .await;
        let mut silent_host = start(daemon.command("agent", &["hook", host, "--timeout", "1"]));
        let _open = silent_host.stdin.take();
        expect(host, silent_host, "deny", "timed out").await;
    });
    futures_util::future::join_all(hosts).await;
    for request in requests(&daemon).await {
        assert_eq!(request["timeout_secs"], 2, "the card shows the hook's deadline");
    }
}

#[tokio::test]
async fn a_permission_prompt_always_goes_to_a_person() {
    let mut daemon = daemon().await;
    let prompt = |host, tool| {
        let mut prompt = event(host, tool, json!({"url": "https://example.com"}));
        prompt["hook_event_name"] = json!("PermissionRequest");
        prompt
    };
    let decision = async |hook| {
        let end = ended(hook).await;
        let specific = serde_json::from_str::<Value>(&end.stdout).unwrap()["hookSpecificOutput"].take();
        assert_eq!((end.code, &specific["hookEventName"]), (0, &json!("PermissionRequest")));
        specific["decision"].clone()
    };
    for host in ["claude-code", "codex"] {
        let args = [host, "--on", "permission-request"];
        let waiting = hook(&daemon, &args, prompt(host, "WebFetch")).await;
        decide(&daemon, true).await;
        assert_eq!(decision(waiting).await, json!({"behavior": "allow"}));
        let waiting = hook(&daemon, &args, prompt(host, "WebFetch")).await;
        decide(&daemon, false).await;
        assert_eq!(decision(waiting).await["behavior"], "deny");
        let by_rule = decision(hook(&daemon, &args, prompt(host, "forbidden")).await).await;
        assert!(by_rule["message"].as_str().unwrap().contains("nobody was asked"), "{by_rule}");
        expect(host, hook(&daemon, &args, shell(host, "ls")).await, "deny", "is set on \"PreToolUse\"").await;
    }
    daemon.kill().await;
    let down = hook(&daemon, &["codex", "--on", "permission-request"], prompt("codex", "WebFetch")).await;
    assert_eq!(decision(down).await["behavior"], "deny", "an exit code would be ignored");
}

#[tokio::test]
async fn the_printed_settings_work_and_outwait_the_hook() {
    let daemon = daemon().await;
    let places = [
        ("/hooks/PreToolUse/0/hooks/0", 660),
        ("/hooks/PreToolUse/0/hooks/0", 660),
        ("/hooks/BeforeTool/0/hooks/0", 660_000),
        ("/hooks/preToolUse/0", 660),
    ];
    for (host, (place, timeout)) in HOSTS.into_iter().zip(places) {
        let printed = ended(hook(&daemon, &[host, "--print-config"], "").await).await;
        let entry = serde_json::from_str::<Value>(&printed.stdout).unwrap().pointer(place).unwrap().clone();
        let command = entry["command"].as_str().unwrap();
        assert!(entry["timeout"] == timeout && command.contains("--timeout 630"), "{entry}");
        assert!(entry["onFailure"] == "block" || entry["failClosed"] == true || command.ends_with("|| exit 2"));

        let mut sh = Command::new("sh");
        sh.args(["-c", command]).env("SIGNOFF_URL", daemon.url()).env("SIGNOFF_TOKEN", "agent-secret");
        let forbidden = event(host, "forbidden", json!({})).to_string();
        expect(host, start_with(sh, forbidden).await, "deny", "the policy forbids").await;
    }
}
