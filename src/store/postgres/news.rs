//! What replicas tell each other through NOTIFY. It only prompts a read: the tables hold the truth.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio_postgres::types::Type;

use super::Postgres;
use super::session::{PATIENCE, Session, within};
use crate::store::{Changes, Error, Lane, Result};
use crate::time::Time;

/// A channel belongs to the whole database, so each schema gets its own.
const CHANNEL: &str = "SELECT 'signoff_' || md5(current_schema())";
pub(super) const ANNOUNCE: &str = "SELECT pg_notify('signoff_' || md5(current_schema()), $1)";
/// PostgreSQL refuses a payload of this many bytes.
const TOO_LONG: usize = 8000;

#[derive(Debug, Serialize, Deserialize)]
pub enum News {
    Committed(Prompt),
    /// More happened than can be told, so all must be read again.
    Untold,
    /// A replica runs with the policy of this fingerprint.
    Policy(String),
}

/// Another replica's [`Changes`], without the requests themselves.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Prompt {
    pub head: i64,
    pub closed: Vec<i64>,
    pub wake_at: Option<Time>,
    pub lanes: HashSet<Lane>,
    pub wants_reading: bool,
}

/// Marks a replica's own news, which it need not hear.
pub(super) struct Voice {
    mark: AtomicU64,
    doubted: Notify,
}

impl Default for Voice {
    fn default() -> Self {
        Self { mark: AtomicU64::new(rand::random()), doubted: Notify::new() }
    }
}

impl Voice {
    pub fn tell(&self, changes: &Changes) -> String {
        let Changes { head, wake_at, wants_reading, .. } = *changes;
        let closed = changes.closed.iter().map(|closed| closed.approval.number).collect();
        let prompt = Prompt { head, closed, wake_at, lanes: changes.lanes.clone(), wants_reading };
        Some(self.say(&News::Committed(prompt)))
            .filter(|text| text.len() < TOO_LONG)
            .unwrap_or_else(|| self.say(&News::Untold))
    }

    /// A commit that failed may still have happened. Its news is then either behind us, or no longer ours.
    pub fn doubt(&self) {
        self.mark.store(rand::random(), Ordering::SeqCst);
        self.doubted.notify_one();
    }

    fn say(&self, news: &News) -> String {
        serde_json::json!([self.mark.load(Ordering::SeqCst), news]).to_string()
    }
}

pub struct Listener {
    session: Session,
    voice: Arc<Voice>,
}

impl Postgres {
    pub async fn listen(&self) -> Result<Listener> {
        let session = Session::open(&self.address).await?;
        let subscribe = async {
            let channel: String = session.client.query_typed_one(CHANNEL, &[]).await?.try_get(0)?;
            session.client.batch_execute(&format!("LISTEN {channel}")).await
        };
        within(PATIENCE, subscribe).await?;
        Ok(Listener { session, voice: self.voice.clone() })
    }
}

impl Listener {
    /// The next news from another replica. Safe to cancel.
    pub async fn next(&mut self) -> Result<News> {
        loop {
            let payload = tokio::select! {
                payload = self.session.heard.recv() => payload,
                () = self.voice.doubted.notified() => return Ok(News::Untold),
            };
            let payload = payload.ok_or_else(|| Error("PostgreSQL closed the connection".into()))?;
            match serde_json::from_str::<(u64, News)>(&payload) {
                Ok((mark, _)) if mark == self.voice.mark.load(Ordering::SeqCst) => {}
                Ok((_, news)) => return Ok(news),
                // From another version of signoff.
                Err(_) => return Ok(News::Untold),
            }
        }
    }

    /// Also shows whether the connection still works.
    pub async fn announce(&mut self, news: &News) -> Result<()> {
        let payload = self.voice.say(news);
        within(PATIENCE, self.session.client.execute_typed(ANNOUNCE, &[(&payload, Type::TEXT)])).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn news_too_long_for_a_notification_asks_for_a_full_read() {
        let told = |chats: usize| {
            let lanes = (0..chats).map(|chat| Lane { channel: "telegram".into(), chat: format!("tg:{chat}") });
            let payload = Voice::default().tell(&Changes { lanes: lanes.collect(), ..Changes::default() });
            serde_json::from_str::<(u64, News)>(&payload).unwrap().1
        };
        assert!(matches!(told(100), News::Committed(prompt) if prompt.lanes.len() == 100));
        assert!(matches!(told(1000), News::Untold));
    }
}
