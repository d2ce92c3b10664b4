use std::process::ExitCode;
use std::time::Duration;

use crate::approval::{Call, Payload, Reason, Status};
use crate::client::{self, Client, Ticket, persist};
use crate::kernel::ClaimRequest;
use crate::payload::visible;
use crate::time::Clock;

/// How long a claim or a cancel is tried for while the daemon restarts.
const LAST_WORD: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// The question, as the approver will read it
    #[arg(value_parser = not_blank)]
    text: String,
    /// Facts to show with it
    #[arg(long, value_name = "JSON")]
    details: Option<Payload>,
    /// How long to wait for an answer [default: the policy's]
    #[arg(long, value_name = "SECS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// The template to ask under, if the token has several
    #[arg(long)]
    template: Option<String>,
}

fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("write what the approver is to decide") } else { Ok(text.to_owned()) }
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (client, stopped) = (Client::from_env()?, super::stop_signal(true)?);
    let details = args.details.unwrap_or_default();
    let call = Call::new(Call::ASK, details.clone());
    let call = Call { action: Some(args.text), timeout_secs: args.timeout, template: args.template, ..call };
    let ticket = client.request_approval(call).await?;
    let id = ticket.request_id.clone();
    if ticket.status == Status::Pending {
        eprintln!("Waiting for approval of {id} (code {}) until {:.0}", ticket.code, ticket.expires_at.timestamp());
    }
    let closed = tokio::select! {
        closed = client.outcome(ticket) => closed?,
        () = stopped => {
            persist(Clock::default().now() + LAST_WORD, async || client.cancel(&id).await).await?;
            println!("cancelled");
            return Ok(ExitCode::FAILURE);
        }
    };
    let approved = closed.status == Status::Approved;
    if approved && let Some(refusal) = spend(&client, &id, details).await? {
        println!("not approved: {refusal}");
        return Ok(ExitCode::FAILURE);
    }
    println!("{}", outcome(&closed));
    Ok(if approved { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Claims the approval, since the script now acts on it. Gives the refusal if it was withdrawn or has run out.
async fn spend(client: &Client, id: &str, details: Payload) -> anyhow::Result<Option<String>> {
    let claim = ClaimRequest { tool: Call::ASK.into(), details, call_id: Some(crate::random_hex::<16>()) };
    let send = async || client.post::<Ticket>(&["approvals", id, "claim"], &[], &claim).await;
    match persist(Clock::default().now() + LAST_WORD, send).await {
        Ok(_) => Ok(None),
        Err(client::Error::Refused(problem)) if problem.status == 409 => Ok(Some(problem.detail)),
        Err(error) => Err(error.into()),
    }
}

fn outcome(ticket: &Ticket) -> String {
    let mut line = String::from(<&str>::from(ticket.status));
    let Some(decision) = &ticket.decision else { return line };
    if let Some(approver) = &decision.approver {
        line += &format!(" by {approver}");
    }
    match (&decision.comment, decision.reason) {
        (Some(comment), _) => line += &format!(": {}", visible(comment)),
        (None, Reason::Timeout) => line += ": timed out with no decision",
        (None, _) => {}
    }
    line
}
