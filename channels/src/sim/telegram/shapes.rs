//! Users, chats and messages as the Bot API writes them.

use serde_json::{Value, json};

use crate::sim::world::{BOT_LOGIN, BOT_NAME, World};
use crate::sim::{Disguise, GroupKind, SimMessage};

/// The account that Telegram names as the author of every anonymous admin's message.
const ANONYMOUS_ADMIN: i64 = 1_087_968_824;

pub(super) fn bot_id(bot: i64) -> i64 {
    7_000_000_000 + bot
}

pub(super) fn number(id: &str) -> i64 {
    id.parse().unwrap_or_default()
}

/// The bot itself for `None`.
pub(super) fn user(world: &World, id: Option<&str>) -> Value {
    match id {
        Some(id) => json!({ "id": number(id), "is_bot": false, "first_name": world.name(id) }),
        None => json!({ "id": bot_id(world.bot), "is_bot": true, "first_name": BOT_NAME, "username": BOT_LOGIN }),
    }
}

/// What every message has.
pub(super) fn envelope(world: &World, chat_id: &str, id: i64, sent_at: i64, sender: Option<&str>) -> Value {
    json!({ "message_id": id, "from": user(world, sender), "chat": chat(world, chat_id), "date": sent_at / 1000 })
}

pub(super) fn message(world: &World, chat_id: &str, message: &SimMessage) -> Value {
    let mut shape = without_parent(world, chat_id, message);
    if let Some(parent) = message.reply_to.and_then(|id| world.message(chat_id, id)) {
        shape["reply_to_message"] = without_parent(world, chat_id, parent);
        if message.thread.is_none() && shape["chat"]["type"] == "supergroup" {
            shape["message_thread_id"] = parent.id.into();
        }
    } else if let Some(topic) = message.thread {
        let mut creation = envelope(world, chat_id, topic, message.sent_at, Some("1000"));
        creation["forum_topic_created"] = json!({ "name": "Approvals", "icon_color": 7_322_096 });
        shape["reply_to_message"] = creation;
    }
    shape
}

pub(super) fn written(world: &World, chat_id: &str, written: &SimMessage, disguise: Option<Disguise>) -> Value {
    let mut shape = message(world, chat_id, written);
    match disguise {
        None | Some(Disguise::AboveForward) => {}
        Some(Disguise::Edited) => shape["edit_date"] = shape["date"].clone(),
        Some(Disguise::Bot) => shape["from"]["is_bot"] = true.into(),
        Some(Disguise::Forwarded) => {
            shape["forward_origin"] = json!({ "type": "hidden_user", "sender_user_name": "A", "date": shape["date"] });
        }
        Some(Disguise::Anonymous) => {
            shape["from"] = json!({ "id": ANONYMOUS_ADMIN, "is_bot": true, "first_name": "Group" });
            shape["sender_chat"] = shape["chat"].clone();
        }
    }
    shape
}

/// A message that is gone has a date of zero.
pub(super) fn tapped(world: &World, chat_id: &str, id: i64) -> Value {
    match world.message(chat_id, id) {
        Some(card) => message(world, chat_id, card),
        None => json!({ "message_id": id, "chat": chat(world, chat_id), "date": 0 }),
    }
}

fn chat(world: &World, id: &str) -> Value {
    let number = number(id);
    if number > 0 {
        return json!({ "id": number, "type": "private", "first_name": world.name(id), "username": format!("user{id}") });
    }
    let mut shape = json!({ "id": number, "type": "supergroup", "title": "Operators" });
    match world.chats.get(id).map(|chat| chat.kind).unwrap_or_default() {
        GroupKind::Plain if id.starts_with("-100") => {}
        GroupKind::Plain => shape["type"] = "group".into(),
        GroupKind::Forum => shape["is_forum"] = true.into(),
        GroupKind::Public => shape["username"] = "open_operators".into(),
    }
    shape
}

fn without_parent(world: &World, chat_id: &str, message: &SimMessage) -> Value {
    let mut shape = envelope(world, chat_id, message.id, message.sent_at, message.sender.as_deref());
    match &message.file {
        Some(file) => {
            let id = format!("file{}", message.id);
            shape["document"] =
                json!({ "file_name": file.name, "file_id": id, "file_unique_id": id, "file_size": file.content.len() });
        }
        None => shape["text"] = message.text.as_str().into(),
    }
    if let Some(topic) = message.thread {
        (shape["message_thread_id"], shape["is_topic_message"]) = (topic.into(), true.into());
    }
    if message.edits > 0 {
        shape["edit_date"] = (world.now() / 1000).into();
    }
    if !message.buttons.is_empty() {
        let row: Vec<_> = message
            .buttons
            .iter()
            .map(|button| json!({ "text": button.label, "callback_data": button.data }))
            .collect();
        shape["reply_markup"] = json!({ "inline_keyboard": [row] });
    }
    shape
}
