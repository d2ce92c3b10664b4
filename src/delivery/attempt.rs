//! Recording how an attempt went, for chats and webhooks alike.

use std::time::Duration;

use signoff_channels::Error as Fault;

use super::Worker;
use crate::card::Note;
use crate::kernel::{Desk, Error, Result};
use crate::store::{Delivery, DeliveryState};
use crate::time::{DAY, SECOND, Time};

impl Worker {
    /// Writes until the store takes it, since an unrecorded send would be made again.
    pub(super) async fn record(
        &self,
        attempted: &Delivery,
        change: impl Fn(&mut Desk, Delivery) -> Result<()> + Clone + Send + 'static,
    ) {
        loop {
            let (change, id, nonce) = (change.clone(), attempted.id, attempted.nonce.clone());
            // A write whose outcome was unknown may have deleted the row, and its id may be another's by now.
            let written = self.kernel.write(move |desk| {
                desk.tx.delivery(id)?.filter(|row| row.nonce == nonce).map_or(Ok(()), |row| change(desk, row))
            });
            if !matches!(written.await, Err(Error::Store(_))) || self.stop.is_cancelled() {
                return;
            }
            tokio::time::sleep(SECOND).await;
        }
    }
}

impl Delivery {
    pub(crate) fn mark_sent(&mut self, now: Time) {
        (self.state, self.sent_at) = (DeliveryState::Sent, Some(now));
        self.mark_progress();
    }

    pub(super) fn mark_progress(&mut self) {
        (self.attempts, self.error, self.due_at) = (0, None, Time::default());
    }

    /// Sets the next try, at most `longest` away, and tells whether there is one. Tries go on for about a day.
    pub(super) fn retry_after(&mut self, fault: &Fault, longest: Duration, now: Time) -> bool {
        self.error = Some(fault.to_string());
        let pause = match fault {
            Fault::RateLimited(pause) => *pause,
            Fault::Temporary(_) | Fault::Setup(_)
                if self.attempts.unsigned_abs() < DAY.as_secs() / longest.as_secs() =>
            {
                self.attempts += 1;
                let doubled = (SECOND / 2 * (1 << self.attempts.min(16))).min(longest);
                // Spread out, so that a service that comes back is not met by everything at once.
                doubled.mul_f64(rand::random_range(0.75..1.0))
            }
            _ => return false,
        };
        self.due_at = now + pause;
        true
    }
}

/// Gives up on a delivery that never arrived, tries the person's other accounts, and tells the operators.
pub(super) fn give_up(desk: &mut Desk, mut row: Delivery, to: &str, report: bool) -> Result<()> {
    let error = row.error.clone().unwrap_or_default();
    tracing::warn!(to, error, "a delivery failed for good");
    row.state = DeliveryState::Failed;
    desk.tx.save_delivery(&row)?;
    let Some(number) = row.approval.filter(|_| !row.is_note()) else { return Ok(()) };
    let approval = desk.load(number)?;
    desk.route(&approval)?;
    if report {
        desk.tell_operators(&approval, &Note::DeliveryFailed { to: to.to_owned(), error }, Some(&row.lane))?;
    }
    Ok(())
}
