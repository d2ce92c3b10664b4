use std::time::Duration;

use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use super::paging::Paging;
use super::{Answer, Authenticated, Params, Reply};
use crate::config::ChannelKind;
use crate::kernel::{self, Kernel};
use crate::time::Time;

/// Longer than a long poll with its time-out.
const LONGEST_SILENCE: Duration = Duration::from_secs(45);

#[derive(Serialize, ToSchema)]
struct Condition {
    status: &'static str,
}

/// The process is running
#[utoipa::path(get, path = "/healthz", responses((status = 200, description = "Running", body = Condition)))]
pub async fn alive() -> Reply {
    Reply::ok(&Condition { status: "ok" })
}

/// The store can be written
///
/// 503 when it cannot.
#[utoipa::path(get, path = "/readyz", responses((status = 200, description = "Ready", body = Condition)))]
pub async fn ready(State(kernel): State<Kernel>) -> Answer {
    kernel.write(|desk| Ok(desk.tx.probe()?)).await?;
    Ok(Reply::ok(&Condition { status: "ready" }))
}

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

#[derive(Serialize, ToSchema)]
struct Channels {
    channels: Vec<ChannelStatus>,
    next: Option<String>,
}

/// How each messenger and webhook is doing
#[utoipa::path(get, path = "/v1/channels", operation_id = "list_channels", params(Paging),
    responses((status = 200, description = "One page", body = Channels)))]
pub async fn channels(
    State(kernel): State<Kernel>,
    Authenticated(operator): Authenticated,
    Params(paging): Params<Paging>,
) -> Answer {
    operator.require_operator()?;
    let (channels, next) = paging.cut(channel_statuses(&kernel).await?)?;
    Ok(Reply::ok(&Channels { channels, next }))
}

pub async fn channel_statuses(kernel: &Kernel) -> kernel::Result<Vec<ChannelStatus>> {
    let (settings, now) = (kernel.settings(), kernel.clock().now());
    let read = kernel.read(move |db| {
        let status = |channel: &crate::config::Channel| {
            let health = db.health(&channel.name)?;
            let checked_at = health.as_ref().map(|health| health.checked_at);
            let (r#type, unheard) = match (&channel.kind, checked_at) {
                (ChannelKind::Webhook { .. }, _) => ("webhook", None),
                (ChannelKind::Messenger { service, .. }, None) => {
                    (service.name(), Some("connecting; no poll has completed yet"))
                }
                (ChannelKind::Messenger { service, .. }, Some(at)) => {
                    let stale = now.since(at) > LONGEST_SILENCE;
                    (service.name(), stale.then_some("no poll has completed lately; check the network and the proxy"))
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
