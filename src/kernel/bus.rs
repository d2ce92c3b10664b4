//! Wakes those who wait on the store. Each signal is only a prompt: the store holds the truth.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::store::{Changes, Lane, Prompt, Snapshot};
use crate::time::Time;

type Closing = watch::Sender<Option<Arc<Snapshot>>>;

#[derive(Default)]
pub struct Bus {
    waiters: Mutex<HashMap<i64, Closing>>,
    head: watch::Sender<i64>,
    pub(super) wake_at: watch::Sender<Time>,
    lanes: Mutex<HashSet<Lane>>,
    lanes_changed: Notify,
    reading_wanted: watch::Sender<()>,
}

impl Bus {
    pub(super) fn publish(&self, changes: Changes) {
        let waiters = self.waiters.lock();
        for snapshot in changes.closed {
            if let Some(closing) = waiters.get(&snapshot.approval.number) {
                closing.send_replace(Some(Arc::new(snapshot)));
            }
        }
        drop(waiters);
        let Changes { head, wake_at, lanes, wants_reading, .. } = changes;
        self.prompt(Prompt { head, closed: Vec::new(), wake_at, lanes, wants_reading });
    }

    pub(super) fn prompt(&self, changes: Prompt) {
        for number in changes.closed {
            if let Some(closing) = self.waiters.lock().get(&number) {
                closing.send_replace(None);
            }
        }
        // Another replica's news can arrive after a later commit of this one.
        self.head.send_if_modified(|head| std::mem::replace(head, changes.head.max(*head)) < changes.head);
        self.wake_by(changes.wake_at);
        if !changes.lanes.is_empty() {
            self.lanes.lock().extend(changes.lanes);
            self.lanes_changed.notify_one();
        }
        if changes.wants_reading {
            self.reading_wanted.send_replace(());
        }
    }

    pub(super) fn wake_by(&self, time: Option<Time>) {
        self.wake_at.send_if_modified(|known| time.filter(|time| time < known).map(|time| *known = time).is_some());
    }

    /// Changes whenever the audit log grows.
    pub fn events(&self) -> watch::Receiver<i64> {
        self.head.subscribe()
    }

    /// Changes when a deadline waits for the messengers to be read.
    pub fn reading_wanted(&self) -> watch::Receiver<()> {
        self.reading_wanted.subscribe()
    }

    /// The lanes that got work since the last call. For one consumer.
    pub async fn busy_lanes(&self) -> HashSet<Lane> {
        self.lanes_changed.notified().await;
        std::mem::take(&mut self.lanes.lock())
    }

    /// The requests that someone waits for.
    pub(super) fn awaited(&self) -> Vec<i64> {
        self.waiters.lock().keys().copied().collect()
    }

    pub(super) fn waiter(&self, number: i64) -> Waiter<'_> {
        Waiter { bus: self, number, closing: Some(self.waiters.lock().entry(number).or_default().subscribe()) }
    }
}

pub(super) struct Waiter<'a> {
    bus: &'a Bus,
    number: i64,
    closing: Option<watch::Receiver<Option<Arc<Snapshot>>>>,
}

impl Waiter<'_> {
    /// The closed request, or `None` as a prompt to read it again.
    pub async fn woken(&mut self) -> Option<Arc<Snapshot>> {
        let closing = self.closing.as_mut()?;
        closing.changed().await.ok()?;
        closing.borrow_and_update().clone()
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let mut waiters = self.bus.waiters.lock();
        self.closing = None;
        if waiters.get(&self.number).is_some_and(|closing| closing.receiver_count() == 0) {
            waiters.remove(&self.number);
        }
    }
}
