//! The one message that stands for a chat's backlog in a storm.
//!
//! Its row stays in the outbox, with work, for as long as the storm lasts, so a restart picks it up.

use std::time::Duration;

use signoff_channels::{Error as Fault, Message, Messenger, Target};

use super::call::Done;
use super::outcome::LONGEST_PAUSE;
use crate::approval::Audience;
use crate::card::{Backlog, Cards, Note};
use crate::kernel::{Desk, Result};
use crate::store::{self, Content, Db, Delivery, NewDelivery, Queue};

/// Each edit takes the place of a card.
const REFRESH: Duration = Duration::from_secs(15);

/// Puts a summary where this unsent card is to go.
pub(super) fn open(desk: &mut Desk, card: Delivery) -> Result<()> {
    let Delivery { lane, thread, audience, .. } = card;
    let content = Content::Note { note: Note::Backlog(Backlog::default()), reply_to: None };
    desk.tx.enqueue(NewDelivery { approval: None, lane, thread, audience, content, queue: Queue::Summary })?;
    Ok(())
}

/// What the summary should say now.
pub(super) fn count(db: &mut Db, row: &Delivery) -> store::Result<Backlog> {
    Ok(Backlog::new(db.open_by_tool(&row.lane)?, db.unsent_cards(&row.lane)?.0, row.audience == Audience::Staff))
}

fn content(backlog: &Backlog) -> Content {
    Content::Note { note: Note::Backlog(backlog.clone()), reply_to: None }
}

pub(super) async fn show(
    row: &Delivery,
    backlog: &Backlog,
    (messenger, bot): (&dyn Messenger, &str),
    to: &Target,
    cards: &Cards,
) -> std::result::Result<Done, Fault> {
    let text = cards.note(&Note::Backlog(backlog.clone()), None);
    let message = Message { text, key: format!("{}-{}", row.nonce, row.wanted), ..Message::default() };
    match row.message_id {
        None if backlog.is_gone() => Ok(Done::Nothing { payload: row.payload }),
        None => messenger.send(to, &message).await.map(|message_id| Done::Sent { message_id, whole: true }),
        Some(_) if row.bot.as_deref() != Some(bot) => Err(Fault::NotEditable),
        Some(_) if row.content == content(backlog) => Ok(Done::Nothing { payload: row.payload }),
        Some(message_id) => messenger.edit(to, message_id, &message).await.map(|()| Done::Edited),
    }
}

pub(super) fn record(
    desk: &mut Desk,
    mut row: Delivery,
    backlog: &Backlog,
    outcome: &std::result::Result<Done, Fault>,
    bot: &str,
) -> Result<()> {
    let now = desk.tx.now;
    match outcome {
        Ok(done) => {
            if let Done::Sent { message_id, .. } = done {
                (row.bot, row.message_id) = (Some(bot.to_owned()), Some(*message_id));
            }
            row.mark_sent(now);
            row.content = content(backlog);
        }
        Err(fault) if row.retry_after(fault, LONGEST_PAUSE, now) => return Ok(desk.tx.save_delivery(&row)?),
        // Someone deleted it, say. The next round posts another.
        Err(_) => row.message_id = None,
    }
    (row.wanted, row.due_at) = (row.wanted + 1, now + REFRESH);
    if backlog.is_gone() {
        row.shown = row.wanted;
    }
    Ok(desk.tx.save_delivery(&row)?)
}
