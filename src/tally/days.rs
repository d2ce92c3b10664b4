//! The counts of one day and tool, which add up to those of any period.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::approval::Status;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    /// By status.
    pub outcomes: BTreeMap<String, u64>,
    /// How many decisions by people took so many [`rounded`] seconds.
    waits: BTreeMap<u64, u64>,
}

impl Counts {
    pub(super) fn count(&mut self, status: Status, decided_in: Option<Duration>) {
        *self.outcomes.entry(<&str>::from(status).into()).or_default() += 1;
        if let Some(waited) = decided_in {
            *self.waits.entry(rounded(waited.as_secs())).or_default() += 1;
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.add_outcomes(other);
        other.waits.iter().for_each(|(secs, count)| *self.waits.entry(*secs).or_default() += count);
    }

    pub fn add_outcomes(&mut self, other: &Self) {
        other.outcomes.iter().for_each(|(status, count)| *self.outcomes.entry(status.clone()).or_default() += count);
    }

    pub fn total(&self) -> u64 {
        self.outcomes.values().sum()
    }

    pub fn median_secs(&self) -> Option<u64> {
        let nth = |index: u64| {
            let mut passed = 0;
            self.waits.iter().find_map(|(secs, count)| {
                passed += count;
                (passed > index).then_some(*secs)
            })
        };
        let decisions: u64 = self.waits.values().sum();
        Some(rounded(nth(decisions.checked_sub(1)? / 2)?.midpoint(nth(decisions / 2)?)))
    }
}

/// Down, and more coarsely as it grows, so that a busy day has few different values.
fn rounded(secs: u64) -> u64 {
    let step = match secs {
        ..60 => 1,
        60..600 => 10,
        600..3600 => 60,
        3600..36_000 => 600,
        _ => 3600,
    };
    secs - secs % step
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_is_of_all_parts_and_rounded_down() {
        let cases: [(&[u64], _); 6] = [
            (&[], None),
            (&[59], Some(59)),
            (&[10, 30], Some(20)),
            (&[1, 1, 1, 900], Some(1)),
            (&[5, 87, 9000], Some(80)),
            (&[40_000, 3, 50_000], Some(39_600)),
        ];
        for (waits, median) in cases {
            let mut all = Counts::default();
            all.count(Status::Expired, None);
            for secs in waits {
                let mut part = Counts::default();
                part.count(Status::Approved, Some(Duration::from_secs(*secs)));
                all.add(&part);
            }
            assert_eq!((all.median_secs(), all.total()), (median, waits.len() as u64 + 1), "{waits:?}");
        }
    }
}
