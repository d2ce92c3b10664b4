use std::collections::VecDeque;

use signoff_channels::Rate;

use crate::time::Time;

/// Keeps calls within several rates at once, by remembering when the last ones were made.
pub struct Pacer {
    rates: &'static [Rate],
    /// Newest first.
    calls: VecDeque<Time>,
    held_until: Time,
}

impl Pacer {
    pub fn new(rates: &'static [Rate]) -> Self {
        Self { rates, calls: VecDeque::new(), held_until: Time::default() }
    }

    /// The earliest time for the next call.
    pub fn ready_at(&self) -> Time {
        let limits = self.rates.iter().filter_map(|rate| Some(*self.calls.get(rate.count - 1)? + rate.window));
        limits.fold(self.held_until, Time::max)
    }

    pub fn count(&mut self, at: Time) {
        self.calls.push_front(at);
        self.calls.truncate(self.rates.iter().map(|rate| rate.count).max().unwrap_or(0));
    }

    /// Books the next free moment, so that several senders can queue for one budget.
    pub fn book(&mut self, now: Time) -> Time {
        let at = self.ready_at().max(now).max(self.calls.front().copied().unwrap_or(now));
        self.count(at);
        at
    }

    pub fn hold_until(&mut self, time: Time) {
        self.held_until = time;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::{MINUTE, SECOND};

    #[test]
    fn no_window_holds_more_than_its_count() {
        const RATES: &[Rate] = &[Rate { count: 2, window: SECOND }, Rate { count: 5, window: MINUTE }];
        let mut pacer = Pacer::new(RATES);
        let booked: Vec<i64> = (0..8).map(|_| pacer.book(Time(0)).0).collect();
        assert_eq!(booked, [0, 0, 1000, 1000, 2000, 60_000, 60_000, 61_000]);
    }
}
