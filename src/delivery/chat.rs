//! Bringing one chat up to date, one paced call at a time.

use std::sync::Arc;
use std::time::Duration;

use signoff_channels::{Error as Fault, Target};

use super::call::{Done, Job};
use super::pacer::Pacer;
use super::rota::{Next, Rota};
use super::{BotLine, Step, Worker, outcome, summary};
use crate::kernel::Result;
use crate::store::{Delivery, Lane, Queue};
use crate::time::{MINUTE, Time};

/// A newer card voids our question, so in a storm the person gets this long to answer it.
const TIME_TO_ANSWER: Duration = Duration::from_secs(15);

pub(super) struct Chat {
    line: Arc<BotLine>,
    /// Without its prefix.
    id: String,
    pacer: Pacer,
    rota: Rota,
    /// The moment booked in the bot's own budget.
    slot: Option<Time>,
    reported_at: Option<Time>,
    is_new: bool,
}

impl Chat {
    pub fn new(line: Arc<BotLine>, lane: &Lane) -> Self {
        let id = lane.chat.split_once(':').unwrap_or_default().1.to_owned();
        let limits = line.messenger.limits();
        let pacer = Pacer::new(if line.service.is_group(&id) { limits.group } else { limits.private_chat });
        Self { line, id, pacer, rota: Rota::default(), slot: None, reported_at: None, is_new: true }
    }

    pub async fn step(&mut self, worker: &Worker) -> Result<Step> {
        let mut connected = self.line.bot.subscribe();
        let bot = worker.stop.run_until_cancelled(async { connected.wait_for(Option::is_some).await.ok()?.clone() });
        let Some(bot) = bot.await.flatten() else { return Ok(Step::Rest(None)) };
        if std::mem::take(&mut self.is_new) {
            let lane = worker.lane.clone();
            if worker.kernel.read(move |db| db.queue_length(&lane, Queue::Summary)).await? > 0 {
                self.pacer.assume_steady_calls(worker.kernel.clock().now());
            }
        }
        let (now, ready_at) = (worker.kernel.clock().now(), self.pacer.ready_at().max(self.slot.unwrap_or_default()));
        if now < ready_at {
            return Ok(Step::Rest(Some(ready_at)));
        }

        // The work is chosen after every wait, so that what is sent is as fresh as can be.
        let (lane, pacer, mut rota, own_bot) =
            (worker.lane.clone(), self.pacer.clone(), self.rota.clone(), bot.clone());
        let next = worker.kernel.read(move |db| match rota.next(db, &lane, &pacer, now)? {
            Next::Call(row) => Ok((Next::Call(Job::load(db, row, &own_bot)?), rota)),
            Next::Storm(first) => Ok((Next::Storm(first), rota)),
            Next::Rest(until) => Ok((Next::Rest(until), rota)),
        });
        let (job, rota) = match next.await? {
            (Next::Call(job), rota) => (job, rota),
            (Next::Storm(first), _) => {
                return worker.kernel.write(|desk| summary::open(desk, *first)).await.map(|()| Step::Worked);
            }
            (Next::Rest(until), rota) => {
                (self.rota, self.slot) = (rota, None);
                return Ok(Step::Rest(until));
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
        if job.open_question.is_some() {
            // Even if the daemon dies in mid-send, an answer to this card must not be taken for one to the question.
            let mark = |row: Delivery| Delivery { attempts: row.attempts.max(1), ..row };
            worker.record(&job.row, move |desk, row| Ok(desk.tx.save_delivery(&mark(row))?)).await;
        }
        self.line.sending.send_if_modified(|sending| job.row.is_new_card() && sending.insert(chat.clone()));

        let target = Target { chat: self.id.clone(), thread: job.row.thread };
        let result = job.call(&*self.line.messenger, &target, &bot, &worker.kernel.settings(), clock.now()).await;
        let now = clock.now();
        if !matches!(result, Ok(Done::Nothing { .. })) {
            self.pacer.count(now);
        }
        match result {
            Err(Fault::RateLimited(pause)) => self.pacer.hold_until(now + pause),
            Ok(Done::Sent { .. }) if job.row.is_question() => self.rota.hold_routine_until(now + TIME_TO_ANSWER),
            _ => {}
        }
        let report = !matches!(result, Err(Fault::Permanent(_))) || self.may_report(&job.row, now);

        let (service, job) = (self.line.service, Arc::new(job));
        let attempted = job.clone();
        let recording = worker.record(&job.row, move |desk, row| match &attempted.backlog {
            Some(backlog) => summary::record(desk, row, backlog, &result, &bot),
            None => outcome::record(desk, row, &attempted, &result, (service, &bot), report),
        });
        recording.await;
        self.line.sending.send_if_modified(|sending| sending.remove(chat));
    }

    /// Operators hear of a person who has blocked the bot now and then, not for each request.
    fn may_report(&mut self, refused: &Delivery, now: Time) -> bool {
        let is_news = refused.message_id.is_none() && !refused.is_note();
        let report = is_news && self.reported_at.is_none_or(|at| now > at + MINUTE * 10);
        if report {
            self.reported_at = Some(now);
        }
        report
    }
}
