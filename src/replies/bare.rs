//! A yes or no that names no request, in a private chat.
//!
//! It must work for someone who never types anything else, and must never hit the wrong request.

use std::time::Duration;

use signoff_channels::Incoming;

use super::speaker::{Held, Speaker};
use super::text::{Verdict, written_between};
use crate::card::Purpose;
use crate::kernel::Result;
use crate::store::{Delivery, DeliveryState};
use crate::time::{MINUTE, SECOND, Time};

/// Within this of their own answer, another bare one may be a repeat of it.
const ECHO: Duration = Duration::from_secs(3);
const READ_AT_ONCE: Duration = Duration::from_millis(1500);

impl Speaker<'_, '_, '_> {
    pub fn answered_bare(&mut self, message: &Incoming, verdict: Verdict) -> Result<()> {
        let now = self.desk.tx.now;
        let (earliest, latest) = written_between(message, now);
        // Read at once, it was written just now. Of one read later we know only the second, and assume the worst.
        let written = if now.since(earliest) <= READ_AT_ONCE { latest } else { earliest };

        let mut recent = self.held_since(earliest - MINUTE)?;
        if let Some(asked) = self.question_answered(message, written, &recent)? {
            return self.decide(message, asked, verdict);
        }
        let precedes = |card: &Delivery| {
            card.bot.as_deref() == Some(self.bot) && card.message_id.is_some_and(|id| id < message.message_id)
        };
        let rivals: Vec<usize> =
            (0..recent.len()).filter(|index| !self.answered_long_before(&recent[*index], written)).collect();
        if let [only] = rivals[..]
            && recent[only].cards.iter().any(precedes)
        {
            return self.decide(message, recent.swap_remove(only), verdict);
        }

        self.note_unusable(&mut recent)?;
        recent.retain(|held| self.is_awaited(&held.approval));
        match recent.first() {
            Some(most_urgent) => self.ask_about(most_urgent, recent.len() - 1),
            None => self.tell_how_the_last_ended(message),
        }
    }

    fn answered_long_before(&self, held: &Held, written: Time) -> bool {
        self.own_vote(&held.approval).is_some_and(|vote| vote.at + ECHO <= written)
    }

    /// The request of our question, if that is the last card before this message and had time to be read.
    fn question_answered(&mut self, message: &Incoming, written: Time, recent: &[Held]) -> Result<Option<Held>> {
        let Some(question) = self.desk.tx.card_before(self.bot, &self.lane.chat, message.message_id)? else {
            return Ok(None);
        };
        let Some(number) = question.approval.filter(|_| question.is_question()) else { return Ok(None) };
        let had_time = question.sent_at.is_some_and(|sent_at| sent_at + SECOND <= written);
        let unplaced_card = |card: &Delivery| card.message_id.is_none() && card.may_have_arrived();
        if !had_time || recent.iter().flat_map(|held| &held.cards).any(unplaced_card) {
            return Ok(None);
        }
        // A question takes one answer.
        self.desk.tx.close_question(question.id)?;
        let asked = self.held(number)?;
        Ok(Some(asked).filter(|asked| !self.answered_long_before(asked, written)))
    }

    fn ask_about(&mut self, held: &Held, more: usize) -> Result<()> {
        let is_on_its_way = |card: &Delivery| card.state == DeliveryState::Queued && card.is_question();
        match held.cards.first() {
            Some(card) if !held.cards.iter().any(is_on_its_way) => {
                self.desk.show_again(card, &held.approval, Purpose::Question { more })
            }
            _ => Ok(()),
        }
    }
}
