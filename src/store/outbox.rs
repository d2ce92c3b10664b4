//! The outbox: what is to be sent or edited, and how each attempt went.

use super::driver::{Param, Result, Row, params};
use super::{Content, Db, Delivery, DeliveryState, Lane, NewDelivery, Queue, Tx};
use crate::approval::{Approval, Severity};
use crate::card::{Note, Purpose};
use crate::time::Time;

const SELECT: &str =
    "SELECT id, approval, channel, chat, thread, audience, content, nonce, token, queue, state, wanted,
    shown, due_at, attempts, error, bot, message_id, parts_sent, payload, sent_at, closed_at, urgency FROM deliveries";

/// Times stay below this, so a severity put above them sorts first.
const SEVERITY_STEP: i64 = 1 << 50;
/// Among replies, cards and alerts wait for the answers to people who have just written.
const AFTER_ANSWERS: i64 = 1;

fn read(row: &dyn Row) -> Result<Delivery> {
    Ok(Delivery {
        id: row.int(0)?,
        approval: row.optional_int(1)?,
        lane: Lane { channel: row.text(2)?.to_owned(), chat: row.text(3)?.to_owned() },
        thread: row.optional_int(4)?,
        audience: row.parsed(5)?,
        content: row.json(6)?,
        nonce: row.text(7)?.to_owned(),
        token: row.optional_string(8)?,
        queue: row.parsed(9)?,
        state: row.parsed(10)?,
        wanted: row.int(11)?,
        shown: row.int(12)?,
        due_at: row.time(13)?,
        attempts: row.int(14)?,
        error: row.optional_string(15)?,
        bot: row.optional_string(16)?,
        message_id: row.optional_int(17)?,
        parts_sent: row.int(18)?,
        payload: row.parsed(19)?,
        sent_at: row.optional_int(20)?.map(Time),
        closed_at: row.time(21)?,
        urgency: row.int(22)?,
    })
}

impl Db {
    pub(super) fn deliveries_where(&mut self, condition: &str, params: &[Param]) -> Result<Vec<Delivery>> {
        self.all(&format!("{SELECT} WHERE {condition}"), params, read)
    }

    pub fn delivery(&mut self, id: i64) -> Result<Option<Delivery>> {
        Ok(self.deliveries_where("id = $1", params![id])?.pop())
    }

    pub fn deliveries_of(&mut self, approval: i64) -> Result<Vec<Delivery>> {
        self.deliveries_where("approval = $1 ORDER BY id", params![approval])
    }

    /// The cards, notices and webhook events that were given up on, newest first.
    pub fn failed_deliveries(&mut self, limit: i64) -> Result<Vec<Delivery>> {
        self.deliveries_where("state = 'failed' AND kind <> 'note' ORDER BY id DESC LIMIT $1", params![limit])
    }

    pub fn lanes_with_work(&mut self) -> Result<Vec<Lane>> {
        let sql = "SELECT DISTINCT channel, chat FROM deliveries WHERE shown < wanted";
        self.all(sql, &[], |row| Ok(Lane { channel: row.text(0)?.to_owned(), chat: row.text(1)?.to_owned() }))
    }

    /// The first delivery of a queue that is due. A request's webhook events wait for its earlier ones.
    pub fn next_in(&mut self, lane: &Lane, queue: Queue, now: Time) -> Result<Option<Delivery>> {
        let condition = "channel = $1 AND chat = $2 AND queue = $3 AND shown < wanted AND due_at <= $4
            AND (kind <> 'webhook' OR NOT EXISTS (SELECT 1 FROM deliveries earlier
                WHERE earlier.approval = deliveries.approval AND earlier.id < deliveries.id
                    AND '' || earlier.channel = deliveries.channel AND earlier.state = 'queued'))
            ORDER BY urgency, id LIMIT 1";
        Ok(self.deliveries_where(condition, params![&lane.channel, &lane.chat, <&str>::from(queue), now])?.pop())
    }

    /// The first new card of high severity, among the agents that have at most `most` of them unsent.
    pub fn next_urgent_card(&mut self, lane: &Lane, most: i64, now: Time) -> Result<Option<Delivery>> {
        let urgent = "channel = $1 AND chat = $2 AND queue = 'cards' AND shown < wanted AND urgency < $3";
        let condition = format!(
            "{urgent} AND due_at <= $4
                AND token IN (SELECT token FROM deliveries WHERE {urgent} GROUP BY token HAVING COUNT(*) <= $5)
             ORDER BY urgency, id LIMIT 1"
        );
        Ok(self.deliveries_where(&condition, params![&lane.channel, &lane.chat, SEVERITY_STEP, now, most])?.pop())
    }

    /// How many new cards wait, and the first of their deadlines.
    pub fn unsent_cards(&mut self, lane: &Lane) -> Result<(i64, Time)> {
        let sql = "SELECT COUNT(*), MIN(urgency % $1) FROM deliveries
            WHERE channel = $2 AND chat = $3 AND queue = 'cards' AND shown < wanted";
        let read = |row: &dyn Row| Ok((row.int(0)?, row.optional_int(1)?.map_or(Time::NEVER, Time)));
        Ok(self.one(sql, params![SEVERITY_STEP, &lane.channel, &lane.chat], read)?.unwrap_or((0, Time::NEVER)))
    }

    /// The most urgent new card of the agent whose name follows `token`, round and round.
    pub fn next_card_after(&mut self, lane: &Lane, token: &str, now: Time) -> Result<Option<Delivery>> {
        let condition = "channel = $1 AND chat = $2 AND queue = 'cards' AND shown < wanted AND due_at <= $3
            ORDER BY token <= $4, token, urgency, id LIMIT 1";
        Ok(self.deliveries_where(condition, params![&lane.channel, &lane.chat, now, token])?.pop())
    }

    /// When the lane's earliest retry after `now` falls due.
    pub fn next_retry(&mut self, lane: &Lane, now: Time) -> Result<Option<Time>> {
        let sql =
            "SELECT MIN(due_at) FROM deliveries WHERE channel = $1 AND chat = $2 AND shown < wanted AND due_at > $3";
        Ok(self.int(sql, params![&lane.channel, &lane.chat, now])?.map(Time))
    }

    pub fn queue_length(&mut self, lane: &Lane, queue: Queue) -> Result<i64> {
        let sql = "SELECT COUNT(*) FROM deliveries WHERE channel = $1 AND chat = $2 AND queue = $3 AND shown < wanted";
        Ok(self.int(sql, params![&lane.channel, &lane.chat, <&str>::from(queue)])?.unwrap_or(0))
    }

    pub fn backlog(&mut self, channel: &str) -> Result<i64> {
        let sql = "SELECT COUNT(*) FROM deliveries WHERE channel = $1 AND shown < wanted";
        Ok(self.int(sql, params![channel])?.unwrap_or(0))
    }
}

impl Tx<'_> {
    pub fn enqueue(&mut self, new: NewDelivery) -> Result<i64> {
        self.known.undelivered = None;
        let request = new.approval.map(|approval| &*approval.request);
        let urgency = match request {
            Some(request) if new.queue == Queue::Cards => {
                // A reminder waits for every card that nobody has seen yet.
                let reminder =
                    if new.content == Content::Card(Purpose::Reminder) { Severity::High as i64 + 1 } else { 0 };
                (reminder + Severity::High as i64 - request.terms.severity as i64) * SEVERITY_STEP
                    + request.expires_at().0
            }
            Some(_) if matches!(new.content, Content::Note { reply_to: None, .. }) => AFTER_ANSWERS,
            _ => 0,
        };
        let closed_at = new.approval.and_then(Approval::closed_at);
        let id = self.int("SELECT MAX(id) FROM deliveries", &[])?.unwrap_or(0) + 1;
        self.change(
            "INSERT INTO deliveries (id, approval, channel, chat, thread, kind, audience, content, nonce, code, token,
                 queue, urgency, closed_at, state, wanted, shown, due_at, attempts, parts_sent, payload)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, 'queued', 1, 0, 0, 0, 0, 'following')",
            params![
                id,
                new.approval.map(|approval| approval.number),
                &new.lane.channel,
                &new.lane.chat,
                new.thread,
                <&str>::from(&new.content),
                <&str>::from(new.audience),
                &serde_json::to_string(&new.content)?,
                &crate::random_hex::<12>(),
                request.map(|request| request.code.as_str()),
                request.map(|request| request.requested_by.as_str()),
                <&str>::from(new.queue),
                urgency,
                closed_at.unwrap_or(Time::NEVER),
            ],
        )?;
        self.changes.lanes.insert(new.lane);
        Ok(id)
    }

    /// Changes a delivery as it is stored now, which may differ from when its attempt began.
    pub fn change_delivery(&mut self, id: i64, change: impl FnOnce(&mut Delivery)) -> Result<()> {
        let Some(mut row) = self.delivery(id)? else { return Ok(()) };
        change(&mut row);
        self.save_delivery(&row)
    }

    /// Makes our question a plain card, so that no bare answer is taken for an answer to it.
    pub fn close_question(&mut self, id: i64) -> Result<()> {
        self.change_delivery(id, |row| row.content = Content::Card(Purpose::Card))
    }

    pub fn save_delivery(&mut self, row: &Delivery) -> Result<()> {
        let finished = matches!(row.state, DeliveryState::Failed | DeliveryState::Skipped);
        let shown = if finished { row.wanted } else { row.shown };
        // Whoever asked for a test reads why it failed, and deletes it.
        let is_failed_test =
            row.state == DeliveryState::Failed && matches!(row.content, Content::Note { note: Note::Test, .. });
        if shown < row.wanted {
            self.changes.lanes.insert(row.lane.clone());
        } else if row.is_note() && !is_failed_test {
            return self.change("DELETE FROM deliveries WHERE id = $1", params![row.id]);
        }
        self.change(
            "UPDATE deliveries SET chat = $2, content = $3, queue = $4, state = $5, wanted = $6, shown = $7, due_at = $8,
                 attempts = $9, error = $10, bot = $11, message_id = $12, parts_sent = $13, payload = $14,
                 sent_at = $15, closed_at = $16, urgency = $17
             WHERE id = $1",
            params![
                row.id,
                &row.lane.chat,
                &serde_json::to_string(&row.content)?,
                <&str>::from(row.queue),
                <&str>::from(row.state),
                row.wanted,
                shown,
                row.due_at,
                row.attempts,
                &row.error,
                &row.bot,
                row.message_id,
                row.parts_sent,
                <&str>::from(row.payload),
                row.sent_at,
                row.closed_at,
                match row.queue {
                    Queue::Cards => row.urgency,
                    Queue::Replies => row.urgency.min(AFTER_ANSWERS),
                    Queue::Edits | Queue::Summary => 0,
                },
            ],
        )
    }

    /// Ids are used again, so the nonce says which row is meant.
    pub fn forget_delivery(&mut self, id: i64, nonce: &str) -> Result<()> {
        self.execute("DELETE FROM deliveries WHERE id = $1 AND nonce = $2", params![id, nonce]).map(drop)
    }

    /// Sends what is still unsent to the chat's new id.
    pub fn redirect(&mut self, from: &str, to: &str) -> Result<()> {
        for mut row in self.deliveries_where("chat = $1 AND shown < wanted AND state = 'queued'", params![from])? {
            row.lane.chat = to.to_owned();
            // In the new chat that id is some other message.
            if let Content::Note { reply_to, .. } = &mut row.content {
                *reply_to = None;
            }
            self.save_delivery(&row)?;
        }
        Ok(())
    }
}
