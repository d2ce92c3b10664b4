use serde::Serialize;
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::approval::without_operators;
use super::{ApprovalView, VoteView};
use crate::approval::{Approval, Event, PublicEvent, State};
use crate::kernel::Caller;
use crate::store::{self, Entry};
use crate::time::Time;

/// The body of an event on the stream or to a webhook, which has no `caller`. `None` if it is not for them.
pub fn event_json(
    entry: &Entry,
    approval: &Approval,
    caller: Option<&Caller>,
) -> store::Result<Option<(PublicEvent, String)>> {
    #[derive(Serialize)]
    struct Typed<T> {
        r#type: PublicEvent,
        #[serde(flatten)]
        fields: T,
    }

    let event = entry.parse()?;
    let Some(r#type) = event.public() else { return Ok(None) };
    let for_end_user = caller.is_some_and(Caller::faces_end_user);
    let mut fields = match event {
        Event::ApprovalRequested { .. } => {
            let made = as_made(approval);
            let view = ApprovalView::new(&made, &[]);
            let fields = if let Some(caller) = caller { view.shown_to(&made, caller) } else { view };
            return Ok(Some((r#type, serde_json::to_string(&Typed { r#type, fields })?)));
        }
        Event::ApprovalResolved { status, decision, .. } => {
            let decision = if for_end_user { without_operators(decision, approval) } else { decision };
            let (approved, comment, approver, reason) =
                (decision.approved, decision.comment, decision.approver, decision.reason);
            json!({"approved": approved, "comment": comment, "approver": approver, "status": status, "reason": reason})
        }
        _ if for_end_user => return Ok(None),
        Event::ApprovalVote { vote, have, needed } => {
            let mut fields = json!(VoteView::from(&vote));
            fields["quorum"] = json!({"needed": needed, "have": have});
            fields
        }
        Event::ApprovalEscalated { waiting_for, escalate_to } => {
            json!({"waiting_for": waiting_for, "escalate_to": escalate_to, "role": approval.request.terms.route.role()})
        }
        _ => return Ok(None),
    };
    fields["request_id"] = json!(approval.request.id);
    fields["tool"] = json!(approval.request.call.tool);
    fields["timestamp"] = json!(entry.at);
    Ok(Some((r#type, serde_json::to_string(&Typed { r#type, fields })?)))
}

/// The approval as its agent first saw it: open, unless the policy decided it on the spot.
fn as_made(approval: &Approval) -> Approval {
    let decision = approval.state.decision.clone().filter(|decision| decision.reason.is_immediate());
    let status = if decision.is_some() { approval.state.status } else { State::default().status };
    Approval { state: State { status, decision, ..State::default() }, ..approval.clone() }
}

/// One event of the audit log, with the labels of its request.
#[serde_with::skip_serializing_none]
#[derive(Serialize, ToSchema)]
pub struct AuditRow<'a> {
    pub seq: i64,
    pub at: Time,
    /// `approval` for a decision; else `request`, `vote`, `grant`, `execution` or `admin`.
    pub kind: &'static str,
    pub event: &'static str,
    pub request_id: Option<&'a str>,
    pub tool: Option<&'a str>,
    pub trace_id: Option<&'a str>,
    pub session_id: Option<&'a str>,
    /// The event's own fields.
    #[schema(value_type = Object)]
    pub data: Map<String, Value>,
    /// What was asked, in an `approval_requested` event.
    pub request: Option<ApprovalView<'a>>,
    pub hash: &'a str,
}

impl<'a> AuditRow<'a> {
    pub fn new(entry: &'a Entry, approval: Option<&'a Approval>) -> store::Result<Self> {
        let event = entry.parse()?;
        let mut data: Map<String, Value> = serde_json::from_str(&entry.event)?;
        data.remove("event");
        let request = approval.map(|approval| &*approval.request);
        Ok(Self {
            seq: entry.seq,
            at: entry.at,
            kind: event.kind(),
            event: event.name(),
            request_id: request.map(|request| request.id.as_str()),
            tool: request.map(|request| request.call.tool.as_str()),
            trace_id: request.and_then(|request| request.call.trace_id.as_deref()),
            session_id: request.and_then(|request| request.call.session_id.as_deref()),
            data,
            request: approval
                .filter(|_| matches!(event, Event::ApprovalRequested { .. }))
                .map(|approval| ApprovalView::new(approval, &[])),
            hash: &entry.hash,
        })
    }
}
