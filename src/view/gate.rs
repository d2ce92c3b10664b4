use serde::Serialize;
use utoipa::ToSchema;

use super::ApprovalView;
use crate::approval::{Approval, Reason, ResultStatus, Status};
use crate::kernel::{GateAnswer, GateStatus};

#[derive(Serialize, ToSchema)]
#[schema(as = GateAnswer)]
pub struct GateView<'a> {
    /// Run the tool if this is true, and only then.
    pub allowed: bool,
    pub status: GateStatus,
    /// For the model: what happened, and whether to call again.
    pub message: String,
    /// The approver's comment.
    pub comment: Option<&'a str>,
    pub approval: Option<ApprovalView<'a>>,
}

impl<'a> From<&'a GateAnswer> for GateView<'a> {
    fn from(answer: &'a GateAnswer) -> Self {
        let snapshot = answer.snapshot.as_ref();
        Self {
            allowed: answer.allowed,
            status: answer.status,
            message: answer.message(),
            comment: snapshot.and_then(|snapshot| snapshot.approval.deciding_vote()?.comment.as_deref()),
            approval: snapshot.map(|snapshot| ApprovalView::new(&snapshot.approval, &snapshot.deliveries)),
        }
    }
}

impl GateAnswer {
    /// Names no operator, since the model may repeat it to an end user.
    pub fn message(&self) -> String {
        let Some(approval) = self.snapshot.as_ref().map(|snapshot| &snapshot.approval) else {
            return "No approval is needed for this call.".into();
        };
        let id = &approval.request.id;
        let Some(decision) = &approval.state.decision else {
            return format!(
                "Not run yet: request {id} is waiting for a person's approval until {}. Call again with exactly the \
                 same arguments to keep waiting; nobody is asked twice.",
                approval.request.expires_at()
            );
        };
        let cause = decision.comment.as_deref().unwrap_or_default();
        let comment =
            decision.comment.as_ref().map(|comment| format!(" Their comment: {comment:?}.")).unwrap_or_default();
        let anew = if approval.request.call.idempotency_key.is_some() { " with a new idempotency key" } else { "" };
        match (self.status, decision.reason) {
            (GateStatus::Approved, Reason::Human) => format!("A person approved this call.{comment} Run it once."),
            (GateStatus::Approved, Reason::Timeout) => {
                "Nobody objected in time, so the policy allows this call. Run it once.".into()
            }
            (GateStatus::Approved, _) => "The policy allows this call. Run it once.".into(),
            (GateStatus::AlreadyUsed, _) => format!(
                "Not run: approval {id} was already used by an earlier call, {}. Do not repeat the action blindly; \
                 check its effect first. If it must happen once more, call again{anew} to ask anew.",
                earlier_result(approval)
            ),
            (GateStatus::Denied, Reason::Human) => {
                format!(
                    "Not run: a person denied this call.{comment} Do not call again or look for another way to do it; tell the user."
                )
            }
            (GateStatus::Denied, Reason::Rule) => {
                format!("Not run: the policy forbids this call ({cause}). Do not call again; tell the user.")
            }
            (GateStatus::Denied, Reason::PolicyError) => {
                format!(
                    "Not run: the policy could not check the arguments ({cause}). Call again{anew} only with that corrected."
                )
            }
            (GateStatus::Denied, _) => {
                format!("Not run: nobody can approve this call ({cause}). Do not call again; tell the user.")
            }
            (GateStatus::Expired, _) if approval.state.status == Status::Approved => {
                format!(
                    "Not run: approval {id} was not used in time. If the action is still needed, call again{anew} to ask anew."
                )
            }
            (GateStatus::Expired, _) => {
                format!(
                    "Not run: the request timed out with no decision; nobody refused it. Call again{anew} only if the user still wants it."
                )
            }
            _ => format!("Not run: request {id} was cancelled. Call again{anew} only if the user still wants it."),
        }
    }
}

fn earlier_result(approval: &Approval) -> &'static str {
    match approval.state.outcome.as_ref().map(|outcome| outcome.result_status) {
        Some(ResultStatus::Success) => "which succeeded",
        Some(ResultStatus::Failure) => "which reported a failure",
        None => "whose result is unknown",
    }
}
