//! `signoff demo`, as a process and over HTTP. Its page is tested in a browser.

use std::process::Stdio;

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::process::{Child, Command};

use crate::support::{Api, eventually, signal};

struct Demo {
    child: Child,
    /// With the agent's token that the demo printed.
    api: Api,
    folder: TempDir,
}

fn command(folder: &TempDir, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_signoff"));
    command.arg("demo").args(args).current_dir(folder).env_clear().env("TMPDIR", folder.path()).kill_on_drop(true);
    command
}

impl Demo {
    async fn start(args: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let mut child = command(&folder, args).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
        let example = loop {
            let line = lines.next_line().await.unwrap().expect("the demo prints an example");
            if line.contains("SIGNOFF_URL=") {
                break line;
            }
        };
        let value = |name| example.split(' ').find_map(|word| word.strip_prefix(name)).unwrap().to_owned();
        let http = reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false).build().unwrap();
        Self { child, api: Api { http, url: value("SIGNOFF_URL="), token: value("SIGNOFF_TOKEN=") }, folder }
    }

    async fn state_when(&self, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        eventually(what, async || Some(self.api.get("/demo/state").await.expect(200)).filter(&test)).await
    }
}

fn open_cards(state: &Value, phone: usize) -> Vec<&Value> {
    let messages = state["phones"][phone]["messages"].as_array().unwrap();
    messages.iter().filter(|message| message["buttons"] != json!([])).collect()
}

#[tokio::test]
async fn each_way_to_stop_it_leaves_nothing_behind() {
    for name in ["INT", "TERM", "HUP"] {
        let mut demo = Demo::start(&["--port", "0"]).await;
        demo.api.post("/demo/story", json!({"story": "refund"})).await.expect(204);
        demo.state_when("a card", |state| !open_cards(state, 0).is_empty()).await;
        assert_eq!(demo.folder.path().read_dir().unwrap().count(), 1);
        signal(&demo.child, name).await;
        assert!(demo.child.wait().await.unwrap().success(), "{name}");
        assert_eq!(demo.folder.path().read_dir().unwrap().count(), 0, "{name}");
    }
}

#[tokio::test]
async fn two_demos_run_side_by_side_on_loopback() {
    let (first, second) = (Demo::start(&[]).await, Demo::start(&[]).await);
    assert_ne!(first.api.url, second.api.url);
    for demo in [first, second] {
        assert!(demo.api.url.starts_with("http://127.0.0.1:"));
        assert!(demo.api.get("/").await.text.contains("The messengers are simulated"));
    }
}

#[tokio::test]
async fn a_named_port_that_is_taken_is_an_error() {
    let (taken, folder) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), TempDir::new().unwrap());
    let port = taken.local_addr().unwrap().port().to_string();
    let output = command(&folder, &["--port", &port]).output().await.unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("choose another --port"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn other_sites_cannot_read_or_drive_it() {
    let demo = Demo::start(&["--port", "0"]).await;
    let status = async |method: &Method, path: &str, (name, value): (&str, &str)| {
        let request = demo.api.http.request(method.clone(), format!("{}{path}", demo.api.url)).header(name, value);
        request.body(r#"{"story": "refund"}"#).send().await.unwrap().status()
    };
    let reads = ["/", "/demo/state"].map(|path| (Method::GET, path));
    let writes = ["/demo/story", "/demo/inbox", "/demo/widget-token", "/demo/phones/vk/say", "/demo/phones/vk/tap"];
    for (method, path) in reads.into_iter().chain(writes.map(|path| (Method::POST, path))) {
        for header in [
            ("host", "shop.example"),
            ("host", "localhost.shop.example:8417"),
            ("origin", "https://shop.example"),
            ("origin", "http://127.0.0.1:1"),
            ("origin", "null"),
        ] {
            assert_eq!(status(&method, path, header).await, 403, "{path} with {header:?}");
        }
    }
    assert_eq!(demo.api.get("/demo/state").await.expect(200)["scene"], Value::Null);
    assert_eq!(status(&Method::GET, "/", ("host", "localhost:9000")).await, 200, "a forwarded port");
    assert_eq!(status(&Method::POST, "/demo/story", ("origin", &demo.api.url)).await, 204);
}

#[tokio::test]
async fn a_new_story_withdraws_the_one_before() {
    let demo = Demo::start(&["--port", "0"]).await;
    for story in ["refund", "denial", "refund", "quorum"] {
        demo.api.post("/demo/story", json!({"story": story})).await.expect(204);
    }
    demo.state_when(
        "only the last story's card",
        |state| matches!(open_cards(state, 0)[..], [card] if card["text"].as_str().unwrap().contains("250000")),
    )
    .await;
}

#[tokio::test]
async fn the_printed_token_sends_a_request_to_the_phones() {
    let demo = Demo::start(&["--port", "0"]).await;
    let approval = demo.api.ask(json!({"tool": "ask", "action": "Deploy to production?"})).await;
    let state = demo.state_when("the card", |state| !open_cards(state, 1).is_empty()).await;
    let tap = json!({"message": open_cards(&state, 1)[0]["id"], "button": 0});
    demo.api.post("/demo/phones/vk/tap", tap).await.expect(204);
    assert_eq!(demo.api.closed(&approval).await["status"], "approved");
}
