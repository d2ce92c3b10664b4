//! Accepting connections, and the limits on each.

mod socket;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::ConnectInfo;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustix::process::{Resource, getrlimit};
use socket::Socket;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower_service::Service;

use crate::api::Crowded;
use crate::web::widget::Entrance;

/// A connection that sends no request for this long is closed. Longer than a proxy's usual idle time.
const HEAD_PATIENCE: Duration = Duration::from_secs(75);
const CROWDED_HEAD_PATIENCE: Duration = Duration::from_secs(10);
/// The request line and the headers. Also the most that a connection buffers in either direction.
const LARGEST_HEAD: usize = 64 << 10;
/// A higher limit on open files gives no more connections, which would only fill the memory.
const MOST_FILES: u64 = 80_000;

/// Written out because `axum::serve` puts no limit on a connection, or on their number.
pub(super) async fn accept(
    mut listener: TcpListener,
    entrance: Entrance,
    tasks: &TaskTracker,
    stop: &CancellationToken,
) {
    let files = getrlimit(Resource::Nofile).current.unwrap_or(MOST_FILES).min(MOST_FILES) as usize;
    // An eighth of the files is kept for the store and the messengers, and another so that waiters cannot keep out
    // the votes that they wait for.
    let [places, lasting_places] = [7, 6].map(|eighths| Arc::new(Semaphore::new(files / 8 * eighths)));
    while let Ok(place) = places.clone().acquire_owned().await {
        let (stream, peer) = axum::serve::Listener::accept(&mut listener).await;
        let (lasting, entrance, stop) =
            (lasting_places.clone().try_acquire_owned(), entrance.clone(), stop.child_token());
        tasks.spawn(async move {
            let mut socket = Socket::new(stream);
            serve(&mut socket, peer, lasting.is_err(), entrance, &stop).await;
            stop.run_until_cancelled(socket.close()).await;
            drop((place, lasting));
        });
    }
}

async fn serve(socket: &mut Socket, peer: SocketAddr, is_crowded: bool, entrance: Entrance, stop: &CancellationToken) {
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        if is_crowded {
            request.extensions_mut().insert(Crowded);
        }
        entrance.routes_for(&request).clone().call(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(if is_crowded { CROWDED_HEAD_PATIENCE } else { HEAD_PATIENCE })
        .keep_alive(!is_crowded)
        .max_header_size(LARGEST_HEAD)
        .max_buf_size(LARGEST_HEAD)
        .serve_connection(TokioIo::new(socket), service);
    let mut connection = std::pin::pin!(connection);
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        drop(connection.await);
    }
}
