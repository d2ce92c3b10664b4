//! Volume, outcomes and time to decide, by day and by tool.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::Date;
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::history::Period;
use crate::store::{self, Db, Filter};
use crate::tally::{self, Counts};
use crate::time::Time;

const DEFAULT_DAYS: i32 = 30;
/// A longer period has several days in each column.
const MOST_COLUMNS: usize = 62;
const MOST_TOOLS: usize = 8;

pub fn chart(db: &mut Db, filter: &Filter, period: &Period, now: Time) -> store::Result<Value> {
    let to = period.to.unwrap_or_else(|| period.zone.to_datetime(now.timestamp()).date());
    let from = period.from.unwrap_or_else(|| to.saturating_sub((DEFAULT_DAYS - 1).days()));
    let days = usize::try_from((to - from).get_days() + 1).unwrap_or(0);
    let step = (days.div_ceil(MOST_COLUMNS).max(1) as i64).days();
    let mut columns: Vec<(Date, Counts)> =
        from.series(step).take_while(|day| *day <= to).map(|day| (day, Counts::default())).collect();

    let mut tools = BTreeMap::<String, Counts>::new();
    tally::each_day(db, &period.zone, [from, to], filter, |day, tool, counts| {
        if let Some((_, column)) = columns.iter_mut().rfind(|(first, _)| *first <= day) {
            column.add_outcomes(counts);
        }
        tools.entry(tool.to_owned()).or_default().add(counts);
    })?;

    let mut all = Counts::default();
    tools.values().for_each(|counts| all.add(counts));
    let mut tools: Vec<_> = tools.into_iter().collect();
    tools.sort_by_key(|(_, counts)| std::cmp::Reverse(counts.total()));
    Ok(context! {
        from => from.to_string(),
        to => to.to_string(),
        all => describe("", &all),
        columns => columns.iter().map(|(day, counts)| describe(day, counts)).collect::<Vec<_>>(),
        more_tools => tools.len().saturating_sub(MOST_TOOLS),
        tools => tools.iter().take(MOST_TOOLS).map(|(tool, counts)| describe(tool, counts)).collect::<Vec<_>>(),
    })
}

fn describe(label: impl ToString, counts: &Counts) -> Value {
    context! {
        label => label.to_string(),
        total => counts.total(),
        outcomes => Value::from(Serde(&counts.outcomes)),
        median_secs => counts.median_secs(),
    }
}
