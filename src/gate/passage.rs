//! One call's way through the gate.
//!
//! Waiting and claiming are separate calls: a wait can then be dropped at any moment without spending the approval,
//! and a request that closed while the daemon was away is never opened a second time.

use std::time::Duration;

use super::warn;
use crate::api::LARGEST_BODY;
use crate::approval::{Call, Status};
use crate::client::{Client, Error, Ticket};
use crate::kernel::GateStatus;

/// How long a stopped command may take to tidy up. MCP clients follow SIGTERM with SIGKILL after two seconds.
pub const FAREWELL: Duration = Duration::from_millis(1500);
/// The result of a call whose approval was spent just as its caller went away.
pub const ABANDONED: &str = "not run: the caller stopped waiting";

pub enum Step {
    Ungated,
    /// Approved, and spent on this call.
    Claimed(Ticket),
    /// With what to tell a model that cannot wait.
    Pending(Ticket, String),
    /// With what to tell the model.
    Refused(String),
}

/// Applies the policy, and asks if need be.
pub async fn open(client: &Client, call: &Call) -> Result<Step, Error> {
    // The daemon would hang up in mid-send, which looks like a restart.
    if serde_json::to_vec(call).is_ok_and(|body| body.len() > LARGEST_BODY) {
        return by_name(client, call, "they are over 1 MiB").await;
    }
    let verdict = match client.gate(call).await {
        Err(Error::Refused(problem)) if problem.code == "idempotency_key_reused" => {
            let advice = "If this is another action, call again with a new idempotency key.";
            return Ok(Step::Refused(format!("Not run: {problem}. {advice}")));
        }
        Err(Error::Refused(problem))
            if problem.code == "invalid_field" && problem.field.as_deref() == Some("details") =>
        {
            return by_name(client, call, &problem.detail).await;
        }
        verdict => verdict?,
    };
    match (verdict.allowed, verdict.status, verdict.approval) {
        (true, GateStatus::NotRequired, None) => Ok(Step::Ungated),
        (true, GateStatus::Approved, Some(ticket)) => Ok(Step::Claimed(ticket)),
        (true, ..) => Err(Error::BadReply(200)),
        (false, GateStatus::Pending, Some(ticket)) => Ok(Step::Pending(ticket, verdict.message)),
        (false, ..) => Ok(Step::Refused(verdict.message)),
    }
}

/// For arguments that cannot be judged: the call passes only if no policy would have looked at them.
pub async fn by_name(client: &Client, call: &Call, fault: &str) -> Result<Step, Error> {
    Ok(match client.is_gated(&call.tool).await? {
        true => Step::Refused(format!("Not run: this tool's arguments must be checked, and these cannot be: {fault}.")),
        false => Step::Ungated,
    })
}

/// Claims a closed request if it was approved; else gives what to tell the model, which names no operator.
pub async fn settle(client: &Client, call: &Call, closed: Ticket) -> Result<Result<Ticket, String>, Error> {
    let (id, if_wanted) = (&closed.request_id, "Call again only if the user still wants it.");
    let cause = match closed.status {
        Status::Approved => match client.claim(id, call).await {
            Err(Error::Refused(problem)) if problem.code == "already_used" => {
                format!("an identical call used approval {id} first. Check its effect before you call again.")
            }
            Err(Error::Refused(problem)) if problem.code == "grant_expired" => {
                format!("approval {id} ran out or was withdrawn. {if_wanted}")
            }
            claimed => return claimed.map(Ok),
        },
        Status::Denied => {
            format!("a person denied this call.{} Do not try it again, in this way or another.", comment(&closed))
        }
        Status::Expired => format!("request {id} timed out with no decision; nobody refused it. {if_wanted}"),
        Status::Cancelled | Status::Pending => format!("request {id} was cancelled. {if_wanted}"),
    };
    Ok(Err(format!("Not run: {cause}")))
}

/// The approver's comment as a sentence to append, or nothing.
pub fn comment(closed: &Ticket) -> String {
    let comment = closed.decision.as_ref().and_then(|decision| decision.comment.as_ref());
    comment.map(|comment| format!(" Their comment: {comment:?}.")).unwrap_or_default()
}

pub async fn report(client: &Client, request_id: &str, result: Result<(), String>) {
    if let Err(error) = client.report(request_id, result).await {
        warn(format_args!("the result of {request_id} is not on record: {error}"));
    }
}

/// Takes a request off the approvers' screens, or voids its unclaimed approval.
pub async fn withdraw(client: &Client, request_id: &str) {
    if let Err(error) = client.cancel(request_id).await {
        warn(format_args!("{request_id} could not be cancelled, and stays open until it times out: {error}"));
    }
}
