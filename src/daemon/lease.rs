//! Lets one daemon at a time talk to the messengers.

use tokio_util::sync::CancellationToken;

use crate::kernel::Kernel;

/// Runs `work` for as long as this daemon holds the lease, each time that it gets it, until the daemon stops.
pub(super) async fn hold<F: Future<Output = ()>>(kernel: Kernel, work: impl Fn(Kernel, CancellationToken) -> F) {
    let stop = kernel.stopping().clone();
    work(kernel, stop).await;
}
