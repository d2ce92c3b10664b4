//! `signoff move-to-postgres`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Context;

use super::ConfigArg;
use crate::store::{self, Postgres, Sqlite};

#[derive(clap::Args)]
#[command(after_help = "Stop the daemon, add database_url_env to its config, and run this before starting it again.")]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let config = args.config.load()?;
    let url = config.database_url.as_ref().context("add database_url_env to the config, to say where to move")?;
    Sqlite::existing(&config.data_dir)?;
    let head = store::move_to_postgres(&Sqlite::for_daemon(&config.data_dir)?, &Postgres::new(url)?)?;
    writeln!(
        std::io::stdout(),
        "Moved to PostgreSQL, where the audit log is intact. Events: {}\nhead: {head}\n\
         The database in {} is retired: no daemon will start on it.",
        head.seq,
        config.data_dir.display()
    )?;
    Ok(ExitCode::SUCCESS)
}
