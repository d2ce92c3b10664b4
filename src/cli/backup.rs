//! `signoff backup`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::ConfigArg;

const EXAMPLE: &str = "Example:
  signoff backup /var/backups/signoff-$(date +%F).db

The daemon can keep running. The file holds every payload and the digest key, but not server.yaml or .env.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// The file to write, which must not exist yet
    file: PathBuf,
    #[command(flatten)]
    config: ConfigArg,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    crate::ops::backup::backup(&args.config.load()?, &args.file)?;
    println!("Wrote {}. `signoff restore` puts it back.", args.file.display());
    Ok(ExitCode::SUCCESS)
}
