//! Summaries of many requests, read without parsing any of them.

use crate::approval::{Scope, Status};
use crate::store::driver::params;
use crate::store::search::Conditions;
use crate::store::{Db, Filter, Result, Tx};

pub struct Queued {
    pub number: i64,
    /// A [`crate::approval::Severity`] as a number.
    pub severity: i64,
    pub tool: String,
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
}

impl Tx<'_> {
    /// Ids are used again, so the nonce says which row is meant.
    pub fn forget_delivery(&mut self, id: i64, nonce: &str) -> Result<()> {
        self.execute("DELETE FROM deliveries WHERE id = $1 AND nonce = $2", params![id, nonce]).map(drop)
    }
}
