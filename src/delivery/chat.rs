//! Bringing one chat up to date, one paced call at a time.

use std::sync::Arc;

use signoff_channels::{Error as Fault, Target};

use super::call::{Done, Job};
use super::pacer::Pacer;
use super::{BotLine, Step, Worker};
use crate::kernel::Result;
use crate::store::{self, Db, Delivery, Lane, Queue};
use crate::time::{MINUTE, Time};

#[derive(Clone, Copy)]
enum Turn {
    Of(Queue),
    /// A new card of the next agent in line, so that one agent's flood cannot starve another's.
    NextAgent,
}

/// A turn with nothing to do passes on at once. Edits have a share, so that old cards close in a flood too.
const TURNS: [Turn; 5] = [
    Turn::Of(Queue::Replies),
    Turn::Of(Queue::Cards),
    Turn::Of(Queue::Edits),
    Turn::Of(Queue::Replies),
    Turn::NextAgent,
];

#[derive(Clone, Default)]
struct Rota {
    turn: usize,
    last_agent: String,
}

impl Rota {
    fn next(&mut self, db: &mut Db, lane: &Lane, now: Time) -> store::Result<Option<Delivery>> {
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

pub(super) struct Chat {
    line: Arc<BotLine>,
    /// Without its prefix.
    id: String,
    pacer: Pacer,
    rota: Rota,
    /// The moment booked in the bot's own budget.
    slot: Option<Time>,
    reported_at: Option<Time>,
}

impl Chat {
    pub fn new(line: Arc<BotLine>, lane: &Lane) -> Self {
        let id = lane.chat.split_once(':').unwrap_or_default().1.to_owned();
        let limits = line.messenger.limits();
        let pacer = Pacer::new(if line.messenger.is_group(&id) { limits.group } else { limits.private_chat });
        Self { line, id, pacer, rota: Rota::default(), slot: None, reported_at: None }
    }

    pub async fn step(&mut self, worker: &Worker) -> Result<Step> {
        let mut connected = self.line.bot.subscribe();
        let bot = worker.stop.run_until_cancelled(async { connected.wait_for(Option::is_some).await.ok()?.clone() });
        let Some(bot) = bot.await.flatten() else { return Ok(Step::Rest(None)) };
        let (clock, ready_at) = (worker.kernel.clock(), self.pacer.ready_at().max(self.slot.unwrap_or_default()));
        if clock.now() < ready_at {
            return Ok(Step::Rest(Some(ready_at)));
        }

        // The work is chosen after every wait, so that what is sent is as fresh as can be.
        let (lane, now, mut rota) = (worker.lane.clone(), clock.now(), self.rota.clone());
        let next = worker.kernel.read(move |db| match rota.next(db, &lane, now)? {
            Some(row) => Ok((Ok(Job::load(db, row)?), rota)),
            None => Ok((Err(db.next_retry(&lane, now)?), rota)),
        });
        let (job, rota) = match next.await? {
            (Ok(job), rota) => (job, rota),
            (Err(retry_at), rota) => {
                (self.rota, self.slot) = (rota, None);
                return Ok(Step::Rest(retry_at));
            }
        };
        let slot = self.slot.take().unwrap_or_else(|| self.line.pacer.lock().book(now));
        if slot > now {
            self.slot = Some(slot);
            return Ok(Step::Rest(Some(slot)));
        }
        self.rota = rota;
        self.perform(worker, job, bot).await;
        Ok(Step::Worked)
    }

    async fn perform(&mut self, worker: &Worker, job: Job, bot: String) {
        let (clock, chat) = (worker.kernel.clock(), &worker.lane.chat);
        let is_new_card = job.row.is_card() && job.row.message_id.is_none();
        self.line.sending.send_if_modified(|sending| is_new_card && sending.insert(chat.clone()));

        let target = Target { chat: self.id.clone(), thread: job.row.thread };
        let outcome = job.call(&*self.line.messenger, &target, &bot, &worker.kernel.settings(), clock.now()).await;
        let now = clock.now();
        if !matches!(outcome, Ok(Done::Nothing { .. })) {
            self.pacer.count(now);
        }
        if let Err(Fault::RateLimited(pause)) = outcome {
            self.pacer.hold_until(now + pause);
        }
        // Operators hear of a person who has blocked the bot now and then, not for each request.
        let report =
            matches!(outcome, Err(Fault::Permanent(_))) && self.reported_at.is_none_or(|at| now > at + MINUTE * 10);
        if report {
            self.reported_at = Some(now);
        }

        let (service, attempted) = (self.line.service, job.row);
        let id = attempted.id;
        worker
            .record(id, move |desk, row| {
                super::outcome::record(desk, row, &attempted, &outcome, (service, &bot), report)
            })
            .await;
        self.line.sending.send_if_modified(|sending| sending.remove(chat));
    }
}
