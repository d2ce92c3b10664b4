//! The work of the daemon that holds the lease: a receive loop for each bot, the outbox, and the chores.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::config::Channel;
use crate::delivery::{self, Outlet};
use crate::kernel::Kernel;
use crate::{ops, replies};

pub(super) async fn run(kernel: Kernel, stop: CancellationToken) {
    tokio::join!(follow_config(&kernel, &stop), stop.run_until_cancelled(ops::run_chores(&kernel)));
}

/// Starts the channels anew whenever a reload changes one of them.
async fn follow_config(kernel: &Kernel, stop: &CancellationToken) {
    let mut reloads = kernel.reloads();
    while !stop.is_cancelled() {
        let (channels, outdated) = (kernel.settings().config.channels.clone(), stop.child_token());
        let watch = async {
            stop.run_until_cancelled(reloads.wait_for(|settings| settings.config.channels != channels)).await;
            outdated.cancel();
        };
        tokio::join!(watch, talk(kernel, &channels, &outdated));
    }
}

async fn talk(kernel: &Kernel, channels: &[Channel], stop: &CancellationToken) {
    let outlets = match Outlet::open_all(channels) {
        Ok(outlets) => outlets,
        Err(error) => return tracing::error!("{error:#}"),
    };
    let tasks = TaskTracker::new();
    for outlet in outlets.values() {
        if let Outlet::Bot(line) = outlet {
            tasks.spawn(replies::run(kernel.clone(), line.clone(), stop.clone()));
        }
    }
    tasks.spawn(delivery::run(kernel.clone(), Arc::new(outlets), stop.clone()));
    tasks.close();
    tasks.wait().await;
}
