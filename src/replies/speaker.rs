//! One person in one chat, and what taps and typed answers have in common.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use signoff_channels::{ChatKind, Place, Sender};

use crate::approval::{Approval, Audience, Ballot, Choice, Identity, Ineligible, Via, Vote};
use crate::card::{Note, Shown};
use crate::delivery::BotLine;
use crate::kernel::{Address, Desk, Result};
use crate::store::{Delivery, DeliveryState, Lane};
use crate::time::Time;

pub(super) struct Speaker<'a, 'desk, 'db> {
    pub desk: &'a mut Desk<'desk, 'db>,
    pub bot: &'a str,
    pub lane: Lane,
    pub chat: Identity,
    pub thread: Option<i64>,
    pub private: bool,
    pub identity: Identity,
    name: Option<String>,
    pub via: Via,
}

/// A request, with its cards in this chat.
pub(super) struct Held {
    pub approval: Approval,
    pub cards: Vec<Delivery>,
}

impl Held {
    pub fn audience(&self) -> Audience {
        // With no card here, nothing is known of who reads the chat.
        self.cards.first().map_or(Audience::Bystander, |card| card.audience)
    }
}

impl<'a, 'desk, 'db> Speaker<'a, 'desk, 'db> {
    pub fn new(desk: &'a mut Desk<'desk, 'db>, line: &BotLine, bot: &'a str, place: &Place, sender: &Sender) -> Self {
        let chat = Identity::in_messenger(line.service, &place.chat);
        Self {
            desk,
            bot,
            lane: Lane { channel: line.channel.clone(), chat: chat.to_string() },
            via: Via::Chat {
                channel: line.channel.clone(),
                chat: chat.clone(),
                public: place.kind == ChatKind::Public,
            },
            chat,
            thread: place.thread,
            private: place.kind == ChatKind::Private,
            identity: Identity::in_messenger(line.service, &sender.id),
            name: sender.name.clone(),
        }
    }

    pub fn held(&mut self, number: i64) -> Result<Held> {
        let approval = self.desk.load(number)?;
        let mut cards = self.desk.tx.deliveries_of(number)?;
        cards.retain(|row| row.is_card() && row.lane == self.lane && row.state != DeliveryState::Failed);
        Ok(Held { approval, cards })
    }

    /// The requests with a card for this chat that were open at or after `time`, most urgent first.
    pub fn held_since(&mut self, time: Time) -> Result<Vec<Held>> {
        let mut by_request: BTreeMap<i64, Vec<Delivery>> = BTreeMap::new();
        for card in self.desk.tx.cards_open_since(&self.lane, time)? {
            if let Some(number) =
                card.approval.filter(|_| card.state == DeliveryState::Queued || card.may_have_arrived())
            {
                by_request.entry(number).or_default().push(card);
            }
        }
        let load = |(number, cards)| Ok(Held { approval: self.desk.load(number)?, cards });
        let mut held = by_request.into_iter().map(load).collect::<Result<Vec<_>>>()?;
        held.sort_by_key(|held| (Reverse(held.approval.request.terms.severity), held.approval.request.expires_at()));
        Ok(held)
    }

    /// The open requests here that this person can decide and has not.
    pub fn waiting(&mut self) -> Result<Vec<Held>> {
        let mut open = self.held_since(Time::NEVER)?;
        open.retain(|held| self.is_awaited(&held.approval));
        Ok(open)
    }

    pub fn is_awaited(&self, approval: &Approval) -> bool {
        approval.is_pending() && self.own_vote(approval).is_none() && self.has_a_say(approval)
    }

    pub fn has_a_say(&self, approval: &Approval) -> bool {
        approval.authorise(&self.identity, &self.via, false, self.desk.world()).is_ok()
    }

    pub fn own_vote<'v>(&self, approval: &'v Approval) -> Option<&'v Vote> {
        approval.vote_of(&self.identity)
    }

    /// Casts the vote, and gives what to tell the person.
    pub fn vote(&mut self, held: &mut Held, choice: Choice, comment: Option<String>) -> Result<Note> {
        let unseen = match held.cards.iter().any(|card| card.payload == Shown::Whole) {
            _ if held.cards.is_empty() => Some(Ineligible::WrongChat),
            true => None,
            false => Some(Ineligible::PayloadNotShown),
        };
        let ballot = Ballot {
            voter: self.identity.clone(),
            name: self.name.clone(),
            via: self.via.clone(),
            choice,
            comment,
            unseen,
        };
        Ok(match self.desk.apply(&mut held.approval, |approval, world, log| approval.vote(ballot, world, log))? {
            Ok(()) => Note::Accepted { approved: choice != Choice::Deny, more: 0 },
            Err(refusal) => Note::Refused { refusal },
        })
    }

    pub fn address(&self, about: Option<&Held>, reply_to: Option<i64>) -> Address {
        Address {
            lane: self.lane.clone(),
            thread: self.thread,
            audience: about.map_or(Audience::Bystander, Held::audience),
            reply_to,
        }
    }
}
