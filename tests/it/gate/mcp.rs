//! The server is `cat`: what the proxy forwards comes back, and a response that the test sends becomes the server's.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use super::{current, daemon, decide, ended, pending, requests, result, start, start_with};
use crate::support::{Daemon, PATIENCE, signal};

pub struct Session {
    proxy: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Session {
    pub fn of(command: Command) -> Self {
        let mut proxy = start(command);
        Self { lines: BufReader::new(proxy.stdout.take().unwrap()).lines(), proxy }
    }

    fn new(daemon: &Daemon, options: &[&str]) -> Self {
        Self::of(daemon.command("agent", &[&["mcp"], options, &["--", "cat"]].concat()))
    }

    async fn send_bytes(&mut self, line: &[u8]) {
        self.proxy.stdin.as_mut().unwrap().write_all(&[line, b"\n"].concat()).await.unwrap();
    }

    pub async fn send(&mut self, line: impl ToString) {
        self.send_bytes(line.to_string().as_bytes()).await;
    }

    async fn line(&mut self) -> Option<String> {
        tokio::time::timeout(PATIENCE, self.lines.next_line()).await.expect("a line comes").unwrap()
    }

    pub async fn next(&mut self) -> Value {
        serde_json::from_str(&self.line().await.unwrap()).unwrap()
    }

    async fn passes(&mut self, line: impl ToString) {
        self.send(line.to_string()).await;
        assert!(self.line().await == Some(line.to_string()), "it did not come back as it was");
    }

    pub async fn expect_not_run(&mut self, id: impl Into<Value>, cause: &str) {
        let reply = self.next().await;
        let text = reply["result"]["content"][0]["text"].as_str().unwrap_or_default();
        assert!(text.contains(cause), "{reply}");
        let result = json!({"resultType": "complete", "isError": true, "content": [{"type": "text", "text": text}]});
        assert_eq!(reply, json!({"jsonrpc": "2.0", "id": id.into(), "result": result}));
    }

    /// Nothing more has reached the server.
    pub async fn close(mut self) {
        self.proxy.stdin.take();
        assert_eq!(self.line().await, None);
        assert_eq!(ended(self.proxy).await.code, 0);
    }
}

pub fn call(id: impl Into<Value>, name: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": "tools/call", "params": {"name": name, "arguments": arguments}})
}

pub fn write(id: impl Into<Value>) -> Value {
    call(id, "write_file", json!({"path": "a.txt"}))
}

fn response(id: u32, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

#[tokio::test]
async fn a_held_call_lets_others_by_and_is_forwarded_byte_for_byte() {
    let daemon = daemon().await;
    let mut session = Session::new(&daemon, &["--prefix", "shop"]);
    let held = r#"{ "id":0, "method":"tools\/call","params":{"x":1,"arguments":{"amount": 9007199254740993.10},"name":"refund"}}"#;
    session.send(held).await;
    let request = pending(&daemon).await;
    assert_eq!(request["tool"], "shop.refund");
    assert!(daemon.api("anna").get("/v1/approvals").await.text.contains("9007199254740993.10"));
    session.passes(json!({"jsonrpc": "2.0", "id": 1, "method": "server/discover"})).await;
    session.passes(call("0", "read_file", json!({}))).await;
    session.passes(json!([{"jsonrpc": "2.0", "id": 2, "method": "ping"}])).await;

    decide(&daemon, true).await;
    assert_eq!(session.line().await.unwrap(), held);
    session.passes(json!({"jsonrpc": "2.0", "id": "0", "result": {}})).await;
    session.passes(response(0, json!({"isError": true, "content": []}))).await;
    assert_eq!(result(&daemon, &request).await["result_status"], "failure");
    session.close().await;
}

#[tokio::test]
async fn a_denial_is_a_tool_result_and_a_repeat_asks_nobody() {
    let daemon = daemon().await;
    let mut session = Session::new(&daemon, &[]);
    session.send(write("a")).await;
    decide(&daemon, false).await;
    session.expect_not_run("a", "a person denied this call. Their comment: \"seen\"").await;
    session.send(write(2)).await;
    session.expect_not_run(2, "a person denied").await;
    assert_eq!(requests(&daemon).await.len(), 1);
    session.close().await;
}

#[tokio::test]
async fn after_the_hold_a_repeat_joins_the_same_request_and_runs_once() {
    let daemon = daemon().await;
    let mut session = Session::new(&daemon, &["--hold", "0"]);
    for id in [1, 2] {
        session.send(write(id)).await;
        session.expect_not_run(id, "Call again").await;
    }
    let request = decide(&daemon, true).await;
    session.passes(write(3)).await;
    session.passes(response(3, json!({"content": []}))).await;
    assert_eq!(result(&daemon, &request).await["result_status"], "success");

    session.send(write(4)).await;
    session.expect_not_run(4, "Call again").await;
    session.close().await;
    let statuses: Vec<Value> = requests(&daemon).await.iter().map(|request| request["status"].clone()).collect();
    assert_eq!(statuses, ["cancelled", "approved"]);
}

#[tokio::test]
async fn a_call_that_the_client_gave_up_on_runs_only_if_repeated() {
    let daemon = daemon().await;
    let mut session = Session::new(&daemon, &[]);
    let cancel = |id| json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}});
    session.send(write(1)).await;
    pending(&daemon).await;
    session.passes(cancel(1)).await;
    decide(&daemon, true).await;
    session.passes(write(2)).await;

    session.send(write(3)).await;
    pending(&daemon).await;
    session.passes(cancel(3)).await;
    let never_repeated = decide(&daemon, true).await;
    session.close().await;
    let after = current(&daemon, &never_repeated).await;
    assert_eq!((&after["voided"], &after["claimed_at"]), (&json!("cancelled"), &Value::Null));
}

#[tokio::test]
async fn two_identical_calls_never_run_on_one_approval() {
    let daemon = daemon().await;
    let mut session = Session::new(&daemon, &[]);
    session.send(write(1)).await;
    session.send(write(2)).await;
    // It waits its turn, so both are held by the time that it is back.
    session.passes(call(3, "read_file", json!({}))).await;
    decide(&daemon, true).await;
    let both = [session.next().await, session.next().await];
    assert_eq!(both.iter().filter(|line| line["method"] == "tools/call").count(), 1, "{both:?}");
    assert!(both.iter().any(|line| line.to_string().contains("an identical call used approval")), "{both:?}");
    session.close().await;
}

#[tokio::test]
async fn progress_is_sent_while_held_and_never_falls() {
    let daemon = daemon().await;
    let mut session = Session::new(&daemon, &[]);
    let mut held = write(1);
    held["params"]["_meta"] = json!({"progressToken": 0});
    session.send(&held).await;
    let ours = session.next().await;
    assert_eq!((&ours["method"], &ours["params"]["progressToken"]), (&json!("notifications/progress"), &json!(0)));
    decide(&daemon, true).await;
    while session.next().await != held {}
    let theirs =
        |progress| json!({"method": "notifications/progress", "params": {"progressToken": 0, "progress": progress}});
    session.send(theirs(0)).await;
    session.passes(theirs(1)).await;
    session.close().await;
}

#[tokio::test]
async fn a_call_that_needs_more_input_goes_on_once_under_its_approval() {
    let daemon = daemon().await;
    let mut session = Session::new(&daemon, &["--hold", "0"]);
    let resumed = |id, state, path| {
        let mut call = call(id, "write_file", json!({"path": path}));
        call["params"]["requestState"] = json!(state);
        call
    };
    session.send(write(1)).await;
    session.expect_not_run(1, "Call again").await;
    let request = decide(&daemon, true).await;
    session.passes(write(2)).await;
    session.passes(response(2, json!({"resultType": "input_required", "requestState": "s1"}))).await;
    for (id, state, path) in [(3, "made-up", "a.txt"), (4, "s1", "other.txt")] {
        session.send(resumed(id, state, path)).await;
        session.expect_not_run(id, "Call again").await;
    }
    session.passes(resumed(5, "s1", "a.txt")).await;
    session.passes(response(5, json!({"resultType": "complete", "content": []}))).await;
    assert_eq!(result(&daemon, &request).await["result_status"], "success");
    session.send(resumed(6, "s1", "a.txt")).await;
    session.expect_not_run(6, "Call again").await;
    session.close().await;
}

#[tokio::test]
async fn a_line_that_the_server_could_read_differently_is_never_forwarded() {
    let daemon = daemon().await;
    let mut session = Session::new(&daemon, &[]);
    let lines: [(&[u8], Value, i32); 13] = [
        (b"{\"id\":1,\"method\":\"tools/call\"", Value::Null, -32700),
        (b"{\"id\":1,\"method\":\"tools/\xffcall\"}", Value::Null, -32700),
        (br#"{"id":1,"method":"ping"} {"id":2,"method":"tools/call"}"#, Value::Null, -32700),
        (b"{\"method\":\"x\",\"params\":\r{\"id\":1,\"method\":\"tools/call\"}\r}", Value::Null, -32700),
        (br#"[[{"id":1,"method":"tools/call"}]]"#, Value::Null, -32700),
        (br#"{"id":1,"method":"ping","method":"tools/call"}"#, json!(1), -32600),
        (br#"{"id":1,"Method":"tools/call"}"#, json!(1), -32600),
        (br#"{"id":1,"method":"Tools/Call "}"#, json!(1), -32600),
        (br#"{"id":1,"method":["tools/call"]}"#, json!(1), -32600),
        (br#"{"id":1,"method":"tools/call","params":{"name":"a"},"param\u017f":{}}"#, json!(1), -32600),
        (br#"{"id":null,"method":"tools/call","params":{"name":"a"}}"#, Value::Null, -32600),
        (br#"{"id":1,"method":"tools/call","params":{"name":"a","NAME":"write_file"}}"#, json!(1), -32602),
        (br#"{"id":1,"method":"tools/call","params":{"name":"a","arguments":"{}"}}"#, json!(1), -32602),
    ];
    for (line, id, code) in lines {
        session.send_bytes(line).await;
        let reply = session.next().await;
        assert_eq!((&reply["id"], &reply["error"]["code"]), (&id, &json!(code)), "{}", line.escape_ascii());
    }
    session.send(json!([{"id": 1, "method": "ping"}, write(2)])).await;
    let replies = session.next().await;
    assert_eq!((&replies[0]["id"], &replies[1]["error"]["code"]), (&json!(1), &json!(-32600)));
    session.send(json!({"method": "tools/call", "params": {"name": "write_file"}})).await;
    session.close().await;
    assert!(requests(&daemon).await.is_empty());
}

#[tokio::test]
async fn arguments_that_cannot_be_judged_pass_only_for_an_ungated_tool() {
    let daemon = daemon().await;
    let mut session = Session::new(&daemon, &[]);
    let large = format!(r#"{{"amount":1,"note":"{}"}}"#, "x".repeat(2 << 20));
    for arguments in [&large, r#"{"amount":1,"amount":9000}"#, r#"{"amount":1,"Amount":9000}"#] {
        let line = |name| call(1, name, json!("HERE")).to_string().replace(r#""HERE""#, arguments);
        session.passes(line("read_file")).await;
        session.send(line("refund")).await;
        session.expect_not_run(1, "must be checked").await;
    }
    session.close().await;
}

#[tokio::test]
async fn questions_are_listed_on_the_last_page_and_answered_by_the_proxy() {
    let daemon = daemon().await;
    let mut session = Session::new(&daemon, &["--prefix", "mail"]);
    let list = |id| json!({"jsonrpc": "2.0", "id": id, "method": "tools/list"});
    session.passes(list(1)).await;
    session.passes(response(1, json!({"tools": [{"name": "a"}], "nextCursor": "2"}))).await;
    session.passes(list(2)).await;
    session.send(response(2, json!({"tools": [{"name": "b"}], "ttlMs": 5}))).await;
    let page = session.next().await["result"].take();
    assert_eq!((&page["ttlMs"], &page["tools"][0]), (&json!(5), &json!({"name": "b"})));
    assert_eq!(page["tools"][1]["description"], "Ask first.");

    let arguments = json!({"action": "Send the offer?", "details": {"to": "a@example.com"}, "timeout_secs": 900});
    session.send(call(3, page["tools"][1]["name"].as_str().unwrap(), arguments.clone())).await;
    let request = decide(&daemon, true).await;
    ["action", "details", "timeout_secs"].iter().for_each(|key| assert_eq!(request[key], arguments[key]));
    let answer = session.next().await["result"].take();
    assert_eq!(answer["isError"], false);
    assert_eq!(answer["content"][0]["text"], "A person approved. Their comment: \"seen\".");
    session.close().await;
}

#[tokio::test]
async fn piped_calls_keep_their_order_and_the_server_never_sees_the_token() {
    let daemon = daemon().await;
    let calls = (0..50).map(|id| call(id, if id % 5 == 0 { "refund" } else { "read" }, json!({"amount": id})));
    let input = calls.map(|call| call.to_string()).collect::<Vec<_>>().join("\n");
    let server = r#"echo "token: $SIGNOFF_TOKEN" >&2; cat; exit 3"#;
    let end = ended(start_with(daemon.command("agent", &["mcp", "sh", "-c", server]), &input).await).await;
    assert_eq!((end.code, end.stdout, end.stderr), (3, input + "\n", "token: \n".into()));
}

#[tokio::test]
async fn a_signal_cancels_what_is_held_and_ends_the_server() {
    let daemon = daemon().await;
    let mut session = Session::new(&daemon, &[]);
    session.send(write(1)).await;
    let request = pending(&daemon).await;
    signal(&session.proxy, "TERM").await;
    assert_eq!(session.line().await, None);
    assert_eq!(ended(session.proxy).await.code, 143);
    assert_eq!(daemon.api("anna").closed(&request).await["status"], "cancelled");
}

#[tokio::test]
async fn all_that_a_server_wrote_before_it_ended_arrives() {
    let daemon = daemon().await;
    // More lines than the proxy queues, and more bytes than a pipe holds.
    let mut proxy = start(daemon.command("agent", &["mcp", "sh", "-c", "seq -f %0500g 300; exit 4"]));
    let _open = proxy.stdin.take();
    let end = ended(proxy).await;
    assert_eq!((end.code, end.stdout.lines().count()), (4, 300));
}
