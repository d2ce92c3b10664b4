use std::ffi::OsString;
use std::process::ExitCode;

use crate::approval::Call;

const EXAMPLES: &str = "Examples:
  signoff run -- terraform apply plan.tfplan
  signoff run --tool deploy --reason 'Hotfix 412' -- sh -c './build.sh && ./deploy.sh'

It needs an agent token in SIGNOFF_TOKEN.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The tool whose policy says who approves
    #[arg(long, value_name = "NAME", default_value = "run")]
    tool: String,
    /// Why it should run, for the approver
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Wait for less time than the policy allows
    #[arg(long, value_name = "SECS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// The template to ask under, if the token has several
    #[arg(long)]
    template: Option<String>,
    /// The command and its arguments; no shell reads them
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { tool, reason, timeout, template, command } = args;
    Ok(crate::gate::run::run(Call { tool, reason, timeout_secs: timeout, template, ..Call::default() }, command))
}
