//! `/v1/events`.

use super::*;
use crate::support::PATIENCE;

pub struct Events {
    response: reqwest::Response,
    unread: Vec<u8>,
}

impl Events {
    pub async fn open(api: &Api, last_id: Option<&str>) -> Self {
        let request = api.http.get(format!("{}/v1/events", api.url)).bearer_auth(&api.token);
        let response = request.header("last-event-id", last_id.unwrap_or_default()).send().await.unwrap();
        Self { response, unread: Vec::new() }
    }

    /// The next event's id and body.
    pub async fn next(&mut self) -> (String, Value) {
        tokio::time::timeout(PATIENCE, self.read()).await.expect("an event").expect("an open stream")
    }

    async fn read(&mut self) -> Option<(String, Value)> {
        loop {
            let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") else {
                self.unread.extend(self.response.chunk().await.unwrap()?);
                continue;
            };
            let block = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
            let field = |name| block.lines().find_map(|line| line.strip_prefix(name));
            if let Some(data) = field("data: ") {
                let body: Value = serde_json::from_str(data).unwrap();
                assert_eq!(field("event: "), body["type"].as_str());
                return Some((field("id: ").unwrap().to_owned(), body));
            }
        }
    }
}

#[tokio::test]
async fn a_client_that_reconnects_after_a_restart_misses_nothing() {
    let (mut daemon, _) = start("").await;
    let (agent, anna) = (daemon.api("agent"), daemon.api("anna"));
    agent.ask(json!({"tool": "before"})).await;
    let mut events = Events::open(&anna, None).await;
    let request = agent.ask(REFUND).await;
    let (last_id, mut made) = events.next().await;
    assert_eq!(made.as_object_mut().unwrap().remove("type").unwrap(), "ApprovalRequest");
    assert_eq!(made, request);

    daemon.stop().await;
    assert_eq!(events.read().await, None);
    daemon.start().await;
    anna.post(&Api::path(&request), json!({"approved": false, "comment": "two\nlines"})).await.expect(200);
    let mut events = Events::open(&anna, Some(&last_id)).await;
    assert_has(&events.next().await.1, json!({"type": "ApprovalVote", "approver": "op:anna", "approved": false}));
    let resolved = json!({
        "type": "ApprovalResolved", "request_id": id(&request), "tool": "refund", "approved": false, "comment": "two\nlines",
        "approver": "op:anna", "status": "denied", "reason": "human", "timestamp": "2027-01-31T09:00:00.000Z"
    });
    assert_eq!(events.next().await.1, resolved);
    assert_eq!(Events::open(&anna, Some("last")).await.response.status(), 422);
}

#[tokio::test]
async fn each_token_follows_only_what_it_may_see() {
    let (daemon, _) = start("").await;
    daemon.api("agent").ask(REFUND).await;
    let visible =
        daemon.api("other-agent").ask(refund(json!({"template": "support", "origin": {"user": "web:7"}}))).await;
    for token in ["other-agent", "scoped", "shop"] {
        assert_eq!(id(&Events::open(&daemon.api(token), Some("0")).await.next().await.1), id(&visible), "{token}");
    }
}

#[tokio::test]
async fn a_stream_ends_when_a_reload_takes_its_token_away() {
    let tokens = "tokens: [{ name: anna, role: operator, token_env: OLD }]";
    let mut daemon = Setup::new(tokens).variable("OLD", "anna-secret").variable("NEW", "another-secret").spawn().await;
    let mut events = Events::open(&daemon.api("anna"), None).await;
    daemon.configure(|yaml| *yaml = yaml.replace("OLD", "NEW"));
    daemon.send_signal("HUP").await;
    assert_eq!(tokio::time::timeout(PATIENCE, events.read()).await, Ok(None));
}
