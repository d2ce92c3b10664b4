//! How far each bot has been read, and how each channel is doing.

use super::driver::{Result, params};
use super::{Db, Tx};
use crate::time::{DAY, Time};

/// Kept per bot rather than per channel, since another bot's position could erase this one's updates.
#[derive(Debug, Clone)]
pub struct Reading {
    pub channel: String,
    pub position: String,
    pub polled_at: Time,
    /// Everything written before this has been read. It moves only while a deadline waits for it.
    pub read_until: Time,
    /// Something written before this may have been missed.
    pub gap_at: Time,
}

#[derive(Debug, Clone)]
pub struct Health {
    pub error: Option<String>,
    /// When it last went from working to failing, or back.
    pub since: Time,
    pub checked_at: Time,
}

impl Db {
    pub fn reading(&mut self, bot: &str) -> Result<Option<Reading>> {
        self.one(
            "SELECT channel, position, polled_at, read_until, gap_at FROM bots WHERE bot = $1",
            params![bot],
            |row| {
                Ok(Reading {
                    channel: row.text(0)?.to_owned(),
                    position: row.text(1)?.to_owned(),
                    polled_at: row.time(2)?,
                    read_until: row.time(3)?,
                    gap_at: row.time(4)?,
                })
            },
        )
    }

    /// The names under which bots were last read.
    pub fn read_channels(&mut self) -> Result<Vec<String>> {
        self.all("SELECT DISTINCT channel FROM bots", &[], |row| Ok(row.text(0)?.to_owned()))
    }

    pub fn health(&mut self, channel: &str) -> Result<Option<Health>> {
        self.one("SELECT error, since, checked_at FROM channel_health WHERE channel = $1", params![channel], |row| {
            Ok(Health { error: row.optional_string(0)?, since: row.time(1)?, checked_at: row.time(2)? })
        })
    }
}

impl Tx<'_> {
    pub fn save_reading(&mut self, bot: &str, reading: &Reading) -> Result<()> {
        let now = self.now;
        // No service replays further back, and Telegram may reuse an id after a week.
        self.change("DELETE FROM seen_updates WHERE at < $1", params![now - DAY * 6])?;
        self.change(
            "INSERT INTO bots (bot, channel, position, polled_at, read_until, gap_at) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (bot) DO UPDATE SET channel = $2, position = $3, polled_at = $4, read_until = $5, gap_at = $6",
            params![bot, &reading.channel, &reading.position, reading.polled_at, reading.read_until, reading.gap_at],
        )
    }

    pub fn set_gap(&mut self, channel: &str, at: Time) -> Result<()> {
        self.change("UPDATE bots SET gap_at = $2 WHERE channel = $1", params![channel, at])
    }

    /// Notes an update, and tells whether it is new.
    pub fn first_sight(&mut self, bot: &str, key: &str) -> Result<bool> {
        let (sql, now) =
            ("INSERT INTO seen_updates (bot, key, at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", self.now);
        Ok(self.execute(sql, params![bot, key, now])? == 1)
    }

    /// Keeps a bot's cards working after its channel got another name in the config.
    pub fn rename_channel(&mut self, from: &str, to: &str) -> Result<()> {
        self.change("UPDATE deliveries SET channel = $2 WHERE channel = $1", params![from, to])?;
        let lanes = self.lanes_with_work()?;
        self.changes.lanes.extend(lanes);
        Ok(())
    }

    pub fn set_health(&mut self, channel: &str, error: Option<&str>) -> Result<()> {
        let now = self.now;
        let unchanged = self.health(channel)?.filter(|known| known.error.is_some() == error.is_some());
        self.change(
            "INSERT INTO channel_health (channel, error, since, checked_at) VALUES ($1, $2, $3, $4)
             ON CONFLICT (channel) DO UPDATE SET error = $2, since = $3, checked_at = $4",
            params![channel, error, unchanged.map_or(now, |known| known.since), now],
        )
    }

    /// Makes a commit reach the disk, to learn whether one can.
    pub fn probe(&mut self) -> Result<()> {
        self.set_setting("probe", &crate::random_hex::<8>())
    }
}
