//! Posting events to a webhook.

use std::time::Duration;

use signoff_channels::Error as Fault;
use signoff_channels::webhook::Webhook;

use super::attempt::give_up;
use super::{Step, Worker};
use crate::card::Shown;
use crate::kernel::Result;
use crate::store::{self, Content, Queue};
use crate::time::Time;
use crate::view::event_json;

const LONGEST_PAUSE: Duration = Duration::from_secs(300);

pub(super) async fn step(worker: &Worker, hook: &Webhook) -> Result<Step> {
    let (lane, now) = (worker.lane.clone(), worker.kernel.clock().now());
    let held_until = *worker.held_until.lock();
    if now < held_until {
        return Ok(Step::Rest(Some(held_until)));
    }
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

    let (posted, resume_at) = match hook.post(&format!("msg_{}", row.nonce), now.0 / 1000, body).await {
        Err(fault @ Fault::RateLimited(pause)) => {
            let (resume_at, mut held_until) = (worker.kernel.clock().now() + pause, worker.held_until.lock());
            *held_until = resume_at.max(*held_until);
            // It counts as a try, or an endpoint that always asks for a pause would never be reported.
            (Err(Fault::Temporary(fault.to_string())), resume_at)
        }
        posted => (posted, Time::default()),
    };
    let recording = worker.record(&row, move |desk, mut row| {
        let (now, channel) = (desk.tx.now, row.lane.channel.clone());
        let was_failing = desk.tx.health(&channel)?.is_some_and(|health| health.error.is_some());
        desk.tx.set_health(&channel, posted.as_ref().err().map(ToString::to_string).as_deref())?;
        match &posted {
            Ok(()) => {
                row.mark_sent(now);
                (row.shown, row.payload) = (row.wanted, Shown::Whole);
            }
            Err(fault) if row.retry_after(fault, LONGEST_PAUSE, now) => row.due_at = row.due_at.max(resume_at),
            // Operators hear of an endpoint that refuses everything once, not for each request.
            Err(_) => {
                let report = !was_failing || row.attempts > 0;
                return give_up(desk, row, &channel, report);
            }
        }
        Ok(desk.tx.save_delivery(&row)?)
    });
    recording.await;
    Ok(Step::Worked)
}
