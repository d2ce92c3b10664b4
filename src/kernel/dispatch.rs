//! Turns a request's events into rows of the outbox.

use super::{Desk, Error, Result};
use crate::approval::{Approval, Audience, Directory, Event, Identity, Reason, Recipient};
use crate::card::{Note, Purpose};
use crate::store::{Content, Delivery, DeliveryState, Lane, NewDelivery, Queue};

/// How many posts to one webhook can be under way at once.
const WEBHOOK_LANES: i64 = 8;
/// Past this many unsent replies a chat gets no more alerts, and past twice as many no more hints either.
const MOST_QUEUED_REPLIES: i64 = 30;

impl Desk<'_, '_> {
    pub(super) fn dispatch(&mut self, approval: &Approval, log: &[Event], first_seq: i64) -> Result<()> {
        if log.iter().any(Event::changes_cards) {
            self.refresh_cards(approval)?;
        }
        for (seq, event) in (first_seq..).zip(log) {
            self.post_to_webhooks(approval, event, seq)?;
            match event {
                Event::ApprovalRequested { .. } => self.route(approval)?,
                Event::ApprovalReminded { .. } => self.remind(approval)?,
                Event::ApprovalEscalated { waiting_for, .. } => {
                    self.tell_operators(approval, &Note::Escalated { waiting_for: waiting_for.clone() }, None)?;
                    self.route(approval)?;
                }
                Event::ApprovalResolved { decision, .. } => {
                    if decision.reason == Reason::NoApprover {
                        self.tell_operators(approval, &Note::NoApprover, None)?;
                    }
                    self.announce_outcome(approval)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Adds a card for every recipient who has none yet. Safe to repeat.
    pub fn route(&mut self, approval: &Approval) -> Result<()> {
        if !approval.is_pending() {
            return Ok(());
        }
        let mut known = self.tx.deliveries_of(approval.number)?;
        known.retain(|row| matches!(row.content, Content::Card(_) | Content::Notice));
        let recipients = approval.recipients(self.world(), &unreachable(&known));

        // Someone who left the role is not shown what they have not yet seen.
        let unsent = known.iter_mut().filter(|row| row.state == DeliveryState::Queued && row.is_card());
        for row in unsent.filter(|row| !recipients.iter().any(|recipient| lane_of(recipient) == row.lane)) {
            row.state = DeliveryState::Skipped;
            self.tx.save_delivery(row)?;
        }
        for recipient in recipients {
            let lane = lane_of(&recipient);
            let stands = |row: &Delivery| {
                row.lane == lane
                    && row.state != DeliveryState::Skipped
                    && (row.is_card() || recipient.audience == Audience::Bystander)
            };
            if known.iter().any(stands) {
                continue;
            }
            let (content, queue) = match recipient.audience {
                Audience::Bystander => (Content::Notice, Queue::Replies),
                _ => (Content::Card(Purpose::Card), Queue::Cards),
            };
            let Recipient { channel, chat, thread, audience } = recipient;
            let id =
                self.tx.enqueue(NewDelivery { approval: Some(approval), lane, thread, audience, content, queue })?;
            if channel.is_none() {
                let error = format!("operator_notify has no bot that can write to {chat}");
                self.tx
                    .change_delivery(id, |row| (row.state, row.error) = (DeliveryState::Failed, Some(error.clone())))?;
                self.tell_operators(approval, &Note::DeliveryFailed { to: chat.to_string(), error }, None)?;
            }
        }
        Ok(())
    }

    /// Queues a failed webhook event again, or a failed card or notice whose request is still open.
    pub fn retry_delivery(&mut self, id: i64) -> Result<()> {
        let failed = self.tx.delivery(id)?.filter(|row| row.state == DeliveryState::Failed);
        let mut row = failed.ok_or(Error::NotFound("failed delivery"))?;
        (row.attempts, row.error, row.due_at) = (0, None, self.tx.now);
        if matches!(row.content, Content::Webhook { .. }) {
            (row.state, row.shown) = (DeliveryState::Queued, 0);
            return Ok(self.tx.save_delivery(&row)?);
        }
        let approval = self.load(row.approval.ok_or(Error::NotFound("request"))?)?;
        if !approval.is_pending() {
            return Err(Error::Conflict("its request is closed, so there is nothing left to send".into()));
        }
        // Routed afresh, since the person may have left the role or the config may have another bot.
        row.state = DeliveryState::Skipped;
        self.tx.save_delivery(&row)?;
        self.route(&approval)
    }

    /// Asks for every copy to be drawn again; a closed request's unsent ones are dropped.
    fn refresh_cards(&mut self, approval: &Approval) -> Result<()> {
        let closed_at = approval.closed_at();
        for mut row in self.tx.deliveries_of(approval.number)? {
            match row.content {
                Content::Card(_) => row.wanted += 1,
                Content::Notice => {}
                Content::Note { .. } | Content::Webhook { .. } => continue,
            }
            row.closed_at = closed_at.unwrap_or(row.closed_at);
            if closed_at.is_some() && row.state == DeliveryState::Queued {
                row.state = DeliveryState::Skipped;
            }
            self.tx.save_delivery(&row)?;
        }
        Ok(())
    }

    fn announce_outcome(&mut self, approval: &Approval) -> Result<()> {
        let snapshot = self.tx.snapshot(approval.clone())?;
        for notice in snapshot
            .deliveries
            .iter()
            .filter(|row| row.content == Content::Notice && row.state != DeliveryState::Failed)
        {
            self.send_note(notice.into(), Note::Outcome, Some(approval))?;
        }
        self.tx.changes.closed.push(snapshot);
        Ok(())
    }

    fn remind(&mut self, approval: &Approval) -> Result<()> {
        let known = self.tx.deliveries_of(approval.number)?;
        for recipient in approval.recipients(self.world(), &unreachable(&known)) {
            let mut cards = known.iter().filter(|row| row.is_card() && row.state == DeliveryState::Sent);
            let card = cards.find(|card| card.lane == lane_of(&recipient));
            if let Some(card) = card.filter(|_| approval.vote_of(&recipient.chat).is_none()) {
                self.show_again(card, approval, Purpose::Reminder)?;
            }
        }
        Ok(())
    }

    /// Sends another copy of a card to the same chat.
    pub fn show_again(&mut self, card: &Delivery, approval: &Approval, purpose: Purpose) -> Result<()> {
        self.tx.enqueue(NewDelivery {
            approval: Some(approval),
            lane: card.lane.clone(),
            thread: card.thread,
            audience: card.audience,
            content: Content::Card(purpose),
            queue: if purpose == Purpose::Reminder { Queue::Cards } else { Queue::Replies },
        })?;
        Ok(())
    }

    /// A new row for another message that shows the same card.
    pub fn copy_of(&mut self, card: &Delivery) -> Result<Delivery> {
        let approval = card.approval.map(|number| self.tx.approval(number)).transpose()?.flatten();
        let Delivery { lane, thread, audience, content, .. } = card.clone();
        let id = self.tx.enqueue(NewDelivery {
            approval: approval.as_ref(),
            lane,
            thread,
            audience,
            content,
            queue: Queue::Edits,
        })?;
        self.tx.delivery(id)?.ok_or(Error::NotFound("delivery"))
    }

    /// Follows a group to its new id: unsent messages go there, and so does a card of each open request.
    pub fn move_chat(&mut self, from: Identity, to: Identity) -> Result<()> {
        self.tx.redirect(from.as_str(), to.as_str())?;
        let mut directory = Directory::clone(&self.directory);
        if directory.moved_chats.insert(from.clone(), to.clone()).as_ref() == Some(&to) {
            return Ok(());
        }
        self.replace_directory(directory, &Event::ChatMoved { from, to })
    }

    fn post_to_webhooks(&mut self, approval: &Approval, event: &Event, seq: i64) -> Result<()> {
        let (Some(event), settings) = (event.public(), self.settings.clone()) else { return Ok(()) };
        let takers = settings.config.staff.webhooks.iter().filter(|webhook| webhook.events.contains(&event));
        for webhook in takers.filter(|webhook| webhook.filter.covers(&approval.request.call)) {
            self.tx.enqueue(NewDelivery {
                approval: Some(approval),
                lane: Lane { channel: webhook.channel.clone(), chat: (approval.number % WEBHOOK_LANES).to_string() },
                thread: None,
                audience: Audience::Staff,
                content: Content::Webhook { event, seq },
                queue: Queue::Replies,
            })?;
        }
        Ok(())
    }

    /// Sends a note to the operators' chats that take this request, but for the one that it is about.
    pub fn tell_operators(&mut self, approval: &Approval, note: &Note, except: Option<&Lane>) -> Result<()> {
        let mut told: Vec<Lane> = except.into_iter().cloned().collect();
        for chat in approval.operator_chats(self.world(), |_| true) {
            let lane = lane_of(&chat);
            if !told.contains(&lane) && approval.request.call.end_user() != Some(&chat.chat) {
                told.push(lane.clone());
                self.send_note(
                    Address { lane, thread: chat.thread, audience: chat.audience, reply_to: None },
                    note.clone(),
                    Some(approval),
                )?;
            }
        }
        Ok(())
    }

    pub fn send_note(&mut self, to: Address, note: Note, approval: Option<&Approval>) -> Result<()> {
        let Address { lane, thread, audience, reply_to } = to;
        let must_arrive = matches!(note, Note::Accepted { .. } | Note::Outcome);
        let is_alert = approval.is_some() && reply_to.is_none();
        let most = if is_alert { MOST_QUEUED_REPLIES } else { 2 * MOST_QUEUED_REPLIES };
        if must_arrive || self.tx.queue_length(&lane, Queue::Replies)? < most {
            let content = Content::Note { note, reply_to };
            self.tx.enqueue(NewDelivery { approval, lane, thread, audience, content, queue: Queue::Replies })?;
        }
        Ok(())
    }
}

/// Where a note goes, and whose eyes it is for.
#[derive(Debug, Clone)]
pub struct Address {
    pub lane: Lane,
    pub thread: Option<i64>,
    pub audience: Audience,
    pub reply_to: Option<i64>,
}

impl From<&Delivery> for Address {
    /// In answer to a message that we sent.
    fn from(row: &Delivery) -> Self {
        Self { lane: row.lane.clone(), thread: row.thread, audience: row.audience, reply_to: row.message_id }
    }
}

fn lane_of(recipient: &Recipient) -> Lane {
    Lane { channel: recipient.channel.clone().unwrap_or_default(), chat: recipient.chat.to_string() }
}

fn unreachable(deliveries: &[Delivery]) -> Vec<Identity> {
    let failed = deliveries.iter().filter(|row| row.is_card() && row.state == DeliveryState::Failed);
    failed.filter_map(|row| row.lane.chat.parse().ok()).collect()
}
