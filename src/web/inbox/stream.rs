//! Tells an open page when to fetch itself again.

use std::convert::Infallible;
use std::time::Duration;

use axum::extract::State;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};

use super::page::Answer;
use super::session::Session;
use crate::api::MayStay;
use crate::kernel::Kernel;
use crate::store::inbox::PassKind;
use crate::store::{AuditFilter, Filter};
use crate::time::MINUTE;

/// A storm of events becomes one prompt in each such span.
const PAUSE: Duration = Duration::from_millis(500);

pub async fn follow(State(kernel): State<Kernel>, session: Session, _: MayStay) -> Answer<impl IntoResponse> {
    let (head, stopping) = (kernel.read(|db| db.head()).await?.seq, kernel.stopping().clone().cancelled_owned());
    let changes = stream::unfold((kernel, session, head), async |(kernel, session, seen)| {
        let head = next_change(&kernel, &session, seen).await?;
        Some(((), (kernel, session, head)))
    });
    // The first prompt covers what happened between drawing the page and connecting.
    let prompts = stream::iter([()]).chain(changes).map(|()| Ok::<_, Infallible>(Event::default().data("changed")));
    Ok(([("x-accel-buffering", "no")], Sse::new(prompts.take_until(stopping)).keep_alive(KeepAlive::default())))
}

/// Waits for an event in the session's scope, and gives the log's head. `None` once the session has ended.
async fn next_change(kernel: &Kernel, session: &Session, mut seen: i64) -> Option<i64> {
    let (mut grown, mut reloads) = (kernel.bus().events(), kernel.reloads());
    loop {
        tokio::time::sleep(PAUSE).await;
        tokio::select! {
            _ = grown.wait_for(|head| *head > seen) => {}
            _ = reloads.changed() => {}
            () = tokio::time::sleep(MINUTE) => {}
        }
        let scope = Session::find(kernel, PassKind::Session, &session.secret).await.ok()??.caller.scope.clone();
        let filter = AuditFilter { approvals: Filter { scope, ..Filter::default() }, ..AuditFilter::default() };
        let read = kernel.read(move |db| Ok((db.head()?.seq, !db.log(&filter, seen, 1)?.items.is_empty())));
        let (head, in_scope) = read.await.ok()?;
        if in_scope {
            return Some(head);
        }
        seen = head;
    }
}
