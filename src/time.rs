//! Points in time, and the clock that tests can replace.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tokio::sync::watch;

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Milliseconds since the Unix epoch; RFC 3339 in UTC as text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, utoipa::ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct Time(pub i64);

impl Time {
    pub const NEVER: Self = Self(i64::MAX);

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0).unsigned_abs())
    }

    pub fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.0).unwrap_or(jiff::Timestamp::MAX)
    }
}

fn millis(span: Duration) -> i64 {
    i64::try_from(span.as_millis()).unwrap_or(i64::MAX)
}

impl std::ops::Add<Duration> for Time {
    type Output = Self;
    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(millis(span)))
    }
}

impl std::ops::Sub<Duration> for Time {
    type Output = Self;
    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(millis(span)))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.timestamp())
    }
}

impl FromStr for Time {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let is_day = text.len() == "2027-01-31".len();
        let parsed: Result<jiff::Timestamp, _> = if is_day { format!("{text}T00:00Z").parse() } else { text.parse() };
        parsed.map(|time| Self(time.as_millisecond())).map_err(|_| "write a time like 2027-01-31T09:00:00Z".into())
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// The machine's clock, or one that moves only when told to.
#[derive(Debug, Clone, Default)]
pub struct Clock {
    simulated: Option<watch::Sender<Time>>,
    /// Milliseconds by which a shared database's clock is ahead of the machine's.
    skew: Arc<AtomicI64>,
}

fn machine_millis() -> i64 {
    millis(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
}

impl Clock {
    pub fn simulated(start: Time) -> Self {
        Self { simulated: Some(watch::Sender::new(start)), ..Self::default() }
    }

    pub fn now(&self) -> Time {
        match &self.simulated {
            Some(simulated) => *simulated.borrow(),
            None => Time(machine_millis() + self.skew.load(Ordering::Relaxed)),
        }
    }

    /// Sets the clock by the database's, so that all replicas agree on deadlines. A simulated one stays as it is.
    pub(crate) fn follow(&self, now: Time) {
        self.skew.store(now.0 - machine_millis(), Ordering::Relaxed);
    }

    /// # Panics
    /// On the machine's clock.
    pub fn advance(&self, span: Duration) {
        self.simulated.as_ref().expect("only a simulated clock can be moved").send_modify(|now| *now = *now + span);
    }

    pub async fn sleep(&self, span: Duration) {
        self.sleep_until(self.now() + span).await;
    }

    pub async fn sleep_until(&self, time: Time) {
        match &self.simulated {
            Some(simulated) => drop(simulated.subscribe().wait_for(|now| *now >= time).await),
            // In stretches, because the timer does not follow a suspended machine or a corrected clock.
            None => {
                while self.now() < time {
                    tokio::time::sleep(time.since(self.now()).min(MINUTE / 2)).await;
                }
            }
        }
    }
}
