//! A press on a card's button.

use std::sync::Arc;

use signoff_channels::Tap;

use super::speaker::{Held, Speaker};
use crate::approval::{Approval, Choice};
use crate::card::{Note, Press, Shown, Subject};
use crate::delivery::BotLine;
use crate::kernel::{Address, Kernel, Result};
use crate::store::Queue;

/// The answer to a tap, shown once its vote is on disk.
pub(super) struct Toast {
    text: String,
    /// Sent as a message if the toast comes too late to be shown.
    fallback: Option<(Address, Note, Approval)>,
}

impl Speaker<'_, '_, '_> {
    pub fn tapped(&mut self, tap: &Tap) -> Result<Option<Toast>> {
        let press = tap.data.parse::<Press>().ok();
        let known = press.as_ref().map(|press| self.desk.tx.approval_by_id(&press.request_id)).transpose()?.flatten();
        let (Some(press), Some(approval)) = (press, known) else {
            let text = self.desk.settings.cards.toast(&Note::NothingOpen, None);
            return Ok(tap.receipt.is_some().then_some(Toast { text, fallback: None }));
        };
        let mut held = self.held(approval.number)?;
        if let Some(message_id) = tap.message_id {
            self.learn_copy(&mut held, message_id, press.choice)?;
        }
        let note = self.vote(&mut held, press.choice, None)?;

        // A chat that holds no card of this request is told nothing about it.
        let about = Some(&held).filter(|held| !held.cards.is_empty());
        let address = self.address(about, tap.message_id);
        if tap.receipt.is_none() {
            self.desk.send_note(address, note, about.map(|held| &held.approval))?;
            return Ok(None);
        }
        let subject =
            about.map(|held| Subject { approval: &held.approval, audience: held.audience(), world: self.desk.world() });
        let text = self.desk.settings.cards.toast(&note, subject);
        Ok(Some(Toast { text, fallback: about.map(|held| (address, note, held.approval.clone())) }))
    }

    /// A tap proves that a card arrived even if the reply to our send did not, and gives its id for closing it.
    fn learn_copy(&mut self, held: &mut Held, message_id: i64, choice: Choice) -> Result<()> {
        let Some(first) = held.cards.first() else { return Ok(()) };
        if self.desk.tx.card_by_message(self.bot, &self.lane.chat, message_id)?.is_some() {
            return Ok(());
        }
        let mut copy = match held.cards.iter().find(|card| card.message_id.is_none()) {
            Some(unconfirmed) => unconfirmed.clone(),
            None => self.desk.copy_of(first)?,
        };
        // A card is first sent with Approve only if it holds the whole payload.
        let overflows = held
            .cards
            .iter()
            .any(|card| card.message_id.is_some() && (card.parts_sent > 0 || card.payload != Shown::Whole));
        if choice != Choice::Deny && !overflows {
            copy.payload = Shown::Whole;
        }
        copy.mark_sent(self.desk.tx.now);
        (copy.bot, copy.message_id, copy.shown, copy.queue) =
            (Some(self.bot.to_owned()), Some(message_id), 0, Queue::Edits);
        self.desk.tx.save_delivery(&copy)?;
        held.cards.push(copy);
        Ok(())
    }
}

impl Toast {
    pub async fn show(self, kernel: Kernel, line: Arc<BotLine>, tap: Tap) {
        let Err(error) = line.messenger.acknowledge(&tap, &self.text).await else { return };
        tracing::debug!(channel = line.channel, %error, "a tap could not be answered in place");
        if let Some((address, note, approval)) = self.fallback {
            drop(kernel.write(move |desk| desk.send_note(address, note, Some(&approval))).await);
        }
    }
}
