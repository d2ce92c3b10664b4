//! The ways to put an unchanged program behind the gate: an MCP proxy, coding agents' hooks and a command wrapper.
//!
//! All are clients of the HTTP API, and on any doubt the action does not run.

mod fields;
pub mod hook;
pub mod mcp;
mod passage;
mod process;
pub mod run;

use std::io::Write;

pub(crate) use passage::ABANDONED;

/// A push preview shows no more than this.
const LONGEST_HEADLINE: usize = 200;

/// Runs a command's tasks on this thread, and does not wait at the end for a name look-up or a write that hangs.
fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = tokio::task::LocalSet::new().block_on(&runtime, work);
    runtime.shutdown_background();
    outcome
}

/// Unlike `eprintln!`, survives a closed terminal.
fn warn(text: impl std::fmt::Display) {
    drop(writeln!(std::io::stderr(), "signoff: {text}"));
}

/// A card's first line, if all of the text fits there. A part could mislead, or hold half a secret that no mask knows.
fn headline(text: String) -> Option<String> {
    (text.chars().nth(LONGEST_HEADLINE).is_none() && !text.contains('\n')).then_some(text)
}
