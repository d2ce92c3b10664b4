//! Calls that hold their connection: waits and streams.

use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::{Deserialize, Deserializer};
use utoipa::IntoParams;

use super::{Params, Problem};

const LONGEST_WAIT_SECS: f64 = 300.0;

/// Marks a request on one of the last connections, which are kept for calls that end at once, such as votes.
#[derive(Clone)]
pub struct Crowded;

/// Leave to hold the connection.
pub struct MayStay;

impl<S: Sync> FromRequestParts<S> for MayStay {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        if parts.extensions.get::<Crowded>().is_some() { Err(no_room()) } else { Ok(Self) }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct WaitParams {
    /// Hold the call until the request closes, for this many seconds and at most 300.
    #[serde(default, deserialize_with = "seconds")]
    #[param(value_type = Option<f64>, minimum = 0)]
    wait: Duration,
}

/// A call's `?wait=`. With no room to wait the call is still made, since its answer may be ready.
pub enum Wait {
    For(Duration),
    NoRoom,
}

impl<S: Send + Sync> FromRequestParts<S> for Wait {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let Params(WaitParams { wait }) = Params::from_request_parts(parts, state).await?;
        let has_room = wait.is_zero() || parts.extensions.get::<Crowded>().is_none();
        Ok(if has_room { Self::For(wait) } else { Self::NoRoom })
    }
}

impl Wait {
    pub fn patience(&self) -> Duration {
        match self {
            Self::For(patience) => *patience,
            Self::NoRoom => Duration::ZERO,
        }
    }

    /// An early `pending` would only make the caller ask again without a pause.
    pub fn check(&self, is_pending: bool) -> Result<(), Problem> {
        if is_pending && matches!(self, Self::NoRoom) { Err(no_room()) } else { Ok(()) }
    }
}

fn no_room() -> Problem {
    let detail = "too many connections are open to hold this one; try again shortly";
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, "too_many_waiters", detail)
}

fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let secs = String::deserialize(deserializer)?.parse::<f64>().ok().filter(|secs| *secs >= 0.0);
    secs.map(|secs| Duration::from_secs_f64(secs.abs().min(LONGEST_WAIT_SECS)))
        .ok_or_else(|| serde::de::Error::custom("must be a number of seconds, such as 30"))
}
