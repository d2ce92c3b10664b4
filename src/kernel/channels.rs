//! How each messenger and webhook is doing.

use std::time::Duration;

use serde::Serialize;
use utoipa::ToSchema;

use super::{Kernel, Result};
use crate::config::{Channel, ChannelKind};
use crate::time::Time;

/// Longer than a long poll with its time-out.
const LONGEST_SILENCE: Duration = Duration::from_secs(45);

#[derive(Serialize, ToSchema)]
#[schema(as = Channel)]
pub struct ChannelStatus {
    pub name: String,
    /// `telegram`, `vk`, `yandex` or `webhook`.
    pub r#type: &'static str,
    pub healthy: bool,
    /// What is wrong, and what to do.
    pub error: Option<String>,
    /// The last poll, or a webhook's last post.
    pub checked_at: Option<Time>,
    /// Sends and edits that wait.
    pub backlog: i64,
}

impl Kernel {
    pub async fn channel_statuses(&self) -> Result<Vec<ChannelStatus>> {
        let (settings, now) = (self.settings(), self.clock().now());
        let read = self.read(move |db| {
            let status = |channel: &Channel| {
                let health = db.health(&channel.name)?;
                let checked_at = health.as_ref().map(|health| health.checked_at);
                let (r#type, unheard) = match (&channel.kind, checked_at) {
                    (ChannelKind::Webhook { .. }, _) => ("webhook", None),
                    (ChannelKind::Messenger { service, .. }, None) => {
                        (service.name(), Some("connecting; no poll has completed yet"))
                    }
                    (ChannelKind::Messenger { service, .. }, Some(at)) => {
                        let stale = now.since(at) > LONGEST_SILENCE;
                        (
                            service.name(),
                            stale.then_some("no poll has completed lately; check the network and the proxy"),
                        )
                    }
                };
                let error = health.and_then(|health| health.error).or(unheard.map(str::to_owned));
                Ok(ChannelStatus {
                    name: channel.name.clone(),
                    r#type,
                    healthy: error.is_none(),
                    error,
                    checked_at,
                    backlog: db.backlog(&channel.name)?,
                })
            };
            settings.config.channels.iter().map(status).collect()
        });
        read.await
    }
}
