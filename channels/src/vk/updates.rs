//! Turns Long Poll events into ours. Each is read on its own, so an odd one cannot block the rest.

use serde_json::Value;

use super::id::GROUP_BASE;
use crate::payload::{self, integer};
use crate::{ChatKind, Event, Incoming, Place, ReplyTo, Sender, Tap, Update, mention};

pub(super) fn read(envelope: &Value, community: i64) -> Option<Update> {
    let object = &envelope["object"];
    let (event, own_key) = match envelope["type"].as_str()? {
        "message_new" => {
            // Older API versions have no `message` wrapper.
            let message = incoming(object.get("message").unwrap_or(object), community)?;
            let key = format!("{}/{}", message.place.chat, message.message_id);
            (Event::Message(message), Some(key))
        }
        "message_event" => {
            let tap = tap(object)?;
            let key = tap.receipt.clone();
            (Event::Tap(tap), key)
        }
        _ => return None,
    };
    Some(Update { key: envelope["event_id"].as_str().map(str::to_owned).or(own_key)?, event })
}

fn incoming(message: &Value, community: i64) -> Option<Incoming> {
    let forwards = message["fwd_messages"].as_array().is_some_and(|forwarded| !forwarded.is_empty());
    if message["action"].is_object() {
        return None;
    }
    let text = match message["text"].as_str() {
        _ if payload::field(&message["payload"], "command").as_deref() == Some("start") => "/start",
        // What was cut off might have taken the answer back.
        Some(text) if message["is_cropped"] != true => without_mention(text.trim(), community),
        _ => "",
    };
    if forwards && text.is_empty() {
        return None;
    }
    let parent = message.get("reply_message").filter(|parent| parent.is_object());
    Some(Incoming {
        place: place(&message["peer_id"])?,
        sender: person(&message["from_id"])?,
        message_id: integer(&message["conversation_message_id"])?,
        written_at: integer(&message["date"])?,
        text: text.to_owned(),
        reply_to: if forwards { Some(ReplyTo::Other) } else { parent.map(|parent| reply(parent, community)) },
    })
}

fn tap(event: &Value) -> Option<Tap> {
    Some(Tap {
        place: place(&event["peer_id"])?,
        sender: person(&event["user_id"])?,
        message_id: integer(&event["conversation_message_id"]),
        data: payload::unwrap(&event["payload"])?,
        receipt: event["event_id"].as_str().map(str::to_owned),
    })
}

fn reply(parent: &Value, community: i64) -> ReplyTo {
    match integer(&parent["conversation_message_id"]) {
        Some(id) if integer(&parent["from_id"]) == Some(-community) => ReplyTo::Message(id),
        _ => ReplyTo::Other,
    }
}

fn place(peer: &Value) -> Option<Place> {
    let peer = integer(peer)?;
    let kind = if peer > GROUP_BASE { ChatKind::Group } else { ChatKind::Private };
    Some(Place { chat: peer.to_string(), thread: None, kind })
}

/// Communities, and so other bots, have negative ids. Events carry no names.
fn person(id: &Value) -> Option<Sender> {
    integer(id).filter(|&id| id > 0).map(|id| Sender { id: id.to_string(), name: None })
}

/// Removes `[club1|any label]` from the start or the end.
fn without_mention(text: &str, community: i64) -> &str {
    let strip = |kind: &str| {
        let (before, rest) = text.split_once(&format!("[{kind}{community}|"))?;
        match (before, rest.split_once(']')?.1) {
            ("", words) | (words, "") => Some(words.trim_matches(mention::is_separator)),
            _ => None,
        }
    };
    ["club", "public"].into_iter().find_map(strip).unwrap_or(text)
}
