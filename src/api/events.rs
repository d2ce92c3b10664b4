//! The event stream. It reads the audit log, so a client that reconnects misses nothing.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{Stream, StreamExt, stream};

use super::{Authenticated, MayStay, Problem};
use crate::kernel::{Caller, Error, Kernel};
use crate::store::{self, AuditFilter, Db};
use crate::view::event_json;

const PER_READ: usize = 256;
/// A client that stops reading keeps this much in memory, and one event more.
const BYTES_PER_READ: usize = 256 << 10;

/// Follow the events that this token may see
///
/// Server-sent events: `ApprovalRequest`, `ApprovalVote`, `ApprovalEscalated` and `ApprovalResolved`.
#[utoipa::path(get, path = "/v1/events", operation_id = "follow_events",
    params(("Last-Event-ID" = Option<u64>, Header, description = "Resume after this event; 0 replays all. By default, from now on.")),
    responses((status = 200, description = "An endless stream", content_type = "text/event-stream", body = String)))]
pub async fn stream(
    State(kernel): State<Kernel>,
    Authenticated(caller): Authenticated,
    _: MayStay,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Problem> {
    let ended = end(kernel.clone(), &caller);
    let head = kernel.read(|db| db.head()).await?.seq;
    let after = match headers.get("last-event-id").filter(|id| !id.is_empty()) {
        None => head,
        Some(id) => {
            let id = id.to_str().ok().and_then(|id| id.trim().parse::<i64>().ok()).filter(|id| *id >= 0);
            id.ok_or_else(|| Error::invalid("Last-Event-ID", "must be the `id` of an earlier event"))?.min(head)
        }
    };
    // The opening id lets a client that has seen no event yet resume from where it began.
    let opening = stream::iter([Event::default().id(after.to_string()).comment("connected")]);
    let events = opening.chain(follow(kernel, caller, after)).take_until(ended).map(Ok::<_, Infallible>);
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())))
}

/// When the daemon stops, or a reload removes, replaces or narrows the caller's token.
fn end(kernel: Kernel, caller: &Caller) -> impl Future<Output = ()> + use<> {
    let (mut reloads, name) = (kernel.reloads(), caller.name.clone());
    let token = reloads.borrow().caller_named(&name);
    async move {
        let changed = async { drop(reloads.wait_for(|settings| settings.caller_named(&name) != token).await) };
        kernel.stopping().run_until_cancelled(changed).await;
    }
}

/// Ends if the store fails; the client then reconnects with its last id.
fn follow(kernel: Kernel, caller: Arc<Caller>, after: i64) -> impl Stream<Item = Event> {
    let grown = kernel.bus().events();
    let batches = stream::unfold((after, 1, grown), move |(after, wanted, mut grown)| {
        let (kernel, caller) = (kernel.clone(), caller.clone());
        async move {
            drop(grown.wait_for(|head| *head > after).await.ok()?);
            let batch = kernel.read(move |db| Batch::read(db, &caller, after, wanted)).await.ok()?;
            // Among large requests a full page would be read again and again, for one event each time.
            let wanted = if batch.bytes > BYTES_PER_READ { batch.entries } else { PER_READ.min(2 * wanted) };
            Some((stream::iter(batch.events), (batch.last?, wanted, grown)))
        }
    });
    batches.flatten()
}

/// A stretch of the log, and the events in it that one caller may see.
#[derive(Default)]
struct Batch {
    events: Vec<Event>,
    bytes: usize,
    entries: usize,
    last: Option<i64>,
}

impl Batch {
    fn read(db: &mut Db, caller: &Caller, after: i64, wanted: usize) -> store::Result<Self> {
        let mut batch = Self::default();
        for (entry, approval) in db.log(&AuditFilter::default(), after, wanted)?.items {
            (batch.entries, batch.last) = (batch.entries + 1, Some(entry.seq));
            let Some(approval) = approval.filter(|approval| caller.sees(approval)) else { continue };
            let Some((kind, json)) = event_json(&entry, &approval, Some(caller))? else { continue };
            batch.bytes += json.len();
            batch.events.push(Event::default().id(entry.seq.to_string()).event(<&str>::from(kind)).data(json));
            if batch.bytes > BYTES_PER_READ {
                break;
            }
        }
        Ok(batch)
    }
}
