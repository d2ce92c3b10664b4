use std::io::IsTerminal;
use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Context;
use tokio::net::{TcpListener, TcpSocket};
use tracing_subscriber::EnvFilter;

use super::ConfigArg;
use crate::kernel::Kernel;
use crate::time::Clock;

#[derive(clap::Args)]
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
    let address = args.listen.unwrap_or(config.listen);
    let runtime = tokio::runtime::Runtime::new()?;
    runtime.block_on(async {
        let stop_signal = super::stop_signal(false)?;
        let (kernel, new_tokens) = Kernel::open(config, Clock::default()).await?;
        let listener = listen(address);
        let bound = listener.as_ref().ok().and_then(|listener| listener.local_addr().ok()).unwrap_or(address);
        // Even if the port is taken: the tokens are stored by now, and this is the one time they can be shown.
        super::tokens::show(&new_tokens, bound);
        let listener = listener.with_context(|| format!("cannot listen on {address}; choose another with --listen"))?;
        tracing::info!(url = format!("http://{bound}"), "listening");

        let stopping = kernel.stopping().clone();
        tokio::spawn(async move {
            stop_signal.await;
            tracing::info!("stopping");
            stopping.cancel();
        });
        crate::daemon::serve(kernel, listener).await
    })?;
    runtime.shutdown_timeout(crate::time::SECOND);
    Ok(ExitCode::SUCCESS)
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
        .with_target(false);
    match format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
}
