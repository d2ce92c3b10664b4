//! Wakes those who wait on the store. Each signal is only a prompt: the store holds the truth.

use std::collections::HashSet;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::waiters::Waiters;
use crate::store::{Changes, Lane, Prompt};
use crate::time::Time;

#[derive(Default)]
pub struct Bus {
    pub(super) waiters: Waiters,
    head: watch::Sender<i64>,
    pub(super) wake_at: watch::Sender<Time>,
    lanes: Mutex<HashSet<Lane>>,
    lanes_changed: Notify,
    reading_wanted: watch::Sender<()>,
}

impl Bus {
    pub(super) fn publish(&self, changes: Changes) {
        self.waiters.opened(changes.opened);
        changes.closed.into_iter().for_each(|closed| self.waiters.wake(closed.approval.number, Some(closed)));
        let Changes { head, wake_at, lanes, wants_reading, .. } = changes;
        self.prompt(Prompt { head, closed: Vec::new(), wake_at, lanes, wants_reading });
    }

    pub(super) fn prompt(&self, changes: Prompt) {
        changes.closed.into_iter().for_each(|number| self.waiters.wake(number, None));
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
}
