use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use crate::gate::mcp::{self, Options};

const EXAMPLES: &str = "Examples:
  signoff mcp -- python -m mcp_server_git
  signoff mcp --prefix files -- npx -y @modelcontextprotocol/server-filesystem /srv/docs

Make this the server's command in your MCP client, with an agent token as SIGNOFF_TOKEN in its env.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Name the server's tools NAME.tool on cards and in policies
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    prefix: Option<String>,
    /// How long to hold a call before telling the model to call again; keep it below the client's timeout
    #[arg(long, value_name = "SECS", default_value_t = 50)]
    hold: u32,
    /// The template to ask under, if the token has several
    #[arg(long)]
    template: Option<String>,
    /// The command that starts the MCP server on stdio
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { prefix, hold, template, command } = args;
    mcp::serve(Options { prefix, hold: Duration::from_secs(hold.into()), template }, &command)
}
