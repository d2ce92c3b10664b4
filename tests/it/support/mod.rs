mod api;
mod daemon;
mod phone;
mod port;
pub mod postgres;

use std::time::Duration;

pub use api::{Api, Reply};
pub use daemon::{Daemon, Setup, signal};
pub use phone::{Bot, Chat};
pub use port::Port;

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// The pause between two looks at a condition.
pub const GLANCE: Duration = Duration::from_millis(5);

/// Asks again and again until there is an answer.
pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let keep_looking = async {
        loop {
            match look().await {
                Some(found) => return found,
                None => tokio::time::sleep(GLANCE).await,
            }
        }
    };
    tokio::time::timeout(PATIENCE, keep_looking).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}
