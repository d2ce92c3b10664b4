//! Works through the outbox: one task per recipient, so that a slow one delays no other.

mod attempt;
mod call;
mod chat;
mod outcome;
mod outlet;
mod pacer;
mod rota;
mod sealed;
mod summary;
mod webhook;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use outlet::{BotLine, Outlet, Outlets};

use crate::kernel::{Kernel, Result};
use crate::store::{DeliveryState, Lane, Queue};
use crate::time::{MINUTE, SECOND, Time};

/// A lane lives this long without work, which is long enough to remember its pace.
const IDLE: Duration = Duration::from_secs(90);

/// What a lane's worker found.
enum Step {
    Worked,
    /// Nothing to do before this time, unless new work comes.
    Rest(Option<Time>),
}

/// One lane's surroundings.
struct Worker {
    kernel: Kernel,
    lane: Lane,
    stop: CancellationToken,
    /// The end of the pause that a webhook asked for, shared by all its lanes.
    held_until: Arc<Mutex<Time>>,
}

/// Runs until `stop`, then lets the sends that are under way be recorded.
pub async fn run(kernel: Kernel, outlets: Arc<Outlets>, stop: CancellationToken) {
    let mut pokes: HashMap<Lane, mpsc::Sender<()>> = HashMap::new();
    let mut holds: HashMap<String, Arc<Mutex<Time>>> = HashMap::new();
    let mut workers = JoinSet::new();
    let mut busy = loop {
        match kernel.read(|db| db.lanes_with_work()).await {
            Ok(lanes) => break lanes,
            Err(_) if stop.is_cancelled() => return,
            Err(_) => tokio::time::sleep(SECOND).await,
        }
    };
    loop {
        for lane in busy.drain(..) {
            if pokes
                .get(&lane)
                .is_some_and(|poke| !matches!(poke.try_send(()), Err(mpsc::error::TrySendError::Closed(()))))
            {
                continue;
            }
            let (poke, poked) = mpsc::channel(1);
            pokes.insert(lane.clone(), poke);
            let outlet = outlets.get(&lane.channel).cloned();
            let held_until = holds.entry(lane.channel.clone()).or_default().clone();
            workers.spawn(Worker { kernel: kernel.clone(), lane, stop: stop.clone(), held_until }.run(outlet, poked));
        }
        tokio::select! {
            lanes = kernel.bus().busy_lanes() => busy.extend(lanes),
            Some(Ok((lane, mut poked))) = workers.join_next() => {
                pokes.remove(&lane);
                // Work can arrive between a worker's last look and its end.
                busy.extend(poked.try_recv().ok().map(|()| lane));
            }
            () = stop.cancelled() => break,
        }
    }
    while workers.join_next().await.is_some() {}
}

impl Worker {
    async fn run(self, outlet: Option<Outlet>, mut poked: mpsc::Receiver<()>) -> (Lane, mpsc::Receiver<()>) {
        let mut chat = None;
        while !self.stop.is_cancelled() {
            let step = match &outlet {
                Some(Outlet::Bot(line)) => {
                    chat.get_or_insert_with(|| chat::Chat::new(line.clone(), &self.lane)).step(&self).await
                }
                Some(Outlet::Webhook(hook)) => webhook::step(&self, hook).await,
                None => self.abandon().await,
            };
            let until = match step {
                Ok(Step::Worked) => continue,
                Ok(Step::Rest(until)) => until,
                Err(error) => {
                    tracing::warn!(channel = self.lane.channel, %error, "delivery is held up");
                    Some(self.kernel.clock().now() + SECOND)
                }
            };
            let idle_at = self.kernel.clock().now() + IDLE;
            tokio::select! {
                biased;
                _ = poked.recv() => {}
                () = self.pause_until(until.unwrap_or(idle_at)) => if until.is_none() { break },
            }
        }
        (self.lane, poked)
    }

    /// Ends early when the daemon stops.
    async fn pause_until(&self, time: Time) {
        self.stop.run_until_cancelled(self.kernel.clock().sleep_until(time)).await;
    }

    /// Fails what waits for a channel that the config no longer has.
    async fn abandon(&self) -> Result<Step> {
        // Its bot may yet connect under a new name and take the work over.
        self.pause_until(self.kernel.clock().now() + MINUTE).await;
        let (lane, stopping) = (self.lane.clone(), self.stop.is_cancelled());
        let fail_all = self.kernel.write(move |desk| {
            for queue in [Queue::Replies, Queue::Cards, Queue::Edits, Queue::Summary].into_iter().filter(|_| !stopping)
            {
                while let Some(mut row) = desk.tx.next_in(&lane, queue, Time::NEVER)? {
                    if row.state == DeliveryState::Queued {
                        row.state = DeliveryState::Failed;
                    }
                    (row.shown, row.error) = (row.wanted, Some("its channel is no longer in operator_notify".into()));
                    desk.tx.save_delivery(&row)?;
                }
            }
            Ok(Step::Rest(None))
        });
        fail_all.await
    }
}
