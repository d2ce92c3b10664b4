//! Checking a config, and putting it in force.

use std::path::Path;

use crate::config::Config;
use crate::delivery::Outlet;
use crate::kernel::{Kernel, Settings};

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
