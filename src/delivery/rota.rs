//! Choosing what a chat gets next.

use std::time::Duration;

use super::pacer::Pacer;
use crate::store::{self, Db, Delivery, Lane, Queue};
use crate::time::Time;

/// An agent with more urgent cards than this unsent is flooding, and waits its turn.
const MOST_URGENT_PER_AGENT: i64 = 3;
/// Fewer unsent cards are no storm: a summary would only delay them.
const SMALLEST_STORM: i64 = 5;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
enum Turn {
    Of(Queue),
    /// A new card of the next agent in line, so that one agent's flood cannot starve another's.
    NextAgent,
}

/// A turn with nothing to do passes on at once. Edits have a share, so that old cards close in a flood too.
const TURNS: [Turn; 3] = [Turn::Of(Queue::Cards), Turn::Of(Queue::Edits), Turn::NextAgent];

pub(super) enum Next<Work = Delivery> {
    Call(Work),
    /// The cards that wait cannot go out in time. This is the first of them.
    Storm(Box<Delivery>),
    /// Nothing before this time, unless new work comes.
    Rest(Option<Time>),
}

/// Urgent cards and a new summary go first. Then replies alternate with routine work: other cards, and edits.
#[derive(Clone, Default)]
pub(super) struct Rota {
    turn: usize,
    last_agent: String,
    replied_last: bool,
    /// In a storm routine work is spread evenly, so that the chat is never out of budget for long.
    routine_at: Time,
}

impl Rota {
    pub fn next(&mut self, db: &mut Db, lane: &Lane, pacer: &Pacer, now: Time) -> store::Result<Next> {
        if let Some(card) = db.next_urgent_card(lane, MOST_URGENT_PER_AGENT, now)? {
            return Ok(Next::Call(card));
        }
        let summary = db.next_in(lane, Queue::Summary, Time::NEVER)?;
        let in_storm = summary.is_some();
        if !in_storm
            && is_late(db, lane, pacer, now)?
            && let Some(first) = db.next_in(lane, Queue::Cards, Time::NEVER)?
        {
            return Ok(Next::Storm(first.into()));
        }
        let summary = match summary.filter(|summary| summary.due_at <= now) {
            Some(new) if new.message_id.is_none() => return Ok(Next::Call(new)),
            stale => stale,
        };

        let unreserved_at = pacer.unreserved_at();
        if now < unreserved_at {
            return rest(db, lane, unreserved_at, now);
        }
        let reply = db.next_in(lane, Queue::Replies, now)?;
        if (reply.is_none() || self.replied_last) && (!in_storm || now >= self.routine_at) {
            let routine = if summary.is_some() { summary } else { self.take_turn(db, lane, now)? };
            if let Some(routine) = routine {
                (self.replied_last, self.routine_at) = (false, now + pacer.steady_pause());
                return Ok(Next::Call(routine));
            }
        }
        self.replied_last = reply.is_some();
        match reply {
            Some(reply) => Ok(Next::Call(reply)),
            None => rest(db, lane, if in_storm { self.routine_at } else { now }, now),
        }
    }

    /// Keeps a storm's routine work back for a while.
    pub fn hold_routine_until(&mut self, time: Time) {
        self.routine_at = time;
    }

    fn take_turn(&mut self, db: &mut Db, lane: &Lane, now: Time) -> store::Result<Option<Delivery>> {
        for _ in TURNS {
            let turn = TURNS[self.turn];
            self.turn = (self.turn + 1) % TURNS.len();
            let found = match turn {
                Turn::Of(queue) => db.next_in(lane, queue, now)?,
                Turn::NextAgent => db.next_card_after(lane, &self.last_agent, now)?.inspect(|card| {
                    self.last_agent = card.token.clone().unwrap_or_default();
                }),
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        self.turn = 0;
        Ok(None)
    }
}

fn is_late(db: &mut Db, lane: &Lane, pacer: &Pacer, now: Time) -> store::Result<bool> {
    let (unsent, first_deadline) = db.unsent_cards(lane)?;
    let done_at = pacer.done_at(unsent.try_into().unwrap_or(u32::MAX), now);
    Ok(unsent >= SMALLEST_STORM && done_at > first_deadline.min(now + LONGEST_WAIT))
}

/// Until the budget allows more, or a retry falls due.
fn rest(db: &mut Db, lane: &Lane, budget_at: Time, now: Time) -> store::Result<Next> {
    let budget_at = Some(budget_at).filter(|at| *at > now);
    Ok(Next::Rest(db.next_retry(lane, now)?.into_iter().chain(budget_at).min()))
}
