//! The one call to a messenger that a delivery needs next.

use std::sync::Arc;

use signoff_channels::{Error as Fault, Message, Messenger, Target};

use super::{sealed, summary};
use crate::approval::{Approval, Directory};
use crate::card::{Backlog, Note, Overflow, Purpose, Shown, Subject};
use crate::kernel::Settings;
use crate::store::{self, Content, Db, Delivery, Queue};
use crate::time::Time;

/// A delivery with all that is needed to draw it. Its request is at least as new as its `wanted`.
pub(super) struct Job {
    pub row: Delivery,
    approval: Option<Approval>,
    directory: Arc<Directory>,
    /// What a storm's summary is to say.
    pub backlog: Option<Backlog>,
    /// The id of our unanswered question, if this is the first card to follow it.
    pub open_question: Option<i64>,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Done {
    /// `whole` unless the payload has yet to follow.
    Sent {
        message_id: i64,
        whole: bool,
    },
    /// One more piece of the payload, after which it stands as `payload`.
    SentPart {
        payload: Shown,
    },
    Edited,
    /// No call was needed. The payload stands as `payload`.
    Nothing {
        payload: Shown,
    },
}

impl Job {
    pub fn load(db: &mut Db, row: Delivery, bot: &str) -> store::Result<Self> {
        let approval = row.approval.map(|number| db.approval(number)).transpose()?.flatten();
        let backlog = (row.queue == Queue::Summary).then(|| summary::count(db, &row)).transpose()?;
        let last_card = row.is_new_card().then(|| db.card_before(bot, &row.lane.chat, i64::MAX)).transpose()?.flatten();
        let open_question = last_card.filter(Delivery::is_question).map(|question| question.id);
        Ok(Self { row, approval, directory: db.directory()?, backlog, open_question })
    }

    pub async fn call(
        &self,
        messenger: &dyn Messenger,
        to: &Target,
        bot: &str,
        settings: &Settings,
        now: Time,
    ) -> Result<Done, Fault> {
        if let Some(backlog) = &self.backlog {
            return summary::show(&self.row, backlog, (messenger, bot), to, &settings.cards).await;
        }
        let world = settings.world(now, &self.directory);
        let subject = self.approval.as_ref().map(|approval| Subject { approval, audience: self.row.audience, world });
        let (note, reply_to) = match (&self.row.content, subject) {
            (Content::Card(purpose), Some(subject)) => {
                return self.card(messenger, to, bot, settings, subject, *purpose).await;
            }
            (Content::Note { note, reply_to }, _) => (note, *reply_to),
            (Content::Notice, _) => (&Note::PassedToOperator, None),
            (Content::Card(_) | Content::Webhook { .. }, _) => return Err(Fault::Unsupported),
        };
        let opened = sealed::open(note, &settings.config, &self.row.lane.channel);
        let message = Message {
            text: settings.cards.note(opened.as_ref().unwrap_or(note), subject),
            reply_to,
            key: self.row.nonce.clone(),
            ..Message::default()
        };
        messenger.send(to, &message).await.map(|message_id| Done::Sent { message_id, whole: true })
    }

    async fn card(
        &self,
        messenger: &dyn Messenger,
        to: &Target,
        bot: &str,
        settings: &Settings,
        subject: Subject<'_>,
        purpose: Purpose,
    ) -> Result<Done, Fault> {
        let row = &self.row;
        let open = subject.approval.is_pending();
        let card = settings.cards.card(subject, purpose, row.payload, &|text| messenger.fits(text));
        let mut message = Message { text: card.text, buttons: card.buttons, reply_to: None, key: row.nonce.clone() };
        let Some(message_id) = row.message_id else {
            // The deadline may have passed a moment before its timer fires.
            if !open || subject.world.now >= subject.approval.request.expires_at() {
                return Ok(Done::Nothing { payload: row.payload });
            }
            let whole = matches!(card.overflow, Overflow::None);
            return messenger.send(to, &message).await.map(|message_id| Done::Sent { message_id, whole });
        };
        // Under another bot the same id is some other message.
        if row.bot.as_deref() != Some(bot) {
            return Err(Fault::NotEditable);
        }
        if open && row.payload == Shown::Following {
            return self.next_part(messenger, to, card.overflow).await;
        }
        message.key = format!("{}-edit-{}", row.nonce, row.wanted);
        messenger.edit(to, message_id, &message).await.map(|()| Done::Edited)
    }

    async fn next_part(&self, messenger: &dyn Messenger, to: &Target, overflow: Overflow) -> Result<Done, Fault> {
        let (row, index) = (&self.row, self.row.parts_sent.unsigned_abs() as usize);
        let sent = match overflow {
            Overflow::Messages(mut parts) if index < parts.len() => {
                let payload = if index + 1 == parts.len() { Shown::Whole } else { Shown::Following };
                let key = format!("{}-part-{index}", row.nonce);
                let part =
                    Message { text: parts.swap_remove(index), reply_to: row.message_id, key, ..Message::default() };
                messenger.send(to, &part).await.map(|_| payload)
            }
            Overflow::File { name, content } => messenger.send_file(to, &name, content).await.map(|()| Shown::Whole),
            Overflow::None if index == 0 => return Ok(Done::Nothing { payload: Shown::Whole }),
            // The templates changed in mid-send, so what arrived cannot be vouched for.
            Overflow::None | Overflow::Messages(_) => return Ok(Done::Nothing { payload: Shown::Failed }),
        };
        match sent {
            Err(Fault::Permanent(_) | Fault::Unsupported) => Ok(Done::SentPart { payload: Shown::Failed }),
            sent => sent.map(|payload| Done::SentPart { payload }),
        }
    }
}
