//! Chats and messages as a person sees them.

use serde_json::Value;

use crate::payload;

/// Only Telegram tells these apart.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum GroupKind {
    #[default]
    Plain,
    Forum,
    /// Has a public username, so anyone can join.
    Public,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SimMessage {
    pub id: i64,
    pub from_bot: bool,
    /// The person's id; `None` for the bot.
    pub sender: Option<String>,
    /// With the service's markup applied.
    pub text: String,
    /// The parts of the bot's text that can be tapped: links, mentions, commands and hashtags.
    pub links: Vec<String>,
    /// Row after row.
    pub buttons: Vec<SimButton>,
    /// The last buttons that an edit took away or replaced.
    pub removed_buttons: Vec<SimButton>,
    pub edits: usize,
    pub thread: Option<i64>,
    pub reply_to: Option<i64>,
    pub file: Option<SimFile>,
    /// Milliseconds since the Unix epoch.
    pub sent_at: i64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SimButton {
    pub label: String,
    /// [`crate::Button::data`] for one of our buttons, else the payload as JSON.
    pub data: String,
    /// What a tap sends back.
    pub(super) payload: Value,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SimFile {
    pub name: String,
    pub content: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Chat {
    pub kind: GroupKind,
    pub messages: Vec<SimMessage>,
    pub last_id: i64,
    pub topics: Vec<i64>,
    pub moved_to: Option<String>,
    pub is_blocked: bool,
}

impl SimButton {
    pub(super) fn with_json(label: &str, payload: Value) -> Self {
        Self {
            label: label.to_owned(),
            data: payload::unwrap(&payload).unwrap_or_else(|| payload.to_string()),
            payload,
        }
    }
}

impl SimMessage {
    /// Takes over the text and the buttons of `edited`.
    pub(super) fn revise(&mut self, edited: Self) {
        let old_buttons = std::mem::replace(&mut self.buttons, edited.buttons);
        if !old_buttons.is_empty() && old_buttons != self.buttons {
            self.removed_buttons = old_buttons;
        }
        (self.text, self.links) = (edited.text, edited.links);
        self.edits += 1;
    }
}
