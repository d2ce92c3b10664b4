//! The one thread that writes: it takes the waiting commands and commits them together.

use std::collections::HashSet;
use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Instant;

use tokio::sync::oneshot;

use super::batching::Waiting;
use super::known::Known;
use super::period::steady;
use super::{Backend, Db, Delivery, Error, Head, Lane, Result};
use crate::approval::Approval;
use crate::time::{Clock, Time};

/// A command's view of the batch's transaction.
pub struct Tx<'a> {
    db: &'a mut Db,
    /// Read after the write lock was taken.
    pub now: Time,
    pub(super) head: Head,
    pub(super) last_event_at: Time,
    pub(super) known: Known,
    pub changes: Changes,
}

/// An approval with its deliveries, as one moment saw them.
#[derive(Debug, Clone)]
pub struct Snapshot {
    pub approval: Approval,
    pub deliveries: Vec<Delivery>,
}

/// A new request that waits for a decision.
#[derive(Debug)]
pub struct Opened {
    pub number: i64,
    pub id: String,
    pub token: String,
}

/// What a commit means for those who wait on the store.
#[derive(Debug, Default)]
pub struct Changes {
    /// The last event's sequence number.
    pub head: i64,
    pub opened: Vec<Opened>,
    pub closed: Vec<Snapshot>,
    /// The earliest timer that was set.
    pub wake_at: Option<Time>,
    /// Lanes that have new work.
    pub lanes: HashSet<Lane>,
    /// A request is past its deadline and waits for the messengers to be read.
    pub wants_reading: bool,
}

impl Changes {
    pub(super) fn wake_by(&mut self, time: Option<Time>) {
        self.wake_at = self.wake_at.into_iter().chain(time).min();
    }

    fn are_news(&self, earlier_head: i64) -> bool {
        self.head > earlier_head || self.wake_at.is_some() || !self.lanes.is_empty() || self.wants_reading
    }

    fn absorb(&mut self, later: Self) {
        self.opened.extend(later.opened);
        self.closed.extend(later.closed);
        self.wake_by(later.wake_at);
        self.lanes.extend(later.lanes);
        self.wants_reading |= later.wants_reading;
    }
}

impl Deref for Tx<'_> {
    type Target = Db;
    fn deref(&self) -> &Db {
        self.db
    }
}

impl DerefMut for Tx<'_> {
    fn deref_mut(&mut self) -> &mut Db {
        self.db
    }
}

trait Job: Send {
    /// Tells whether its changes are to be kept.
    fn run(&mut self, tx: &mut Tx) -> bool;
    fn answer(self: Box<Self>, commit: &Result<()>);
}

struct Command<T, F> {
    work: Option<F>,
    outcome: Result<T>,
    caller: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: FnOnce(&mut Tx) -> Result<T> + Send> Job for Command<T, F> {
    fn run(&mut self, tx: &mut Tx) -> bool {
        let work = self.work.take().expect("a command runs once");
        // A bug in one command must not take the writer, and with it every other request, down.
        self.outcome =
            catch_unwind(AssertUnwindSafe(|| work(tx))).unwrap_or_else(|_| Err(Error("a command panicked".into())));
        self.outcome.is_ok()
    }

    fn answer(self: Box<Self>, commit: &Result<()>) {
        drop(self.caller.send(commit.clone().and(self.outcome)));
    }
}

type OnCommit = Box<dyn Fn(Changes) + Send>;

pub(super) struct Writer {
    jobs: Option<mpsc::Sender<Box<dyn Job>>>,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    pub async fn start(backend: Arc<dyn Backend>, clock: Clock, on_commit: OnCommit) -> Result<Self> {
        let (jobs, waiting) = mpsc::channel();
        let (report, started) = oneshot::channel();
        let work = move || match Db::connect(&*backend).and_then(|mut db| db.migrate().map(|()| db)) {
            Ok(db) => {
                drop(report.send(Ok(())));
                write_batches(db, &*backend, &clock, &mut Waiting::new(waiting), &on_commit);
            }
            Err(error) => drop(report.send(Err(error))),
        };
        let thread =
            std::thread::Builder::new().name("store".into()).spawn(work).map_err(|error| Error(error.to_string()))?;
        started.await.map_err(|_| stopped())??;
        Ok(Self { jobs: Some(jobs), thread: Some(thread) })
    }

    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static) -> Result<T> {
        let (caller, outcome) = oneshot::channel();
        let command = Command { work: Some(work), outcome: Err(Error(String::new())), caller };
        self.jobs.as_ref().and_then(|jobs| jobs.send(Box::new(command)).ok()).ok_or_else(stopped)?;
        outcome.await.map_err(|_| stopped())?
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.jobs = None;
        drop(self.thread.take().map(JoinHandle::join));
    }
}

fn stopped() -> Error {
    Error("the store has stopped".into())
}

fn write_batches(
    db: Db,
    backend: &dyn Backend,
    clock: &Clock,
    waiting: &mut Waiting<Box<dyn Job>>,
    on_commit: &OnCommit,
) {
    let mut connection = Some(db);
    while let Some(first) = waiting.first() {
        let mut batch = vec![first];
        // After a failure the connection is dropped, which rolls back, and the next batch opens another.
        let commit = connection.take().map_or_else(|| Db::connect(backend), Ok).and_then(|mut db| {
            on_commit(commit_batch(&mut db, clock, &mut batch, waiting)?);
            connection = Some(db);
            Ok(())
        });
        if let Err(error) = &commit {
            tracing::error!(%error, "the store cannot be written");
            // Otherwise each of these would in turn wait out a database that does not answer.
            batch.extend(waiting.all());
        }
        batch.into_iter().for_each(|job| job.answer(&commit));
    }
}

fn commit_batch(
    db: &mut Db,
    clock: &Clock,
    batch: &mut Vec<Box<dyn Job>>,
    waiting: &mut Waiting<Box<dyn Job>>,
) -> Result<Changes> {
    db.driver.begin_write()?.into_iter().for_each(|now| clock.follow(now));
    let ((mut head, mut last_event_at), mut changes) = (db.timed_head()?, Changes::default());
    let (earlier_head, mut known) = (head.seq, Known::default());
    loop {
        db.change("SAVEPOINT command", &[])?;
        let now = steady(clock.now(), last_event_at);
        let mut tx =
            Tx { db, now, head: head.clone(), last_event_at, known: known.clone(), changes: Changes::default() };
        if batch.last_mut().is_some_and(|job| job.run(&mut tx)) {
            (head, last_event_at) = (tx.head, tx.last_event_at);
            known = tx.known;
            changes.absorb(tx.changes);
        } else {
            // Not deferred: if an earlier command's write failed, this would roll that command back instead.
            db.execute("ROLLBACK TO command", &[])?;
        }
        db.change("RELEASE command", &[])?;
        let Some(next) = waiting.more() else { break };
        batch.push(next);
    }
    changes.head = head.seq;
    let committing = Instant::now();
    db.driver.commit(changes.are_news(earlier_head).then_some(&changes))?;
    waiting.note_commit(committing.elapsed());
    Ok(changes)
}
