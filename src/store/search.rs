//! Lists of approvals.

use super::Db;
use super::approvals::{SELECT, read};
use super::driver::{Param, Result};
use crate::approval::{Approval, Scope, Status};
use crate::time::Time;

/// A page stops growing here, so that large payloads cannot fill the memory.
pub(super) const PAGE_BYTES: usize = 8 << 20;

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
#[derive(Default)]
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
}

impl Filter {
    /// Adds the conditions on table `approvals`, and tells whether they leave only a few rows.
    pub(super) fn narrow<'a>(&'a self, conditions: &mut Conditions<'a>) -> bool {
        let status = self.status.map(<&str>::from);
        let (pending, closed) = if self.status == Some(Status::Pending) { (status, None) } else { (None, status) };
        let narrowest_first = [
            ("trace_id", self.trace_id.as_deref()),
            ("session_id", self.session_id.as_deref()),
            ("delegate", self.delegate.as_deref()),
            ("status", pending),
            ("tenant_id", self.tenant_id.as_deref()),
            ("agent_id", self.agent_id.as_deref()),
            ("template", self.template.as_deref()),
            ("tool", self.tool.as_deref()),
            ("status", closed),
            ("token", self.token.as_deref()),
        ];
        let given = narrowest_first.into_iter().filter_map(|(column, value)| Some((column, value?)));
        // Without statistics the planner may take a wide index; `|| ''` leaves it only the first.
        let mut hidden = "";
        for (column, value) in given {
            conditions.and(&format!("approvals.{column}{hidden} ="), value);
            hidden = " || ''";
        }
        if let Some(number) = self.number {
            conditions.and("approvals.number =", number);
        }
        for (test, time) in [("approvals.created_at >=", self.since), ("approvals.created_at <", self.until)] {
            time.into_iter().for_each(|time| conditions.and(test, time));
        }
        if let Some(templates) = &self.scope.0 {
            let own: String = templates.iter().map(|template| conditions.bind(template) + ", ").collect();
            conditions.sql.push_str(&format!(" AND approvals.template{hidden} IN ({own}NULL)"));
        }
        self.number.is_some() || self.trace_id.is_some() || self.session_id.is_some()
    }
}

impl Db {
    /// Open requests come oldest first, as a queue; any other list comes newest first.
    pub fn list(&mut self, filter: &Filter, cursor: Option<i64>, limit: usize) -> Result<Page<Approval>> {
        let (beyond, order, start) = match filter.status {
            Some(Status::Pending) => (">", "ASC", 0),
            _ => ("<", "DESC", i64::MAX),
        };
        let mut conditions = Conditions::default();
        let start = conditions.bind(cursor.unwrap_or(start));
        filter.narrow(&mut conditions);
        let rows = conditions.bind(limit as i64 + 1);
        let sql =
            format!("{SELECT} WHERE number {beyond} {start}{} ORDER BY number {order} LIMIT {rows}", conditions.sql);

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
