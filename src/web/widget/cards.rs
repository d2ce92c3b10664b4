//! What the widget shows. Every value is ready text, so that no browser rounds a number.

use std::collections::BTreeMap;

use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use crate::api::{Answer, Authenticated, Reply};
use crate::approval::{Approval, OnTimeout, Status};
use crate::kernel::{Caller, Error, Kernel, Standing};
use crate::payload::{Row, visible};
use crate::store::{self, Db, Filter};
use crate::time::Time;
use crate::web::rows;

/// How many of the session's newest requests are listed even if closed.
const LATEST: usize = 20;
const PER_READ: usize = 100;
/// The list stops growing here. The requests left out appear as those before them close.
const MOST_BYTES: usize = 4 << 20;

#[derive(Serialize, ToSchema)]
struct WidgetCards {
    cards: Vec<WidgetCard>,
    /// For a countdown that does not depend on the browser's clock.
    now: Time,
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct WidgetCard {
    request_id: String,
    status: Status,
    expires_at: Time,
    /// Whether this user has voted.
    answered: bool,
    /// Null where the request went to an operator.
    question: Option<WidgetQuestion>,
}

#[derive(Serialize, ToSchema)]
struct WidgetQuestion {
    /// From the policy; null if it has none.
    title: Option<String>,
    tool: String,
    rows: Vec<Row>,
    /// Under the keys `action`, `reason`, `delegated_principal_id` and `delegated_scope`.
    facts: Vec<Row>,
    sandbox: Vec<Row>,
    allows_on_timeout: bool,
}

/// The cards of a widget token's user
///
/// Every open request of the session, and its latest closed ones, oldest first, up to 4 MiB of text.
#[utoipa::path(get, path = "/v1/widget/cards", operation_id = "list_widget_cards",
    responses((status = 200, description = "The cards", body = WidgetCards)))]
pub async fn list(State(kernel): State<Kernel>, Authenticated(caller): Authenticated) -> Answer {
    let Standing::Widget { session_id, .. } = &caller.standing else {
        return Err(Error::Forbidden("this needs a token from POST /v1/widget/tokens").into());
    };
    let session = Filter { session_id: Some(session_id.clone()), ..Filter::default() };
    let cards = kernel.read(move |db| read_cards(db, session, &caller)).await?;
    Ok(Reply::ok(&WidgetCards { cards, now: kernel.clock().now(), next: None }))
}

fn read_cards(db: &mut Db, session: Filter, caller: &Caller) -> store::Result<Vec<WidgetCard>> {
    let open = Filter { status: Some(Status::Pending), ..session.clone() };
    let (mut cards, mut bytes, mut cursor) = (BTreeMap::new(), 0, None);
    // Tells whether there is room for more.
    let mut keep = |approvals: Vec<Approval>| {
        approvals.iter().filter(|approval| caller.sees(approval)).all(|approval| {
            cards.entry(approval.number).or_insert_with(|| {
                let card = WidgetCard::from(approval);
                bytes += card.question.as_ref().map_or(0, WidgetQuestion::bytes);
                card
            });
            bytes < MOST_BYTES
        })
    };
    loop {
        let page = db.list(&open, cursor, PER_READ)?;
        if !keep(page.items) {
            break;
        }
        cursor = page.next;
        if cursor.is_none() {
            keep(db.list(&session, None, LATEST)?.items);
            break;
        }
    }
    Ok(cards.into_values().collect())
}

impl WidgetQuestion {
    fn bytes(&self) -> usize {
        let rows = self.rows.iter().chain(&self.facts).chain(&self.sandbox);
        rows.map(|row| size_of::<Row>() + row.key.len() + row.value.len()).sum()
    }
}

impl From<&Approval> for WidgetCard {
    fn from(approval: &Approval) -> Self {
        let request = &approval.request;
        Self {
            request_id: request.id.clone(),
            status: approval.state.status,
            expires_at: request.expires_at(),
            answered: approval.state.votes.iter().any(|vote| Some(&vote.approver) == request.call.end_user()),
            question: request.terms.route.asks_end_user().then(|| WidgetQuestion::from(approval)),
        }
    }
}

impl From<&Approval> for WidgetQuestion {
    fn from(approval: &Approval) -> Self {
        let (request, call) = (&approval.request, &approval.request.call);
        let shown = |text: &str| visible(text).into_owned();
        let facts = [
            ("action", &call.action),
            ("reason", &call.reason),
            ("delegated_principal_id", &call.delegated_principal_id),
            ("delegated_scope", &call.delegated_scope),
        ];
        let fact = |(key, text): (&str, &Option<String>)| {
            let text = text.as_deref().filter(|text| !text.trim().is_empty())?;
            Some(Row { key: key.into(), value: shown(text) })
        };
        Self {
            title: request.title.as_deref().map(shown),
            tool: shown(&call.tool),
            rows: rows(&call.details),
            facts: facts.into_iter().filter_map(fact).collect(),
            sandbox: call.sandbox_context.as_ref().map(rows).unwrap_or_default(),
            allows_on_timeout: request.terms.on_timeout == OnTimeout::Allow,
        }
    }
}
