//! `signoff restore`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::ConfigArg;
use crate::ops::backup;

const EXAMPLES: &str = "Examples:
  signoff restore /var/backups/signoff-2027-01-31.db --replace
  pg_restore --dbname \"$DATABASE_URL\" signoff.dump && signoff restore --in-place

Stop the daemon first, and run this as its user or as root.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A file that `signoff backup` wrote
    #[arg(required_unless_present = "in_place")]
    file: Option<PathBuf>,
    /// Move the present database to a folder inside data_dir
    #[arg(long)]
    replace: bool,
    /// Only cancel what is open, in a database put back by pg_restore or from a disk snapshot
    #[arg(long, conflicts_with_all = ["file", "replace"])]
    in_place: bool,
    #[command(flatten)]
    config: ConfigArg,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let config = args.config.load()?;
    let address = config.listen;
    super::block_on(async {
        let restored = match &args.file {
            Some(file) => backup::restore(config, file, args.replace).await?,
            None => backup::restore_in_place(config).await?,
        };
        println!("Restored. Open requests cancelled: {}. Grants voided: {}.", restored.cancelled, restored.voided);
        if let Some(folder) = restored.set_aside {
            println!("The earlier database is in {}.", folder.display());
        }
        println!("Roles, people and generated tokens are as they were at the backup: repeat any later removals.");
        super::tokens::show(&restored.new_tokens, address);
        Ok(ExitCode::SUCCESS)
    })
}
