//! The Bot API of Yandex Messenger. The statuses of its errors are the ones that other clients assume.

mod messages;

use serde_json::{Value, json};

use super::exchange::{Answer, Request};
use super::world::{Act, BOT_LOGIN, BOT_NAME, Dialect, World};
use super::{Call, Disguise, GroupKind, Quirk, SimMessage};
use crate::payload;

pub(super) struct Yandex;

impl Dialect for Yandex {
    fn user(&self, n: u32) -> String {
        format!("user{n}@example.org")
    }

    fn group(&self, n: usize, _kind: GroupKind) -> String {
        format!("0/0/{}", guid(n as u64))
    }

    fn token(&self, bot: i64) -> String {
        format!("y0_simulated-yandex-token-{bot:010}")
    }

    /// Ids are microseconds.
    fn message_id_after(&self, last: i64, now: i64) -> i64 {
        (last + 1).max(now * 1000)
    }

    fn payload(&self, data: &str) -> Value {
        bot_request(&data.into(), &json!({ "name": "signoff", "payload": payload::wrap(data) }))
    }

    fn announce(&self, world: &mut World, act: &Act) {
        let update = match *act {
            Act::Wrote { chat, message, disguise } => {
                let mut update = shape(world, chat, message);
                let parent = message.reply_to.and_then(|id| world.message(chat, id));
                if let Some(parent) = parent.filter(|_| !world.has(Quirk::YandexHidesReplies)) {
                    update["reply_to_message"] = shape(world, chat, parent);
                }
                match disguise {
                    None => {}
                    Some(Disguise::Edited) => return,
                    Some(Disguise::Forwarded) => {
                        update["forwarded_messages"] = json!([update.clone()]);
                        update["text"].take();
                    }
                    Some(Disguise::AboveForward) => update["forwarded_messages"] = json!([update.clone()]),
                    Some(Disguise::Bot) => update["from"]["robot"] = true.into(),
                    Some(Disguise::Anonymous) => update["from"] = json!({ "id": guid(0) }),
                }
                update
            }
            Act::Tapped { chat: id, user, message_id, payload, .. } => json!({
                "message_id": message_id,
                "timestamp": world.now() / 1000,
                "chat": chat(world, id, world.message(id, message_id).and_then(|card| card.thread)),
                "from": person(world, Some(user)),
                "bot_request": payload,
            }),
        };
        world.queue.push(update, i64::MAX);
    }

    fn call(&self, request: &Request) -> Call {
        match request.path.trim_end_matches('/') {
            "/bot/v1/messages/getUpdates" => Call::Poll,
            "/bot/v1/messages/sendText" if request.integer("message_id").is_some() => Call::Edit,
            "/bot/v1/messages/sendText" => Call::Send,
            "/bot/v1/messages/sendFile" => Call::File,
            _ => Call::Connect,
        }
    }

    fn answer(&self, world: &mut World, request: &Request) -> Answer {
        if request.authorization != format!("OAuth {}", world.token()) {
            return error(401, "Invalid token");
        }
        let result = match self.call(request) {
            Call::Poll => Ok(get_updates(world, request)),
            Call::Send => messages::send_text(world, request),
            Call::Edit => messages::edit(world, request),
            Call::File => messages::send_file(world, request),
            Call::Connect | Call::Acknowledge => about_bot(world, request),
        };
        result.map_or_else(
            |error| error,
            |mut body| {
                body["ok"] = true.into();
                Answer::new(200, body)
            },
        )
    }

    fn rate_limited(&self, secs: u32) -> Answer {
        let body = json!({ "ok": false, "description": "Too many requests" });
        Answer::Reply { status: 429, body, retry_after: Some(secs) }
    }

    fn server_error(&self) -> Answer {
        error(500, "Internal server error")
    }
}

fn about_bot(world: &mut World, request: &Request) -> Result<Value, Answer> {
    match request.path.trim_end_matches('/') {
        "/bot/v1/self/get" => {}
        "/bot/v1/self/update" => world.webhook = request.text("webhook_url").filter(|url| url != "null"),
        _ => return Err(error(404, "Invalid route")),
    }
    let mut me = person(world, None);
    (me["webhook_url"], me["organizations"]) = (world.webhook.clone().into(), json!([1]));
    Ok(me)
}

fn get_updates(world: &mut World, request: &Request) -> Value {
    let (offset, limit) = (request.integer("offset").unwrap_or(0), request.integer("limit").unwrap_or(100));
    let updates = match world.webhook {
        Some(_) => Vec::new(),
        None => world.queue.read_numbered(offset, limit.clamp(1, 1000) as usize, world.now()),
    };
    json!({ "updates": updates })
}

/// What a tap on the button with this id and directive sends.
fn bot_request(button_id: &Value, action: &Value) -> Value {
    let action = json!({ "name": action["name"], "payload": action["payload"] });
    json!({ "server_action": action, "element_id": button_id, "errors": [] })
}

fn shape(world: &World, chat_id: &str, message: &SimMessage) -> Value {
    json!({
        "message_id": message.id,
        "timestamp": message.sent_at / 1000,
        "chat": chat(world, chat_id, message.thread),
        "from": person(world, message.sender.as_deref()),
        "text": message.text,
    })
}

fn chat(world: &World, id: &str, thread: Option<i64>) -> Value {
    let mut shape = if world.service.is_group(id) {
        json!({ "type": "group", "id": id })
    } else {
        json!({ "type": "private", "id": format!("{}_{}", user_guid(id), guid(world.bot as u64)) })
    };
    if let Some(thread) = thread {
        shape["thread_id"] = thread.into();
    }
    shape
}

/// The bot itself for `None`.
fn person(world: &World, login: Option<&str>) -> Value {
    match login {
        Some(login) => {
            json!({ "id": user_guid(login), "login": login, "display_name": world.name(login), "robot": false })
        }
        None => json!({ "id": guid(world.bot as u64), "login": BOT_LOGIN, "display_name": BOT_NAME, "robot": true }),
    }
}

fn user_guid(login: &str) -> String {
    guid(login.bytes().fold(7, |hash: u64, byte| (hash * 131 + u64::from(byte)) % (1 << 48)))
}

fn guid(n: u64) -> String {
    format!("00000000-0000-4000-8000-{n:012x}")
}

fn error(status: u16, description: &str) -> Answer {
    Answer::new(status, json!({ "ok": false, "description": description }))
}
