//! One `tools/call`, from its arrival until it is forwarded or answered.

use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::message::{Addressee, INVALID_REQUEST, Refusal, ToolCall, twin_key};
use super::{Line, Proxy, questions, replies};
use crate::approval::Call;
use crate::client::{Error, Ticket};
use crate::gate::passage::{self, Step};
use crate::gate::warn;
use crate::payload::Json;
use crate::time::Clock;

const PROGRESS_EVERY: Duration = Duration::from_secs(5);
/// Progress must always rise, and the server's own starts low again after approval.
const PROGRESS_STEP: f64 = 1.0 / 1_048_576.0;

/// A call in the proxy's hands.
pub struct Held {
    pub request: ToolCall,
    line: Line,
    given_up: CancellationToken,
    /// The last that the client was told.
    pub progress: Option<f64>,
}

/// Calls are checked side by side, but those that need not wait reach the server in the order that they came.
struct Turn {
    after: oneshot::Receiver<()>,
    /// Dropped to let the next one go.
    _over: oneshot::Sender<()>,
}

impl Proxy {
    pub(super) async fn admit(self: &Rc<Self>, request: ToolCall, line: Line, last_turn: &mut oneshot::Receiver<()>) {
        if self.held.borrow().contains_key(&request.id) {
            let cause = "another call with this id is still waiting".into();
            let refusal = Refusal { code: INVALID_REQUEST, cause, whom: Addressee::Request(request.id) };
            return self.tell(replies::refusal(&refusal).expect("a request is answered")).await;
        }
        let given_up = self.stopped.child_token();
        self.held.borrow_mut().insert(request.id.clone(), given_up.clone());
        let (over, next) = oneshot::channel();
        let turn = Turn { after: std::mem::replace(last_turn, next), _over: over };
        self.calls.spawn_local(Rc::clone(self).pass(Held { request, line, given_up, progress: None }, turn));
    }

    async fn pass(self: Rc<Self>, mut held: Held, mut turn: Turn) {
        let is_question = self.is_question(&held.request.name).await;
        let call = self.describe(&held.request, is_question);
        let resumed = self.approved.borrow_mut().resume(&held.request);
        let step = match resumed {
            Some(ticket) => Ok(Step::Claimed(ticket)),
            None => self.check(&call).await,
        };
        drop((&mut turn.after).await);
        let step = match step {
            Ok(Step::Pending(ticket, message)) => {
                drop(turn);
                self.hold(&mut held, &call, ticket, message).await
            }
            step => step,
        };
        let step = step.unwrap_or_else(|error| {
            warn(&error);
            Step::Refused(format!("Not run: the approval service failed ({error}). Tell the user."))
        });

        if held.given_up.is_cancelled() {
            if let Step::Claimed(ticket) = step {
                self.report(ticket.request_id, Err(passage::ABANDONED.into()));
            }
            return;
        }
        let id = held.request.id.clone();
        self.held.borrow_mut().remove(&id);
        match step {
            Step::Ungated if is_question => {
                self.tell(replies::result(&id, "Nobody was asked: this tool is no longer configured.", true)).await;
            }
            Step::Claimed(ticket) if is_question => {
                let answer = format!("A person approved.{}", passage::comment(&ticket));
                self.report(ticket.request_id, Ok(()));
                self.tell(replies::result(&id, &answer, false)).await;
            }
            Step::Ungated => self.forward(held.line).await,
            Step::Claimed(ticket) => {
                let line = std::mem::take(&mut held.line);
                self.approved.borrow_mut().start(held, ticket);
                self.forward(line).await;
            }
            Step::Pending(..) if self.closing.is_cancelled() => {
                self.tell(replies::result(&id, "Not run: the session ended before a person decided.", true)).await;
            }
            Step::Pending(_, message) | Step::Refused(message) => self.tell(replies::result(&id, &message, true)).await,
        }
    }

    fn describe(&self, request: &ToolCall, is_question: bool) -> Call {
        let call = match &self.options.prefix {
            _ if is_question => questions::call(request),
            Some(prefix) => Call::new(format!("{prefix}.{}", request.name), request.arguments.clone()),
            None => Call::new(&request.name, request.arguments.clone()),
        };
        Call {
            agent_id: Some("mcp".into()),
            session_id: Some(self.session_id.clone()),
            template: self.options.template.clone(),
            call_id: Some(crate::random_hex::<16>()),
            ..call
        }
    }

    async fn check(&self, call: &Call) -> Result<Step, Error> {
        let arguments = Json::parse(&call.details).ok();
        let step = match arguments.as_ref().and_then(twin_key) {
            Some(key) => {
                passage::by_name(&self.client, call, &format!("{key:?} differs from another key only in case")).await?
            }
            None => passage::open(&self.client, call).await?,
        };
        let (mut open, now) = (self.open.borrow_mut(), Clock::default().now());
        match &step {
            Step::Pending(ticket, _) => {
                // The approval of a call that was never repeated outlasts its request, but not by a day.
                open.retain(|_, deadline| now < *deadline + crate::time::DAY);
                open.insert(ticket.request_id.clone(), ticket.expires_at);
            }
            Step::Claimed(ticket) => open.retain(|id, _| *id != ticket.request_id),
            Step::Ungated | Step::Refused(_) => {}
        }
        Ok(step)
    }

    /// A request that outlasts the hold, or the client's patience, stays open for a repeat of the call to join.
    async fn hold(&self, held: &mut Held, call: &Call, ticket: Ticket, message: String) -> Result<Step, Error> {
        let given_up = held.given_up.clone();
        let closed = tokio::select! {
            biased;
            () = given_up.cancelled() => None,
            () = self.closing.cancelled() => None,
            closed = self.client.outcome(ticket.clone()) => Some(closed?),
            never = self.show_progress(held, &ticket) => match never {},
            () = sleep(self.options.hold) => None,
        };
        let Some(closed) = closed else { return Ok(Step::Pending(ticket, message)) };
        let settled = passage::settle(&self.client, call, closed).await?;
        self.open.borrow_mut().remove(&ticket.request_id);
        Ok(settled.map_or_else(Step::Refused, Step::Claimed))
    }

    async fn show_progress(&self, held: &mut Held, ticket: &Ticket) -> Infallible {
        let Some(token) = &held.request.progress_token else { return std::future::pending().await };
        let message = format!("Waiting for a person's approval (code {})", ticket.code);
        loop {
            let progress = *held.progress.insert(held.progress.unwrap_or_default() + PROGRESS_STEP);
            self.tell(replies::progress(token, progress, &message)).await;
            sleep(PROGRESS_EVERY).await;
        }
    }
}
