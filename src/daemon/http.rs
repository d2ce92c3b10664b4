//! Accepting connections.

use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// A connection that sends no request for this long is closed. Longer than a proxy's usual idle time.
const HEADER_PATIENCE: Duration = Duration::from_secs(75);

/// Written out because `axum::serve` has no time limit for a client that never finishes its headers.
pub(super) async fn accept(mut listener: TcpListener, router: Router, tasks: &TaskTracker, stop: &CancellationToken) {
    loop {
        let (socket, peer) = axum::serve::Listener::accept(&mut listener).await;
        drop(socket.set_nodelay(true));
        let (routes, stop) = (TowerToHyperService::new(router.clone()), stop.child_token());
        let service = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            routes.call(request)
        });
        tasks.spawn(async move {
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(HEADER_PATIENCE);
            let mut connection = std::pin::pin!(http.serve_connection(TokioIo::new(socket), service));
            if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                drop(connection.await);
            }
        });
    }
}
