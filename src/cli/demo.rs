use std::net::Ipv4Addr;
use std::process::ExitCode;

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tokio::net::TcpListener;

use crate::config::{Config, Language};
use crate::demo::Demo;

#[derive(clap::Args)]
pub struct Args {
    /// The language of the page and of the cards
    #[arg(long, default_value = "en", value_parser = PossibleValuesParser::new(["en", "ru"])
        .map(|code| if code == "ru" { Language::Ru } else { Language::En }))]
    language: Language,
    /// The port on 127.0.0.1 [default: 8417, or a free one if that is taken]
    #[arg(long)]
    port: Option<u16>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let folder =
        tempfile::Builder::new().prefix("signoff-demo-").tempdir().context("cannot make a temporary folder")?;
    let runtime = tokio::runtime::Runtime::new()?;
    let served = runtime.block_on(async {
        let stop_signal = crate::signals::stop_signal(true)?;
        let demo = Demo::open(args.language, folder.path(), listen(args.port).await?).await?;
        print!("{}", demo.greeting());
        demo.serve(stop_signal).await
    });
    runtime.shutdown_timeout(crate::time::SECOND);
    served?;
    folder.close().context("cannot remove the temporary folder")?;
    Ok(ExitCode::SUCCESS)
}

async fn listen(port: Option<u16>) -> anyhow::Result<TcpListener> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    match (bind(port.unwrap_or(Config::default().listen.port())).await, port) {
        (Ok(listener), _) => Ok(listener),
        (Err(_), None) => bind(0).await.context("cannot listen on 127.0.0.1"),
        (Err(error), Some(port)) => Err(error).context(format!("cannot listen on port {port}; choose another --port")),
    }
}
