//! A limit on failed sign-ins from one address.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use parking_lot::Mutex;

use crate::time::Time;

const MOST_FAILURES: u32 = 10;
const WINDOW: Duration = Duration::from_secs(10 * 60);
/// Past this many, a new address is treated as one over its limit.
const MOST_ADDRESSES: usize = 10_000;

/// For each address, its failures and when they are forgotten.
#[derive(Default)]
pub struct Attempts(Mutex<HashMap<IpAddr, (u32, Time)>>);

impl Attempts {
    /// Counts the attempt if it fails. `check` is told whether the address is over its limit, and so is the caller.
    pub fn judge<T>(&self, peer: IpAddr, now: Time, check: impl FnOnce(bool) -> Option<T>) -> Result<T, bool> {
        let (mut known, address) = (self.0.lock(), network(peer));
        known.retain(|_, (_, until)| *until > now);
        let over_limit = match known.get(&address) {
            Some((failures, _)) => *failures >= MOST_FAILURES,
            None => known.len() >= MOST_ADDRESSES,
        };
        let outcome = check(over_limit);
        if outcome.is_none() && !over_limit {
            known.entry(address).or_insert((0, now + WINDOW)).0 += 1;
            tracing::warn!(%peer, "a sign-in to the inbox failed");
        }
        outcome.ok_or(over_limit)
    }
}

/// One IPv6 subscriber has a whole /64.
fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}
