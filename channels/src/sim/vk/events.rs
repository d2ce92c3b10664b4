//! What people do, as Long Poll describes it.

use serde_json::{Value, json};

use super::community;
use crate::sim::world::{Act, World};
use crate::sim::{Disguise, SimMessage};

const OTHER_COMMUNITY: i64 = -1;

/// The event's type and object.
pub(super) fn describe(world: &World, act: &Act) -> (&'static str, Value) {
    match *act {
        Act::Wrote { chat, message, disguise } => {
            let mut shape = shape(world, chat, message);
            if let Some(parent) = message.reply_to.and_then(|id| world.message(chat, id)) {
                shape["reply_message"] = self::shape(world, chat, parent);
            }
            match disguise {
                None => {}
                Some(Disguise::Edited) => return ("message_edit", shape),
                Some(Disguise::Forwarded) => {
                    shape["fwd_messages"] = json!([shape.clone()]);
                    shape["text"] = "".into();
                }
                Some(Disguise::AboveForward) => shape["fwd_messages"] = json!([shape.clone()]),
                Some(Disguise::Bot | Disguise::Anonymous) => shape["from_id"] = OTHER_COMMUNITY.into(),
            }
            let app = json!({
                "button_actions": ["text", "callback"], "keyboard": true, "inline_keyboard": true, "lang_id": 0,
            });
            ("message_new", json!({ "message": shape, "client_info": app }))
        }
        Act::Tapped { chat, user, message_id, payload, receipt } => {
            let object = json!({
                "user_id": number(user),
                "peer_id": number(chat),
                "event_id": receipt,
                "payload": payload,
                "conversation_message_id": message_id,
            });
            ("message_event", object)
        }
    }
}

/// Zero in a group chat. Elsewhere it differs from the id in the conversation, so that a mix-up shows.
pub(super) fn global_id(world: &World, chat: &str, id: i64) -> i64 {
    if world.service.is_group(chat) { 0 } else { 900_000 + id }
}

pub(super) fn number(id: &str) -> i64 {
    id.parse().unwrap_or_default()
}

fn shape(world: &World, chat: &str, message: &SimMessage) -> Value {
    json!({
        "id": global_id(world, chat, message.id),
        "conversation_message_id": message.id,
        "peer_id": number(chat),
        "from_id": message.sender.as_deref().map_or(-community(world.bot), number),
        "date": message.sent_at / 1000,
        "text": message.text,
        "out": u8::from(message.from_bot),
        "version": 10_000_000 + message.id,
        "attachments": [],
        "fwd_messages": [],
    })
}
