//! The open requests, most urgent first.

use std::collections::{BTreeMap, HashSet};

use axum::extract::State;
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::fields::Fields;
use super::page::{Answer, Page};
use super::search::Words;
use super::session::Session;
use super::summary::{names, summaries};
use crate::approval::{Scope, Severity, Status};
use crate::kernel::Kernel;
use crate::store::inbox::{Effort, Queued};
use crate::store::{self, Db, Filter};

const PER_PAGE: usize = 50;
const MOST_TOOLS: usize = 100;
pub const FILTERS: &[&str] = &["q", "tool", "severity"];

/// The queue's filters.
pub struct Selection {
    pub scope: Scope,
    tool: Option<String>,
    severity: Option<Severity>,
    words: Words,
}

impl Selection {
    pub fn new(session: &Session, fields: &Fields) -> Self {
        let mut severities = [Severity::Low, Severity::Medium, Severity::High].into_iter();
        Self {
            scope: session.caller.scope.clone(),
            tool: fields.optional("tool").map(str::to_owned),
            severity: severities.find(|severity| <&str>::from(severity) == fields.text("severity")),
            words: Words::new(fields.text("q")),
        }
    }

    pub fn narrow(&self, db: &mut Db, mut queue: Vec<Queued>) -> store::Result<Vec<Queued>> {
        queue.retain(|queued| {
            self.tool.as_ref().is_none_or(|tool| *tool == queued.tool)
                && self.severity.is_none_or(|severity| severity as i64 == queued.severity)
        });
        if self.words.is_empty() {
            return Ok(queue);
        }
        let open = Filter { status: Some(Status::Pending), scope: self.scope.clone(), ..Filter::default() };
        let found = db.sift(&open, None, &self.words, Effort::UNLIMITED, |found| found.number)?;
        let matching: HashSet<i64> = found.items.into_iter().collect();
        queue.retain(|queued| matching.contains(&queued.number));
        Ok(queue)
    }
}

/// Each tool with its number of requests, the commonest first.
pub fn tally(queue: &[Queued]) -> Value {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for queued in queue {
        *counts.entry(&queued.tool).or_default() += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts.truncate(MOST_TOOLS);
    Value::from(Serde(&counts))
}

pub async fn show(State(kernel): State<Kernel>, session: Session, fields: Fields) -> Answer {
    let selection = Selection::new(&session, &fields);
    let read = kernel.read(move |db| {
        let queue = db.queue(&selection.scope)?;
        let (waiting, tools) = (queue.len(), tally(&queue));
        let urgent = queue.iter().filter(|queued| queued.severity == Severity::High as i64).count();
        let matching = selection.narrow(db, queue)?;
        let pages = matching.len().div_ceil(PER_PAGE).max(1);
        let page = fields.text("page").parse().unwrap_or(1).clamp(1, pages);
        let shown = matching.iter().skip((page - 1) * PER_PAGE).take(PER_PAGE);
        Ok(context! {
            requests => summaries(db, shown.map(|queued| queued.number))?,
            who => names(db.directory()?),
            matching => matching.len(),
            asked => fields.to_value(),
            filters => fields.query(FILTERS),
            denied => fields.number("denied"),
            waiting, urgent, tools, page, pages,
        })
    });
    Ok(Page::new("queue.html", read.await?))
}
