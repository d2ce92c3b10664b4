use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sd_notify::NotifyState;
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing_subscriber::EnvFilter;

use super::ConfigArg;
use crate::delivery::Outlet;
use crate::kernel::Kernel;
use crate::time::Clock;

const EXAMPLES: &str = "Examples:
  signoff serve
  signoff serve --config /etc/signoff/server.yaml --log-format json

SIGHUP reloads the config. SIGTERM stops the daemon, and open requests wait for the next start.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// The address to listen on, in place of the config's
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// How to write logs to stderr; RUST_LOG sets their level
    #[arg(long, value_enum, env = "SIGNOFF_LOG_FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    start_logging(args.log_format);
    let config = args.config.load()?;
    config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    if config.path.is_none() {
        tracing::info!("there is no server.yaml in this folder, so every tool is gated");
    }
    // Before systemd is told that the daemon is ready.
    Outlet::open_all(&config.channels)?;
    raise_open_file_limit();
    let address = args.listen.unwrap_or(config.listen);
    // One core is left to the store's writer, which every call waits for.
    let workers = std::thread::available_parallelism().map_or(1, |cores| (cores.get() - 1).clamp(1, 8));
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    runtime.block_on(async {
        let stop_signal = crate::signals::stop_signal(false)?;
        let (hangups, path) = (signal(SignalKind::hangup())?, config.path.clone());
        let (kernel, new_tokens) = Kernel::open(config, Clock::default()).await?;
        let listener = listen(address);
        let bound = listener.as_ref().ok().and_then(|listener| listener.local_addr().ok()).unwrap_or(address);
        // Even if the port is taken: the tokens are stored by now, and this is the one time they can be shown.
        super::tokens::show(&new_tokens, bound);
        let listener = listener.with_context(|| format!("cannot listen on {address}; choose another with --listen"))?;
        tracing::info!(url = format!("http://{bound}"), "listening");
        tell_systemd(NotifyState::Ready);
        tokio::spawn(reload_on(hangups, kernel.clone(), path));

        let stopping = kernel.stopping().clone();
        tokio::spawn(async move {
            stop_signal.await;
            tracing::info!("stopping");
            tell_systemd(NotifyState::Stopping);
            stopping.cancel();
        });
        crate::daemon::serve(kernel, listener).await
    })?;
    runtime.shutdown_timeout(crate::time::SECOND);
    Ok(ExitCode::SUCCESS)
}

async fn reload_on(mut hangups: Signal, kernel: Kernel, path: Option<PathBuf>) {
    while let Some(Some(())) = kernel.stopping().run_until_cancelled(hangups.recv()).await {
        let status = match crate::ops::reload(&kernel, path.as_deref()).await {
            Ok(()) => "the config was reloaded",
            Err(error) => {
                tracing::error!(
                    error = format!("{error:#}"),
                    "the config was not reloaded; the old one stays in force"
                );
                "the last reload failed; the old config is in force"
            }
        };
        tell_systemd(NotifyState::Status(status));
    }
}

/// Does nothing unless systemd started the daemon.
fn tell_systemd(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!(%error, "systemd could not be notified");
    }
}

/// Each waiting caller holds a connection, and the usual soft limit is 1,024.
fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    // macOS reports no hard limit, yet refuses a soft one above this.
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum.or(Some(10_240)), maximum }) {
        tracing::warn!(%error, "the limit on open files could not be raised");
    }
}

/// With room for all the waiters that come back at once after a restart.
fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(4096)
}

fn start_logging(format: LogFormat) {
    // Libraries log URLs at their lower levels, and Telegram's hold the token, so only our own lines are let through.
    let level = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("info"));
    let level = level.max_level_hint().unwrap_or(tracing::level_filters::LevelFilter::INFO);
    let logs = tracing_subscriber::fmt()
        .with_env_filter(format!("signoff={level}"))
        .with_writer(std::io::stderr)
        .with_target(false)
        // Reporting a failed write to stderr, as on a full disk, would panic.
        .log_internal_errors(false);
    match format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
}
