//! Lists of approvals.

use std::ops::Range;

use super::Db;
use super::approvals::read;
use super::driver::{Param, Result, params};
use crate::approval::{Approval, Scope, Status};
use crate::time::Time;

/// A page stops growing here, so that large payloads cannot fill the memory.
pub(super) const PAGE_BYTES: usize = 8 << 20;

/// Where labels are compared by how many requests have them, counting stops here.
const MANY: i64 = 5000;

/// A column, and the value that it must have.
type Label<'a> = (&'static str, &'a str);

/// Which approvals to take. Every field that is set must match.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub status: Option<Status>,
    pub number: Option<i64>,
    pub token: Option<String>,
    pub tool: Option<String>,
    pub template: Option<String>,
    pub trace_id: Option<String>,
    pub session_id: Option<String>,
    pub tenant_id: Option<String>,
    pub agent_id: Option<String>,
    pub delegate: Option<String>,
    /// Made at or after this time.
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub scope: Scope,
}

#[derive(Debug, Clone)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Where the next page starts, if there may be one.
    pub next: Option<i64>,
}

/// The conditions of a query, and their parameters.
#[derive(Clone, Default)]
pub(super) struct Conditions<'a> {
    pub sql: String,
    pub params: Vec<Param<'a>>,
}

impl<'a> Conditions<'a> {
    /// Adds a parameter and gives its placeholder.
    pub fn bind(&mut self, value: impl Into<Param<'a>>) -> String {
        self.params.push(value.into());
        format!("${}", self.params.len())
    }

    pub fn and(&mut self, test: &str, value: impl Into<Param<'a>>) {
        let placeholder = self.bind(value);
        self.sql.push_str(&format!(" AND {test} {placeholder}"));
    }

    pub fn among(&mut self, column: &str, keys: Range<i64>) {
        self.and(&format!("{column} >="), keys.start);
        self.and(&format!("{column} <"), keys.end);
    }

    pub fn within(&mut self, column: &str, since: Option<Time>, until: Option<Time>) {
        since.into_iter().for_each(|since| self.and(&format!("{column} >="), since));
        until.into_iter().for_each(|until| self.and(&format!("{column} <"), until));
    }
}

impl Filter {
    /// Adds the conditions on table `approvals`, and tells whether they leave only a few rows.
    pub(super) fn narrow<'a>(&'a self, conditions: &mut Conditions<'a>) -> bool {
        self.narrow_by(self.labels(), conditions)
    }

    /// The one that is likely to leave the fewest rows comes first.
    fn labels(&self) -> Vec<Label<'_>> {
        let status = self.status.map(<&str>::from);
        let (usual, unusual) = if self.status == Some(Status::Approved) { (status, None) } else { (None, status) };
        let narrowest_first = [
            ("trace_id", self.trace_id.as_deref()),
            ("session_id", self.session_id.as_deref()),
            ("delegate", self.delegate.as_deref()),
            ("status", unusual),
            ("tenant_id", self.tenant_id.as_deref()),
            ("agent_id", self.agent_id.as_deref()),
            ("tool", self.tool.as_deref()),
            ("template", self.template.as_deref()),
            ("status", usual),
            ("token", self.token.as_deref()),
        ];
        narrowest_first.into_iter().filter_map(|(column, value)| Some((column, value?))).collect()
    }

    fn narrow_by<'a>(&'a self, labels: Vec<Label<'a>>, conditions: &mut Conditions<'a>) -> bool {
        // Without statistics the planner may take a wide index; `'' ||` leaves it only the first.
        let mut hidden = "";
        for (column, value) in labels {
            conditions.and(&format!("{hidden}approvals.{column} ="), value);
            hidden = "'' || ";
        }
        if let Some(number) = self.number {
            conditions.and("approvals.number =", number);
        }
        conditions.within("approvals.created_at", self.since, self.until);
        if let Some(templates) = &self.scope.0 {
            let own: String = templates.iter().map(|template| conditions.bind(template) + ", ").collect();
            conditions.sql.push_str(&format!(" AND {hidden}approvals.template IN ({own}NULL)"));
        }
        self.number.is_some() || self.trace_id.is_some() || self.session_id.is_some()
    }
}

impl Db {
    /// [`Filter::narrow`], led by the label that the fewest requests have.
    pub(super) fn narrow<'a>(&mut self, filter: &'a Filter, conditions: &mut Conditions<'a>) -> Result<bool> {
        let mut labels = filter.labels();
        if labels.len() > 1 {
            let counts = self.counts(&labels)?;
            labels.swap(0, (0..counts.len()).min_by_key(|index| counts[*index]).unwrap_or(0));
        }
        Ok(filter.narrow_by(labels, conditions))
    }

    /// How many requests have each label, up to [`MANY`]. Not for the token, which has no index over closed requests.
    fn counts(&mut self, labels: &[Label]) -> Result<Vec<i64>> {
        let count = |&(column, value): &Label| {
            let some = format!("SELECT 1 FROM approvals WHERE {column} = $1 LIMIT {MANY}");
            Ok(self.int(&format!("SELECT COUNT(*) FROM ({some}) AS found"), params![value])?.unwrap_or(0))
        };
        labels.iter().take_while(|(column, _)| *column != "token").map(count).collect()
    }

    /// Open requests come oldest first, as a queue; any other list comes newest first.
    pub fn list(&mut self, filter: &Filter, cursor: Option<i64>, limit: usize) -> Result<Page<Approval>> {
        let Range { start, end } = self.numbers_within(filter.since, filter.until)?;
        let (numbers, order) = match filter.status {
            Some(Status::Pending) => (start.max(cursor.unwrap_or(0).saturating_add(1))..end, "ASC"),
            _ => (start..end.min(cursor.unwrap_or(end)), "DESC"),
        };
        let mut conditions = Conditions::default();
        conditions.among("number", numbers);
        self.narrow(filter, &mut conditions)?;
        let rows = conditions.bind(limit as i64 + 1);
        // Only the rows that fit into the page are read whole, and one more to show that it is not the last.
        let sql = format!(
            "SELECT found, (SELECT request FROM approvals WHERE number = found),
                (SELECT state FROM approvals WHERE number = found)
            FROM (
                SELECT found,
                    SUM(size) OVER (ORDER BY found {order} ROWS BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING) AS taken
                FROM (
                    SELECT number AS found, octet_length(request) AS size FROM approvals WHERE 1 = 1{}
                    ORDER BY number {order} LIMIT {rows}
                ) AS matching
            ) AS summed
            WHERE COALESCE(taken, 0) <= {PAGE_BYTES} ORDER BY found {order}",
            conditions.sql
        );

        let (mut items, mut bytes, mut more) = (Vec::new(), 0, false);
        self.driver.query(&sql, &conditions.params, &mut |row| {
            more = items.len() == limit || bytes > PAGE_BYTES;
            if !more {
                bytes += row.text(1)?.len();
                items.push(read(row)?);
            }
            Ok(())
        })?;
        Ok(Page { next: items.last().filter(|_| more).map(|last| last.number), items })
    }
}
