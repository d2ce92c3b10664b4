use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::paging::paging;
use super::waiting::{Wait, WaitParams};
use super::{Answer, Authenticated, Body, Params, Problem, Reply, Segments};
use crate::approval::{Call, Status};
use crate::kernel::{Error, Kernel, Resolution};
use crate::store::Filter;
use crate::time::Time;
use crate::view::{ApprovalView, Records};

/// Ask for approval
///
/// Always asks, under the tool's policy or the defaults. For agent tokens.
#[utoipa::path(post, path = "/v1/approvals", operation_id = "request_approval", params(WaitParams), request_body = Call, responses(
    (status = 201, description = "The new request", body = ApprovalView),
    (status = 200, description = "The earlier request with this idempotency key", body = ApprovalView),
))]
pub async fn create(
    State(kernel): State<Kernel>,
    Authenticated(agent): Authenticated,
    wait: Wait,
    Body(call): Body<Call>,
) -> Answer {
    let (made, new) = kernel.request_approval(&agent, call).await?;
    let status = if new { StatusCode::CREATED } else { StatusCode::OK };
    if wait.patience().is_zero() {
        return Ok(Reply::with(status, &ApprovalView::for_caller(&made, &agent)));
    }
    let id = made.approval.request.id.clone();
    drop(made);
    let current = match kernel.wait(&agent, &id, wait.patience()).await {
        // The request is stored, and a refusal would have the caller make it again.
        Err(Error::TooManyWaiters) => kernel.approval(&agent, &id).await?.into(),
        waited => waited?,
    };
    Ok(Reply::with(status, &ApprovalView::for_caller(&current, &agent)))
}

/// Read a request, or wait for it to close
#[utoipa::path(get, path = "/v1/approvals/{id}", operation_id = "get_approval", params(("id" = String, Path), WaitParams),
    responses((status = 200, description = "The request", body = ApprovalView)))]
pub async fn get(
    State(kernel): State<Kernel>,
    Authenticated(caller): Authenticated,
    Segments(id): Segments<String>,
    wait: Wait,
) -> Answer {
    let current = kernel.wait(&caller, &id, wait.patience()).await?;
    wait.check(current.approval.is_pending())?;
    Ok(Reply::ok(&ApprovalView::for_caller(&current, &caller)))
}

/// Approve or deny
///
/// 403 if not eligible; 404 if unknown, out of scope or expired; 409 if closed otherwise. The same vote again is 200.
#[utoipa::path(post, path = "/v1/approvals/{id}", operation_id = "resolve_approval", params(("id" = String, Path)),
    request_body = Resolution, responses((status = 200, description = "The request after the vote", body = ApprovalView)))]
pub async fn decide(
    State(kernel): State<Kernel>,
    Authenticated(caller): Authenticated,
    Segments(id): Segments<String>,
    Body(resolution): Body<Resolution>,
) -> Answer {
    let decided =
        kernel.resolve_approval(&caller, &id, resolution).await.map_err(|error| Problem::for_caller(error, &caller))?;
    Ok(Reply::ok(&ApprovalView::for_caller(&decided, &caller)))
}

/// Cancel an open request, or void an unclaimed approval
#[utoipa::path(post, path = "/v1/approvals/{id}/cancel", params(("id" = String, Path)),
    responses((status = 200, description = "The request as it now stands", body = ApprovalView)))]
pub async fn cancel(
    State(kernel): State<Kernel>,
    Authenticated(caller): Authenticated,
    Segments(id): Segments<String>,
) -> Answer {
    Ok(Reply::ok(&ApprovalView::for_caller(&kernel.cancel(&caller, &id).await?, &caller)))
}

/// What was asked, what was decided and what then ran
#[utoipa::path(get, path = "/v1/approvals/{id}/records", params(("id" = String, Path)),
    responses((status = 200, description = "The three records", body = Records)))]
pub async fn records(
    State(kernel): State<Kernel>,
    Authenticated(caller): Authenticated,
    Segments(id): Segments<String>,
) -> Answer {
    if caller.faces_end_user() {
        return Err(Error::Forbidden("the records are for the request's agent and for operators").into());
    }
    Ok(Reply::ok(&Records::from(&kernel.approval(&caller, &id).await?.approval)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Search {
    /// `pending`, `approved`, `denied`, `expired`, `cancelled` or `all`. The queue defaults to `pending`.
    #[param(pattern = "^(pending|approved|denied|rejected|expired|cancelled|all)$")]
    status: Option<String>,
    request_id: Option<String>,
    tool: Option<String>,
    template: Option<String>,
    trace_id: Option<String>,
    session_id: Option<String>,
    tenant_id: Option<String>,
    agent_id: Option<String>,
    /// From this time on.
    pub since: Option<Time>,
    /// Before this time.
    pub until: Option<Time>,
    /// 100 by default, and at most 1000.
    #[param(minimum = 1)]
    limit: Option<usize>,
    /// The `next` of the page before.
    #[param(pattern = "^[0-9]{0,18}$")]
    cursor: Option<String>,
}

impl Search {
    /// The filter, the cursor and the limit.
    pub fn into_parts(self, default: Option<Status>) -> Result<(Filter, Option<i64>, usize), Error> {
        let status = match self.status.as_deref() {
            None => default,
            Some("all") => None,
            Some("rejected") => Some(Status::Denied),
            Some(status) => Some(status.parse().map_err(|_| {
                let known = "pending, approved, denied, expired, cancelled or all";
                Error::invalid("status", format!("Approval status is not supported: {status}; use {known}"))
            })?),
        };
        let (cursor, limit) = paging(self.cursor.as_deref(), self.limit)?;
        let Self { request_id, tool, template, trace_id, session_id, tenant_id, agent_id, .. } = self;
        let labels = [
            ("tool", &tool),
            ("template", &template),
            ("trace_id", &trace_id),
            ("session_id", &session_id),
            ("tenant_id", &tenant_id),
            ("agent_id", &agent_id),
        ];
        // No request has such a label, and PostgreSQL refuses a NUL even in a search.
        if let Some((field, _)) = labels.iter().find(|(_, label)| label.iter().any(|text| text.contains('\0'))) {
            return Err(Error::invalid(field, "must not hold control characters"));
        }
        let number = request_id.map(|id| crate::store::number_of(&id).unwrap_or(0));
        Ok((
            Filter { status, number, tool, template, trace_id, session_id, tenant_id, agent_id, ..Filter::default() },
            cursor,
            limit,
        ))
    }
}

#[derive(Serialize, ToSchema)]
struct Approvals<'a> {
    approvals: Vec<ApprovalView<'a>>,
    next: Option<String>,
}

/// The queue, or the history
///
/// Pending requests come oldest first; any other list comes newest first. For operators, within their scope.
#[utoipa::path(get, path = "/v1/approvals", operation_id = "list_approvals", params(Search),
    responses((status = 200, description = "One page", body = Approvals)))]
pub async fn list(
    State(kernel): State<Kernel>,
    Authenticated(operator): Authenticated,
    Params(search): Params<Search>,
) -> Answer {
    let (since, until) = (search.since, search.until);
    let (filter, cursor, limit) = search.into_parts(Some(Status::Pending))?;
    let page = kernel.list_approvals(&operator, Filter { since, until, ..filter }, cursor, limit).await?;
    let approvals = page.items.iter().map(|item| ApprovalView::for_caller(item, &operator)).collect();
    Ok(Reply::ok(&Approvals { approvals, next: page.next.map(|next| next.to_string()) }))
}
