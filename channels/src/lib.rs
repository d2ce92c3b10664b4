//! The outside services that signoff talks to: one small trait, and an adapter for each messenger.
//!
//! Adapters carry messages and report who said what, where. They hold no approval rule, and they
//! neither retry nor pace: each call is one attempt, and its [`Error`] says what to do next.

mod direction;
mod error;
mod http;
mod incoming;
mod mention;
mod messenger;
mod payload;
mod service;
#[cfg(feature = "sim")]
pub mod sim;
pub mod telegram;
mod text;
pub mod vk;
pub mod webhook;
pub mod yandex;

pub use direction::{RIGHT_TO_LEFT, keep_order};
pub use error::Error;
pub use http::http_client;
pub use incoming::{Batch, ChatKind, Event, Incoming, Place, ReplyTo, Sender, Tap, Update};
pub use messenger::{Bot, Button, Connection, Limits, Message, Messenger, Rate, Target, Tone};
pub use service::Service;
pub use text::{Line, Span, Text};
