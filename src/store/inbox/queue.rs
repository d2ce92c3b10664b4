//! The open requests, read without parsing any of them.

use crate::approval::{Scope, Status};
use crate::store::search::Conditions;
use crate::store::{Db, Filter, Result};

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
