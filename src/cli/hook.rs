use std::process::ExitCode;

use crate::approval::Policy;
use crate::gate::hook::{Event, Hook, Host};

const EXAMPLES: &str = "Examples:
  signoff hook claude-code --print-config
  signoff hook codex --on permission-request --print-config

Without --print-config it reads the host's event from stdin, and needs an agent token in SIGNOFF_TOKEN.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The coding agent that runs the hook
    host: Host,
    /// Which of its events the hook is set on
    #[arg(long, value_name = "EVENT", default_value = "tool-call")]
    on: Event,
    /// Deny after this long; keep it below the host's timeout [default: within the host's default]
    #[arg(long, value_name = "SECS", value_parser = clap::value_parser!(u32).range(1..=i64::from(Policy::LONGEST_SECS)))]
    timeout: Option<u32>,
    /// The template to ask under, if the token has several
    #[arg(long)]
    template: Option<String>,
    /// For Cursor: answer "allow" in place of no opinion, if it blocks ungated calls otherwise
    #[arg(long)]
    allow_unasked: bool,
    /// Print the host's settings for this hook, and exit
    #[arg(long)]
    print_config: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { host, on: event, timeout: timeout_secs, template, allow_unasked, print_config } = args;
    anyhow::ensure!(!allow_unasked || host == Host::Cursor, "only cursor has --allow-unasked");
    let hook = Hook { host, event, timeout_secs, template, allow_unasked };
    anyhow::ensure!(!hook.event_names().is_empty(), "only claude-code and codex have --on permission-request");
    if !print_config {
        return Ok(hook.answer());
    }
    let printed = super::print_json(&hook.settings()?)?;
    eprintln!("Merge this into {}, and start the agent with SIGNOFF_TOKEN set.", hook.host.settings_file());
    Ok(printed)
}
