//! Runs the parts together, and stops them in order.

mod channels;
mod http;
mod lease;

use std::time::Duration;

use axum::Router;
use tokio::net::TcpListener;
use tokio_util::task::TaskTracker;

use crate::delivery::Outlet;
use crate::kernel::Kernel;
use crate::web::widget::Entrance;
use crate::{api, ops, web};

/// How long calls and sends that are under way get to finish. What is cut off is repeated after a restart.
const GRACE: Duration = Duration::from_secs(5);

/// Serves until [`Kernel::stopping`] is cancelled.
pub async fn serve(kernel: Kernel, listener: TcpListener) -> anyhow::Result<()> {
    serve_with(kernel, listener, Router::new()).await
}

/// Also serves `more` routes, on the same address.
pub async fn serve_with(kernel: Kernel, listener: TcpListener, more: Router) -> anyhow::Result<()> {
    // A replica that does not hold the lease must find a faulty channel now, not when it takes over.
    Outlet::open_all(&kernel.settings().config.channels)?;
    let (tasks, stop) = (TaskTracker::new(), kernel.stopping().clone());
    // The config may have changed while the daemon was down.
    tasks.spawn(review_open_requests(kernel.clone()));
    tasks.spawn(kernel.clone().run_timers());
    tasks.spawn(lease::hold(kernel.clone(), channels::run));
    let router = web::mount(api::router(kernel.clone()).merge(ops::router(kernel.clone())), kernel.clone());
    let entrance = Entrance::new(router.merge(more), kernel);
    stop.run_until_cancelled(http::accept(listener, entrance, &tasks, &stop)).await;

    tasks.close();
    if tokio::time::timeout(GRACE, tasks.wait()).await.is_err() {
        tracing::warn!("some calls were still under way, and were cut off");
    }
    Ok(())
}

async fn review_open_requests(kernel: Kernel) {
    if let Some(Err(error)) = kernel.stopping().run_until_cancelled(kernel.review_open_requests()).await {
        tracing::warn!(%error, "open requests were not checked against the config");
    }
}
