//! Finds the rows of a period with no index on time, which every write would pay for.
//!
//! Keys grow with time except where the clock was set back. The store adds up those setbacks, and widens each search
//! by as much, so that no row is missed.

use std::ops::Range;
use std::time::Duration;

use super::driver::{Result, params};
use super::{Db, Tx};
use crate::time::{SECOND, Time};

const SETBACK: &str = "clock_setback_millis";

/// Time stands still over a small step back, such as that between two replicas' readings of one clock.
pub(super) fn steady(now: Time, last_event_at: Time) -> Time {
    if last_event_at.since(now) <= SECOND { now.max(last_event_at) } else { now }
}

impl Db {
    /// Holds the number of every request that was made in the period, and perhaps of others.
    pub(super) fn numbers_within(&mut self, since: Option<Time>, until: Option<Time>) -> Result<Range<i64>> {
        self.keys_within(["approvals", "number", "created_at"], since, until)
    }

    /// The same for the log.
    pub(super) fn seqs_within(&mut self, since: Option<Time>, until: Option<Time>) -> Result<Range<i64>> {
        self.keys_within(["audit", "seq", "at"], since, until)
    }

    /// The number of the first request whose first event is this one or a later one.
    pub(super) fn first_opened_from(&mut self, seq: i64) -> Result<i64> {
        let end = self.end_of("approvals", "number")?;
        self.first_reaching("SELECT seq FROM audit WHERE approval >= $1 ORDER BY approval, seq LIMIT 1", end, seq)
    }

    fn keys_within(&mut self, names: [&str; 3], since: Option<Time>, until: Option<Time>) -> Result<Range<i64>> {
        let ([table, key, time], mut keys) = (names, 1..i64::MAX);
        if since.is_none() && until.is_none() {
            return Ok(keys);
        }
        // In this order, so that the setback covers every row before the end.
        let (end, setback) = (self.end_of(table, key)?, Duration::from_millis(self.setback()?));
        let time_of = format!("SELECT {time} FROM {table} WHERE {key} >= $1 ORDER BY {key} LIMIT 1");
        if let Some(since) = since {
            keys.start = self.first_reaching(&time_of, end, (since - setback).0)?;
        }
        if let Some(until) = until {
            keys.end = self.first_reaching(&time_of, end, (until + setback).0)?;
        }
        Ok(keys)
    }

    fn end_of(&mut self, table: &str, key: &str) -> Result<i64> {
        Ok(self.int(&format!("SELECT MAX({key}) FROM {table}"), &[])?.unwrap_or(0) + 1)
    }

    /// By halving, a key at which `value_of` is at least `target` and just before which it is not; else `end`.
    fn first_reaching(&mut self, value_of: &str, end: i64, target: i64) -> Result<i64> {
        let (mut low, mut high) = (1, end);
        while low < high {
            let middle = low.midpoint(high);
            match self.int(value_of, params![middle])? {
                Some(value) if value < target => low = middle + 1,
                _ => high = middle,
            }
        }
        Ok(low)
    }

    fn setback(&mut self) -> Result<u64> {
        Ok(self.setting(SETBACK)?.unwrap_or(0))
    }
}

impl Tx<'_> {
    /// Comes with each new event.
    pub(super) fn note_time(&mut self) -> Result<()> {
        let before = std::mem::replace(&mut self.last_event_at, self.now);
        if before <= self.now {
            return Ok(());
        }
        let total = self.setback()?.saturating_add(before.0.abs_diff(self.now.0));
        self.set_setting(SETBACK, &total)
    }
}
