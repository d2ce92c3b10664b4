//! Lets one daemon at a time talk to the messengers.

use tokio_util::sync::CancellationToken;

use crate::kernel::Kernel;
use crate::store::{Candidate, Lease, Postgres, Result};
use crate::time::SECOND;

/// Runs `work` for as long as this daemon holds the lease, each time that it gets it, until the daemon stops.
pub(super) async fn hold<F: Future<Output = ()>>(kernel: Kernel, work: impl Fn(Kernel, CancellationToken) -> F) {
    let stop = kernel.stopping().clone();
    // On SQLite, the data folder's lock keeps every other daemon out.
    let Some(postgres) = kernel.postgres() else { return work(kernel, stop).await };
    while let Some((mut candidate, lease)) = stop.run_until_cancelled(win(postgres)).await {
        tracing::info!("this replica now talks to the messengers");
        let term = stop.child_token();
        let mut working = std::pin::pin!(work(kernel.under(lease), term.clone()));
        tokio::select! {
            () = &mut working => return,
            error = candidate.keep() => tracing::warn!(%error, "this replica no longer talks to the messengers"),
        }
        term.cancel();
        drop(candidate);
        working.await;
    }
}

async fn win(postgres: &Postgres) -> (Candidate, Lease) {
    loop {
        let attempt: Result<_> = async {
            let mut candidate = postgres.candidate().await?;
            let lease = candidate.win().await?;
            Ok((candidate, lease))
        }
        .await;
        match attempt {
            Ok(won) => return won,
            Err(error) => tracing::debug!(%error, "the lease cannot be asked for"),
        }
        tokio::time::sleep(SECOND / 2).await;
    }
}
