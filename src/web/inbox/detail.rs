//! One request in full, and the vote on it.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::fields::{Fields, Submitted};
use super::page::{Answer, Go, Page, Trouble};
use super::session::Session;
use super::summary::{names, summary};
use crate::approval::{DecisionScope, Group, Identity, Route, Via};
use crate::kernel::{Kernel, Resolution};
use crate::payload::Row;
use crate::store::{self, Snapshot};
use crate::web::rows;

/// About what a laptop's screen shows of a call that stands beside its buttons.
const LINES_IN_VIEW: usize = 18;
const LINE_WIDTH: usize = 50;

pub async fn show(State(kernel): State<Kernel>, session: Session, Path(id): Path<String>) -> Answer {
    page(&kernel, &session, &id, "").await
}

async fn page(kernel: &Kernel, session: &Session, id: &str, comment: &str) -> Answer {
    let Snapshot { approval, deliveries } = kernel.approval(&session.caller, id).await?;
    let number = approval.number;
    let read = kernel.read(move |db| {
        let events = db
            .entries_of(number)?
            .into_iter()
            .map(|entry| Ok(context! { at => entry.at.to_string(), ..Value::from(Serde(&entry.parse()?)) }));
        Ok((events.collect::<store::Result<Vec<_>>>()?, db.directory()?))
    });
    let (timeline, directory) = read.await?;
    let (settings, now, call) = (kernel.settings(), kernel.clock().now(), &approval.request.call);
    let (world, me) = (settings.world(now, &directory), Identity::of_token(&session.caller.name));
    let payload = rows(&call.details);
    let variables = context! {
        r => summary(&approval, &deliveries),
        payload => Value::from(Serde(&payload)),
        is_long => lines_taken(&payload) > LINES_IN_VIEW,
        json => call.details.as_str(),
        sandbox => Value::from(Serde(&call.sandbox_context.as_ref().map(rows))),
        required_roles => Value::from(Serde(&approval.request.terms.required_roles)),
        listed => matches!(approval.request.terms.route, Route::Members(Group::Listed(_))),
        barred => Value::from(Serde(&approval.authorise(&me, &Via::Token, true, world).err())),
        has_voted => directory.accounts(&me).into_iter().any(|account| approval.vote_of(account).is_some()),
        waiting_for => Value::from(Serde(&approval.waiting_for(world))),
        allows_until => approval.allows_until(now).map(|until| until.to_string()),
        who => names(directory.clone()),
        timeline,
        comment,
    };
    Ok(Page::new("detail.html", variables))
}

/// The space between two rows is as tall as a line.
fn lines_taken(rows: &[Row]) -> usize {
    let lines = rows.iter().flat_map(|row| row.value.split('\n'));
    rows.len() + lines.map(|line| line.chars().count().div_ceil(LINE_WIDTH).max(1)).sum::<usize>()
}

pub async fn decide(
    State(kernel): State<Kernel>,
    Path(id): Path<String>,
    Submitted(session, fields): Submitted,
) -> Answer<Go> {
    match kernel.resolve_approval(&session.caller, &id, resolution(&fields)?).await {
        Ok(decided) => Ok(Go(format!("/{}", decided.approval.request.id))),
        Err(error) => Err(page(&kernel, &session, &id, fields.text("comment")).await?.with(error)),
    }
}

fn resolution(fields: &Fields) -> Result<Resolution, Trouble> {
    let (approved, scope) = match fields.text("choice") {
        "approve" => (true, None),
        "grant" => (true, Some(DecisionScope::TimedGrant)),
        "deny" => (false, None),
        _ => return Err(Trouble::new(StatusCode::UNPROCESSABLE_ENTITY, "form")),
    };
    Ok(Resolution { approved, scope, comment: fields.optional("comment").map(str::to_owned), approver: None })
}
