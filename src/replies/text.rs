//! A typed message: finding the request that it means, or the hint that it needs.

use std::collections::BTreeSet;
use std::time::Duration;

use signoff_channels::{Incoming, ReplyTo};

use super::speaker::{Held, Speaker};
use crate::answer::{self, Answer};
use crate::approval::Choice;
use crate::card::{Hint, Note, Shown, Waiting};
use crate::kernel::{Result, clean_comment};
use crate::store::{Delivery, DeliveryState, Queue};
use crate::time::{DAY, Time};

const LISTED: usize = 10;
/// How many unsent cards `/pending` moves to the front.
const PULLED: usize = 3;

/// A plain yes or no.
pub(super) struct Verdict {
    pub choice: Choice,
    pub comment: Option<String>,
}

impl Speaker<'_, '_, '_> {
    pub fn wrote(&mut self, message: &Incoming) -> Result<()> {
        // In a group «Начать» and «список» are ordinary words.
        let addressed = self.private || message.text.trim_start().starts_with('/');
        let answer = answer::parse(&message.text);
        let replied = match message.reply_to {
            Some(ReplyTo::Message(id)) => {
                self.desk.tx.card_by_message(self.bot, &self.lane.chat, id)?.and_then(|card| card.approval)
            }
            _ => None,
        };
        match (answer, replied) {
            (Answer::Start, _) if addressed => {
                let chat = (!self.private).then(|| self.chat.clone());
                self.answer(message, Note::Identity { you: self.identity.clone(), chat }, None)
            }
            (Answer::Pending, _) if addressed => self.list_waiting(message),
            (answer, Some(number)) => {
                let held = self.held(number)?;
                self.replied_to_card(message, answer, held)
            }
            (Answer::Vote { .. }, None) if message.reply_to.is_some() => self.hint_if_awaited(message, Hint::NotACard),
            (Answer::Vote { approved, code, comment }, None) => {
                let verdict = Verdict::new(approved, comment);
                match code.map(|code| self.by_code(&code)).transpose()? {
                    Some(Some(held)) => self.decide(message, held, verdict),
                    Some(None) => self.hint_if_awaited(message, Hint::UnknownCode),
                    None if self.private => self.answered_bare(message, verdict),
                    None => self.hint_if_awaited(message, Hint::NameTheRequest),
                }
            }
            (_, None) if self.private => self.hint_if_awaited(message, Hint::Unclear),
            (answer, None) => self.overheard(message, answer == Answer::Unclear),
        }
    }

    /// Words in a group that decide nothing. They get a hint only if they are nearly an answer to a named request,
    /// but whatever may be an objection keeps silence from counting as consent.
    fn overheard(&mut self, message: &Incoming, is_near_answer: bool) -> Result<()> {
        let mut meant = Vec::new();
        // Each once, since two copies of a request would overwrite each other's changes.
        for code in BTreeSet::from_iter(answer::codes(&message.text).take(LISTED)) {
            meant.extend(self.by_code(code)?.filter(|held| held.approval.is_pending()));
        }
        if is_near_answer && !meant.is_empty() {
            return self.hint(message, Hint::Unclear, meant);
        }
        // A reply may be under a piece of a payload, or under a copy that we do not know of.
        if is_near_answer || matches!(message.reply_to, Some(ReplyTo::Message(_))) {
            meant = self.held_since(Time::NEVER)?;
        }
        self.note_unusable(&mut meant)
    }

    fn replied_to_card(&mut self, message: &Incoming, answer: Answer, mut held: Held) -> Result<()> {
        let gave_reason = match answer {
            Answer::Vote { code: Some(code), .. } if code != held.approval.request.code => {
                let both = self.by_code(&code)?.into_iter().chain([held]).collect();
                return self.hint(message, Hint::CodeDisagrees, both);
            }
            Answer::Vote { approved: false, comment: Some(comment), .. } if self.add_reason(&mut held, &comment)? => {
                true
            }
            Answer::Vote { approved, comment, .. } => {
                return self.decide(message, held, Verdict::new(approved, comment));
            }
            _ => self.add_reason(&mut held, &message.text)?,
        };
        match gave_reason {
            true => self.answer(message, Note::ReasonSaved, Some(&held)),
            false if held.approval.is_pending() => self.hint(message, Hint::Unclear, vec![held]),
            false if self.private => self.hint_if_awaited(message, Hint::Unclear),
            false => Ok(()),
        }
    }

    fn add_reason(&mut self, held: &mut Held, text: &str) -> Result<bool> {
        let Some(comment) = clean_comment(text) else { return Ok(false) };
        self.desk.apply(&mut held.approval, |approval, _, log| approval.add_reason(&self.identity, comment, log))
    }

    /// A code counts only in a chat where its card arrived.
    fn by_code(&mut self, code: &str) -> Result<Option<Held>> {
        let since = self.desk.tx.now - DAY;
        let cards = self.desk.tx.cards_with_code(&self.lane, code, since)?;
        let number = cards.iter().filter(|card| card.may_have_arrived()).filter_map(|card| card.approval).max();
        number.map(|number| self.held(number)).transpose()
    }

    pub fn decide(&mut self, message: &Incoming, mut held: Held, verdict: Verdict) -> Result<()> {
        // The rest of a long payload may have arrived between the writing of this answer and its reading.
        let (_, written) = written_between(message, self.desk.tx.now);
        for card in held.cards.iter_mut().filter(|card| card.parts_sent > 0 && card.sent_at > Some(written)) {
            card.payload = Shown::Following;
        }
        let mut note = self.vote(&mut held, verdict.choice, verdict.comment)?;
        if let (Note::Accepted { more, .. }, true) = (&mut note, self.private) {
            *more = self.waiting()?.len();
        }
        self.answer(message, note, Some(&held))
    }

    fn hint_if_awaited(&mut self, message: &Incoming, hint: Hint) -> Result<()> {
        let open = self.held_since(Time::NEVER)?;
        match open.is_empty() {
            true if self.private && hint != Hint::Unclear => self.tell_how_the_last_ended(message),
            _ => self.hint(message, hint, open),
        }
    }

    /// Only someone with a say in one of these open requests gets the hint; the rest is chatter.
    fn hint(&mut self, message: &Incoming, hint: Hint, mut meant: Vec<Held>) -> Result<()> {
        meant.retain(|held| held.approval.is_pending() && self.has_a_say(&held.approval));
        self.note_unusable(&mut meant)?;
        match meant.first() {
            Some(held) => self.answer(message, Note::Hint { hint }, Some(held).filter(|_| meant.len() == 1)),
            None => Ok(()),
        }
    }

    pub fn note_unusable(&mut self, meant: &mut [Held]) -> Result<()> {
        meant.iter_mut().try_for_each(|held| {
            self.desk.apply(&mut held.approval, |approval, world, log| {
                approval.note_unusable_reply(&self.identity, &self.via, world, log)
            })
        })
    }

    /// A stranger, who never had a card here, gets no reply.
    pub fn tell_how_the_last_ended(&mut self, message: &Incoming) -> Result<()> {
        let Some(number) = self.desk.tx.last_card(&self.lane)?.and_then(|card| card.approval) else { return Ok(()) };
        let last = self.held(number)?;
        self.answer(message, Note::NothingOpen, Some(&last))
    }

    fn list_waiting(&mut self, message: &Incoming) -> Result<()> {
        let waiting = self.waiting()?;
        if waiting.is_empty() {
            return self.answer(message, Note::NothingOpen, None);
        }
        let listed = waiting.iter().take(LISTED).map(|held| {
            let request = &held.approval.request;
            Waiting {
                code: request.code.clone(),
                headline: request.headline().chars().take(200).collect(),
                severity: request.terms.severity,
            }
        });
        self.answer(
            message,
            Note::Pending { waiting: listed.collect(), more: waiting.len().saturating_sub(LISTED) },
            None,
        )?;

        let unsent = |card: &Delivery| card.state == DeliveryState::Queued && card.queue == Queue::Cards;
        for card in waiting.into_iter().flat_map(|held| held.cards).filter(unsent).take(PULLED) {
            self.desk.tx.save_delivery(&Delivery { queue: Queue::Replies, ..card })?;
        }
        Ok(())
    }

    pub fn answer(&mut self, message: &Incoming, note: Note, about: Option<&Held>) -> Result<()> {
        let address = self.address(about, Some(message.message_id));
        self.desk.send_note(address, note, about.map(|held| &held.approval))
    }
}

/// Messengers give whole seconds, and a message was not written after we read it.
pub(super) fn written_between(message: &Incoming, now: Time) -> (Time, Time) {
    let earliest = Time(message.written_at.saturating_mul(1000)).min(now);
    (earliest, (earliest + Duration::from_millis(999)).min(now))
}

impl Verdict {
    fn new(approved: bool, comment: Option<String>) -> Self {
        Self {
            choice: if approved { Choice::Approve } else { Choice::Deny },
            comment: comment.as_deref().and_then(clean_comment),
        }
    }
}
