use serde::{Deserialize, Serialize};

use crate::approval::{Identity, Refusal, Severity};

const MOST_SHARES: usize = 10;

/// Why a card is being shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "purpose", rename_all = "snake_case")]
pub enum Purpose {
    Card,
    /// A bare answer could have meant several requests, so this one is asked about; `more` others wait.
    Question {
        more: usize,
    },
    Reminder,
}

/// A short message with no buttons. Most are about a request, given beside the note.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "note", rename_all = "snake_case")]
pub enum Note {
    /// The answer to `/start`. In a group it names the chat too.
    Identity {
        you: Identity,
        chat: Option<Identity>,
    },
    /// Confirms an answer and names the action; `more` other requests wait for this person.
    Accepted {
        approved: bool,
        more: usize,
    },
    Refused {
        refusal: Refusal,
    },
    ReasonSaved,
    Hint {
        hint: Hint,
    },
    /// The answer to `/pending`, most urgent first; `more` did not fit.
    Pending {
        waiting: Vec<Waiting>,
        more: usize,
    },
    /// Stands for the cards that a chat cannot take in time. The only note that is edited.
    Backlog(Backlog),
    /// Nothing waits for this person. Says how the last request ended, if there was one.
    NothingOpen,
    /// Tells the end user that an operator decides.
    PassedToOperator,
    /// How the request ended.
    Outcome,
    /// Tells operators that the request was denied because nobody could decide it.
    NoApprover,
    DeliveryFailed {
        to: String,
        error: String,
    },
    Escalated {
        waiting_for: Vec<Identity>,
    },
    ChannelDown {
        channel: String,
        error: String,
    },
    ChannelUp {
        channel: String,
    },
    /// A one-time link to the inbox, which we made and which may be tapped.
    SignIn {
        url: String,
    },
    /// Another note, encrypted while it waits. It is shown as itself only if it can no longer be opened.
    Sealed {
        nonce: [u8; 12],
        bytes: Vec<u8>,
    },
    /// Shows an admin that this person can be reached.
    Test,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hint {
    /// The text is not a plain yes or no.
    Unclear,
    /// A bare answer in a group: reply to the card, or add its code.
    NameTheRequest,
    UnknownCode,
    /// The reply is to one card and the code is another's.
    CodeDisagrees,
    /// The reply is to something other than a card.
    NotACard,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiting {
    pub code: String,
    pub headline: String,
    pub severity: Severity,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Backlog {
    /// The chat's open requests.
    pub(super) waiting: i64,
    /// The first few.
    pub(super) shares: Vec<Share>,
    pub(super) unsent: i64,
    pub(super) for_staff: bool,
}

/// The open requests of one tool and severity.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    pub tool: String,
    pub severity: Severity,
    pub count: i64,
}

impl Backlog {
    pub fn new(mut shares: Vec<Share>, unsent: i64, for_staff: bool) -> Self {
        let waiting = shares.iter().map(|share| share.count).sum();
        shares.truncate(MOST_SHARES);
        Self { waiting, shares, unsent, for_staff }
    }

    pub fn is_gone(&self) -> bool {
        self.unsent == 0
    }
}
