//! The daemon restarts or is down, or something between it and its client hangs up.

use std::time::Duration;

use serde_json::json;
use signoff::approval::{Call, Payload, Status};
use signoff::client::Client;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::mcp::{Session, call, write};
use super::{daemon, ended, requests, start, start_with};
use crate::support::{Daemon, PATIENCE, eventually};

/// Stands between the clients and the daemon, and closes the first `cuts` connections that go idle in a wait.
struct Relay {
    url: String,
    waits: watch::Receiver<usize>,
    connections: watch::Receiver<usize>,
}

impl Relay {
    async fn start(daemon: &Daemon, cuts: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, target) = (format!("http://{}", listener.local_addr().unwrap()), daemon.url().replace("http://", ""));
        let (counter, waits) = watch::channel(0);
        let (accepted, connections) = watch::channel(0);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                accepted.send_modify(|count| *count += 1);
                tokio::spawn(Self::carry(client, target.clone(), counter.clone(), cuts));
            }
        });
        Self { url, waits, connections }
    }

    async fn carry(mut client: TcpStream, target: String, waits: watch::Sender<usize>, cuts: usize) -> Option<()> {
        let mut daemon = TcpStream::connect(target).await.ok()?;
        let (mut up, mut down) = (vec![0; 1 << 16], vec![0; 1 << 16]);
        loop {
            tokio::select! {
                read = client.read(&mut up) => {
                    let sent = &up[..read.ok().filter(|length| *length > 0)?];
                    daemon.write_all(sent).await.ok()?;
                    if String::from_utf8_lossy(sent).contains("?wait=") {
                        waits.send_modify(|count| *count += 1);
                        (*waits.borrow() > cuts).then_some(())?;
                    }
                }
                read = daemon.read(&mut down) => {
                    client.write_all(&down[..read.ok().filter(|length| *length > 0)?]).await.ok()?;
                }
            }
        }
    }
}

/// The proxy, a hook and `run` all wait through the trouble, and each then passes on its one request.
async fn all_ride_out(cuts: usize, trouble: impl AsyncFnOnce(&mut Daemon)) {
    let mut daemon = daemon().await;
    let mut relay = Relay::start(&daemon, cuts).await;
    let command = |args: &[&str]| {
        let mut command = daemon.command("agent", args);
        command.env("SIGNOFF_URL", &relay.url);
        command
    };
    let mut session = Session::of(command(&["mcp", "--hold", "600", "cat"]));
    session.send(write(1)).await;
    let event = json!({"tool_name": "Bash", "tool_input": {"command": "make"}});
    let hook = start_with(command(&["hook", "claude-code"]), event.to_string()).await;
    let run = start(command(&["run", "echo", "ran"]));
    tokio::time::timeout(PATIENCE, relay.waits.wait_for(|waits| *waits >= cuts + 3)).await.unwrap().unwrap();

    trouble(&mut daemon).await;
    let three = async || Some(requests(&daemon).await).filter(|requests| requests.len() == 3);
    for request in eventually("three requests", three).await {
        daemon.api("anna").vote(&request, true).await.expect(200);
    }
    assert_eq!(session.next().await, write(1));
    session.close().await;
    assert!(ended(hook).await.stdout.contains(r#""permissionDecision":"allow""#));
    assert_eq!(ended(run).await.stdout, "ran\n");
    assert_eq!(requests(&daemon).await.len(), 3);
}

#[tokio::test]
async fn a_wait_outlives_a_killed_daemon() {
    all_ride_out(0, async |daemon| {
        daemon.kill().await;
        daemon.start().await;
    })
    .await;
}

#[tokio::test]
async fn a_wait_outlives_an_orderly_restart() {
    all_ride_out(0, async |daemon| {
        daemon.stop().await;
        daemon.start().await;
    })
    .await;
}

#[tokio::test]
async fn a_wait_goes_on_after_its_idle_connection_is_closed() {
    all_ride_out(6, async |_| {}).await;
}

#[tokio::test]
async fn a_request_made_during_a_restart_reaches_the_new_daemon() {
    let mut daemon = daemon().await;
    daemon.stop().await;
    let client = Client::new(&daemon.url(), "agent-secret").unwrap();
    let mut asking = std::pin::pin!(client.request_approval(Call::new("run", Payload::default())));
    assert!(tokio::time::timeout(Duration::from_millis(100), &mut asking).await.is_err(), "it is still trying");
    daemon.start().await;
    assert_eq!(asking.await.unwrap().status, Status::Pending);
}

#[tokio::test]
async fn with_the_daemon_down_the_proxy_lists_tools_and_runs_none() {
    let mut daemon = daemon().await;
    daemon.kill().await;
    let mut session = Session::of(daemon.command("agent", &["mcp", "cat"]));
    for line in [json!({"id": 1, "method": "tools/list"}), json!({"id": 1, "result": {"tools": []}})] {
        session.send(&line).await;
        assert_eq!(session.next().await, line);
    }
    session.send(call(2, "read_file", json!({}))).await;
    session.expect_not_run(2, "cannot reach the daemon").await;

    daemon.start().await;
    session.send(call(3, "read_file", json!({}))).await;
    assert_eq!(session.next().await["method"], "tools/call");
    session.close().await;
}

#[tokio::test]
async fn the_proxy_keeps_its_connection() {
    let daemon = daemon().await;
    let relay = Relay::start(&daemon, 0).await;
    let mut command = daemon.command("agent", &["mcp", "cat"]);
    command.env("SIGNOFF_URL", &relay.url);
    let mut session = Session::of(command);
    for id in 0..30 {
        session.send(call(id, "read_file", json!({}))).await;
        assert_eq!(session.next().await["id"], id);
    }
    session.close().await;
    // A call may start just before the last one's connection is free again.
    assert!(*relay.connections.borrow() <= 3);
}

#[tokio::test]
async fn a_reply_that_is_not_the_daemons_lets_nothing_run() {
    let daemon = daemon().await;
    for body in ["", "<html>Sign in</html>", "{}", r#"{"allowed": true, "status": "denied", "message": ""}"#] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let app = axum::Router::new().fallback(async move |_: String| body);
        tokio::spawn(axum::serve(listener, app).into_future());
        let command = |args: &[&str]| {
            let mut command = daemon.command("agent", args);
            command.env("SIGNOFF_URL", &url);
            command
        };
        let mut session = Session::of(command(&["mcp", "cat"]));
        session.send(write(1)).await;
        session.expect_not_run(1, "is not signoff's").await;
        session.close().await;
        let event = r#"{"tool_name": "Read", "tool_input": {}}"#;
        assert_eq!(ended(start_with(command(&["hook", "codex"]), event).await).await.code, 2);
        assert_eq!(ended(start(command(&["run", "true"]))).await.code, 125);
    }
}
