//! A loopback HTTP server that lives as long as its handle, and state that can be waited on.

use std::io;
use std::net::Ipv4Addr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Request};
use axum::response::Response;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::sync::watch;

/// Telegram's limit for uploads, the largest of the three.
const MAX_BODY: usize = 50 << 20;

pub(super) struct Server {
    pub url: String,
    _alive: watch::Sender<()>,
}

impl Server {
    pub async fn start<F>(handle: impl Fn(Request) -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Response> + Send,
    {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("a loopback port is free");
        let url = format!("http://{}", listener.local_addr().expect("a bound socket has an address"));
        let (alive, watcher) = watch::channel(());
        let stopped = move || {
            let mut watcher = watcher.clone();
            async move { while watcher.changed().await.is_ok() {} }
        };
        let shutdown = stopped();
        let app = Router::new().fallback(move |request| async move {
            tokio::select! {
                biased;
                () = stopped() => broken_connection(),
                response = handle(request) => response,
            }
        });
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        let app = app.layer(DefaultBodyLimit::max(MAX_BODY));
        tokio::spawn(axum::serve(listener, app).with_graceful_shutdown(shutdown).into_future());
        Self { url, _alive: alive }
    }
}

/// A body that fails makes the server drop the connection.
pub(super) fn broken_connection() -> Response {
    let failure: io::Result<Vec<u8>> = Err(io::ErrorKind::ConnectionReset.into());
    Response::new(Body::from_stream(futures_util::stream::iter([failure])))
}

pub(super) struct Shared<T> {
    state: Mutex<T>,
    changes: watch::Sender<()>,
}

impl<T> Shared<T> {
    pub fn new(state: T) -> Self {
        Self { state: Mutex::new(state), changes: watch::Sender::new(()) }
    }

    /// Wakes nobody.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut self.lock());
        self.wake();
        result
    }

    pub fn wake(&self) {
        self.changes.send_replace(());
    }

    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub async fn wait_until(&self, mut condition: impl FnMut() -> bool) {
        let mut changes = self.subscribe();
        while !condition() && changes.changed().await.is_ok() {}
    }
}
