//! The audit log: a chain in which each event's hash covers the one before.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

use sha2::{Digest, Sha256};

use super::driver::{Error, Result, Row, params};
use super::search::{Conditions, PAGE_BYTES};
use super::{Db, Filter, Page, Tx};
use crate::approval::{Approval, Event};
use crate::time::Time;

pub(super) const COLUMNS: &str = "audit.seq, audit.at, audit.approval, audit.event, audit.seal, audit.hash";

/// How far the log is read for each event wanted, before the requests that match are looked up instead.
const READ_PER_MATCH: i64 = 40;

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
        Ok(self.timed_head()?.0)
    }

    pub(super) fn timed_head(&mut self) -> Result<(Head, Time)> {
        let read = |row: &dyn Row| Ok((Head { seq: row.int(0)?, hash: row.text(1)?.to_owned() }, row.time(2)?));
        Ok(self.one("SELECT seq, hash, at FROM audit ORDER BY seq DESC LIMIT 1", &[], read)?.unwrap_or_default())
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
        let entries = self.matching(filter, cursor, limit as i64 + 1)?;
        let (mut items, mut bytes, found) = (Vec::new(), 0, entries.len());
        let mut approvals = HashMap::new();
        for entry in entries.into_iter().take(limit) {
            if bytes > PAGE_BYTES {
                break;
            }
            if let Some(number) = entry.approval.filter(|number| !approvals.contains_key(number))
                && let Some((approval, size)) = self.sized_approval(number)?
            {
                bytes += size;
                approvals.insert(number, approval);
            }
            let approval = entry.approval.and_then(|number| approvals.get(&number)).cloned();
            items.push((entry, approval));
        }
        Ok(Page { next: items.last().filter(|_| items.len() < found).map(|(last, _)| last.seq), items })
    }

    fn matching(&mut self, filter: &AuditFilter, cursor: i64, wanted: i64) -> Result<Vec<Entry>> {
        let period = self.seqs_within(filter.since, filter.until)?;
        let seqs = period.start.max(cursor.saturating_add(1))..period.end;
        let mut labels = Conditions::default();
        let leaves_few = self.narrow(&filter.approvals, &mut labels)?;
        if labels.sql.is_empty() {
            return self.entries("audit WHERE 1 = 1", labels, filter, seqs, "audit.seq", wanted);
        }
        if !leaves_few {
            let near = seqs.start..seqs.end.min(seqs.start.saturating_add(wanted * READ_PER_MATCH));
            let is_all = seqs.end.min(self.head()?.seq + 1) <= near.end;
            // Not a join, which the planner would be free to turn around.
            let sql = format!(" AND (SELECT 1 FROM approvals WHERE number = audit.approval{}) = 1", labels.sql);
            let of_match = Conditions { sql, params: labels.params.clone() };
            let found = self.entries("audit WHERE 1 = 1", of_match, filter, near, "audit.seq", wanted)?;
            if is_all || found.len() as i64 == wanted {
                return Ok(found);
            }
            // Each request that opens from here on gives an event, so those past the first few cannot reach this page.
            let end = if filter.until.is_some() { self.first_opened_from(seqs.end)? } else { i64::MAX };
            let mut opening = labels.clone();
            opening.among("approvals.number", self.first_opened_from(seqs.start)?..end);
            opening.within("approvals.created_at", filter.since, filter.until);
            let (skipped, otherwise) = (opening.bind(wanted - 1), opening.bind(end));
            let last = format!("SELECT number FROM approvals WHERE 1 = 1{} ORDER BY number", opening.sql);
            labels.sql += &format!(" AND approvals.number <= COALESCE(({last} LIMIT 1 OFFSET {skipped}), {otherwise})");
            labels.params = opening.params;
            labels.and("approvals.latest_seq >=", seqs.start);
        }
        // `+ 0` keeps the planner from walking the log.
        let tables = "approvals CROSS JOIN audit WHERE audit.approval = approvals.number";
        self.entries(tables, labels, filter, seqs, "audit.seq + 0", wanted)
    }

    fn entries(
        &mut self,
        tables: &str,
        mut conditions: Conditions,
        period: &AuditFilter,
        seqs: Range<i64>,
        seq: &str,
        wanted: i64,
    ) -> Result<Vec<Entry>> {
        conditions.among(seq, seqs);
        conditions.within("audit.at", period.since, period.until);
        let rows = conditions.bind(wanted);
        let sql = format!("SELECT {COLUMNS} FROM {tables}{} ORDER BY {seq} LIMIT {rows}", conditions.sql);
        self.all(&sql, &conditions.params, read)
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
        self.note_time()?;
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
