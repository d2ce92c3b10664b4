//! Closed requests, newest first.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use minijinja::{Value, context};

use super::audit::Chain;
use super::chart::chart;
use super::fields::Fields;
use super::page::{Answer, Page, Trouble};
use super::search::Words;
use super::session::Session;
use super::summary::summary;
use crate::kernel::Kernel;
use crate::store::{self, Db, Filter};
use crate::time::Time;

const PER_PAGE: usize = 50;
/// A search reads at most this many stretches for one page, and then offers to go on.
const MOST_STRETCHES: usize = 250;
const STRETCH: usize = 200;

/// Whole days in the configured zone, both ends included.
pub struct Period {
    pub from: Option<Date>,
    pub to: Option<Date>,
    pub zone: TimeZone,
}

impl Period {
    pub fn new(kernel: &Kernel, fields: &Fields) -> Result<Self, Trouble> {
        let day = |name| {
            let parse = |text: &str| text.parse().ok().filter(|day: &Date| (1970..9000).contains(&day.year()));
            fields.optional(name).map(|text| parse(text).ok_or_else(|| Trouble::invalid("date", text))).transpose()
        };
        Ok(Self { from: day("from")?, to: day("to")?, zone: kernel.settings().config.timezone.clone() })
    }

    fn start_of(&self, day: Date) -> Time {
        self.zone.to_timestamp(day.into()).map_or(Time::NEVER, |start| Time(start.as_millisecond()))
    }

    pub fn since(&self) -> Option<Time> {
        self.from.map(|day| self.start_of(day))
    }

    pub fn until(&self) -> Option<Time> {
        self.to.and_then(|day| day.tomorrow().ok()).map(|day| self.start_of(day))
    }
}

/// The requests of the chosen tool that this session may see.
pub fn tool_filter(session: &Session, fields: &Fields) -> Filter {
    let tool = fields.optional("tool").map(str::to_owned);
    Filter { tool, scope: session.caller.scope.clone(), ..Filter::default() }
}

pub async fn show(
    State(kernel): State<Kernel>,
    Extension(chain): Extension<Arc<Chain>>,
    session: Session,
    fields: Fields,
) -> Answer {
    let (period, now, check) = (Period::new(&kernel, &fields)?, kernel.clock().now(), chain.last_check());
    let read = kernel.read(move |db| {
        let of_tool = tool_filter(&session, &fields);
        let status = fields.text("status").parse().ok();
        let filter = Filter { status, since: period.since(), until: period.until(), ..of_tool.clone() };
        let (requests, next) = find(db, &filter, &Words::new(fields.text("q")), fields.number("before"))?;
        Ok(context! {
            chart => chart(db, &of_tool, &period, now)?,
            head => session.caller.scope.0.is_none().then(|| db.head()).transpose()?.map(|head| head.to_string()),
            asked => fields.to_value(),
            filters => fields.query(&["q", "tool", "status", "from", "to"]),
            export_filters => fields.query(&["tool", "from", "to"]),
            requests, next, check,
        })
    });
    Ok(Page::new("history.html", read.await?))
}

/// One page, and where the next begins.
fn find(
    db: &mut Db,
    filter: &Filter,
    words: &Words,
    mut cursor: Option<i64>,
) -> store::Result<(Vec<Value>, Option<i64>)> {
    let mut found = Vec::new();
    for _ in 0..MOST_STRETCHES {
        let stretch = db.list(filter, cursor, STRETCH)?;
        for approval in stretch.items.iter().filter(|item| !item.is_pending() && words.are_all_in(item)) {
            if found.len() == PER_PAGE {
                return Ok((found, Some(approval.number + 1)));
            }
            found.push(summary(approval, &[]));
        }
        cursor = stretch.next;
        if cursor.is_none() {
            break;
        }
    }
    Ok((found, cursor))
}
