//! `signoff doctor`.

use std::io::Write;
use std::process::ExitCode;

use super::ConfigArg;
use crate::ops::doctor::{self, Check, Grade};

const EXAMPLES: &str = "Examples:
  signoff doctor
  signoff doctor --send-test

It reads no bot's updates, so it is safe beside a running daemon. Exit code 1 means that a check failed.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Send a test message to every chat and member, to see that each can be reached
    #[arg(long)]
    send_test: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let checks = match args.config.load() {
        Ok(config) => doctor::examine(&config, args.send_test)?,
        Err(error) => vec![Check::fail("config", error)],
    };
    let mut out = std::io::stdout().lock();
    checks.iter().try_for_each(|check| writeln!(out, "{check}"))?;
    Ok(if checks.iter().any(|check| check.grade == Grade::Fail) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
