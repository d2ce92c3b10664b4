use std::process::ExitCode;

use serde_json::json;

use crate::client::Client;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the timed grants in force
    List,
    /// End a timed grant
    Revoke {
        /// The approval that gave it
        request_id: String,
    },
}

pub async fn run(command: Command) -> anyhow::Result<ExitCode> {
    let client = Client::from_env()?;
    super::print_json(&match command {
        Command::List => json!({"grants": client.list(&["grants"], "grants", &[]).await?}),
        Command::Revoke { request_id } => client.delete(&["grants", &request_id]).await?,
    })
}
