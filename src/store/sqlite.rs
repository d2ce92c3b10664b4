use std::collections::HashMap;
use std::fs::{DirBuilder, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{CachedStatement, Connection};

use super::Changes;
use super::driver::{Backend, Driver, Error, Param, Result, Row};
use crate::time::Time;

pub const FILE_NAME: &str = "signoff.db";

/// The database in `data_dir`.
pub struct Sqlite {
    path: PathBuf,
    _lock: Option<File>,
}

impl Sqlite {
    /// Creates the folder if need be, and keeps every other daemon out of it.
    pub fn for_daemon(data_dir: &Path) -> Result<Self> {
        let fault =
            |error: std::io::Error| Error(format!("cannot use the data folder {}: {error}", data_dir.display()));
        let (mut folder, mut file) = (DirBuilder::new(), File::options());
        // Payloads are private; SQLite gives its side files the mode of the database.
        #[cfg(unix)]
        {
            std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
            std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
        }
        folder.recursive(true).create(data_dir).map_err(fault)?;
        let lock = file.create(true).append(true).open(data_dir.join("signoff.lock")).map_err(fault)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error(format!(
                "another signoff is already using {}; stop it, or give this one its own data_dir",
                data_dir.display()
            )),
            TryLockError::Error(error) => fault(error),
        })?;
        let path = data_dir.join(FILE_NAME);
        file.open(&path).map_err(fault)?;
        Ok(Self { path, _lock: Some(lock) })
    }

    /// A database that exists, and that a daemon may be using.
    pub fn existing(data_dir: &Path) -> Result<Self> {
        let path = data_dir.join(FILE_NAME);
        if !path.is_file() {
            return Err(Error(format!(
                "there is no database at {}; name the daemon's config with --config",
                path.display()
            )));
        }
        Ok(Self { path, _lock: None })
    }
}

impl Backend for Sqlite {
    fn connect(&self) -> Result<Box<dyn Driver>> {
        let open = || {
            let connection = Connection::open(&self.path)?;
            connection.busy_timeout(Duration::from_secs(5))?;
            connection.set_prepared_statement_cache_capacity(128);
            connection.execute_batch(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
                 PRAGMA temp_store = MEMORY; PRAGMA foreign_keys = OFF; PRAGMA wal_autocheckpoint = 4000;
                 PRAGMA journal_size_limit = 67108864;",
            )?;
            Ok(connection)
        };
        let connection = open().map_err(|error: rusqlite::Error| Error(format!("{}: {error}", self.path.display())))?;
        Ok(Box::new(SqliteDriver { connection, rewritten: HashMap::new() }))
    }
}

struct SqliteDriver {
    connection: Connection,
    /// Each text is rewritten once.
    rewritten: HashMap<String, String>,
}

/// SQLite numbers `$2 … $1` by first appearance. And its `+` hides a column from the planner without copying the text.
fn rewrite(sql: &str) -> String {
    sql.replace('$', "?").replace("'' || ", "+")
}

impl SqliteDriver {
    fn bound(&mut self, sql: &str, params: &[Param]) -> Result<CachedStatement<'_>> {
        let mut statement = match self.rewritten.get(sql) {
            Some(rewritten) => self.connection.prepare_cached(rewritten)?,
            None => self.connection.prepare_cached(self.rewritten.entry(sql.into()).or_insert(rewrite(sql)))?,
        };
        for (index, param) in params.iter().enumerate() {
            match *param {
                Param::Int(int) => statement.raw_bind_parameter(index + 1, int)?,
                Param::Text(text) => statement.raw_bind_parameter(index + 1, text)?,
            }
        }
        Ok(statement)
    }
}

impl Driver for SqliteDriver {
    fn execute(&mut self, sql: &str, params: &[Param]) -> Result<u64> {
        Ok(self.bound(sql, params)?.raw_execute()? as u64)
    }

    fn query(&mut self, sql: &str, params: &[Param], each: &mut dyn FnMut(&dyn Row) -> Result<()>) -> Result<()> {
        let mut statement = self.bound(sql, params)?;
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            each(row)?;
        }
        Ok(())
    }

    fn define(&mut self, sql: &str) -> Result<()> {
        // Only this spelling makes the key the row id, which saves an index.
        let sql = sql.replace("BIGINT PRIMARY KEY", "INTEGER PRIMARY KEY");
        Ok(self.connection.execute_batch(&sql.replace("/*+", "").replace("+*/", ""))?)
    }

    fn begin_write(&mut self) -> Result<Option<Time>> {
        self.execute("BEGIN IMMEDIATE", &[]).map(|_| None)
    }

    fn commit(&mut self, _: Option<&Changes>) -> Result<()> {
        self.execute("COMMIT", &[]).map(drop)
    }
}

impl Row for rusqlite::Row<'_> {
    fn optional_int(&self, column: usize) -> Result<Option<i64>> {
        Ok(self.get(column)?)
    }

    fn optional_text(&self, column: usize) -> Result<Option<&str>> {
        self.get_ref(column)?.as_str_or_null().map_err(|error| Error(error.to_string()))
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self(format!("SQLite: {error}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Db;

    /// Some versions of SQLite never use an index that is partial on a column that cannot be null.
    #[test]
    fn partial_indexes_serve_their_queries() {
        let folder = tempfile::tempdir().unwrap();
        let mut db = Db::connect(&Sqlite::for_daemon(folder.path()).unwrap()).unwrap();
        db.migrate().unwrap();
        for (column, condition, index) in [
            ("state", "status = $1 AND number < $2", "approvals_by_status"),
            ("state", "status = 'pending'", "approvals_by_status"),
            ("state", "tool = $1 AND number < $2", "approvals_by_tool"),
            ("state", "token = $1 AND wake_at IS NOT NULL", "approvals_open_by_token"),
            ("number", "status = $1 AND '' || tool = $2", "COVERING INDEX approvals_by_status"),
            ("number", "tool = $1 AND '' || status = $2 AND latest_seq >= $3", "COVERING INDEX approvals_by_tool"),
        ] {
            let sql = format!("EXPLAIN QUERY PLAN SELECT {column} FROM approvals WHERE {condition} ORDER BY number");
            let plan = db.all(&sql, &[], |row| Ok(row.text(3)?.to_owned())).unwrap().concat();
            assert!(plan.contains(index), "{condition}: {plan}");
        }
    }
}
