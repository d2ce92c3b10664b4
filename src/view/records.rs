//! The three records of an approval: what was asked, what was decided and what then ran.

use serde::Serialize;
use utoipa::ToSchema;

use super::VoteView;
use crate::approval::{
    Approval, Approver, AuthorizationMode, DecisionScope, Identity, Name, Payload, Reason, ResultStatus, Severity,
    Status,
};
use crate::time::Time;

#[derive(Serialize, ToSchema)]
pub struct Records<'a> {
    pub approval_request: RequestRecord<'a>,
    /// Null while the request is pending.
    pub approval_decision: Option<DecisionRecord<'a>>,
    pub approval_audit_record: AuditRecord<'a>,
}

#[derive(Serialize, ToSchema)]
pub struct RequestRecord<'a> {
    kind: &'static str,
    approval_id: &'a str,
    external_id: Option<&'a str>,
    trace_id: Option<&'a str>,
    session_id: Option<&'a str>,
    agent_id: Option<&'a str>,
    tenant_id: Option<&'a str>,
    principal_id: Option<&'a str>,
    capability: &'a str,
    risk_tier: Severity,
    requested_action: &'a str,
    requested_by: &'a str,
    requested_at: Time,
    reason: Option<&'a str>,
    requested_fields: &'a Payload,
    digest: &'a str,
    sandbox_context: Option<&'a Payload>,
    required_role: Option<&'a Name>,
    authorization_mode: AuthorizationMode,
    delegated_principal_id: Option<&'a str>,
    delegated_scope: Option<&'a str>,
    parent_agent_id: Option<&'a str>,
    status: &'static str,
}

#[derive(Serialize, ToSchema)]
pub struct DecisionRecord<'a> {
    kind: &'static str,
    approval_id: &'a str,
    /// `approved`, `rejected`, `expired` or `cancelled`.
    decision: &'static str,
    reason: Reason,
    /// The person whose vote closed the request; null unless a person acted.
    decided_by: Option<&'a Identity>,
    decided_at: Time,
    /// The role by which that person decided.
    role: Option<&'a str>,
    note: Option<&'a str>,
    scope: DecisionScope,
    expires_at: Option<Time>,
    votes: Vec<VoteView<'a>>,
}

#[derive(Serialize, ToSchema)]
pub struct AuditRecord<'a> {
    kind: &'static str,
    approval_id: &'a str,
    trace_id: Option<&'a str>,
    decision: &'static str,
    /// Null between the claim and the result, when it is unknown.
    executed: Option<bool>,
    executed_capability: Option<&'a str>,
    tool_principal: Option<&'a str>,
    idempotency_key: Option<&'a str>,
    result_status: Option<ResultStatus>,
    failure_reason: Option<&'a str>,
    linked_events: Vec<&'static str>,
}

/// The records say `rejected` where the rest of the API says `denied`.
pub fn record_status(status: Status) -> &'static str {
    if status == Status::Denied { "rejected" } else { status.into() }
}

impl<'a> From<&'a Approval> for Records<'a> {
    fn from(approval: &'a Approval) -> Self {
        Self {
            approval_request: request_record(approval),
            approval_decision: decision_record(approval),
            approval_audit_record: audit_record(approval),
        }
    }
}

fn request_record(approval: &Approval) -> RequestRecord<'_> {
    let (request, call) = (&*approval.request, &approval.request.call);
    RequestRecord {
        kind: "approval_request",
        approval_id: &request.id,
        external_id: call.external_id.as_deref(),
        trace_id: call.trace_id.as_deref(),
        session_id: call.session_id.as_deref(),
        agent_id: call.agent_id.as_deref(),
        tenant_id: call.tenant_id.as_deref(),
        principal_id: call.user_id.as_deref(),
        capability: &call.tool,
        risk_tier: request.terms.severity,
        requested_action: call.action.as_deref().unwrap_or(&call.tool),
        requested_by: &request.requested_by,
        requested_at: request.created_at,
        reason: call.reason.as_deref(),
        requested_fields: &call.details,
        digest: &request.digest,
        sandbox_context: call.sandbox_context.as_ref(),
        required_role: call
            .required_role
            .as_ref()
            .or(request.terms.route.role())
            .or(request.terms.required_roles.first()),
        authorization_mode: call.mode(),
        delegated_principal_id: call.delegated_principal_id.as_deref(),
        delegated_scope: call.delegated_scope.as_deref(),
        parent_agent_id: call.parent_agent_id.as_deref(),
        status: record_status(approval.state.status),
    }
}

fn decision_record(approval: &Approval) -> Option<DecisionRecord<'_>> {
    let decision = approval.state.decision.as_ref()?;
    Some(DecisionRecord {
        kind: "approval_decision",
        approval_id: &approval.request.id,
        decision: record_status(approval.state.status),
        reason: decision.reason,
        decided_by: decision.approver.as_ref(),
        decided_at: decision.decided_at,
        role: approval.deciding_vote().map(|vote| match &vote.role {
            Some(role) => role.as_str(),
            None if Some(&vote.approver) == approval.request.call.end_user() => "end_user",
            None if vote.approved && approval.request.terms.route.approver() == Approver::Admin => "admin",
            None => "operator",
        }),
        note: decision.comment.as_deref(),
        scope: decision.scope,
        expires_at: decision.expires_at,
        votes: approval.state.votes.iter().map(VoteView::from).collect(),
    })
}

fn audit_record(approval: &Approval) -> AuditRecord<'_> {
    let (call, state) = (&approval.request.call, &approval.state);
    let outcome = state.outcome.as_ref();
    let result_status = outcome.map(|outcome| outcome.result_status);
    // Each step is logged in the transaction that puts it in the state, so the state tells which are there.
    let steps = [
        ("approval_requested", true),
        ("approval_resolved", state.decision.is_some()),
        ("tool_called", state.claim.is_some()),
        ("tool_succeeded", result_status == Some(ResultStatus::Success)),
        ("tool_failed", result_status == Some(ResultStatus::Failure)),
    ];
    AuditRecord {
        kind: "approval_audit_record",
        approval_id: &approval.request.id,
        trace_id: call.trace_id.as_deref(),
        decision: record_status(state.status),
        executed: if state.claim.is_some() { outcome.map(|_| true) } else { Some(false) },
        executed_capability: state.claim.as_ref().map(|_| call.tool.as_str()),
        tool_principal: outcome.and_then(|outcome| outcome.tool_principal.as_deref()),
        idempotency_key: call.idempotency_key.as_deref(),
        result_status,
        failure_reason: outcome.and_then(|outcome| outcome.failure_reason.as_deref()),
        linked_events: steps.into_iter().filter_map(|(event, happened)| happened.then_some(event)).collect(),
    }
}
