//! `signoff roles` and `signoff people`.

use std::process::ExitCode;

use serde_json::{Value, json};

use super::print_json;
use crate::approval::{Identity, Name, Quorum, Role};
use crate::client::Client;

const ROLES: [&str; 2] = ["approvals", "roles"];

#[derive(clap::Subcommand)]
pub enum RolesCommand {
    /// Print every role
    List,
    /// Create a role, or change what is given and keep the rest
    Set {
        name: Name,
        /// The whole list of members, such as tg:123 ym:anna@corp.ru
        members: Vec<Identity>,
        /// any, all or a number
        #[arg(long)]
        quorum: Option<Quorum>,
        #[arg(long, value_name = "BOOL")]
        enabled: Option<bool>,
    },
    /// Add a member
    Add { name: Name, member: Identity },
    /// Remove a member; their votes on open requests stop counting
    Remove { name: Name, member: Identity },
    /// Delete a role
    Delete { name: Name },
}

pub async fn roles(command: RolesCommand) -> anyhow::Result<ExitCode> {
    let client = Client::from_env()?;
    let answer: Value = match command {
        RolesCommand::List => json!({"roles": client.list(&ROLES, "roles", &[]).await?}),
        RolesCommand::Set { name, members, quorum, enabled } => {
            let known = client.list(&ROLES, "roles", &[]).await?.into_iter().find(|role| role["name"] == name.as_str());
            let role: Role = serde_json::from_value(known.unwrap_or_else(|| json!({"name": name})))?;
            let members = if members.is_empty() { role.members } else { members.into_iter().collect() };
            let role =
                Role { name, members, quorum: quorum.unwrap_or(role.quorum), enabled: enabled.unwrap_or(role.enabled) };
            client.post(&ROLES, &[], &role).await?
        }
        RolesCommand::Add { name, member } => {
            client.post(&["approvals", "roles", name.as_str(), "members"], &[], &json!({"member": member})).await?
        }
        RolesCommand::Remove { name, member } => {
            client.delete(&["approvals", "roles", name.as_str(), "members", member.as_str()]).await?
        }
        RolesCommand::Delete { name } => {
            client.delete::<()>(&["approvals", "roles", name.as_str()]).await?;
            json!({"deleted": name})
        }
    };
    print_json(&answer)
}

#[derive(clap::Subcommand)]
pub enum PeopleCommand {
    /// Print every person with their accounts
    List,
    /// Make these accounts, and no others, the person's
    Set {
        name: String,
        /// Such as tg:123 vk:456 op:anna
        #[arg(required = true)]
        accounts: Vec<Identity>,
    },
    /// Unlink a person's accounts
    Delete { name: String },
}

pub async fn people(command: PeopleCommand) -> anyhow::Result<ExitCode> {
    let client = Client::from_env()?;
    print_json(&match command {
        PeopleCommand::List => json!({"people": client.list(&["people"], "people", &[]).await?}),
        PeopleCommand::Set { name, accounts } => {
            client.post(&["people"], &[], &json!({"name": name, "accounts": accounts})).await?
        }
        PeopleCommand::Delete { name } => {
            client.delete::<()>(&["people", &name]).await?;
            json!({"deleted": name})
        }
    })
}
