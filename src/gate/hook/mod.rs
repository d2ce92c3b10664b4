//! A coding agent's hook. Every host lets a call through when its hook fails, so every failure here must be a denial.

mod host;
mod input;

use std::io::{Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::passage::{self, FAREWELL, Step};
use super::warn;
use crate::approval::{Call, Reason, Status};
use crate::client::{Client, Ticket};
pub use host::{Event, Host};

/// With a reason on stderr and nothing on stdout, this blocks a tool call in every host.
const BLOCK: u8 = 2;
/// The end of the hook's time, which is kept for cancelling the request.
const LAST_MOMENT: Duration = Duration::from_millis(500);

pub struct Hook {
    pub host: Host,
    pub event: Event,
    pub timeout_secs: Option<u32>,
    pub template: Option<String>,
    /// For a Cursor that blocks a call on which the hook has no opinion.
    pub allow_unasked: bool,
}

enum Answer {
    /// The host's own permissions decide.
    NoOpinion,
    /// A person approved, so the host need not ask again.
    Allow(String),
    Deny(String),
}

impl Hook {
    /// Reads the host's event from stdin and gives the answer in the host's format.
    pub fn answer(&self) -> ExitCode {
        let answer = match without_panic(|| super::block_on(self.decide_in_time())) {
            // There the exit code is ignored.
            Err(error) if self.event == Event::PermissionRequest && !error.is::<input::WrongEvent>() => {
                Ok(Answer::Deny(format!("signoff: not run: {error:#}")))
            }
            answer => answer,
        };
        let printed = answer.and_then(|answer| match self.reply(answer) {
            Some(reply) => Ok(writeln!(std::io::stdout(), "{reply}")?),
            None => Ok(()),
        });
        printed.map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
            warn(format_args!("not run: {error:#}"));
            ExitCode::from(BLOCK)
        })
    }

    fn patience_secs(&self) -> u32 {
        self.timeout_secs.unwrap_or(self.host.safe_secs())
    }

    async fn decide_in_time(&self) -> anyhow::Result<Answer> {
        let (stopped, secs) = (crate::signals::stop_signal(true)?, self.patience_secs());
        let give_up = CancellationToken::new();
        let mut deciding = std::pin::pin!(self.decide(&give_up));
        let (cause, tidying) = tokio::select! {
            biased;
            () = stopped => (anyhow!("the hook was stopped"), FAREWELL),
            () = sleep(Duration::from_secs(secs.into()) - LAST_MOMENT) => {
                (anyhow!("timed out with no decision after {secs} s; nobody refused it"), LAST_MOMENT)
            }
            answer = &mut deciding => return answer,
        };
        give_up.cancel();
        drop(timeout(tidying, deciding).await);
        Err(cause)
    }

    /// After `give_up` it only tidies up, and its answer is not used.
    async fn decide(&self, give_up: &CancellationToken) -> anyhow::Result<Answer> {
        let input = give_up.run_until_cancelled(read_stdin()).await.context("stopped")??;
        let call = Call {
            // The card then shows the true deadline, and the record says "timed out" and not "cancelled".
            timeout_secs: Some((self.patience_secs() - 1).max(1)),
            template: self.template.clone(),
            ..input::read(self, &input)?
        };
        let client = Client::from_env()?;
        let (step, call) = match self.event {
            Event::ToolCall => {
                let call = Call { call_id: Some(crate::random_hex::<16>()), ..call };
                (passage::open(&client, &call).await?, call)
            }
            Event::PermissionRequest => (prompt(client.request_approval(call.clone()).await?), call),
        };
        let claimed = match step {
            Step::Ungated => return Ok(Answer::NoOpinion),
            Step::Refused(message) => Err(message),
            Step::Claimed(ticket) => Ok(ticket),
            Step::Pending(ticket, _) => match give_up.run_until_cancelled(client.outcome(ticket.clone())).await {
                Some(closed) => passage::settle(&client, &call, closed?).await?,
                None => {
                    passage::withdraw(&client, &ticket.request_id).await;
                    anyhow::bail!("stopped");
                }
            },
        };
        Ok(match claimed {
            Ok(ticket) if give_up.is_cancelled() => {
                passage::report(&client, &ticket.request_id, Err(passage::ABANDONED.into())).await;
                anyhow::bail!("stopped");
            }
            Ok(ticket) if ticket.decision.as_ref().is_some_and(|decision| decision.reason == Reason::Human) => {
                Answer::Allow(format!("A person approved this call in signoff.{}", passage::comment(&ticket)))
            }
            Ok(_) => Answer::NoOpinion,
            Err(message) => Answer::Deny(message),
        })
    }
}

/// A prompt is always put to a person, unless the policy denies it first.
fn prompt(ticket: Ticket) -> Step {
    match ticket.decision.as_ref().filter(|decision| decision.reason != Reason::Human) {
        Some(_) if ticket.status == Status::Denied => {
            Step::Refused(format!("Not run, and nobody was asked ({}). Tell the user.", ticket.summary()))
        }
        _ => Step::Pending(ticket, String::new()),
    }
}

/// On a thread of its own, because a host may never close the pipe.
async fn read_stdin() -> anyhow::Result<Vec<u8>> {
    let (sender, receiver) = oneshot::channel();
    std::thread::spawn(move || {
        let mut input = Vec::new();
        drop(sender.send(std::io::stdin().read_to_end(&mut input).map(|_| input)));
    });
    receiver.await?.context("cannot read the host's input")
}

/// A panic's own exit code, 101, would let the call through.
fn without_panic<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(anyhow!("the hook crashed")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_is_an_error_like_any_other() {
        let outcome = super::without_panic::<()>(|| crate::gate::block_on(async { panic!("a fault") }));
        assert_eq!(outcome.unwrap_err().to_string(), "the hook crashed");
    }
}
