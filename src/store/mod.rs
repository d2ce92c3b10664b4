//! Commits and queries. One thread writes, in batches with one fsync each; reads use other connections.
//!
//! No approval rule lives here.

mod approvals;
mod audit;
mod batching;
mod bots;
mod cards;
mod db;
mod delivery;
mod driver;
pub mod inbox;
mod known;
mod outbox;
mod period;
mod postgres;
mod search;
mod sqlite;
mod tallies;
pub mod upkeep;
mod verify;
mod writer;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub use approvals::{Keys, number_of, request_id};
pub use audit::{AuditFilter, Entry, Head};
pub use bots::{Health, Reading};
pub use db::Db;
pub use delivery::{Content, Delivery, DeliveryState, Lane, NewDelivery, Queue};
pub use driver::{Backend, Error, Result};
pub use postgres::{Candidate, Lease, Listener, News, Postgres, Prompt, move_to_postgres};
pub use search::{Filter, Page};
pub use sqlite::Sqlite;
pub use tallies::{Closing, TallyKey};
pub use verify::Finding;
pub use writer::{Changes, Opened, Snapshot, Tx};

use crate::time::Clock;
use writer::Writer;

const READERS: usize = 4;
/// While a database hangs, the reads behind the first few fail rather than wait for their turn to hang.
const LONGEST_QUEUEING: Duration = Duration::from_secs(10);

pub struct Store {
    // Before the backend, so that the last commit is done when the folder's lock is released.
    writer: Writer,
    backend: Arc<dyn Backend>,
    idle_readers: Arc<Mutex<Vec<Db>>>,
    reader_turns: Arc<Semaphore>,
}

impl Store {
    /// Migrates the database and starts the writer, which calls `on_commit` after each batch is on disk.
    pub async fn open(
        backend: Arc<dyn Backend>,
        clock: Clock,
        on_commit: impl Fn(Changes) + Send + 'static,
    ) -> Result<Self> {
        let writer = Writer::start(backend.clone(), clock, Box::new(on_commit)).await?;
        Ok(Self { writer, backend, idle_readers: Arc::default(), reader_turns: Arc::new(Semaphore::new(READERS)) })
    }

    /// Returns once the command's changes are on disk. If it fails, none of them are kept.
    pub async fn write<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.writer.run(command).await
    }

    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = tokio::time::timeout(LONGEST_QUEUEING, self.reader_turns.clone().acquire_owned()).await;
        let turn = turn.map_err(|_| Error("the store is too slow to answer".into()))?;
        let (backend, idle) = (self.backend.clone(), self.idle_readers.clone());
        let reading = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            let known = idle.lock().pop();
            let mut db = known.map_or_else(|| Db::connect(&*backend), Ok)?;
            // A connection that failed is not used again.
            query(&mut db).inspect(|_| idle.lock().push(db))
        });
        reading.await.map_err(|error| Error(format!("a read was cut short: {error}")))?
    }
}
