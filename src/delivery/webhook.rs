//! Posting events to a webhook.

use std::time::Duration;

use signoff_channels::Error as Fault;
use signoff_channels::webhook::Webhook;

use super::attempt::give_up;
use super::{Step, Worker};
use crate::card::Shown;
use crate::kernel::Result;
use crate::store::{self, Content, Queue};
use crate::view::event_json;

const LONGEST_PAUSE: Duration = Duration::from_secs(300);

pub(super) async fn step(worker: &Worker, hook: &Webhook) -> Result<Step> {
    let (lane, now) = (worker.lane.clone(), worker.kernel.clock().now());
    let next = worker.kernel.read(move |db| {
        let Some(row) = db.next_in(&lane, Queue::Replies, now)? else { return Ok(Err(db.next_retry(&lane, now)?)) };
        let body = match (&row.content, row.approval.map(|number| db.approval(number)).transpose()?.flatten()) {
            (Content::Webhook { seq, .. }, Some(approval)) => event_json(&db.entry(*seq)?, &approval, None)?,
            _ => None,
        };
        let (_, body) = body.ok_or_else(|| store::Error(format!("delivery {} is not a webhook event", row.id)))?;
        Ok(Ok((row, body)))
    });
    let (row, body) = match next.await? {
        Ok(work) => work,
        Err(retry_at) => return Ok(Step::Rest(retry_at)),
    };

    let posted = hook.post(&format!("msg_{}", row.nonce), now.0 / 1000, body).await;
    let pause = if let Err(Fault::RateLimited(pause)) = posted { pause } else { Duration::ZERO };
    let resume_at = worker.kernel.clock().now() + pause;
    let recording = worker.record(&row, move |desk, mut row| {
        let (now, channel) = (desk.tx.now, row.lane.channel.clone());
        let was_failing = desk.tx.health(&channel)?.is_some_and(|health| health.error.is_some());
        desk.tx.set_health(&channel, posted.as_ref().err().map(ToString::to_string).as_deref())?;
        match &posted {
            Ok(()) => {
                row.mark_sent(now);
                (row.shown, row.payload) = (row.wanted, Shown::Whole);
            }
            Err(fault) if row.retry_after(fault, LONGEST_PAUSE, now) => {}
            // Operators hear of an endpoint that refuses everything once, not for each request.
            Err(_) => {
                let report = !was_failing || row.attempts > 0;
                return give_up(desk, row, &channel, report);
            }
        }
        Ok(desk.tx.save_delivery(&row)?)
    });
    recording.await;
    // The pause that the endpoint asked for holds for the lane's other events too.
    worker.pause_until(resume_at).await;
    Ok(Step::Worked)
}
