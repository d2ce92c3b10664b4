//! The config's `human_approval` tools, which the proxy offers beside the server's and answers itself.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::message::{Id, ToolCall};
use super::{Line, Proxy, replies};
use crate::approval::{Call, Payload};
use crate::gate::fields::Fields;
use crate::policy::Question;

/// The server's own tools are listed without them, rather than late.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Questions {
    /// `None` until the daemon has answered once.
    configured: Option<Vec<Question>>,
    /// A tool of the server's keeps its name.
    taken: HashSet<String>,
    /// The `tools/list` requests that the server has yet to answer.
    lists: HashSet<Id>,
}

impl Questions {
    pub fn expect_list(&mut self, id: Id) {
        self.lists.insert(id);
    }

    pub fn expects_a_list(&self) -> bool {
        !self.lists.is_empty()
    }

    pub fn take_list(&mut self, id: &Id) -> bool {
        self.lists.remove(id)
    }

    fn offered(&self) -> impl Iterator<Item = &Question> {
        self.configured.iter().flatten().filter(|question| !self.taken.contains(&question.name))
    }

    /// `None` where the response stays as it is: an error, a page that is not the last, or nothing to add.
    fn add_to(&mut self, line: &[u8]) -> Option<Line> {
        let response: Fields = serde_json::from_slice(line).ok()?;
        let result: Fields = response.get("result")?;
        let mut tools: Vec<Box<RawValue>> = result.get("tools")?;
        self.taken.extend(tools.iter().filter_map(|tool| Fields::of(tool)?.get::<String>("name")));
        if result.get::<String>("nextCursor").is_some() || self.offered().next().is_none() {
            return None;
        }
        tools.extend(self.offered().filter_map(|question| to_raw_value(&definition(question)).ok()));
        let result = replace(result, "tools", &to_raw_value(&tools).ok()?)?;
        Some(replies::line(replace(response, "result", &result)?.get().into()))
    }
}

fn replace<'a>(mut fields: Fields<'a>, key: &str, value: &'a RawValue) -> Option<Box<RawValue>> {
    fields.0.iter_mut().find(|(name, _)| name == key)?.1 = value;
    to_raw_value(&fields).ok()
}

fn definition(question: &Question) -> Value {
    let properties = json!({
        "action": {"type": "string", "description": "What the person is to approve, in one sentence"},
        "details": {"type": "object", "description": "The facts that they need in order to decide"},
        "timeout_secs": {"type": "integer", "minimum": 1, "description": "How long they have to answer"},
    });
    let required: &[&str] = if question.prompt.is_some() { &[] } else { &["action"] };
    json!({
        "name": question.name,
        "description": question.description.as_deref().unwrap_or("Ask a person for approval and wait for the answer."),
        "inputSchema": {"type": "object", "properties": properties, "required": required},
        "annotations": {"destructiveHint": false},
    })
}

/// Whatever else the model passed is shown too, so that the person misses nothing.
pub fn call(request: &ToolCall) -> Call {
    let mut rest = Fields::of(&request.arguments.0).unwrap_or_default();
    let (action, timeout_secs) = (rest.get::<String>("action"), rest.get::<u32>("timeout_secs"));
    rest.0.retain(|(key, _)| !(key == "action" && action.is_some() || key == "timeout_secs" && timeout_secs.is_some()));
    let details = match rest.0.as_slice() {
        [(key, details)] if key == "details" => Payload((*details).to_owned()),
        _ => Payload::of(&rest).expect("its keys are text"),
    };
    Call { action, timeout_secs, ..Call::new(&request.name, details) }
}

impl Proxy {
    /// Passes on the server's answer to `tools/list`, with the questions added.
    pub(super) async fn offer_questions(self: Rc<Self>, line: Line) {
        self.fetch_questions().await;
        let longer = self.questions.borrow_mut().add_to(&line);
        self.tell(longer.unwrap_or(line)).await;
    }

    /// A client that remembers the tools may call one without listing them.
    pub(super) async fn is_question(&self, name: &str) -> bool {
        if self.questions.borrow().configured.is_none() {
            self.fetch_questions().await;
        }
        self.questions.borrow().offered().any(|question| question.name == name)
    }

    async fn fetch_questions(&self) {
        #[derive(Deserialize)]
        struct List {
            tools: Vec<Question>,
        }
        if let Ok(Ok(List { tools })) = timeout(PATIENCE, self.client.get(&["tools"], &[])).await {
            self.questions.borrow_mut().configured = Some(tools);
        }
    }
}
