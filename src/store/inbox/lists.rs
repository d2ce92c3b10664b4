//! Summaries of many requests, read without parsing any of them.

use std::time::Duration;

use crate::approval::{Scope, Status};
use crate::store::driver::params;
use crate::store::search::Conditions;
use crate::store::{Db, Filter, Result, Tx};
use crate::time::Time;

pub struct Queued {
    pub number: i64,
    /// A [`crate::approval::Severity`] as a number.
    pub severity: i64,
    pub tool: String,
}

pub struct Closed<'a> {
    pub tool: &'a str,
    pub status: Status,
    pub created_at: Time,
    /// How long it waited, if a person decided it.
    pub decided_in: Option<Duration>,
}

impl Db {
    /// Every open request, by severity and then deadline.
    pub fn queue(&mut self, scope: &Scope) -> Result<Vec<Queued>> {
        let filter = Filter { status: Some(Status::Pending), scope: scope.clone(), ..Filter::default() };
        let mut conditions = Conditions::default();
        filter.narrow(&mut conditions);
        let sql = format!(
            "SELECT number, severity, tool FROM approvals WHERE 1 = 1{} ORDER BY severity DESC, expires_at, number",
            conditions.sql
        );
        self.all(&sql, &conditions.params, |row| {
            Ok(Queued { number: row.int(0)?, severity: row.int(1)?, tool: row.text(2)?.to_owned() })
        })
    }

    pub fn each_closed(&mut self, filter: &Filter, mut visit: impl FnMut(Closed)) -> Result<()> {
        let mut conditions = Conditions::default();
        conditions.among("number", self.numbers_within(filter.since, filter.until)?);
        filter.narrow(&mut conditions);
        // Quotes in a comment are stored escaped, so only the decision's own field can match.
        let sql = format!(
            r#"SELECT tool, status, created_at, CASE WHEN state LIKE '%"reason":"human"%' THEN closed_at END
            FROM approvals WHERE closed_at IS NOT NULL{}"#,
            conditions.sql
        );
        self.driver.query(&sql, &conditions.params, &mut |row| {
            let created_at = row.time(2)?;
            let decided_in = row.optional_int(3)?.map(|closed_at| Time(closed_at).since(created_at));
            visit(Closed { tool: row.text(0)?, status: row.parsed(1)?, created_at, decided_in });
            Ok(())
        })
    }
}

impl Tx<'_> {
    /// Ids are used again, so the nonce says which row is meant.
    pub fn forget_delivery(&mut self, id: i64, nonce: &str) -> Result<()> {
        self.execute("DELETE FROM deliveries WHERE id = $1 AND nonce = $2", params![id, nonce]).map(drop)
    }
}
