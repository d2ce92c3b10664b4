use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use super::paging::Paging;
use super::waiting::{Wait, WaitParams};
use super::{Answer, Authenticated, Body, Params, Problem, Reply, Segments};
use crate::approval::{Approval, Call, Identity, Outcome};
use crate::kernel::{ClaimRequest, GateStatus, Kernel, Revocation, Revoked};
use crate::policy::Question;
use crate::time::Time;
use crate::view::{ApprovalView, GateView};

/// Policy, ask, wait and claim in one call
///
/// Run the tool only if `allowed` is true. While `status` is `pending`, the same call again joins the same request.
#[utoipa::path(post, path = "/v1/gate", params(WaitParams), request_body = Call,
    responses((status = 200, description = "Whether the tool may run", body = GateView)))]
pub async fn gate(
    State(kernel): State<Kernel>,
    Authenticated(agent): Authenticated,
    wait: Wait,
    Body(call): Body<Call>,
) -> Answer {
    let answer = kernel.gate(&agent, call, wait.patience()).await?;
    wait.check(answer.status == GateStatus::Pending)?;
    Ok(Reply::ok(&GateView::from(&answer)))
}

/// Spend an approval, just before running the tool
///
/// Succeeds once. Otherwise 409 with the code `not_approved`, `payload_mismatch`, `already_used` or `grant_expired`.
#[utoipa::path(post, path = "/v1/approvals/{id}/claim", params(("id" = String, Path)), request_body = ClaimRequest,
    responses((status = 200, description = "The tool may run", body = ApprovalView)))]
pub async fn claim(
    State(kernel): State<Kernel>,
    Authenticated(agent): Authenticated,
    Segments(id): Segments<String>,
    Body(claim): Body<ClaimRequest>,
) -> Answer {
    let claimed = kernel.claim(&agent, &id, claim).await.map_err(|error| Problem::for_caller(error, &agent))?;
    Ok(Reply::ok(&ApprovalView::for_caller(&claimed, &agent)))
}

/// Report how the tool's run went
#[utoipa::path(post, path = "/v1/approvals/{id}/result", params(("id" = String, Path)), request_body = Outcome,
    responses((status = 200, description = "The result is on record", body = ApprovalView)))]
pub async fn result(
    State(kernel): State<Kernel>,
    Authenticated(agent): Authenticated,
    Segments(id): Segments<String>,
    Body(outcome): Body<Outcome>,
) -> Answer {
    let recorded =
        kernel.record_result(&agent, &id, outcome).await.map_err(|error| Problem::for_caller(error, &agent))?;
    Ok(Reply::ok(&ApprovalView::for_caller(&recorded, &agent)))
}

#[derive(Serialize, ToSchema)]
struct Questions {
    tools: Vec<Question>,
    next: Option<String>,
}

/// The `human_approval` tools, for a runtime to offer to its model
#[utoipa::path(get, path = "/v1/tools", operation_id = "list_tools", params(Paging),
    responses((status = 200, description = "One page", body = Questions)))]
pub async fn questions(State(kernel): State<Kernel>, _: Authenticated, Params(paging): Params<Paging>) -> Answer {
    let (tools, next) = paging.cut(kernel.settings().config.policies.questions().cloned().collect())?;
    Ok(Reply::ok(&Questions { tools, next }))
}

#[derive(Serialize, ToSchema)]
struct Gating<'a> {
    name: &'a str,
    /// False if the gate lets this tool through whatever its arguments.
    gated: bool,
}

/// Whether the gate can stop a tool
///
/// For a client whose call is too large or too malformed to put to the gate. For agent tokens.
#[utoipa::path(get, path = "/v1/tools/{name}", operation_id = "get_tool", params(("name" = String, Path)),
    responses((status = 200, description = "The answer", body = Gating)))]
pub async fn tool(
    State(kernel): State<Kernel>,
    Authenticated(agent): Authenticated,
    Segments(name): Segments<String>,
) -> Answer {
    agent.require_agent()?;
    Ok(Reply::ok(&Gating { name: &name, gated: kernel.settings().config.policies.is_gated(&name) }))
}

#[derive(Serialize, ToSchema)]
struct TimedGrant<'a> {
    /// The approval that gave it.
    request_id: &'a str,
    tool: &'a str,
    requested_by: &'a str,
    session_id: Option<&'a str>,
    given_by: Option<&'a Identity>,
    expires_at: Option<Time>,
}

impl<'a> From<&'a Approval> for TimedGrant<'a> {
    fn from(giver: &'a Approval) -> Self {
        Self {
            request_id: &giver.request.id,
            tool: &giver.request.call.tool,
            requested_by: &giver.request.requested_by,
            session_id: giver.request.call.session_id.as_deref(),
            given_by: giver.deciding_vote().map(|vote| &vote.approver),
            expires_at: giver.state.allowance.map(|allowance| allowance.until),
        }
    }
}

#[derive(Serialize, ToSchema)]
struct TimedGrants<'a> {
    grants: Vec<TimedGrant<'a>>,
    next: Option<String>,
}

/// The timed grants in force
#[utoipa::path(get, path = "/v1/grants", operation_id = "list_grants", params(Paging),
    responses((status = 200, description = "One page", body = TimedGrants)))]
pub async fn grants(
    State(kernel): State<Kernel>,
    Authenticated(operator): Authenticated,
    Params(paging): Params<Paging>,
) -> Answer {
    let (givers, next) = paging.cut(kernel.timed_grants(&operator).await?)?;
    Ok(Reply::ok(&TimedGrants { grants: givers.iter().map(TimedGrant::from).collect(), next }))
}

/// End a timed grant
#[utoipa::path(delete, path = "/v1/grants/{id}", params(("id" = String, Path, description = "The approval that gave it")),
    responses((status = 200, description = "The grant, now ended", body = TimedGrant)))]
pub async fn revoke_grant(
    State(kernel): State<Kernel>,
    Authenticated(operator): Authenticated,
    Segments(id): Segments<String>,
) -> Answer {
    Ok(Reply::ok(&TimedGrant::from(&kernel.revoke_timed_grant(&operator, &id).await?.approval)))
}

/// Revoke a delegation
///
/// Cancels its open requests and unclaimed approvals. For admins.
#[utoipa::path(post, path = "/v1/delegations/revoke", request_body = Revocation,
    responses((status = 200, description = "What was withdrawn", body = Revoked)))]
pub async fn revoke_delegation(
    State(kernel): State<Kernel>,
    Authenticated(admin): Authenticated,
    Body(revocation): Body<Revocation>,
) -> Answer {
    Ok(Reply::ok(&kernel.revoke_delegation(&admin, revocation).await?))
}
