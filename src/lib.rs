//! Stops an AI agent or a script before a sensitive action until the right people approve it.

pub mod answer;
pub mod approval;
pub mod card;
pub mod config;
pub mod payload;
pub mod policy;
pub mod time;
