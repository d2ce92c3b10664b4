use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::driver::{Backend, Driver, Error, Param, Result, Row, params};
use crate::approval::Directory;

/// Each brings the stored format up by one version. A released one is never changed.
const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];

/// A connection, with every query of the store as a method.
pub struct Db {
    pub(super) driver: Box<dyn Driver>,
    directory: Option<(String, Arc<Directory>)>,
}

impl Db {
    pub fn connect(backend: &dyn Backend) -> Result<Self> {
        Ok(Self { driver: backend.connect()?, directory: None })
    }

    /// Brings the database to the current format, in one transaction.
    pub fn migrate(&mut self) -> Result<()> {
        self.driver.begin_write()?;
        self.driver.define("CREATE TABLE IF NOT EXISTS settings (key TEXT PRIMARY KEY, value TEXT NOT NULL)")?;
        let version = self.format()?;
        let missing = MIGRATIONS.get(version..).ok_or_else(|| {
            Error(format!(
                "the database has format {version}, from a newer signoff; this one reads {}",
                MIGRATIONS.len()
            ))
        })?;
        if version > 0 && !missing.is_empty() {
            // It checked the format when it started, and would go on writing the old one.
            if self.driver.is_in_use()? {
                let problem = "an older signoff is using this database; stop every replica, so that it can be upgraded";
                return Err(Error(problem.into()));
            }
            tracing::info!(from = version, to = MIGRATIONS.len(), "upgrading the database's format");
        }
        for migration in missing {
            self.driver.define(migration)?;
        }
        if !missing.is_empty() {
            self.set_setting("format", &MIGRATIONS.len())?;
        }
        self.driver.commit(None)
    }

    /// The version of the stored format, or 0 before the first start.
    pub fn format(&mut self) -> Result<usize> {
        Ok(self.setting("format")?.unwrap_or(0))
    }

    pub(super) fn execute(&mut self, sql: &str, params: &[Param]) -> Result<u64> {
        self.driver.execute(sql, params)
    }

    /// For a write whose count of rows nobody needs, which saves a round trip to PostgreSQL.
    pub(super) fn change(&mut self, sql: &str, params: &[Param]) -> Result<()> {
        self.driver.defer(sql, params)
    }

    pub(super) fn all<T>(
        &mut self,
        sql: &str,
        params: &[Param],
        read: impl Fn(&dyn Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.driver.query(sql, params, &mut |row| read(row).map(|value| rows.push(value)))?;
        Ok(rows)
    }

    /// For a query that gives at most one row.
    pub(super) fn one<T>(
        &mut self,
        sql: &str,
        params: &[Param],
        read: impl Fn(&dyn Row) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut found = None;
        self.driver.query(sql, params, &mut |row| read(row).map(|value| found = Some(value)))?;
        Ok(found)
    }

    /// For a query that gives one integer or nothing.
    pub(super) fn int(&mut self, sql: &str, params: &[Param]) -> Result<Option<i64>> {
        Ok(self.one(sql, params, |row| row.optional_int(0))?.flatten())
    }

    pub fn setting<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>> {
        self.one("SELECT value FROM settings WHERE key = $1", params![key], |row| row.json(0))
    }

    pub fn set_setting(&mut self, key: &str, value: &impl Serialize) -> Result<()> {
        let sql = "INSERT INTO settings (key, value) VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET value = $2";
        self.change(sql, params![key, &serde_json::to_string(value)?])
    }

    /// Parsed again only when its stamp has changed, since every vote needs it.
    pub fn directory(&mut self) -> Result<Arc<Directory>> {
        let stamp: String = self.setting("directory_stamp")?.unwrap_or_default();
        if let Some((_, directory)) = self.directory.as_ref().filter(|(known, _)| *known == stamp) {
            return Ok(directory.clone());
        }
        let directory: Arc<Directory> = self.setting("directory")?.unwrap_or_default();
        self.directory = Some((stamp, directory.clone()));
        Ok(directory)
    }
}
