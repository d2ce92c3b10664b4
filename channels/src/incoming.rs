/// What one poll brought.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Batch {
    pub updates: Vec<Update>,
    /// Where the next poll starts. Passing it back lets the service erase these updates.
    pub position: String,
    /// The service reported that some updates are gone.
    pub lost: bool,
    /// The reply was full, so more updates may be waiting.
    pub more: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Update {
    /// The same when the service delivers this update again; unique within the bot.
    pub key: String,
    pub event: Event,
}

/// Something a person did. Bots, channel posts, anonymous senders, forwards and edits are left out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    Message(Incoming),
    Tap(Tap),
    ChatMoved { from: String, to: String },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Incoming {
    pub place: Place,
    pub sender: Sender,
    /// Rises within a chat, in one order with the ids of the bot's own messages.
    pub message_id: i64,
    /// Unix seconds, by the service's clock.
    pub written_at: i64,
    /// With a mention of the bot removed; a start button arrives as `/start`. Empty for a sticker, voice or file.
    pub text: String,
    pub reply_to: Option<ReplyTo>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReplyTo {
    /// A message that the bot may have written.
    Message(i64),
    /// Certainly not the bot's message, or a forwarded one, whose id may be another chat's.
    Other,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tap {
    pub place: Place,
    pub sender: Sender,
    /// The message that carries the button.
    pub message_id: Option<i64>,
    /// [`crate::Button::data`], as the person's app sent it back.
    pub data: String,
    /// What [`crate::Messenger::acknowledge`] needs; `None` where the service has no such call.
    pub receipt: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    /// A private chat has the id of its person.
    pub chat: String,
    pub thread: Option<i64>,
    pub kind: ChatKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChatKind {
    Private,
    Group,
    /// A group or channel that anyone can join.
    Public,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sender {
    /// A user id, or a login in its one canonical spelling.
    pub id: String,
    /// For display only.
    pub name: Option<String>,
}
