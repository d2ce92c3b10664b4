//! Follows approved calls through the server, to put their results on record.

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::Value;

use super::calls::Held;
use super::message::{Id, ToolCall};
use super::{Line, Proxy};
use crate::approval::Payload;
use crate::client::Ticket;
use crate::gate::fields::Fields;
use crate::gate::passage;
use crate::payload::Json;
use crate::time::Clock;

#[derive(Default)]
pub struct Approved {
    running: HashMap<Id, (Held, Ticket)>,
    paused: Vec<Paused>,
}

/// A call for which the server wants more input. The client brings that in a repeat under a new id.
struct Paused {
    request: ToolCall,
    request_state: Option<String>,
    ticket: Ticket,
}

impl Approved {
    pub fn start(&mut self, held: Held, ticket: Ticket) {
        self.running.insert(held.request.id.clone(), (held, ticket));
    }

    /// The approval of the paused call that this one goes on with. It is given once, and only while it lasts.
    pub fn resume(&mut self, request: &ToolCall) -> Option<Ticket> {
        if !request.resumes {
            return None;
        }
        let now = Some(Clock::default().now());
        self.paused.retain(|paused| paused.ticket.decision.as_ref().is_some_and(|decision| now < decision.expires_at));
        let index = self.paused.iter().position(|paused| {
            (&paused.request.name, &paused.request_state) == (&request.name, &request.request_state)
                && same(&paused.request.arguments, &request.arguments)
        })?;
        Some(self.paused.swap_remove(index).ticket)
    }

    /// Whether this progress of the server's is no further than what the proxy has already told the client.
    fn falls_behind(&self, params: &Fields) -> bool {
        let (token, progress) = (params.raw("progressToken").and_then(Id::of), params.get::<f64>("progress"));
        let mut calls = self.running.values();
        progress.is_some() && calls.any(|(held, _)| held.request.progress_token == token && progress <= held.progress)
    }

    /// The request that this response ends, and how. The server's words are left out: they may repeat a secret.
    fn finish(&mut self, id: &Id, response: &Fields) -> Option<(String, Result<(), String>)> {
        let (held, ticket) = self.running.remove(id)?;
        let Some(result) = response.get::<Fields>("result") else {
            let code = response.get::<Value>("error").unwrap_or_default()["code"].as_i64().unwrap_or_default();
            return Some((ticket.request_id, Err(format!("the server answered with the error {code}"))));
        };
        match result.get::<String>("resultType").as_deref() {
            Some("input_required") => {
                self.paused.push(Paused { request: held.request, request_state: result.get("requestState"), ticket });
                None
            }
            // A task has only begun, so its result stays unknown.
            Some("task") => None,
            None if result.raw("task").is_some() => None,
            _ if result.get("isError") == Some(true) => {
                Some((ticket.request_id, Err("the tool reported an error".into())))
            }
            _ => Some((ticket.request_id, Ok(()))),
        }
    }
}

fn same(one: &Payload, other: &Payload) -> bool {
    Json::parse(one).is_ok_and(|one| Json::parse(other) == Ok(one))
}

impl Proxy {
    /// Gives a line of the server's back if it is to go to the client now.
    pub(super) fn inspect(self: &Rc<Self>, line: Line) -> Option<Line> {
        if self.approved.borrow().running.is_empty() && !self.questions.borrow().expects_a_list() {
            return Some(line);
        }
        let Ok(message) = serde_json::from_slice::<Fields>(&line) else { return Some(line) };
        if let Some(method) = message.get::<String>("method") {
            let params = message.get("params").filter(|_| method == "notifications/progress");
            let falls_behind = params.is_some_and(|params| self.approved.borrow().falls_behind(&params));
            return (!falls_behind).then_some(line);
        }
        let Some(id) = message.raw("id").and_then(Id::of) else { return Some(line) };
        if let Some((request_id, result)) = self.approved.borrow_mut().finish(&id, &message) {
            self.report(request_id, result);
        }
        if self.questions.borrow_mut().take_list(&id) {
            self.errands.spawn_local(Rc::clone(self).offer_questions(line));
            return None;
        }
        Some(line)
    }

    pub(super) fn report(&self, request_id: String, result: Result<(), String>) {
        let client = self.client.clone();
        self.errands.spawn_local(async move { passage::report(&client, &request_id, result).await });
    }
}
