//! Counts of how requests ended, for the metrics and the chart.
//!
//! They are saved up to some event of the audit log, and a reader adds what came after it. So they cost a request
//! nothing, they are always current, and every replica agrees.

mod days;
mod totals;

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

pub use days::Counts;
pub use totals::{BOUNDS, Totals};

use crate::kernel::{self, Kernel};
use crate::store::{Closing, Db, Filter, Result, TallyKey, Tx};

const SETTING: &str = "tally";
/// Events per query and per save, which is about as many as a reader has to count itself.
const STRETCH: i64 = 2000;

#[derive(Default, Serialize, Deserialize)]
struct Saved {
    /// The last event that is counted.
    seq: i64,
    /// Whose days were counted.
    zone: String,
    totals: Totals,
}

pub fn totals(db: &mut Db) -> Result<Totals> {
    let Saved { seq, mut totals, .. } = db.setting(SETTING)?.unwrap_or_default();
    each_closing_after(db, seq, |closing| totals.count(&closing))?;
    Ok(totals)
}

/// Visits the closed requests that were made on these days, in parts. Of the filter, the tool and the scope count.
pub fn each_day(
    db: &mut Db,
    zone: &TimeZone,
    [from, to]: [Date; 2],
    filter: &Filter,
    mut visit: impl FnMut(Date, &str, &Counts),
) -> Result<()> {
    let (seq, saved) = loop {
        let seq = Saved::read(db, zone)?.seq;
        let saved = if seq == 0 { Vec::new() } else { db.tallies(from, to)? };
        // A save between the two reads would be counted twice.
        if Saved::read(db, zone)?.seq == seq {
            break (seq, saved);
        }
    };
    let mut recent = BTreeMap::new();
    each_closing_after(db, seq, |closing| count_by_day(&mut recent, closing, zone))?;
    for (TallyKey { day, tool, template }, counts) in saved.into_iter().chain(recent) {
        let is_of_tool = filter.tool.as_ref().is_none_or(|wanted| *wanted == tool);
        if is_of_tool && (from..=to).contains(&day) && filter.scope.covers(template.as_deref()) {
            visit(day, &tool, &counts);
        }
    }
    Ok(())
}

/// Saves the counts whenever the log has grown by a stretch, or the zone may have changed. Ends only with an error.
pub(crate) async fn keep_up(kernel: &Kernel) -> kernel::Result<()> {
    let (mut head, mut reloads) = (kernel.bus().events(), kernel.reloads());
    loop {
        let zone = kernel.settings().config.timezone.clone();
        let (after, saved, days) = kernel.read(move |db| count_a_stretch(db, &zone)).await?;
        let seq = saved.seq;
        if seq > after {
            kernel.write(move |desk| Ok(save(desk.tx, after, &saved, days)?)).await?;
        }
        if seq - after < STRETCH {
            tokio::select! {
                _ = head.wait_for(|head| *head >= seq + STRETCH) => {}
                _ = reloads.changed() => {}
            }
        }
    }
}

/// Gives the event after which it began.
fn count_a_stretch(db: &mut Db, zone: &TimeZone) -> Result<(i64, Saved, BTreeMap<TallyKey, Counts>)> {
    let (mut saved, mut days) = (Saved::read(db, zone)?, BTreeMap::new());
    let after = saved.seq;
    saved.seq = db.head()?.seq.min(after + STRETCH);
    for closing in db.closings(after, saved.seq)? {
        saved.totals.count(&closing);
        count_by_day(&mut days, closing, zone);
    }
    Ok((after, saved, days))
}

fn save(tx: &mut Tx, after: i64, saved: &Saved, days: BTreeMap<TallyKey, Counts>) -> Result<()> {
    // A replica that has just lost the lease may have saved this stretch meanwhile.
    if Saved::read_for(tx, saved.zone.clone())?.seq != after {
        return Ok(());
    }
    if after == 0 {
        tx.clear_tallies()?;
    }
    for (key, mut counts) in days {
        counts.add(&tx.tally(&key)?.unwrap_or_default());
        tx.set_tally(&key, &counts)?;
    }
    tx.set_setting(SETTING, saved)
}

fn each_closing_after(db: &mut Db, seq: i64, mut visit: impl FnMut(Closing)) -> Result<()> {
    let head = db.head()?.seq;
    for after in (seq..head).step_by(STRETCH as usize) {
        db.closings(after, head.min(after + STRETCH))?.into_iter().for_each(&mut visit);
    }
    Ok(())
}

fn count_by_day(days: &mut BTreeMap<TallyKey, Counts>, closing: Closing, zone: &TimeZone) {
    let Closing { tool, template, created_at, status, decided_in, .. } = closing;
    let day = zone.to_datetime(created_at.timestamp()).date();
    days.entry(TallyKey { day, tool, template }).or_default().count(status, decided_in);
}

impl Saved {
    fn read(db: &mut Db, zone: &TimeZone) -> Result<Self> {
        // A system's zone may have no name, and is then known by its offset at the start of 2025.
        let by_offset = || zone.to_offset(Timestamp::constant(1_735_689_600, 0)).to_string();
        Self::read_for(db, zone.iana_name().map_or_else(by_offset, str::to_owned))
    }

    /// In another zone the days begin elsewhere, so counting starts over.
    fn read_for(db: &mut Db, zone: String) -> Result<Self> {
        let saved = db.setting::<Self>(SETTING)?.filter(|saved| saved.zone == zone);
        Ok(saved.unwrap_or(Self { zone, ..Self::default() }))
    }
}
