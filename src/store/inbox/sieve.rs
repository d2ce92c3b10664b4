//! Reads through requests, for a search that no index serves.

use crate::approval::{Approval, Status};
use crate::store::approvals::{SELECT, read};
use crate::store::driver::Param;
use crate::store::search::Conditions;
use crate::store::{Db, Filter, Page, Result};

/// A query cannot be cut short, and each row may hold a large payload.
const ROWS_PER_QUERY: usize = 64;

/// Tells the requests that a search wants.
pub trait Sieve {
    /// By the stored JSON of a request and of its state, which spares parsing most of them.
    fn may_pass(&self, stored: [&str; 2]) -> bool;

    fn passes(&self, approval: &Approval) -> bool;
}

/// Where a search stops, whichever comes first.
#[derive(Clone, Copy)]
pub struct Effort {
    pub found: usize,
    pub rows: usize,
    pub bytes: usize,
}

impl Effort {
    pub const UNLIMITED: Self = Self { found: usize::MAX, rows: usize::MAX, bytes: usize::MAX };
}

impl Db {
    /// Newest first, from below `cursor`. The open requests are read only by a filter that names them.
    pub fn sift<T>(
        &mut self,
        filter: &Filter,
        cursor: Option<i64>,
        sieve: &impl Sieve,
        effort: Effort,
        keep: impl Fn(&Approval) -> T,
    ) -> Result<Page<T>> {
        let numbers = self.numbers_within(filter.since, filter.until)?;
        let mut below = numbers.end.min(cursor.unwrap_or(numbers.end));
        let mut conditions = Conditions::default();
        conditions.and("number <", below);
        conditions.and("number >=", numbers.start);
        self.narrow(filter, &mut conditions)?;
        if filter.status.is_none() {
            conditions.and("'' || status <>", <&str>::from(Status::Pending));
        }
        let sql = format!("{SELECT} WHERE 1 = 1{} ORDER BY number DESC LIMIT {ROWS_PER_QUERY}", conditions.sql);

        let (mut items, mut rows, mut bytes, mut next) = (Vec::new(), 0, 0, None);
        loop {
            let rows_before = rows;
            conditions.params[0] = Param::from(below);
            self.driver.query(&sql, &conditions.params, &mut |row| {
                if next.is_some() || rows == effort.rows || bytes >= effort.bytes {
                    next = next.or(Some(below));
                    return Ok(());
                }
                let stored = [row.text(1)?, row.text(2)?];
                (below, rows, bytes) = (row.int(0)?, rows + 1, bytes + stored[0].len());
                match sieve.may_pass(stored).then(|| read(row)).transpose()?.filter(|found| sieve.passes(found)) {
                    Some(_) if items.len() == effort.found => next = Some(below + 1),
                    Some(found) => items.push(keep(&found)),
                    None => {}
                }
                Ok(())
            })?;
            if next.is_some() || rows - rows_before < ROWS_PER_QUERY {
                return Ok(Page { items, next });
            }
        }
    }
}
