//! Turns Yandex's updates into events. Each is read on its own, so an odd one cannot block the rest.

use serde_json::Value;

use super::api::Me;
use super::id;
use crate::payload::{self, integer};
use crate::{ChatKind, Event, Incoming, Place, ReplyTo, Sender, Tap, Update, mention};

/// An update with none of these is a reaction or a change of members.
const CONTENT: [&str; 5] = ["text", "sticker", "images", "file", "voice"];

pub(super) fn read(envelope: &Value, me: &Me) -> Option<Update> {
    let update = envelope.get("message").filter(|message| message.is_object()).unwrap_or(envelope);
    let sender = person(&update["from"])?;
    let place = place(update, &sender)?;
    let message_id = integer(&update["message_id"]);

    let payloads = [&update["bot_request"]["server_action"]["payload"], &update["callback_data"]];
    if let Some(data) = payloads.into_iter().find_map(payload::unwrap) {
        let tap = Tap { place, sender, message_id, data, receipt: None };
        return Some(Update { key: integer(&envelope["update_id"])?.to_string(), event: Event::Tap(tap) });
    }

    let forwards = update["forwarded_messages"].as_array().is_some_and(|forwarded| !forwarded.is_empty());
    let text = update["text"].as_str().unwrap_or_default();
    if forwards && text.is_empty() || CONTENT.iter().all(|field| update[field].is_null()) {
        return None;
    }
    let message = Incoming {
        reply_to: if forwards { Some(ReplyTo::Other) } else { reply_to(update, &place, me) },
        message_id: message_id?,
        written_at: integer(&update["timestamp"])?,
        text: mention::strip(mention::strip(text, &me.login), &me.id).to_owned(),
        place,
        sender,
    };
    // Nothing marks an edit. Under the message's own id it is a repeat, and so changes nothing.
    Some(Update { key: format!("{}/{}", message.place.chat, message.message_id), event: Event::Message(message) })
}

/// A channel post has no login.
fn person(from: &Value) -> Option<Sender> {
    let login = id::canonical(from["login"].as_str()?).filter(|_| from["robot"] != true)?;
    Some(Sender { id: login, name: from["display_name"].as_str().map(str::to_owned) })
}

fn place(update: &Value, sender: &Sender) -> Option<Place> {
    let chat = &update["chat"];
    let thread = [&chat["thread_id"], &update["thread_id"]].into_iter().filter_map(integer).find(|&id| id != 0);
    let shared = |kind| Some(Place { chat: id::canonical(chat["id"].as_str()?)?, thread, kind });
    match chat["type"].as_str()? {
        "private" => Some(Place { chat: sender.id.clone(), thread, kind: ChatKind::Private }),
        "group" => shared(ChatKind::Group),
        "channel" => shared(ChatKind::Public),
        _ => None,
    }
}

fn reply_to(update: &Value, place: &Place, me: &Me) -> Option<ReplyTo> {
    let parent = &update["reply_to_message"];
    if !parent.is_object() {
        // A "yes" in the thread under one card must not pass for a bare answer to another.
        return place.thread.filter(|_| place.kind == ChatKind::Private).map(ReplyTo::Message);
    }
    let author = &parent["from"];
    let is_foreign = match (author["id"].as_str(), author["login"].as_str()) {
        (Some(id), _) if id == me.id => false,
        (_, Some(login)) => id::canonical(login) != id::canonical(&me.login),
        _ => author["robot"] == false,
    };
    Some(integer(&parent["message_id"]).filter(|_| !is_foreign).map_or(ReplyTo::Other, ReplyTo::Message))
}
