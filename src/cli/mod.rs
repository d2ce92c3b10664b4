//! The command line: one file for each command, or family of them.

mod ask;
mod audit;
mod backup;
mod check;
mod demo;
mod directory;
mod doctor;
mod explain;
mod grants;
mod hook;
mod init;
mod lineage;
mod mcp;
mod move_to_postgres;
mod restore;
mod run;
mod serve;
mod tokens;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::config::Config;

const EXAMPLES: &str = "Examples:
  signoff demo
  signoff serve
  signoff run -- terraform apply
  signoff ask 'Deploy build 412 to production?' && ./deploy.sh
  signoff resolve-approval --approval-id apr_… --decision approved

Commands that talk to the daemon read SIGNOFF_TOKEN and SIGNOFF_URL (default http://127.0.0.1:8417).";

/// Stops an AI agent or a script before a sensitive action until the right people approve it
#[derive(Parser)]
#[command(name = "signoff", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the daemon
    Serve(serve::Args),
    /// Try it with simulated messengers, in a browser
    Demo(demo::Args),
    /// Connect a bot and write the config, step by step
    Init(init::Args),
    /// Check the config, offline
    Check(check::Args),
    /// Check the channels, the roles and the machine, live
    Doctor(doctor::Args),
    /// Show the policy and route that a call would get, and why
    #[command(after_help = "Example:\n  signoff explain refund --details '{\"amount\": 900}'")]
    Explain(explain::Args),
    /// Ask a person; exit 0 if approved, 1 if not, 2 on an error
    #[command(after_help = "Example:\n  signoff ask 'Deploy to production?' --details '{\"build\": 412}'")]
    Ask(ask::Args),
    /// Ask, then run a command once; exit 125 if it did not run
    Run(run::Args),
    /// Gate the tools of an MCP server
    Mcp(mcp::Args),
    /// Gate a coding agent's tool calls
    Hook(hook::Args),
    /// List approvals and their lineage, as JSON
    #[command(after_help = "Example:\n  signoff inspect-approvals --status pending")]
    InspectApprovals(lineage::InspectArgs),
    /// Approve or reject a request, and print its lineage as JSON
    #[command(after_help = "Example:\n  signoff resolve-approval --approval-id apr_… --decision rejected")]
    ResolveApproval(lineage::ResolveArgs),
    /// Manage the roles that approve
    #[command(subcommand)]
    #[command(after_help = "Example:\n  signoff roles set finance tg:111 ym:anna@corp.ru --quorum 2")]
    Roles(directory::RolesCommand),
    /// Link the accounts that belong to one person
    #[command(subcommand)]
    #[command(after_help = "Example:\n  signoff people set anna tg:111 op:anna")]
    People(directory::PeopleCommand),
    /// List or end timed grants
    #[command(subcommand)]
    Grants(grants::Command),
    /// Verify or export the audit log
    #[command(subcommand)]
    Audit(audit::Command),
    /// Copy a live SQLite database to a file
    Backup(backup::Args),
    /// Put a backup in place, cancelling what was open in it
    Restore(restore::Args),
    /// Move an SQLite database to PostgreSQL
    MoveToPostgres(move_to_postgres::Args),
    /// Replace the tokens that the first start made
    ResetTokens(ConfigArg),
    /// Print completions for a shell
    #[command(after_help = "Example:\n  source <(signoff completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(clap::Args)]
struct ConfigArg {
    /// The config file [default: server.yaml, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigArg {
    fn load(&self) -> anyhow::Result<Config> {
        Ok(Config::load(self.config.as_deref())?)
    }
}

pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // The usual 2 could be taken for the exit code of the command that did not run.
        Err(usage) if usage.use_stderr() && std::env::args_os().nth(1).is_some_and(|command| command == "run") => {
            drop(usage.print());
            return ExitCode::from(crate::gate::run::DID_NOT_RUN);
        }
        Err(usage) => usage.exit(),
    };
    let outcome = match cli.command {
        Command::Serve(args) => serve::run(args),
        Command::Demo(args) => demo::run(args),
        Command::Init(args) => init::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Run(args) => run::run(args),
        Command::Mcp(args) => mcp::run(args),
        Command::Hook(args) => hook::run(args),
        Command::Backup(args) => backup::run(args),
        Command::Restore(args) => restore::run(args),
        Command::MoveToPostgres(args) => move_to_postgres::run(args),
        Command::Completions { shell } => completions(shell),
        Command::Check(args) => check::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Ask(args) => block_on(ask::run(args)),
        Command::InspectApprovals(args) => block_on(lineage::inspect(args)),
        Command::ResolveApproval(args) => block_on(lineage::resolve(args)),
        Command::Roles(command) => block_on(directory::roles(command)),
        Command::People(command) => block_on(directory::people(command)),
        Command::Grants(command) => block_on(grants::run(command)),
        Command::Audit(command) => audit::run(command),
        Command::ResetTokens(config) => block_on(tokens::reset(config)),
    };
    outcome.unwrap_or_else(|error| {
        // A reader such as `head` that has seen enough is no error to report.
        if error.downcast_ref::<std::io::Error>().is_none_or(|io| io.kind() != std::io::ErrorKind::BrokenPipe) {
            eprintln!("signoff: {error:#}");
        }
        ExitCode::from(2)
    })
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "signoff", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

fn block_on(command: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(command)
}

fn print_json(value: &impl serde::Serialize) -> anyhow::Result<ExitCode> {
    writeln!(std::io::stdout(), "{}", serde_json::to_string_pretty(value)?)?;
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_example_in_the_help_is_a_valid_command() {
        let (cli, word) = (Cli::command(), regex::Regex::new(r"'[^']*'|\S+").unwrap());
        let helps = cli.get_subcommands().chain([&cli]).filter_map(|command| command.get_after_help());
        let text: String = helps.map(|help| format!("{help}\n")).collect();
        let examples: Vec<_> = text.lines().filter(|line| line.starts_with("  signoff ")).collect();
        assert!(examples.len() > 20);
        for example in examples {
            let example = example.replace("$(date +%F)", "today");
            let words = word.find_iter(&example).map(|word| word.as_str().trim_matches('\''));
            let parsed = Cli::try_parse_from(words.take_while(|word| *word != "&&"));
            assert!(parsed.is_ok(), "{example}");
        }
    }
}
