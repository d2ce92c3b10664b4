//! Fires deadlines, reminders and escalations. One timer serves every request.

use super::{Desk, Kernel, Result};
use crate::time::{SECOND, Time};

/// Small enough that a mass expiry does not hold up other commands.
const PER_TRANSACTION: i64 = 200;

impl Kernel {
    /// Runs until the daemon stops. Also follows the other replicas, since they set timers too.
    pub async fn run_timers(self) {
        let fire = async {
            let mut wake_at = self.bus().wake_at.subscribe();
            loop {
                let due = *wake_at.borrow_and_update();
                tokio::select! {
                    _ = wake_at.changed() => continue,
                    () = self.clock().sleep_until(due) => {}
                }
                // Cleared first, so that a timer set during the write is not lost.
                self.bus().wake_at.send_replace(Time::NEVER);
                let next = self.write(|desk| desk.fire_due()).await;
                self.bus().wake_by(next.unwrap_or_else(|_| Some(self.clock().now() + SECOND)));
            }
        };
        self.stopping().run_until_cancelled(futures_util::future::join(fire, self.follow_replicas())).await;
    }
}

impl Desk<'_, '_> {
    /// Gives the time of the next timer.
    fn fire_due(&mut self) -> Result<Option<Time>> {
        let now = self.tx.now;
        for approval in self.tx.due(now, PER_TRANSACTION)? {
            let approval = self.aged(approval)?;
            if approval.is_pending() {
                self.tx.changes.wants_reading |= approval.waits_on_silence(now);
                self.tx.reschedule(&approval)?;
            }
        }
        Ok(self.tx.next_wake()?)
    }

    /// Looks again at the requests that wait for a messenger to be read past their deadline.
    pub fn settle_overdue(&mut self) -> Result<()> {
        let now = self.tx.now;
        self.tx.overdue(now)?.into_iter().try_for_each(|approval| self.aged(approval).map(drop))
    }
}
