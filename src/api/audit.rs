use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use super::approvals::Search;
use super::{Answer, Authenticated, Params, Reply};
use crate::kernel::{Error, Kernel};
use crate::store::{AuditFilter, Filter};
use crate::view::AuditRow;

#[derive(Serialize, ToSchema)]
struct AuditPage<'a> {
    events: Vec<AuditRow<'a>>,
    next: Option<String>,
}

/// The audit log, oldest first
///
/// An operator who is limited to templates sees only the events of those requests.
#[utoipa::path(get, path = "/v1/audit", operation_id = "read_audit_log", params(Search),
    responses((status = 200, description = "One page", body = AuditPage)))]
pub async fn log(
    State(kernel): State<Kernel>,
    Authenticated(operator): Authenticated,
    Params(search): Params<Search>,
) -> Answer {
    operator.require_operator()?;
    let (since, until) = (search.since, search.until);
    let (filter, cursor, limit) = search.into_parts(None)?;
    let filter = AuditFilter { approvals: Filter { scope: operator.scope.clone(), ..filter }, since, until };
    let page = kernel.read(move |db| db.log(&filter, cursor.unwrap_or(0), limit)).await?;
    let events =
        page.items.iter().map(|(entry, approval)| AuditRow::new(entry, approval.as_ref())).collect::<Result<_, _>>();
    Ok(Reply::ok(&AuditPage { events: events.map_err(Error::Store)?, next: page.next.map(|next| next.to_string()) }))
}
