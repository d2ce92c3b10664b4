//! Runs a receive loop for each bot, and the delivery of the outbox.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::delivery::{self, Outlet};
use crate::kernel::Kernel;
use crate::replies;

pub(super) async fn run(kernel: Kernel, stop: CancellationToken) {
    let outlets = match Outlet::open_all(&kernel.settings().config.channels) {
        Ok(outlets) => outlets,
        Err(error) => return tracing::error!("{error:#}"),
    };
    let tasks = TaskTracker::new();
    for outlet in outlets.values() {
        if let Outlet::Bot(line) = outlet {
            tasks.spawn(replies::run(kernel.clone(), line.clone(), stop.clone()));
        }
    }
    tasks.spawn(delivery::run(kernel, Arc::new(outlets), stop));
    tasks.close();
    tasks.wait().await;
}
