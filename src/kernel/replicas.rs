//! Follows what the other replicas commit, and wakes whoever waits for it here.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

use super::{Kernel, Result};
use crate::store::{News, Postgres, Prompt};
use crate::time::{MINUTE, SECOND};

const HEARTBEAT: Duration = Duration::from_secs(2);

impl Kernel {
    /// Runs until it is dropped. On SQLite there is nobody to follow.
    pub(super) async fn follow_replicas(&self) {
        let Some(postgres) = self.postgres() else { return };
        let mut cut_off = false;
        loop {
            let Err(error) = self.follow(postgres, &mut cut_off).await;
            if !std::mem::replace(&mut cut_off, true) {
                tracing::warn!(%error, "the database cannot be reached");
            }
            tokio::time::sleep(SECOND / 2).await;
        }
    }

    async fn follow(&self, postgres: &Postgres, cut_off: &mut bool) -> Result<Infallible> {
        // Listening starts before the read, so that a commit between the two is not missed.
        let mut listener = postgres.listen().await?;
        self.catch_up().await?;
        if std::mem::take(cut_off) {
            tracing::info!("the database can be reached again");
        }
        let (mut heartbeat, mut warned_at) = (tokio::time::interval(HEARTBEAT), None::<Instant>);
        heartbeat.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            let news = tokio::select! {
                news = listener.next() => news?,
                _ = heartbeat.tick() => {
                    listener.announce(&News::Policy(self.policy_fingerprint())).await?;
                    continue;
                }
            };
            match news {
                News::Committed(prompt) => self.bus().prompt(prompt),
                News::Untold => self.catch_up().await?,
                News::Policy(other) => {
                    let own = self.policy_fingerprint();
                    if other != own && warned_at.is_none_or(|at| at.elapsed() > MINUTE) {
                        tracing::warn!(own, other, "another replica has a different policy; give all the same config");
                        warned_at = Some(Instant::now());
                    }
                }
            }
        }
    }

    /// Covers what needs approval, who may give it, and where they are asked.
    fn policy_fingerprint(&self) -> String {
        let config = &self.settings().config;
        let chats: Vec<_> = config.staff.posts.iter().map(|post| (&post.chat, &post.members, &post.roles)).collect();
        let rules = format!("{:?}", (config.policies.fingerprint(), &config.operating, &config.staff.operators, chats));
        hex::encode(&Sha256::digest(rules)[..8])
    }

    /// Reads all that news could have told.
    async fn catch_up(&self) -> Result<()> {
        let (now, closed) = (self.clock().now(), self.bus().waiters.watched());
        let read = self.read(move |db| {
            Ok(Prompt {
                head: db.head()?.seq,
                closed,
                wake_at: db.next_wake()?,
                lanes: db.lanes_with_work()?.into_iter().collect(),
                wants_reading: !db.overdue(now)?.is_empty(),
            })
        });
        self.bus().prompt(read.await?);
        Ok(())
    }
}
