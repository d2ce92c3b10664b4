//! `signoff audit`. It reads the store itself, whether or not the daemon is running.

use std::io::Write;
use std::process::ExitCode;
use std::sync::mpsc;

use super::ConfigArg;
use crate::store::{AuditFilter, Db, Filter, Head};
use crate::time::Time;
use crate::view::ExportFormat;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check the hash chain and the stored requests; exit 0 if intact, 1 if not
    Verify {
        #[command(flatten)]
        config: ConfigArg,
        /// A head printed earlier, to also catch a log that was cut off or rewritten
        #[arg(long)]
        head: Option<Head>,
    },
    /// Write the log to stdout
    Export {
        #[command(flatten)]
        config: ConfigArg,
        #[arg(long, value_enum, default_value = "jsonl")]
        format: ExportFormat,
        /// From this time on, such as 2027-01-31T09:00:00Z, or from the start of a UTC day, such as 2027-01-31
        #[arg(long, value_name = "TIME")]
        since: Option<Time>,
        /// Before this time
        #[arg(long, value_name = "TIME")]
        until: Option<Time>,
        #[arg(long)]
        trace_id: Option<String>,
        #[arg(long)]
        session_id: Option<String>,
    },
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Verify { config, head } => verify(&mut open(&config)?, head.as_ref()),
        Command::Export { config, format, since, until, trace_id, session_id } => {
            let approvals = Filter { trace_id, session_id, ..Filter::default() };
            export(&mut open(&config)?, &AuditFilter { approvals, since, until }, format)
        }
    }
}

fn open(config: &ConfigArg) -> anyhow::Result<Db> {
    Ok(Db::connect(&*crate::kernel::backend(&config.load()?, false)?)?)
}

fn verify(db: &mut Db, earlier: Option<&Head>) -> anyhow::Result<ExitCode> {
    let (report, code) = match db.verify(earlier)? {
        Ok(head) => (format!("The audit log is intact. Events: {}\nhead: {head}", head.seq), ExitCode::SUCCESS),
        Err(finding) => (format!("The audit log is NOT intact: {finding}"), ExitCode::FAILURE),
    };
    writeln!(std::io::stdout(), "{report}")?;
    Ok(code)
}

fn export(db: &mut Db, filter: &AuditFilter, format: ExportFormat) -> anyhow::Result<ExitCode> {
    let mut out = std::io::stdout().lock();
    out.write_all(format.header().as_bytes())?;
    let (read, pages) = mpsc::sync_channel(1);
    // One page is read while the one before it is written out.
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut cursor = Some(0);
            while let Some(after) = cursor {
                let page = db.log(filter, after, 1000);
                let next = page.as_ref().ok().and_then(|page| page.next);
                cursor = read.send(page).ok().and(next);
            }
        });
        pages.into_iter().try_for_each(|page| anyhow::Ok(out.write_all(&format.lines(&page?.items)?)?))
    })?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}
