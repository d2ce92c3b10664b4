//! Asks, and then runs exactly the command that was approved, once.

mod program;
mod signals;
mod spinner;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, anyhow, bail};
use futures_util::FutureExt;
use serde_json::json;
use tokio::process::Command;
use tokio::time::timeout;

use super::passage::{self, FAREWELL};
use super::{headline, process, warn};
use crate::approval::{Call, Payload, Status};
use crate::client::{Client, Ticket};
use signals::Signals;

/// As with `env` and `timeout`, a code that commands do not use for themselves.
pub const DID_NOT_RUN: u8 = 125;

/// `call` has everything but the payload.
pub fn run(call: Call, command: Vec<OsString>) -> ExitCode {
    super::block_on(ask_and_run(call, command)).unwrap_or_else(|error| {
        warn(format_args!("not run: {error:#}"));
        ExitCode::from(DID_NOT_RUN)
    })
}

async fn ask_and_run(call: Call, command: Vec<OsString>) -> anyhow::Result<ExitCode> {
    let (client, mut signals) = (Client::from_env()?, Signals::listen()?);
    let argv = command.into_iter().map(text).collect::<anyhow::Result<Vec<_>>>()?;
    program::check(&argv[0]).with_context(|| format!("cannot start {}", process::quoted(&argv[0])))?;
    let call = describe(call, &argv)?;
    let approved = approval(&client, &call, &mut signals).await?;
    let id = &approved.request_id;
    client.claim(id, &call).await?;
    if signals.next().now_or_never().is_some() {
        drop(timeout(FAREWELL, passage::report(&client, id, Err(passage::ABANDONED.into()))).await);
        bail!("cancelled");
    }
    warn(approved.summary());

    let mut child = match Command::new(&argv[0]).args(&argv[1..]).spawn() {
        Ok(child) => child,
        Err(error) => {
            passage::report(&client, id, Err(format!("the command did not start: {error}"))).await;
            bail!("cannot start {}: {error}", process::quoted(&argv[0]));
        }
    };
    let ended = loop {
        tokio::select! {
            biased;
            signal = signals.next() => signals::pass_on(signal, &child),
            ended = child.wait() => break ended,
        }
    };
    // The command has run, so no error from here on may say that it has not.
    let Ok(status) = ended.inspect_err(|error| warn(format_args!("lost track of the command: {error}"))) else {
        return Ok(ExitCode::FAILURE);
    };
    let result = if status.success() { Ok(()) } else { Err(status.to_string()) };
    tokio::select! {
        () = passage::report(&client, id, result) => {}
        () = signals.next().then(|_| tokio::time::sleep(FAREWELL)) => warn("the result may not be on record"),
    }
    Ok(process::exit_code(status))
}

fn text(word: OsString) -> anyhow::Result<String> {
    word.into_string().map_err(|word| anyhow!("{word:?} is not UTF-8, so an approver could not read it"))
}

fn describe(call: Call, argv: &[String]) -> anyhow::Result<Call> {
    let cwd = text(std::env::current_dir().context("cannot tell the working folder")?.into())?;
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let details = Payload::of(&json!({"argv": argv, "cwd": cwd, "host": host}))?;
    let words: Vec<String> = argv.iter().map(|word| process::quoted(word)).collect();
    Ok(Call { details, action: headline(words.join(" ")), ..call })
}

async fn approval(client: &Client, call: &Call, signals: &mut Signals) -> anyhow::Result<Ticket> {
    let mut asking = std::pin::pin!(client.request_approval(call.clone()));
    let id = tokio::select! {
        ticket = &mut asking => {
            let ticket = ticket?;
            tokio::select! {
                biased;
                _ = signals.next() => ticket.request_id,
                closed = client.outcome(ticket.clone()) => match closed? {
                    closed if closed.status == Status::Approved => return Ok(closed),
                    closed => bail!(closed.summary()),
                },
                never = spinner::show(&ticket) => match never {},
            }
        }
        // The daemon may be making the request just now, and only its answer tells which to cancel.
        _ = signals.next() => timeout(FAREWELL, asking).await.context("cancelled")??.request_id,
    };
    drop(timeout(FAREWELL, passage::withdraw(client, &id)).await);
    bail!("cancelled")
}
