use std::process::ExitCode;

use crate::approval::Policy;
use crate::gate::hook::{Event, Hook, Host};

#[derive(clap::Args)]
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
    /// Print the host's settings for this hook, and exit
    #[arg(long)]
    print_config: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let hook = Hook { host: args.host, event: args.on, timeout_secs: args.timeout, template: args.template };
    anyhow::ensure!(!hook.event_names().is_empty(), "only claude-code and codex have --on permission-request");
    if !args.print_config {
        return Ok(hook.answer());
    }
    let printed = super::print_json(&hook.settings()?)?;
    eprintln!("Merge this into {}, and start the agent with SIGNOFF_TOKEN set.", hook.host.settings_file());
    Ok(printed)
}
