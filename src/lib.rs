//! Stops an AI agent or a script before a sensitive action until the right people approve it.
//!
//! To embed it, open a [`kernel::Kernel`], run [`daemon::serve`] beside your program, and call your tools through
//! [`kernel::Kernel::execute_tool`]. To talk to a running daemon, use [`client::Client`].

pub mod answer;
pub mod api;
pub mod approval;
pub mod card;
pub mod cli;
pub mod client;
pub mod config;
pub mod daemon;
pub mod delivery;
mod demo;
pub mod gate;
pub mod kernel;
pub mod ops;
pub mod payload;
pub mod policy;
mod replies;
mod signals;
pub mod store;
mod tally;
pub mod time;
pub mod view;
pub mod web;

/// `BYTES` random bytes, fit for a secret.
pub(crate) fn random_hex<const BYTES: usize>() -> String {
    hex::encode(rand::random::<[u8; BYTES]>())
}

/// The first `longest` characters, and an ellipsis if there were more.
pub(crate) fn shorten(text: &str, longest: usize) -> String {
    text.chars().take(longest).chain(text.chars().nth(longest).map(|_| '…')).collect()
}
