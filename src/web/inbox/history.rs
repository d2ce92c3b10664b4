//! Closed requests, newest first.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use minijinja::context;

use super::audit::Chain;
use super::chart::chart;
use super::fields::Fields;
use super::page::{Answer, Page, Trouble};
use super::search::Words;
use super::session::Session;
use super::summary::summary;
use crate::approval::Status;
use crate::kernel::Kernel;
use crate::store::inbox::Effort;
use crate::store::{self, Filter};
use crate::time::Time;

/// A search that has read this much offers to go on.
const PER_PAGE: Effort = Effort { found: 50, rows: 50_000, bytes: 256 << 20 };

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
        let status = fields.text("status").parse().ok().filter(|status| *status != Status::Pending);
        let filter = Filter { status, since: period.since(), until: period.until(), ..of_tool.clone() };
        let (words, before) = (Words::new(fields.text("q")), fields.number("before"));
        let store::Page { items: requests, next } =
            db.sift(&filter, before, &words, PER_PAGE, |found| summary(found, &[]))?;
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
