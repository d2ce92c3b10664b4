//! Turns Telegram's updates into events. Each is read on its own, so an odd one cannot block the rest.

use serde_json::Value;
use teloxide::types::UserId;

use super::api::Me;
use crate::{Batch, ChatKind, Event, Incoming, Place, ReplyTo, Sender, Tap, Update, mention};

/// The most updates that Telegram queues. A longer jump in ids is a fresh start after an idle week.
const QUEUE_CAP: i64 = 100_000;
/// In a group, a message with none of these is a notice, such as of a new member.
#[rustfmt::skip]
const CONTENT: [&str; 15] = [
    "text", "sticker", "voice", "photo", "video", "video_note", "audio", "document", "contact", "location", "poll",
    "checklist", "story", "game", "paid_media",
];
/// In a private chat, a message with none of these is content, even of a kind that we do not know.
#[rustfmt::skip]
const PRIVATE_NOTICES: [&str; 6] = [
    "pinned_message", "write_access_allowed", "message_auto_delete_timer_changed", "chat_background_set",
    "forum_topic_created", "forum_topic_edited",
];
/// Any of these means that the words are not the sender's own.
const BORROWED: [&str; 3] = ["forward_origin", "sender_chat", "via_bot"];

/// `None` if an update has no id, so that the position after it is unknown.
pub(super) fn batch(received: &[Value], offset: i32, me: &Me) -> Option<Batch> {
    let mut batch = Batch::default();
    let mut next = i64::from(offset);
    for update in received {
        let id = i64::from(u32::try_from(update["update_id"].as_u64()?).ok()?);
        // Ids rise by one, so a gap is an update that expired unread; a tap does so in 150 s.
        batch.lost |= next > 0 && (1..=QUEUE_CAP).contains(&(id - next));
        // Never a maximum: ids can start again from a lower number.
        next = id + 1;
        let event = match (update.get("message"), update.get("callback_query")) {
            (Some(message), _) if has_any(message, &["migrate_to_chat_id", "migrate_from_chat_id"]) => {
                migration(message)
            }
            (Some(message), _) if is_own_words(message) => incoming(message, me).map(Event::Message),
            (_, Some(query)) if is_person(&query["from"]) => tap(query).map(Event::Tap),
            _ => continue,
        };
        if event.is_none() {
            tracing::warn!(id, "skipped a Telegram update that could not be read");
            batch.lost = true;
        }
        batch.updates.extend(event.map(|event| Update { key: id.to_string(), event }));
    }
    Some(Batch { position: next.to_string(), ..batch })
}

fn has_any(message: &Value, fields: &[&str]) -> bool {
    fields.iter().any(|field| !message[field].is_null())
}

fn is_own_words(message: &Value) -> bool {
    let is_private = message["chat"]["type"] == "private";
    let has_content = has_any(message, &CONTENT) || is_private && !has_any(message, &PRIVATE_NOTICES);
    has_content && !has_any(message, &BORROWED) && is_person(&message["from"])
}

fn is_person(user: &Value) -> bool {
    let is_shared_account = |id: UserId| id.is_anonymous() || id.is_channel() || id.is_telegram();
    user["is_bot"] != true && !user["id"].as_u64().map(UserId).is_some_and(is_shared_account)
}

fn migration(message: &Value) -> Option<Event> {
    let here = message["chat"]["id"].as_i64()?;
    let (from, to) = match message["migrate_to_chat_id"].as_i64() {
        Some(to) => (here, to),
        None => (message["migrate_from_chat_id"].as_i64()?, here),
    };
    Some(Event::ChatMoved { from: from.to_string(), to: to.to_string() })
}

fn incoming(message: &Value, me: &Me) -> Option<Incoming> {
    Some(Incoming {
        place: place(message)?,
        sender: sender(&message["from"])?,
        message_id: message["message_id"].as_i64()?,
        written_at: message["date"].as_i64()?,
        text: without_bot_name(message["text"].as_str().unwrap_or_default(), &me.username),
        reply_to: reply_to(message, me),
    })
}

fn tap(query: &Value) -> Option<Tap> {
    Some(Tap {
        place: place(&query["message"])?,
        sender: sender(&query["from"])?,
        message_id: query["message"]["message_id"].as_i64(),
        data: query["data"].as_str()?.to_owned(),
        receipt: Some(query["id"].as_str()?.to_owned()),
    })
}

fn sender(user: &Value) -> Option<Sender> {
    let names: Vec<_> = ["first_name", "last_name"].iter().filter_map(|name| user[name].as_str()).collect();
    Some(Sender { id: user["id"].as_u64()?.to_string(), name: (!names.is_empty()).then(|| names.join(" ")) })
}

fn place(message: &Value) -> Option<Place> {
    let chat = &message["chat"];
    let kind = match chat["type"].as_str()? {
        "private" => ChatKind::Private,
        _ if chat["username"].is_string() => ChatKind::Public,
        _ => ChatKind::Group,
    };
    Some(Place { chat: chat["id"].as_i64()?.to_string(), thread: topic(message), kind })
}

/// Replies outside forums have a thread id too, so only the flag proves a topic.
fn topic(message: &Value) -> Option<i64> {
    message["message_thread_id"].as_i64().filter(|_| message["is_topic_message"] == true)
}

fn reply_to(message: &Value, me: &Me) -> Option<ReplyTo> {
    if has_any(message, &["external_reply", "reply_to_story"]) {
        return Some(ReplyTo::Other);
    }
    let parent = message.get("reply_to_message")?;
    let Some(parent_id) = parent["message_id"].as_i64() else { return Some(ReplyTo::Other) };
    // Every message in a topic points at the one that created the topic.
    if topic(message) == Some(parent_id) {
        return None;
    }
    let is_foreign = parent["from"]["id"].as_u64().is_some_and(|author| author != me.id);
    Some(if is_foreign { ReplyTo::Other } else { ReplyTo::Message(parent_id) })
}

fn without_bot_name(text: &str, username: &str) -> String {
    let text = mention::strip(text, username);
    let (first, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
    match first.split_once('@') {
        Some((command, bot)) if command.starts_with('/') && bot.eq_ignore_ascii_case(username) => {
            format!("{command}{rest}")
        }
        _ => text.to_owned(),
    }
}
