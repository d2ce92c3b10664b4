//! Runs the store's blocking calls on PostgreSQL, in as few round trips as it can.
//!
//! Inside a write transaction, writes wait to travel with the next read, and a read that nothing could have changed
//! is answered from memory: no other writer runs while the transaction holds the lock.

use std::collections::{HashMap, VecDeque};
use std::pin::{Pin, pin};
use std::time::{Duration, Instant};

use futures_util::future::{MaybeDone, maybe_done};
use futures_util::{FutureExt, TryStreamExt};
use tokio::runtime::Runtime;
use tokio_postgres::Statement;
use tokio_postgres::error::Severity;
use tokio_postgres::types::{ToSql, Type};

use super::session::{PATIENCE, Session, within};
use super::{Postgres, WRITE_LOCK, lease, news};
use crate::store::Changes;
use crate::store::driver::{Driver, Error, Param, Result, Row, params};
use crate::time::Time;

const MOST_PREPARED: usize = 256;
/// A plan that was made for a small table would otherwise last until the next `ANALYZE`.
const PLAN_LIFE: Duration = Duration::from_secs(5);
const MOST_DEFERRED: usize = 128;
const MOST_REMEMBERED: usize = 16;
const MOST_REMEMBERED_ROWS: usize = 16;

type Each<'a> = &'a mut dyn FnMut(&dyn Row) -> Result<()>;

#[derive(PartialEq)]
enum Value {
    Int(Option<i64>),
    Text(Option<String>),
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Only reads so far, so a lost connection can be replaced unnoticed.
    Reading,
    /// Holds the write lock.
    Writing,
    /// Has run something else, which may have opened a transaction.
    Other,
    /// A deferred write failed after its command had counted as done. Nothing may be committed.
    Spoiled,
}

pub(super) struct PostgresDriver {
    postgres: Postgres,
    session: Session,
    /// The connection's own, so that a round trip involves no other thread.
    runtime: OwnRuntime,
    state: State,
    /// The last call failed because the connection had ended.
    lost: bool,
    prepared: HashMap<String, (Statement, Instant)>,
    deferred: Vec<(Statement, Vec<Value>)>,
    /// This transaction's latest queries, with their answers.
    remembered: VecDeque<(String, Vec<Value>, Vec<tokio_postgres::Row>)>,
}

impl PostgresDriver {
    pub fn connect(postgres: Postgres) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = OwnRuntime(Some(runtime.map_err(|error| Error(format!("PostgreSQL: {error}")))?));
        Ok(Self {
            session: runtime.block_on(Session::open(&postgres.address))?,
            postgres,
            runtime,
            state: State::Reading,
            lost: false,
            prepared: HashMap::new(),
            deferred: Vec::new(),
            remembered: VecDeque::new(),
        })
    }

    /// An idle connection learns that the database restarted only when it is next used.
    fn reconnecting<T>(&mut self, mut call: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        let replaceable = self.state == State::Reading;
        match call(self) {
            Err(_) if replaceable && self.lost => {
                *self = Self::connect(self.postgres.clone())?;
                call(self)
            }
            outcome => outcome,
        }
    }

    fn prepare(&mut self, sql: &str, values: &[Value]) -> Result<Statement> {
        if self.state == State::Spoiled {
            return Err(Error("PostgreSQL: an earlier write of this transaction failed".into()));
        }
        if let Some((statement, _)) = self.prepared.get(sql).filter(|(_, made)| made.elapsed() < PLAN_LIFE) {
            return Ok(statement.clone());
        }
        if self.prepared.len() == MOST_PREPARED {
            self.prepared.clear();
        }
        let types: Vec<Type> = values.iter().map(Value::sql_type).collect();
        let preparing = async {
            self.session.client.prepare_typed(sql, &types).await.inspect_err(|error| self.lost = is_loss(error))
        };
        let statement = self.runtime.block_on(within(PATIENCE, preparing))?;
        self.prepared.insert(sql.to_owned(), (statement.clone(), Instant::now()));
        Ok(statement)
    }

    /// One round trip: the deferred writes, then this statement. Gives the number of rows that it touched.
    fn exchange(
        &mut self,
        sql: &str,
        values: &[Value],
        mut each: impl FnMut(tokio_postgres::Row) -> Result<()>,
    ) -> Result<u64> {
        let statement = self.prepare(sql, values)?;
        let (client, deferred) = (&self.session.client, std::mem::take(&mut self.deferred));
        let (state, lost) = (&mut self.state, &mut self.lost);
        self.runtime.block_on(within(PATIENCE, async {
            let mut writes = Vec::new();
            for (statement, values) in &deferred {
                writes.push(sent(client.execute_raw(statement, values.iter().map(Value::as_sql))));
            }
            let last = sent(client.query_raw(&statement, values.iter().map(Value::as_sql)));
            let sound = std::mem::replace(state, State::Spoiled);
            for write in writes {
                answer(write).await.inspect_err(|error| *lost = is_loss(error))?;
            }
            *state = sound;
            let mut rows = pin!(answer(last).await.inspect_err(|error| *lost = is_loss(error))?);
            while let Some(row) = rows.try_next().await? {
                each(row)?;
            }
            Ok::<_, Error>(rows.rows_affected().unwrap_or(0))
        }))
    }

    /// Forgets the answers that this statement could change.
    fn before_write(&mut self, sql: &str) {
        if self.state == State::Reading {
            self.state = State::Other;
        }
        let mut words = sql.split([' ', '\n', '(']).filter(|word| !word.is_empty());
        match (words.next(), words.next(), words.next()) {
            (Some("SAVEPOINT" | "RELEASE"), ..) => {}
            (Some("UPDATE"), Some(table), _) | (Some("INSERT" | "DELETE"), _, Some(table)) => {
                self.remembered.retain(|(query, ..)| !query.contains(table));
            }
            _ => self.remembered.clear(),
        }
    }
}

impl Driver for PostgresDriver {
    fn execute(&mut self, sql: &str, params: &[Param]) -> Result<u64> {
        self.before_write(sql);
        self.exchange(sql, &owned(params), |_| Ok(()))
    }

    fn defer(&mut self, sql: &str, params: &[Param]) -> Result<()> {
        if self.state != State::Writing || self.deferred.len() == MOST_DEFERRED {
            return self.execute(sql, params).map(drop);
        }
        self.before_write(sql);
        let values = owned(params);
        let statement = self.prepare(sql, &values)?;
        self.deferred.push((statement, values));
        Ok(())
    }

    fn query(&mut self, sql: &str, params: &[Param], each: Each) -> Result<()> {
        let (values, only_reads) = (owned(params), sql.starts_with("SELECT"));
        if !only_reads {
            self.before_write(sql);
        }
        if self.state != State::Writing || !only_reads {
            return self.reconnecting(|driver| driver.exchange(sql, &values, |row| each(&row))).map(drop);
        }
        if let Some((.., rows)) = self.remembered.iter().find(|(query, asked, _)| query == sql && *asked == values) {
            return rows.iter().try_for_each(|row| each(row));
        }
        let mut rows = Vec::new();
        self.exchange(sql, &values, |row| {
            each(&row).map(|()| rows.extend((rows.len() <= MOST_REMEMBERED_ROWS).then_some(row)))
        })?;
        if rows.len() <= MOST_REMEMBERED_ROWS {
            self.remembered.truncate(MOST_REMEMBERED - 1);
            self.remembered.push_front((sql.to_owned(), values, rows));
        }
        Ok(())
    }

    fn define(&mut self, sql: &str) -> Result<()> {
        // Building an index takes as long as the table is big.
        self.execute("SET LOCAL statement_timeout = 0", &[])?;
        // Text then compares byte by byte, as in SQLite, whatever the database's locale.
        let sql = sql.replace(" TEXT", " TEXT COLLATE \"C\"");
        Ok(self.runtime.block_on(self.session.client.batch_execute(&sql))?)
    }

    fn is_in_use(&mut self) -> Result<bool> {
        lease::is_held(self)
    }

    fn begin_write(&mut self) -> Result<Option<Time>> {
        // Without a generic plan, a query with a `LIMIT $1` would be planned anew each time.
        let lock = format!("SELECT {WRITE_LOCK}, set_config('plan_cache_mode', 'force_generic_plan', true)");
        self.reconnecting(|driver| {
            driver.state = State::Writing;
            driver.defer("BEGIN", &[])?;
            driver.defer(&lock, &[])?;
            let mut now = None;
            let clock = "SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint";
            driver.exchange(clock, &[], |row| row.time(0).map(|time| now = Some(time)))?;
            Ok(now)
        })
    }

    fn commit(&mut self, changes: Option<&Changes>) -> Result<()> {
        if let Some(changes) = changes {
            self.defer(news::ANNOUNCE, params![&self.postgres.voice.tell(changes)])?;
        }
        self.execute("COMMIT", &[]).inspect_err(|_| self.postgres.voice.doubt())?;
        self.state = State::Reading;
        Ok(())
    }
}

/// Queues a request now, so that requests leave in order and together.
fn sent<F: Future>(request: F) -> Pin<Box<MaybeDone<F>>> {
    let mut request = Box::pin(maybe_done(request));
    request.as_mut().now_or_never();
    request
}

async fn answer<F: Future>(mut request: Pin<Box<MaybeDone<F>>>) -> F::Output {
    request.as_mut().await;
    request.as_mut().take_output().expect("the request has just finished")
}

fn is_loss(error: &tokio_postgres::Error) -> bool {
    error.is_closed() || error.as_db_error().is_some_and(|error| error.parsed_severity() == Some(Severity::Fatal))
}

fn owned(params: &[Param]) -> Vec<Value> {
    let own = |param: &Param| match *param {
        Param::Int(int) => Value::Int(int),
        // PostgreSQL refuses a NUL, and that would fail the whole batch. Sealed texts are JSON, which escapes it.
        Param::Text(text) => Value::Text(text.map(|text| text.replace('\0', "\u{fffd}"))),
    };
    params.iter().map(own).collect()
}

impl Value {
    fn sql_type(&self) -> Type {
        match self {
            Self::Int(_) => Type::INT8,
            Self::Text(_) => Type::TEXT,
        }
    }

    fn as_sql(&self) -> &dyn ToSql {
        match self {
            Self::Int(int) => int,
            Self::Text(text) => text,
        }
    }
}

impl Row for tokio_postgres::Row {
    fn optional_int(&self, column: usize) -> Result<Option<i64>> {
        Ok(match self.columns().get(column).map(|column| column.type_()) {
            // The type of a number written in a query.
            Some(&Type::INT4) => self.try_get::<_, Option<i32>>(column)?.map(i64::from),
            _ => self.try_get(column)?,
        })
    }

    fn optional_text(&self, column: usize) -> Result<Option<&str>> {
        Ok(self.try_get(column)?)
    }
}

/// A runtime that may be dropped anywhere; a plain one panics when it is dropped in async code.
struct OwnRuntime(Option<Runtime>);

impl OwnRuntime {
    fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.0.as_ref().expect("it is there until dropped").block_on(work)
    }
}

impl Drop for OwnRuntime {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
