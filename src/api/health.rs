use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use super::paging::Paging;
use super::{Answer, Authenticated, Params, Reply};
use crate::kernel::{ChannelStatus, Kernel};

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
    let (channels, next) = paging.cut(kernel.channel_statuses().await?)?;
    Ok(Reply::ok(&Channels { channels, next }))
}
