use std::process::ExitCode;
use std::time::Duration;

use futures_util::FutureExt;

use crate::approval::{Call, Payload, Status};
use crate::client::{self, Client, persist};
use crate::gate::ABANDONED;
use crate::time::Clock;

/// How long a cancel is tried for while the daemon restarts.
const CANCEL_PATIENCE: Duration = Duration::from_secs(5);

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
    let client = Client::from_env()?;
    let mut stopped = std::pin::pin!(crate::signals::stop_signal(true)?);
    let call = Call::new(Call::ASK, args.details.unwrap_or_default());
    let call = Call { action: Some(args.text), timeout_secs: args.timeout, template: args.template, ..call };
    let ticket = client.request_approval(call.clone()).await?;
    let id = ticket.request_id.clone();
    if ticket.status == Status::Pending {
        eprintln!("Waiting for approval of {id} (code {}) until {:.0}", ticket.code, ticket.expires_at.timestamp());
    }
    let closed = tokio::select! {
        biased;
        () = &mut stopped => {
            persist(Clock::default().now() + CANCEL_PATIENCE, async || client.cancel(&id).await).await?;
            println!("cancelled");
            return Ok(ExitCode::FAILURE);
        }
        closed = client.outcome(ticket) => closed?,
    };
    let approved = closed.status == Status::Approved;
    // The script now acts on the approval, which may have been withdrawn or have run out since it was given.
    if approved {
        match client.claim(&id, &call).await {
            Err(client::Error::Refused(problem)) if problem.status == 409 => {
                println!("not approved: {problem}");
                return Ok(ExitCode::FAILURE);
            }
            claimed => claimed?,
        };
        if stopped.now_or_never().is_some() {
            drop(tokio::time::timeout(CANCEL_PATIENCE, client.report(&id, Err(ABANDONED.into()))).await);
            println!("cancelled");
            return Ok(ExitCode::FAILURE);
        }
    }
    println!("{}", closed.summary());
    Ok(if approved { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
