use std::collections::VecDeque;
use std::time::Duration;

use signoff_channels::Rate;

use crate::time::Time;

/// One call in this many is held back for urgent cards. A rate of fewer calls frees one soon enough by itself.
const RESERVE: usize = 6;

/// Keeps calls within several rates at once, by remembering when the last ones were made.
#[derive(Clone)]
pub struct Pacer {
    rates: &'static [Rate],
    /// Newest first.
    calls: VecDeque<Time>,
    held_until: Time,
}

fn unreserved(rate: &Rate) -> usize {
    rate.count - rate.count / RESERVE
}

impl Pacer {
    pub fn new(rates: &'static [Rate]) -> Self {
        Self { rates, calls: VecDeque::new(), held_until: Time::default() }
    }

    /// The earliest time for the next call.
    pub fn ready_at(&self) -> Time {
        self.ready_within(|rate| rate.count)
    }

    /// The same for a call that must leave the reserve alone.
    pub fn unreserved_at(&self) -> Time {
        self.ready_within(unreserved)
    }

    fn ready_within(&self, allowed: fn(&Rate) -> usize) -> Time {
        let limits = self.rates.iter().filter_map(|rate| Some(*self.calls.get(allowed(rate) - 1)? + rate.window));
        limits.fold(self.held_until, Time::max)
    }

    /// About when this many calls will have been made, leaving the reserve alone.
    pub fn done_at(&self, calls: u32, now: Time) -> Time {
        let spans = self.rates.iter().map(|rate| rate.window * calls / unreserved(rate) as u32);
        self.unreserved_at().max(now) + spans.max().unwrap_or_default()
    }

    /// The pause between calls that leaves the reserve, and as much again for answers to people.
    pub fn steady_pause(&self) -> Duration {
        let pauses = self.rates.iter().map(|rate| rate.window / (rate.count - 2 * (rate.count / RESERVE)) as u32);
        pauses.max().unwrap_or_default()
    }

    pub fn count(&mut self, at: Time) {
        self.calls.push_front(at);
        self.calls.truncate(self.rates.iter().map(|rate| rate.count).max().unwrap_or(0));
    }

    /// Counts the calls that a storm will have made before a restart.
    pub fn assume_steady_calls(&mut self, now: Time) {
        let (pause, most) = (self.steady_pause(), self.rates.iter().map(|rate| rate.count).max().unwrap_or(0));
        (1..=most as u32).rev().for_each(|ago| self.count(now - pause * ago));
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

    #[test]
    fn the_last_calls_of_a_window_are_reserved() {
        let mut pacer = Pacer::new(&[Rate { count: 18, window: MINUTE }]);
        (0..15).for_each(|_| pacer.count(Time(0)));
        assert_eq!((pacer.ready_at(), pacer.unreserved_at()), (Time(0), Time(60_000)));
        assert_eq!((pacer.done_at(5, Time(0)), pacer.steady_pause()), (Time(80_000), SECOND * 5));
    }

    #[test]
    fn after_a_restart_in_a_storm_most_of_the_window_is_taken() {
        let mut pacer = Pacer::new(&[Rate { count: 18, window: MINUTE }]);
        pacer.assume_steady_calls(Time(100_000));
        assert_eq!((0..18).filter(|_| pacer.book(Time(100_000)) == Time(100_000)).count(), 7);
    }
}
