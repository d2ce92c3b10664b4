use std::time::Duration;

use async_trait::async_trait;
use secrecy::SecretString;
use sha2::{Digest, Sha256};

use crate::{Batch, Error, Tap, Text};

/// One bot in one messenger. Ids are the service's own, without signoff's `tg:`-style prefix.
#[async_trait]
pub trait Messenger: Send + Sync {
    fn limits(&self) -> &'static Limits;

    /// Whether the text goes into one message with all of its escapes in force.
    fn fits(&self, text: &Text) -> bool;

    /// Checks the token and that updates can reach a poll. Consumes no update.
    async fn connect(&self) -> Result<Bot, Error>;

    /// The cause and its fix, if the service keeps from the bot what people type in this group. Sends nothing.
    async fn withheld(&self, group: &str) -> Result<Option<&'static str>, Error>;

    /// Reads updates from `position`, waiting up to `wait` for one where the service can.
    /// Dropping the future loses nothing.
    async fn poll(&self, position: Option<&str>, wait: Duration) -> Result<Batch, Error>;

    /// Returns the new message's id.
    async fn send(&self, to: &Target, message: &Message) -> Result<i64, Error>;

    /// Replaces the text and the buttons. An edit that changes nothing succeeds.
    async fn edit(&self, to: &Target, message_id: i64, message: &Message) -> Result<(), Error>;

    async fn send_file(&self, to: &Target, name: &str, content: Vec<u8>) -> Result<(), Error>;

    /// Shows a short plain text to the person who tapped, cut to the service's limit.
    async fn acknowledge(&self, tap: &Tap, text: &str) -> Result<(), Error>;
}

/// How to reach a service.
#[derive(Debug, Clone)]
pub struct Connection {
    pub token: SecretString,
    /// Scheme and host; the service's own when `None`.
    pub api_url: Option<String>,
    /// An HTTP or SOCKS5 proxy URL, which may hold a password.
    pub proxy: Option<SecretString>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Bot {
    /// Stays the same when the token is renewed.
    pub id: String,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    /// A group's id, or a person's for a private chat.
    pub chat: String,
    pub thread: Option<i64>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Message {
    pub text: Text,
    /// Rows of buttons.
    pub buttons: Vec<Vec<Button>>,
    /// A message to quote; sending goes on if it is gone.
    pub reply_to: Option<i64>,
    /// Unique per operation and the same on a retry, for services that drop repeats.
    pub key: String,
}

impl Message {
    /// A number that stands for this operation in this chat; `None` without a key.
    pub(crate) fn fingerprint(&self, chat: &str) -> Option<u64> {
        let digest = Sha256::digest(format!("{chat}\n{}", self.key));
        digest.first_chunk().filter(|_| !self.key.is_empty()).map(|bytes| u64::from_be_bytes(*bytes))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Button {
    /// At most 40 characters.
    pub label: String,
    /// At most 64 bytes of ASCII.
    pub data: String,
    pub tone: Tone,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Positive,
    Negative,
    Neutral,
}

/// The pace to keep, a little below the service's own limits. Sends and edits count together.
#[derive(Debug)]
pub struct Limits {
    pub private_chat: &'static [Rate],
    pub group: &'static [Rate],
    pub bot: &'static [Rate],
    /// Whether a poll waits for updates; if not, the caller must pause between polls.
    pub long_poll: bool,
}

/// At most `count` calls in any stretch of `window`.
#[derive(Debug, Clone, Copy)]
pub struct Rate {
    pub count: usize,
    pub window: Duration,
}

impl Rate {
    pub(crate) const fn per_secs(count: usize, secs: u64) -> Self {
        Self { count, window: Duration::from_secs(secs) }
    }
}
