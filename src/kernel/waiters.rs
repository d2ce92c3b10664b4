//! Those who wait for a request to close.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::{Caller, Error, Result, Standing};
use crate::store::{Opened, Snapshot};

/// Each holds a connection, so this bounds the memory and the open files that waiting can take.
pub const MOST_WAITERS: usize = 50_000;
const MOST_FRESH: usize = 1024;

type News = Option<Arc<Snapshot>>;

#[derive(Default)]
pub(super) struct Waiters(Mutex<Room>);

#[derive(Default)]
struct Room {
    closings: HashMap<i64, watch::Sender<News>>,
    count: usize,
    /// The newest requests that are open as far as we have heard. An agent usually waits right after
    /// it asks, and can then be parked without a read.
    fresh: BTreeMap<i64, Opened>,
}

impl Waiters {
    pub fn opened(&self, requests: Vec<Opened>) {
        let fresh = &mut self.0.lock().fresh;
        fresh.extend(requests.into_iter().map(|request| (request.number, request)));
        while fresh.len() > MOST_FRESH {
            fresh.pop_first();
        }
    }

    /// With no snapshot, the waiters read the request again.
    pub fn wake(&self, number: i64, closed: Option<Snapshot>) {
        let mut room = self.0.lock();
        room.fresh.remove(&number);
        if let Some(closing) = room.closings.get(&number) {
            closing.send_replace(closed.map(Arc::new));
        }
    }

    /// The requests about which news must not be missed.
    pub fn watched(&self) -> Vec<i64> {
        let room = self.0.lock();
        room.closings.keys().chain(room.fresh.keys()).copied().collect()
    }

    pub fn join(&self, number: i64, id: &str, caller: &Caller) -> Result<Waiter<'_>> {
        let mut room = self.0.lock();
        if room.count == MOST_WAITERS {
            return Err(Error::TooManyWaiters);
        }
        room.count += 1;
        let is_own =
            |fresh: &Opened| fresh.id == id && caller.standing == Standing::Agent && fresh.token == caller.name;
        let known_open = room.fresh.get(&number).is_some_and(is_own);
        Ok(Waiter {
            waiters: self,
            number,
            known_open,
            closing: Some(room.closings.entry(number).or_default().subscribe()),
        })
    }
}

pub(super) struct Waiter<'a> {
    waiters: &'a Waiters,
    number: i64,
    /// The request is the caller's own, and was open when they joined.
    pub known_open: bool,
    closing: Option<watch::Receiver<News>>,
}

impl Waiter<'_> {
    /// The closed request, or `None` as a prompt to read it again.
    pub async fn woken(&mut self) -> News {
        let closing = self.closing.as_mut()?;
        closing.changed().await.ok()?;
        closing.borrow_and_update().clone()
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let mut room = self.waiters.0.lock();
        room.count -= 1;
        self.closing = None;
        if room.closings.get(&self.number).is_some_and(|closing| closing.receiver_count() == 0) {
            room.closings.remove(&self.number);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waiter_past_the_limit_is_refused_until_another_leaves() {
        let (waiters, agent) = (Waiters::default(), Caller::agent("shop"));
        let mut parked: Vec<_> = (0..MOST_WAITERS).map(|_| waiters.join(1, "apr_1", &agent).unwrap()).collect();
        assert!(matches!(waiters.join(2, "apr_2", &agent), Err(Error::TooManyWaiters)));
        parked.pop();
        assert!(waiters.join(2, "apr_2", &agent).is_ok());
        parked.clear();
        assert!(waiters.watched().is_empty());
    }

    #[test]
    fn only_its_own_agent_skips_the_read_and_only_until_there_is_news() {
        let waiters = Waiters::default();
        let skips = |id, token| waiters.join(1, id, &Caller::agent(token)).unwrap().known_open;
        waiters.opened(vec![Opened { number: 1, id: "apr_1".into(), token: "shop".into() }]);
        assert!(skips("apr_1", "shop") && !skips("apr_1", "other") && !skips("apr_guess", "shop"));
        waiters.wake(1, None);
        assert!(!skips("apr_1", "shop"));
    }
}
