//! The shop's scripted agent. It uses the HTTP API alone, as a real one would.

use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::watch;

use super::story::Story;
use super::words::Words;
use crate::approval::{Call, Status};
use crate::client::{self, Client, Ticket};

/// Short, so that nobody takes it for a card's code.
const FIRST_ORDER: u32 = 57;

pub struct Agent {
    client: Client,
    wanted: watch::Sender<Option<Story>>,
    scene: Mutex<Option<Scene>>,
}

/// How far the latest story has got.
#[derive(Clone, Serialize)]
pub struct Scene {
    story: Story,
    order: u32,
    /// Empty until the request is made.
    code: String,
    /// `None` if the agent met an error.
    status: Option<Status>,
    log: Vec<(Step, String)>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Step {
    Sent,
    Received,
    Ran,
    Stopped,
}

#[derive(Deserialize)]
struct Verdict {
    allowed: bool,
    message: String,
    approval: Ticket,
}

impl Agent {
    pub fn new(client: Client) -> Self {
        Self { client, wanted: watch::Sender::new(None), scene: Mutex::new(None) }
    }

    /// The story under way, if any, is given up.
    pub fn start(&self, story: Story) {
        self.wanted.send_replace(Some(story));
    }

    pub fn scene(&self) -> Option<Scene> {
        self.scene.lock().clone()
    }

    /// Plays one story at a time, for as long as it is polled.
    pub async fn work(&self, words: &Words) {
        let mut wanted = self.wanted.subscribe();
        wanted.mark_changed();
        let mut order = FIRST_ORDER;
        while wanted.changed().await.is_ok() {
            let Some(story) = *wanted.borrow_and_update() else { continue };
            *self.scene.lock() =
                Some(Scene { story, order, code: String::new(), status: Some(Status::Pending), log: Vec::new() });
            let call = story.call(order, &words.stories[&story].customer);
            let ending = self.call_tool(&call, wanted.clone()).await;
            let status = ending.inspect_err(|error| self.log(Step::Stopped, error.to_string())).ok();
            self.change(|scene| scene.status = status);
            order += 1;
        }
    }

    async fn call_tool(&self, call: &Call, mut next: watch::Receiver<Option<Story>>) -> Result<Status, client::Error> {
        let gate = async |wait: u64| self.client.post::<Verdict>(&["gate"], &[("wait", &wait.to_string())], call).await;
        let tool = format!("{} {}", call.tool, call.details.as_str());
        self.log(Step::Sent, format!("POST /v1/gate  {tool}"));
        let mut verdict = gate(0).await?;
        let Ticket { request_id: id, code, .. } = verdict.approval.clone();
        self.change(|scene| scene.code = code);
        self.log(
            Step::Received,
            format!("allowed: {}, status: {}", verdict.allowed, <&str>::from(verdict.approval.status)),
        );
        while verdict.approval.status == Status::Pending {
            tokio::select! {
                answer = gate(client::WAIT_SECS) => verdict = answer?,
                _ = next.changed() => return Ok(self.client.cancel(&id).await?.status),
            }
        }
        let outcome = if verdict.allowed { Step::Received } else { Step::Stopped };
        self.log(outcome, format!("allowed: {}. {}", verdict.allowed, verdict.message));
        if verdict.allowed {
            self.log(Step::Ran, tool);
            self.log(Step::Sent, format!("POST /v1/approvals/{id}/result  success"));
            let result = json!({"result_status": "success"});
            self.client.post::<IgnoredAny>(&["approvals", &id, "result"], &[], &result).await?;
        }
        // An approval that was withdrawn before the agent could use it ran nothing.
        Ok(match verdict.approval.status {
            Status::Approved if !verdict.allowed => Status::Cancelled,
            status => status,
        })
    }

    fn log(&self, step: Step, text: String) {
        self.change(|scene| scene.log.push((step, text)));
    }

    fn change(&self, change: impl FnOnce(&mut Scene)) {
        if let Some(scene) = &mut *self.scene.lock() {
            change(scene);
        }
    }
}
