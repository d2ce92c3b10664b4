//! How each messenger and webhook is doing, and what could not be delivered.

use axum::extract::State;
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::fields::{Fields, Submitted};
use super::page::{Answer, Go, Page};
use super::session::Session;
use super::summary::names;
use crate::kernel::{Error, Kernel};
use crate::store::Content;

/// Among this many of the newest failures, those in the session's scope are looked for.
const MOST_READ: i64 = 2000;
const MOST_SHOWN: usize = 100;

pub async fn show(State(kernel): State<Kernel>, session: Session, fields: Fields) -> Answer {
    page(&kernel, session, fields.optional("retried").is_some()).await
}

async fn page(kernel: &Kernel, session: Session, retried: bool) -> Answer {
    let channels = Value::from(Serde(&kernel.channel_statuses().await?));
    let read = kernel.read(move |db| {
        let (mut failures, mut rows) = (Vec::new(), db.failed_deliveries(MOST_READ)?.into_iter());
        while let Some(row) = rows.next().filter(|_| failures.len() < MOST_SHOWN) {
            let approval = row.approval.map(|number| db.approval(number)).transpose()?.flatten();
            let Some(approval) = approval.filter(|approval| session.caller.sees(approval)) else { continue };
            let is_webhook = matches!(row.content, Content::Webhook { .. });
            failures.push(context! {
                id => row.id,
                to => if is_webhook { row.lane.channel } else { row.lane.chat },
                error => row.error,
                request_id => &approval.request.id,
                title => approval.request.headline(),
                code => &approval.request.code,
                can_retry => is_webhook || approval.is_pending(),
            });
        }
        Ok(context! { channels, failures, retried, who => names(db.directory()?) })
    });
    Ok(Page::new("channels.html", read.await?))
}

pub async fn retry(State(kernel): State<Kernel>, Submitted(session, fields): Submitted) -> Answer<Go> {
    let (caller, ids) = (session.caller.clone(), fields.all("id").filter_map(|id| id.parse().ok()));
    let ids: Vec<i64> = ids.take(MOST_SHOWN).collect();
    let retry = kernel.write(move |desk| {
        let mut retry = |id| {
            let number = desk.tx.delivery(id)?.and_then(|row| row.approval);
            let approval = number.map(|number| desk.tx.approval(number)).transpose()?.flatten();
            approval.filter(|approval| caller.sees(approval)).ok_or(Error::NotFound("failed delivery"))?;
            desk.retry_delivery(id)
        };
        // One that cannot be sent again does not hold the others back, but a failing store ends it all.
        let mut outcome = Ok(());
        for id in ids {
            match retry(id) {
                Err(error @ Error::Store(_)) => return Err(error),
                other => outcome = outcome.and(other),
            }
        }
        outcome
    });
    match retry.await {
        Ok(()) => Ok(Go::to("/channels?retried=1")),
        Err(error) => Err(page(&kernel, session, false).await?.with(error)),
    }
}
