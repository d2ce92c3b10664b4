//! Setting up and looking after a daemon.

pub mod backup;
mod deafness;
pub mod doctor;
pub mod init;
mod metrics;
mod retention;

use std::path::Path;
use std::time::Duration;

use axum::Router;
use axum::routing::get;

use crate::config::Config;
use crate::delivery::Outlet;
use crate::kernel::{self, Kernel, Settings};
use crate::time::{MINUTE, SECOND};

pub fn router(kernel: Kernel) -> Router {
    Router::new().route("/metrics", get(metrics::serve)).with_state(kernel)
}

/// Finds the faults of a config that show only when its templates and channels are built. Makes no call.
pub fn vet(config: &Config) -> anyhow::Result<()> {
    if let Some(fault) = Settings::cards(config)?.fault() {
        anyhow::bail!("templates_dir: {fault}");
    }
    Outlet::open_all(&config.channels).map(drop)
}

/// Reads the config again and puts it in force. On an error the old one stays.
pub async fn reload(kernel: &Kernel, path: Option<&Path>) -> anyhow::Result<()> {
    let config = Config::load(path)?;
    vet(&config)?;
    config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    for key in kernel.reload(config).await? {
        tracing::warn!("{key} has changed, and keeps its old value until a restart");
    }
    if let Err(error) = kernel.review_open_requests().await {
        tracing::warn!(%error, "open requests were not checked against the new config");
    }
    tracing::info!("the config was reloaded");
    Ok(())
}

/// The periodic work, for one daemon at a time. Never ends, and may be dropped at any point.
pub(crate) async fn run_chores(kernel: &Kernel) {
    let started = kernel.clock().now();
    tokio::join!(
        repeat(kernel, "watching the channels", SECOND * 10, || deafness::report_changes(kernel, started)),
        repeat(kernel, "counting decisions", SECOND * 30, || crate::tally::keep_up(kernel)),
        repeat(kernel, "retention", MINUTE * 60, || retention::drop_old_payloads(kernel)),
    );
}

async fn repeat<F>(kernel: &Kernel, chore: &str, period: Duration, work: impl Fn() -> F)
where
    F: Future<Output = kernel::Result<()>>,
{
    loop {
        let next = kernel.clock().now() + period;
        if let Err(error) = work().await {
            tracing::warn!(%error, "{chore} failed, and will be tried again");
        }
        kernel.clock().sleep_until(next).await;
    }
}
