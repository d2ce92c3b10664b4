//! Running totals of how requests ended. They follow the audit log from a stored point, so every replica agrees.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::approval::{Event, Reason, Status};
use crate::kernel::{Kernel, Result};
use crate::store::{self, Db};

const SETTING: &str = "tally";
/// Events per query, so that memory stays level however far behind the totals are.
const STRETCH: i64 = 20_000;
/// In seconds. The stored counts are by position, so other bounds need another setting's name.
pub(super) const BOUNDS: [f64; 10] = [5., 15., 30., 60., 120., 300., 600., 1800., 3600., 86400.];

/// Every way to end. They are shown from zero, since Prometheus sees no increase in a series' first sample.
const ENDINGS: [(Status, &[Reason]); 4] = [
    (Status::Approved, &[Reason::Human, Reason::Rule, Reason::Grant, Reason::Timeout]),
    (Status::Denied, &[Reason::Human, Reason::Rule, Reason::NoApprover, Reason::PolicyError]),
    (Status::Expired, &[Reason::Timeout]),
    (Status::Cancelled, &[Reason::Cancelled, Reason::Revoked]),
];

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Tally {
    /// The last event that is counted.
    seq: i64,
    /// By status, and then by reason.
    pub outcomes: BTreeMap<String, BTreeMap<String, u64>>,
    /// People's decisions, by the first of [`BOUNDS`] that they came within; the last came later.
    pub waits: [u64; BOUNDS.len() + 1],
    pub waited_secs: f64,
}

impl Tally {
    pub fn current(db: &mut Db) -> store::Result<Self> {
        let mut tally: Self = db.setting(SETTING)?.unwrap_or_default();
        for (status, reasons) in ENDINGS {
            reasons.iter().for_each(|reason| tally.add(status, *reason, 0));
        }
        let head = db.head()?.seq;
        while tally.seq < head {
            let through = head.min(tally.seq + STRETCH);
            for (event, waited) in db.closings(tally.seq, through)? {
                let Event::ApprovalResolved { status, decision, .. } = event else { continue };
                tally.add(status, decision.reason, 1);
                if decision.reason == Reason::Human {
                    tally.waits[BOUNDS.partition_point(|bound| *bound < waited.as_secs_f64())] += 1;
                    tally.waited_secs += waited.as_secs_f64();
                }
            }
            tally.seq = through;
        }
        Ok(tally)
    }

    fn add(&mut self, status: Status, reason: Reason, count: u64) {
        let reasons = self.outcomes.entry(<&str>::from(status).into()).or_default();
        *reasons.entry(<&str>::from(reason).into()).or_default() += count;
    }
}

/// Moves the stored point up, so that a scrape has little of the log left to read.
pub(in crate::ops) async fn save_tally(kernel: &Kernel) -> Result<()> {
    let read = |db: &mut Db| Ok((db.setting::<Tally>(SETTING)?.map_or(0, |saved| saved.seq), Tally::current(db)?));
    let (saved, tally) = kernel.read(read).await?;
    if tally.seq == saved {
        return Ok(());
    }
    kernel.write(move |desk| Ok(desk.tx.set_setting(SETTING, &tally)?)).await
}
