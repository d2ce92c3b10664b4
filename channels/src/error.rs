use std::time::Duration;

/// Why a call failed, sorted by what the caller should do about it.
///
/// The text is shown to operators and stored, so it says what to fix and never holds a token.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The call may or may not have taken effect. Repeat it later with the same key.
    #[error("{0}")]
    Temporary(String),
    /// The service asked for a pause.
    #[error("the service asked to wait {} s", .0.as_secs())]
    RateLimited(Duration),
    /// The token, the bot's settings or a second program is at fault. Works again once a person fixes it.
    #[error("{0}")]
    Setup(String),
    /// This recipient cannot be written to, or this message is refused. Repeating does not help.
    #[error("{0}")]
    Permanent(String),
    /// The message is gone or too old to change.
    #[error("the message can no longer be edited")]
    NotEditable,
    /// The chat has a new id.
    #[error("the chat has moved to {0}")]
    ChatMoved(String),
    /// The service has no such call.
    #[error("the service does not support this")]
    Unsupported,
}

impl Error {
    pub(crate) fn too_long() -> Self {
        Self::Permanent("the text does not fit into one message".into())
    }

    pub(crate) fn bad_chat(chat: &str) -> Self {
        Self::Permanent(format!("{chat:?} is not a user or chat id of this messenger"))
    }
}
