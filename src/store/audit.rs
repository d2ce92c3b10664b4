//! The audit log: a chain in which each event's hash covers the one before.

use std::fmt;

use sha2::{Digest, Sha256};

use super::driver::{Error, Result, Row, params};
use super::search::{Conditions, PAGE_BYTES};
use super::{Db, Filter, Page, Tx};
use crate::approval::{Approval, Event};
use crate::time::Time;

pub(super) const COLUMNS: &str = "audit.seq, audit.at, audit.approval, audit.event, audit.seal, audit.hash";

/// The end of the chain, written `<seq>:<hash>`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Head {
    pub seq: i64,
    pub hash: String,
}

/// A row of the log.
#[derive(Debug, Clone)]
pub struct Entry {
    pub seq: i64,
    pub at: Time,
    pub approval: Option<i64>,
    /// The JSON text that was hashed.
    pub event: String,
    /// In a request's first event, its hash and then its hash without the payload; in a later one, its state's.
    pub seal: Option<String>,
    pub hash: String,
}

#[derive(Debug, Clone, Default)]
pub struct AuditFilter {
    pub approvals: Filter,
    pub since: Option<Time>,
    pub until: Option<Time>,
}

pub(super) fn seal(json: &str) -> String {
    hex::encode(Sha256::digest(json))
}

pub(super) fn read(row: &dyn Row) -> Result<Entry> {
    Ok(Entry {
        seq: row.int(0)?,
        at: row.time(1)?,
        approval: row.optional_int(2)?,
        event: row.text(3)?.to_owned(),
        seal: row.optional_string(4)?,
        hash: row.text(5)?.to_owned(),
    })
}

impl Entry {
    pub fn parse(&self) -> Result<Event> {
        Ok(serde_json::from_str(&self.event)?)
    }

    pub(super) fn hash_after(&self, previous: &str) -> String {
        let (approval, sealed) = (self.approval.unwrap_or(0), self.seal.as_deref().unwrap_or_default());
        seal(&format!("{previous}\n{}\n{}\n{approval}\n{sealed}\n{}", self.seq, self.at.0, self.event))
    }
}

impl Db {
    pub fn head(&mut self) -> Result<Head> {
        let read = |row: &dyn Row| Ok(Head { seq: row.int(0)?, hash: row.text(1)?.to_owned() });
        Ok(self.one("SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1", &[], read)?.unwrap_or_default())
    }

    pub fn entry(&mut self, seq: i64) -> Result<Entry> {
        let entry = self.one(&format!("SELECT {COLUMNS} FROM audit WHERE seq = $1"), params![seq], read)?;
        entry.ok_or_else(|| Error(format!("event {seq} is missing from the audit log")))
    }

    pub fn entries_of(&mut self, approval: i64) -> Result<Vec<Entry>> {
        self.all(&format!("SELECT {COLUMNS} FROM audit WHERE approval = $1 ORDER BY seq"), params![approval], read)
    }

    /// The events after `cursor`, oldest first, each with its approval.
    pub fn log(&mut self, filter: &AuditFilter, cursor: i64, limit: usize) -> Result<Page<(Entry, Option<Approval>)>> {
        let mut conditions = Conditions::default();
        let start = conditions.bind(cursor);
        for (test, time) in [("audit.at >=", filter.since), ("audit.at <", filter.until)] {
            time.into_iter().for_each(|time| conditions.and(test, time));
        }
        let before = conditions.sql.len();
        let tables = match filter.approvals.narrow(&mut conditions) {
            true => "approvals CROSS JOIN audit WHERE audit.approval = approvals.number AND",
            false if conditions.sql.len() > before => {
                "audit CROSS JOIN approvals WHERE audit.approval = approvals.number AND"
            }
            false => "audit WHERE",
        };
        let rows = conditions.bind(limit as i64 + 1);
        let sql = format!(
            "SELECT {COLUMNS} FROM {tables} audit.seq > {start}{} ORDER BY audit.seq LIMIT {rows}",
            conditions.sql
        );
        let entries = self.all(&sql, &conditions.params, read)?;

        let (mut items, mut bytes, found) = (Vec::<(Entry, Option<Approval>)>::new(), 0, entries.len());
        for entry in entries.into_iter().take(limit) {
            if bytes > PAGE_BYTES {
                break;
            }
            let approval = match (entry.approval, items.last()) {
                (None, _) => None,
                (number, Some((previous, approval))) if previous.approval == number => approval.clone(),
                (Some(number), _) => self.sized_approval(number)?.map(|(approval, size)| {
                    bytes += size;
                    approval
                }),
            };
            items.push((entry, approval));
        }
        Ok(Page { next: items.last().filter(|_| items.len() < found).map(|(last, _)| last.seq), items })
    }
}

impl Tx<'_> {
    /// Logs an event that is about no one request.
    pub fn record(&mut self, event: &Event) -> Result<()> {
        self.append(event, None)
    }

    pub(super) fn append(&mut self, event: &Event, sealed: Option<(i64, &str)>) -> Result<()> {
        let mut entry = Entry {
            seq: self.head.seq + 1,
            at: self.now,
            approval: sealed.map(|(approval, _)| approval),
            event: serde_json::to_string(event)?,
            seal: sealed.map(|(_, seal)| seal.to_owned()),
            hash: String::new(),
        };
        entry.hash = entry.hash_after(&self.head.hash);
        self.change(
            "INSERT INTO audit (seq, at, approval, event, seal, hash) VALUES ($1, $2, $3, $4, $5, $6)",
            params![entry.seq, entry.at, entry.approval, &entry.event, &entry.seal, &entry.hash],
        )?;
        self.head = Head { seq: entry.seq, hash: entry.hash };
        Ok(())
    }
}

impl fmt::Display for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.seq, self.hash)
    }
}

impl std::str::FromStr for Head {
    type Err = &'static str;
    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let parts = text.trim().split_once(':').and_then(|(seq, hash)| Some((seq.parse().ok()?, hash)));
        let whole = parts.filter(|(seq, hash)| hash.len() == if *seq == 0 { 0 } else { 64 });
        let head = whole.map(|(seq, hash)| Self { seq, hash: hash.to_ascii_lowercase() });
        head.ok_or("a head is `<event number>:<64 hex digits>`, as `signoff audit verify` prints it")
    }
}
