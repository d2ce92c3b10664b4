//! Volume, outcomes and time to decide, by day and by tool.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::ToSpan;
use jiff::civil::Date;
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::history::Period;
use crate::approval::Status;
use crate::store::inbox::Closed;
use crate::store::{self, Db, Filter};
use crate::time::Time;

const DEFAULT_DAYS: i32 = 30;
/// A longer period has several days in each column.
const MOST_COLUMNS: usize = 62;
const MOST_TOOLS: usize = 8;

#[derive(Default)]
struct Tally {
    outcomes: BTreeMap<&'static str, usize>,
    waits: Vec<Duration>,
}

impl Tally {
    fn count(&mut self, status: Status, wait: Option<Duration>) {
        *self.outcomes.entry(status.into()).or_default() += 1;
        self.waits.extend(wait);
    }

    fn total(&self) -> usize {
        self.outcomes.values().sum()
    }

    fn describe(mut self, label: impl ToString) -> Value {
        self.waits.sort_unstable();
        let middle = |index: usize| self.waits.get(index / 2).copied();
        let median = middle(self.waits.len().saturating_sub(1)).zip(middle(self.waits.len()));
        context! {
            label => label.to_string(),
            total => self.total(),
            outcomes => Value::from(Serde(&self.outcomes)),
            median_secs => median.map(|(lower, upper)| ((lower + upper) / 2).as_secs()),
        }
    }
}

pub fn chart(db: &mut Db, filter: Filter, period: &Period, now: Time) -> store::Result<Value> {
    let to = period.to.unwrap_or_else(|| period.zone.to_datetime(now.timestamp()).date());
    let from = period.from.unwrap_or_else(|| to.saturating_sub((DEFAULT_DAYS - 1).days()));
    let days = || from.series(1.day()).take_while(|day| *day <= to);
    let length = usize::try_from((to - from).get_days() + 1).unwrap_or(0);
    let mut columns: Vec<(Date, Time, Tally)> = days()
        .step_by(length.div_ceil(MOST_COLUMNS).max(1))
        .map(|day| (day, period.start_of(day), Tally::default()))
        .collect();

    let shown = Period { from: Some(from), to: Some(to), zone: period.zone.clone() };
    let (mut all, mut tools) = (Tally::default(), BTreeMap::<String, Tally>::new());
    db.each_closed(&Filter { since: shown.since(), until: shown.until(), ..filter }, |closed| {
        let Closed { tool, status, created_at, decided_in } = closed;
        let begun = columns.partition_point(|(_, start, _)| *start <= created_at);
        if let Some((.., column)) = columns[..begun].last_mut() {
            column.count(status, None);
        }
        all.count(status, decided_in);
        tools.entry(tool.to_owned()).or_default().count(status, decided_in);
    })?;

    let mut tools: Vec<_> = tools.into_iter().collect();
    tools.sort_by_key(|(_, tally)| std::cmp::Reverse(tally.total()));
    Ok(context! {
        from => from.to_string(),
        to => to.to_string(),
        all => all.describe(""),
        columns => columns.into_iter().map(|(day, _, tally)| tally.describe(day)).collect::<Vec<_>>(),
        more_tools => tools.len().saturating_sub(MOST_TOOLS),
        tools => tools.into_iter().take(MOST_TOOLS).map(|(tool, tally)| tally.describe(tool)).collect::<Vec<_>>(),
    })
}
