//! How requests ended, as the log tells it, and the saved counts of that.

use std::time::Duration;

use jiff::civil::Date;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::driver::{Error, Result, Row, params};
use super::{Db, Tx};
use crate::approval::{Event, Reason, Status};
use crate::time::Time;

pub struct Closing {
    pub tool: String,
    pub template: Option<String>,
    pub created_at: Time,
    pub status: Status,
    pub reason: Reason,
    /// How long it waited, if a person decided it.
    pub decided_in: Option<Duration>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct TallyKey {
    pub day: Date,
    pub tool: String,
    pub template: Option<String>,
}

impl TallyKey {
    /// No template is stored as an empty one, since a key cannot hold a null.
    fn columns(&self) -> (String, &str, &str) {
        (self.day.to_string(), &self.tool, self.template.as_deref().unwrap_or_default())
    }
}

impl Db {
    /// The closings among the events after `after` up to `through`.
    pub fn closings(&mut self, after: i64, through: i64) -> Result<Vec<Closing>> {
        // Not a join, which the planner would be free to turn around.
        let sql = "SELECT event, at, (SELECT created_at FROM approvals WHERE number = approval),
                (SELECT tool FROM approvals WHERE number = approval),
                (SELECT template FROM approvals WHERE number = approval)
            FROM audit WHERE seq > $1 AND seq <= $2 AND event LIKE $3";
        self.all(sql, params![after, through, r#"{"event":"approval_resolved"%"#], read_closing)
    }

    pub fn tallies<T: DeserializeOwned>(&mut self, from: Date, to: Date) -> Result<Vec<(TallyKey, T)>> {
        let sql = "SELECT day, tool, NULLIF(template, ''), counts FROM tallies WHERE day >= $1 AND day <= $2";
        self.all(sql, params![&from.to_string(), &to.to_string()], |row| {
            let key = TallyKey { day: row.parsed(0)?, tool: row.text(1)?.into(), template: row.optional_string(2)? };
            Ok((key, row.json(3)?))
        })
    }

    pub fn tally<T: DeserializeOwned>(&mut self, key: &TallyKey) -> Result<Option<T>> {
        let (day, tool, template) = key.columns();
        let sql = "SELECT counts FROM tallies WHERE day = $1 AND tool = $2 AND template = $3";
        self.one(sql, params![&day, tool, template], |row| row.json(0))
    }
}

impl Tx<'_> {
    pub fn set_tally(&mut self, key: &TallyKey, counts: &impl Serialize) -> Result<()> {
        let (day, tool, template) = key.columns();
        let sql = "INSERT INTO tallies (day, tool, template, counts) VALUES ($1, $2, $3, $4)
            ON CONFLICT (day, tool, template) DO UPDATE SET counts = $4";
        self.change(sql, params![&day, tool, template, &serde_json::to_string(counts)?])
    }

    pub fn clear_tallies(&mut self) -> Result<()> {
        self.change("DELETE FROM tallies", &[])
    }
}

fn read_closing(row: &dyn Row) -> Result<Closing> {
    let Event::ApprovalResolved { status, decision, .. } = row.json(0)? else {
        return Err(Error("an event of the audit log has two names".into()));
    };
    let (closed_at, created_at, reason) = (row.time(1)?, row.time(2)?, decision.reason);
    let decided_in = (reason == Reason::Human).then(|| closed_at.since(created_at));
    Ok(Closing { tool: row.text(3)?.into(), template: row.optional_string(4)?, created_at, status, reason, decided_in })
}
