use tokio::signal::unix::{SignalKind, signal};

/// Starts listening at once, and ends when the process is told to stop. A closed terminal counts if `hangup`.
pub fn stop_signal(hangup: bool) -> std::io::Result<impl Future<Output = ()>> {
    let kinds = [SignalKind::terminate(), SignalKind::interrupt()].into_iter().chain(hangup.then(SignalKind::hangup));
    let mut signals = kinds.map(signal).collect::<std::io::Result<Vec<_>>>()?;
    Ok(async move {
        futures_util::future::select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    })
}
