//! A row of the outbox: one thing to send to one recipient.

use serde::{Deserialize, Serialize};

use crate::approval::{Approval, Audience, PublicEvent};
use crate::card::{Note, Purpose, Shown};
use crate::time::Time;

/// One recipient of one channel. Its deliveries go out one at a time.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lane {
    pub channel: String,
    /// A chat's identity; for a webhook, one of a few numbers, so that posts can overlap.
    pub chat: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Content {
    Card(Purpose),
    /// Tells the end user that an operator decides.
    Notice,
    /// Forgotten once sent.
    Note {
        note: Note,
        reply_to: Option<i64>,
    },
    Webhook {
        event: PublicEvent,
        seq: i64,
    },
}

/// The queues of a lane, which take turns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Queue {
    /// What a person is waiting for right now, in order.
    Replies,
    /// New cards, by severity and then deadline.
    Cards,
    Edits,
    /// In a storm, the one note that counts what waits.
    Summary,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, utoipa::ToSchema, strum::IntoStaticStr, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DeliveryState {
    Queued,
    Sent,
    Failed,
    Skipped,
}

pub struct NewDelivery<'a> {
    pub approval: Option<&'a Approval>,
    pub lane: Lane,
    pub thread: Option<i64>,
    pub audience: Audience,
    pub content: Content,
    pub queue: Queue,
}

#[derive(Debug, Clone)]
pub struct Delivery {
    pub id: i64,
    pub approval: Option<i64>,
    pub lane: Lane,
    pub thread: Option<i64>,
    pub audience: Audience,
    pub content: Content,
    /// Random; lets a service drop the repeat of a send whose reply was lost.
    pub nonce: String,
    /// The agent token that made the request.
    pub token: Option<String>,
    pub queue: Queue,
    pub state: DeliveryState,
    pub wanted: i64,
    pub shown: i64,
    pub due_at: Time,
    /// Failed attempts since the last success.
    pub attempts: i64,
    pub error: Option<String>,
    pub bot: Option<String>,
    pub message_id: Option<i64>,
    pub parts_sent: i64,
    pub payload: Shown,
    /// When the whole of it had arrived, or else the first message.
    pub sent_at: Option<Time>,
    /// When its request closed, else [`Time::NEVER`].
    pub closed_at: Time,
    pub urgency: i64,
}

impl Delivery {
    pub fn is_card(&self) -> bool {
        matches!(self.content, Content::Card(_))
    }

    pub fn is_new_card(&self) -> bool {
        self.is_card() && self.message_id.is_none()
    }

    pub fn is_question(&self) -> bool {
        matches!(self.content, Content::Card(Purpose::Question { .. }))
    }

    pub fn is_note(&self) -> bool {
        matches!(self.content, Content::Note { .. })
    }

    /// A send that failed for a passing reason may still have arrived.
    pub fn may_have_arrived(&self) -> bool {
        self.state == DeliveryState::Sent || self.state != DeliveryState::Failed && self.attempts > 0
    }
}
