//! Denying many requests at once. There is no such way to approve: nobody approves what they were not shown.

use std::collections::HashSet;

use axum::extract::State;
use futures_util::future::join_all;
use minijinja::{Value, context};

use super::fields::{Fields, Submitted};
use super::page::{Answer, Go, Page};
use super::queue::{FILTERS, Selection, tally};
use super::session::Session;
use super::summary::summaries;
use crate::kernel::{self, Error, Kernel, Resolution};
use crate::store::inbox::Queued;
use crate::store::number_of;

const LISTED: usize = 10;
/// Votes that are cast together share a commit.
const AT_ONCE: usize = 100;

/// The ticked requests, or all that pass the filters; in either case none newer than `up_to`.
async fn chosen(kernel: &Kernel, session: &Session, fields: &Fields, up_to: i64) -> kernel::Result<Vec<Queued>> {
    let (selection, all) = (Selection::new(session, fields), fields.optional("all").is_some());
    let ticked: HashSet<i64> = fields.all("id").filter_map(number_of).collect();
    let read = kernel.read(move |db| {
        let mut queue = db.queue(&selection.scope)?;
        queue.retain(|queued| queued.number <= up_to && (all || ticked.contains(&queued.number)));
        selection.narrow(db, queue)
    });
    read.await
}

pub async fn confirm(State(kernel): State<Kernel>, session: Session, fields: Fields) -> Answer {
    let chosen = chosen(&kernel, &session, &fields, i64::MAX).await?;
    let read = kernel.read(move |db| {
        Ok(context! {
            requests => summaries(db, chosen.iter().take(LISTED).map(|queued| queued.number))?,
            count => chosen.len(),
            tools => tally(&chosen),
            up_to => chosen.iter().map(|queued| queued.number).max(),
            ids => fields.all("id").map(Value::from).collect::<Vec<_>>(),
            asked => fields.to_value(),
            filters => fields.query(FILTERS),
        })
    });
    Ok(Page::new("deny.html", read.await?))
}

pub async fn deny(State(kernel): State<Kernel>, Submitted(session, fields): Submitted) -> Answer<Go> {
    let chosen = chosen(&kernel, &session, &fields, fields.number("up_to").unwrap_or(0)).await?;
    let denial = Resolution { comment: fields.optional("comment").map(str::to_owned), ..Resolution::default() };
    let mut denied = 0;
    for batch in chosen.chunks(AT_ONCE) {
        let numbers: Vec<i64> = batch.iter().map(|queued| queued.number).collect();
        let ids = kernel.read(move |db| {
            let id = |number| Ok(db.approval(number)?.map(|approval| approval.request.id.clone()));
            numbers.into_iter().map(id).collect::<Result<Vec<_>, _>>()
        });
        let ids = ids.await?;
        let votes = ids.iter().flatten().map(|id| kernel.resolve_approval(&session.caller, id, denial.clone()));
        for outcome in join_all(votes).await {
            match outcome {
                Ok(_) => denied += 1,
                // Someone else closed it meanwhile.
                Err(Error::Refused(..)) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
    Ok(Go(format!("?denied={denied}")))
}
