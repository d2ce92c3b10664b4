//! What the metrics read. No query here grows with the number of closed requests.

use crate::store::Db;
use crate::store::driver::{Result, params};
use crate::time::Time;

/// One channel's part of the outbox.
#[derive(Debug, Clone, Copy, Default)]
pub struct Outbox {
    /// The time of the event that has waited longest to be shown.
    pub behind_since: Option<Time>,
    /// Sends and edits whose last attempt failed, and that will be tried again.
    pub retrying: i64,
}

impl Db {
    /// How many requests are open, and when the oldest was made.
    pub fn open_requests(&mut self) -> Result<(i64, Option<Time>)> {
        let count = self.int("SELECT COUNT(*) FROM approvals WHERE status = 'pending'", &[])?;
        let oldest = "SELECT created_at FROM approvals WHERE status = 'pending' ORDER BY number LIMIT 1";
        Ok((count.unwrap_or(0), self.int(oldest, &[])?.map(Time)))
    }

    pub fn outbox(&mut self, channel: &str) -> Result<Outbox> {
        let sql = "SELECT MIN((SELECT at FROM audit WHERE approval = deliveries.approval ORDER BY seq DESC LIMIT 1)),
                COUNT(NULLIF(attempts, 0))
            FROM deliveries WHERE channel = $1 AND shown < wanted";
        let found = self.one(sql, params![channel], |row| {
            Ok(Outbox { behind_since: row.optional_int(0)?.map(Time), retrying: row.int(1)? })
        });
        Ok(found?.unwrap_or_default())
    }

    /// How many deliveries each channel has given up.
    pub fn failures(&mut self) -> Result<Vec<(String, i64)>> {
        let sql = "SELECT channel, COUNT(*) FROM deliveries WHERE state = 'failed' GROUP BY channel";
        self.all(sql, &[], |row| Ok((row.text(0)?.to_owned(), row.int(1)?)))
    }

    /// When a poll of this channel last succeeded.
    pub fn last_poll(&mut self, channel: &str) -> Result<Option<Time>> {
        Ok(self.int("SELECT MAX(polled_at) FROM bots WHERE channel = $1", params![channel])?.map(Time))
    }
}
