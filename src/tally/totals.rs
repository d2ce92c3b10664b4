//! The counts over all time, as Prometheus takes them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::approval::{Reason, Status};
use crate::store::Closing;

/// In seconds. The saved counts are by position, so other bounds need a recount.
pub const BOUNDS: [f64; 10] = [5., 15., 30., 60., 120., 300., 600., 1800., 3600., 86400.];

/// Every way to end. They are shown from zero, since Prometheus sees no increase in a series' first sample.
const ENDINGS: [(Status, &[Reason]); 4] = [
    (Status::Approved, &[Reason::Human, Reason::Rule, Reason::Grant, Reason::Timeout]),
    (Status::Denied, &[Reason::Human, Reason::Rule, Reason::NoApprover, Reason::PolicyError]),
    (Status::Expired, &[Reason::Timeout]),
    (Status::Cancelled, &[Reason::Cancelled, Reason::Revoked]),
];

#[derive(Debug, Serialize, Deserialize)]
pub struct Totals {
    /// By status, and then by reason.
    pub outcomes: BTreeMap<String, BTreeMap<String, u64>>,
    /// People's decisions, by the first of [`BOUNDS`] that they came within; the last came later.
    pub waits: [u64; BOUNDS.len() + 1],
    pub waited_secs: f64,
}

impl Default for Totals {
    fn default() -> Self {
        let mut totals = Self { outcomes: BTreeMap::new(), waits: Default::default(), waited_secs: 0.0 };
        for (status, reasons) in ENDINGS {
            reasons.iter().for_each(|reason| totals.add(status, *reason, 0));
        }
        totals
    }
}

impl Totals {
    pub(super) fn count(&mut self, closing: &Closing) {
        self.add(closing.status, closing.reason, 1);
        if let Some(waited) = closing.decided_in {
            self.waits[BOUNDS.partition_point(|bound| *bound < waited.as_secs_f64())] += 1;
            self.waited_secs += waited.as_secs_f64();
        }
    }

    fn add(&mut self, status: Status, reason: Reason, count: u64) {
        let reasons = self.outcomes.entry(<&str>::from(status).into()).or_default();
        *reasons.entry(<&str>::from(reason).into()).or_default() += count;
    }
}
