use std::borrow::Cow;

use serde::Serialize;
use utoipa::ToSchema;

use crate::approval::{
    Approval, Approver, Call, Decision, Identity, Name, OnTimeout, Outcome, Reason, Severity, Status, Vote,
};
use crate::kernel::{Caller, Standing};
use crate::store::{Content, Delivery, DeliveryState, Snapshot};
use crate::time::Time;

/// The request's fields, secrets masked, and what has become of it.
#[derive(Serialize, ToSchema)]
#[schema(as = Approval)]
pub struct ApprovalView<'a> {
    pub request_id: &'a str,
    /// Names the request in a typed answer.
    pub code: &'a str,
    pub status: Status,
    /// Null while pending.
    pub approved: Option<bool>,
    /// The words of the person who decided.
    pub comment: Option<&'a str>,
    #[serde(flatten)]
    #[schema(value_type = Call)]
    pub call: Cow<'a, Call>,
    /// The first line of its card.
    pub title: &'a str,
    pub digest: &'a str,
    /// The name of the token that asked.
    pub requested_by: &'a str,
    pub severity: Severity,
    pub approver: Approver,
    pub role: Option<&'a Name>,
    pub timeout_secs: u32,
    pub on_timeout: OnTimeout,
    /// The condition of the policy's rule that fired.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<&'a str>,
    /// How long a timed grant would last, where one can be given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_for_secs: Option<u32>,
    pub timestamp: Time,
    pub expires_at: Time,
    pub quorum: QuorumView,
    pub votes: Vec<VoteView<'a>>,
    pub decision: Option<Decision>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claimed_at: Option<Time>,
    /// Why an approval that was never claimed no longer can be.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub voided: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<&'a Outcome>,
    pub deliveries: Vec<DeliveryView<'a>>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = QuorumProgress)]
pub struct QuorumView {
    pub needed: u32,
    pub have: u32,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Vote)]
pub struct VoteView<'a> {
    pub approver: &'a Identity,
    pub name: Option<&'a str>,
    pub approved: bool,
    pub comment: Option<&'a str>,
    pub at: Time,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Delivery)]
pub struct DeliveryView<'a> {
    /// A chat, or a webhook's name.
    pub to: &'a str,
    pub state: DeliveryState,
    pub error: Option<&'a str>,
}

impl<'a> ApprovalView<'a> {
    pub fn for_caller(snapshot: &'a Snapshot, caller: &Caller) -> Self {
        Self::new(&snapshot.approval, &snapshot.deliveries).shown_to(&snapshot.approval, caller)
    }

    /// Everything, as operators and the request's own agent see it.
    pub fn new(approval: &'a Approval, deliveries: &'a [Delivery]) -> Self {
        let (request, terms, state) = (&*approval.request, &approval.request.terms, &approval.state);
        let call = match request.call.action {
            Some(_) => Cow::Borrowed(&request.call),
            None => Cow::Owned(Call { action: Some(request.call.tool.clone()), ..request.call.clone() }),
        };
        Self {
            request_id: &request.id,
            code: &request.code,
            status: state.status,
            approved: state.decision.as_ref().map(|decision| decision.approved),
            comment: approval.deciding_vote().and_then(|vote| vote.comment.as_deref()),
            call,
            title: request.headline(),
            digest: &request.digest,
            requested_by: &request.requested_by,
            severity: terms.severity,
            approver: terms.route.approver(),
            role: terms.route.role(),
            timeout_secs: terms.timeout_secs,
            on_timeout: terms.on_timeout,
            rule: terms.rule.as_deref(),
            allow_for_secs: terms.allow_for_secs,
            timestamp: request.created_at,
            expires_at: request.expires_at(),
            quorum: QuorumView { needed: terms.needed, have: state.have },
            votes: state.votes.iter().map(VoteView::from).collect(),
            decision: state.decision.clone(),
            claimed_at: state.claim.as_ref().map(|claim| claim.at),
            voided: state.voided,
            result: state.outcome.as_ref(),
            deliveries: one_per_recipient(deliveries),
        }
    }

    /// Takes out what must not reach an end user, if the caller faces one.
    pub(super) fn shown_to(mut self, approval: &Approval, caller: &Caller) -> Self {
        if !caller.faces_end_user() {
            return self;
        }
        let call = &approval.request.call;
        self.votes.retain(|vote| Some(vote.approver) == call.end_user());
        self.decision = self.decision.map(|decision| without_operators(decision, approval));
        self.comment = self.comment.filter(|_| self.decision.as_ref().is_some_and(|own| own.approver.is_some()));
        (self.role, self.rule, self.result) = (None, None, None);
        self.deliveries.clear();
        self.call.to_mut().required_role = None;
        // In a chat, too, someone who does not decide gets a notice and not the payload.
        if matches!(caller.standing, Standing::Widget { .. }) && !approval.request.terms.route.asks_end_user() {
            (self.call, self.title) = (Cow::Owned(Call { origin: call.origin.clone(), ..Call::default() }), "");
        }
        self
    }
}

pub(super) fn without_operators(decision: Decision, approval: &Approval) -> Decision {
    match decision.approver.is_some() && decision.approver.as_ref() == approval.request.call.end_user() {
        true => decision,
        false => Decision { approver: None, comment: None, ..decision },
    }
}

impl<'a> From<&'a Vote> for VoteView<'a> {
    fn from(vote: &'a Vote) -> Self {
        Self {
            approver: &vote.approver,
            name: vote.name.as_deref(),
            approved: vote.approved,
            comment: vote.comment.as_deref(),
            at: vote.at,
        }
    }
}

/// A chat can hold several copies and a webhook several events; a failure shows unless a card got through.
fn one_per_recipient(deliveries: &[Delivery]) -> Vec<DeliveryView<'_>> {
    let mut views: Vec<DeliveryView> = Vec::new();
    for row in deliveries {
        let (to, outranks): (_, &[DeliveryState]) = match row.content {
            Content::Note { .. } => continue,
            Content::Webhook { .. } => (&row.lane.channel, &[DeliveryState::Failed]),
            Content::Card(_) | Content::Notice => (&row.lane.chat, &[DeliveryState::Sent]),
        };
        let view = DeliveryView { to, state: row.state, error: row.error.as_deref() };
        match views.iter_mut().find(|known| known.to == to) {
            Some(known) if outranks.contains(&row.state) || known.state == DeliveryState::Skipped => *known = view,
            Some(_) => {}
            None => views.push(view),
        }
    }
    views
}
