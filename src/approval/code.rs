//! The short numbers that name a request in a typed answer.
//!
//! A code is a serial number and a check digit. Serials start low each day and step by three, and each
//! of three days in a row has a remainder of its own. So a request that lasts up to a day keeps its code
//! for a day after it closes, with no table of used codes; only longer requests must be looked up.

use crate::time::{DAY, Time};

const FIRST_SERIAL: i64 = 102;
const DAYS_APART: i64 = 3;

/// The codes to try for a new request, given the code and time of the one before it.
pub fn candidates(now: Time, previous: Option<(&str, Time)>) -> impl Iterator<Item = String> + use<> {
    let day = |time: Time| time.since(Time(0)).as_secs() / DAY.as_secs();
    let same_day = previous.filter(|(_, made_at)| day(*made_at) >= day(now));
    let first = match same_day.and_then(|(code, _)| code.parse::<i64>().ok()) {
        Some(code) => code / 10 + DAYS_APART,
        None => FIRST_SERIAL + day(now).cast_signed() % DAYS_APART,
    };
    (0..).map(move |step| first + step * DAYS_APART).map(|serial| format!("{serial}{}", check_digit(serial)))
}

/// Luhn's digit: one mistyped digit never gives another request's code.
fn check_digit(serial: i64) -> i64 {
    let digits = std::iter::successors(Some(serial), |rest| Some(rest / 10).filter(|rest| *rest > 0));
    let weighted = digits.zip([2, 1].into_iter().cycle()).map(|(rest, weight)| rest % 10 * weight);
    (10 - weighted.map(|value| value / 10 + value % 10).sum::<i64>() % 10) % 10
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn three_days_in_a_row_share_no_code() {
        let mut seen = HashSet::new();
        let mut previous: Option<(String, Time)> = None;
        for now in [Time(0), Time(0) + DAY, Time(0) + DAY * 2] {
            for _ in 0..1000 {
                let code = candidates(now, previous.as_ref().map(|(code, at)| (code.as_str(), *at))).next().unwrap();
                assert!(code.len() >= 4 && seen.insert(code.clone()), "{code}");
                previous = Some((code, now));
            }
        }
    }

    #[test]
    fn one_wrong_digit_is_never_another_code() {
        let codes: Vec<String> = (100..1000).map(|serial| format!("{serial}{}", check_digit(serial))).collect();
        for (index, one) in codes.iter().enumerate() {
            for other in &codes[..index] {
                assert!(one.bytes().zip(other.bytes()).filter(|(a, b)| a != b).count() > 1, "{one} {other}");
            }
        }
    }
}
