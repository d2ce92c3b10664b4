//! Finding the cards that a person's answer could mean.

use super::driver::{Result, params};
use super::{Db, Delivery, Lane};
use crate::approval::Severity;
use crate::card::Share;
use crate::time::Time;

impl Db {
    pub fn card_by_message(&mut self, bot: &str, chat: &str, message_id: i64) -> Result<Option<Delivery>> {
        let condition = "bot = $1 AND chat = $2 AND message_id = $3 AND '' || kind = 'card' LIMIT 1";
        Ok(self.deliveries_where(condition, params![bot, chat, message_id])?.pop())
    }

    /// The last card before a message, in the messenger's own order.
    pub fn card_before(&mut self, bot: &str, chat: &str, message_id: i64) -> Result<Option<Delivery>> {
        let condition =
            "bot = $1 AND chat = $2 AND message_id < $3 AND '' || kind = 'card' ORDER BY message_id DESC LIMIT 1";
        Ok(self.deliveries_where(condition, params![bot, chat, message_id])?.pop())
    }

    /// The cards of a chat, sent or not, whose requests were open at or after `time`.
    pub fn cards_open_since(&mut self, lane: &Lane, time: Time) -> Result<Vec<Delivery>> {
        let condition = "channel = $1 AND chat = $2 AND kind = 'card' AND closed_at >= $3";
        self.deliveries_where(condition, params![&lane.channel, &lane.chat, time])
    }

    pub fn cards_with_code(&mut self, lane: &Lane, code: &str, open_since: Time) -> Result<Vec<Delivery>> {
        let condition = "channel = $1 AND chat = $2 AND kind = 'card' AND closed_at >= $3 AND code = $4";
        self.deliveries_where(condition, params![&lane.channel, &lane.chat, open_since, code])
    }

    /// The card that closed last in a chat, or one that is still open.
    pub fn last_card(&mut self, lane: &Lane) -> Result<Option<Delivery>> {
        let condition =
            "channel = $1 AND chat = $2 AND kind = 'card' AND state = 'sent' ORDER BY closed_at DESC LIMIT 1";
        Ok(self.deliveries_where(condition, params![&lane.channel, &lane.chat])?.pop())
    }

    /// The open requests that have a card for this chat, sent or not. The most severe and numerous come first.
    pub fn open_by_tool(&mut self, lane: &Lane) -> Result<Vec<Share>> {
        let sql = "SELECT tool, severity, COUNT(*) FROM approvals WHERE number IN (SELECT approval FROM deliveries
                WHERE channel = $1 AND chat = $2 AND kind = 'card' AND closed_at = $3 AND state IN ('queued', 'sent'))
            GROUP BY tool, severity ORDER BY severity DESC, COUNT(*) DESC, tool";
        self.all(sql, params![&lane.channel, &lane.chat, Time::NEVER], |row| {
            let stored = row.int(1)?;
            let severity = [Severity::Low, Severity::Medium].into_iter().find(|known| *known as i64 == stored);
            Ok(Share {
                tool: row.text(0)?.to_owned(),
                severity: severity.unwrap_or(Severity::High),
                count: row.int(2)?,
            })
        })
    }

    pub fn has_open_card(&mut self, channel: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM deliveries
            WHERE channel = $1 AND kind = 'card' AND closed_at = 9223372036854775807 AND state <> 'failed' LIMIT 1";
        Ok(self.one(sql, params![channel], |_| Ok(()))?.is_some())
    }
}
