use std::time::Duration;

use super::{deafness, retention};
use crate::kernel::{self, Kernel};
use crate::time::{MINUTE, SECOND};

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
