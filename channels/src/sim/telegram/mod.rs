//! Telegram's Bot API. Parse modes are not simulated, and using one is an error.

mod methods;
mod shapes;

use serde_json::{Value, json};

use super::exchange::{Answer, Request};
use super::world::{Act, Dialect, World};
use super::{Call, Disguise, GroupKind};

const TAP_RETENTION_MS: i64 = 150_000;
const MESSAGE_RETENTION_MS: i64 = 24 * 3_600_000;

pub(super) struct Telegram;

#[derive(Default)]
pub(super) struct State {
    /// Kept from the last poll that named any; empty means all.
    allowed_updates: Vec<String>,
    /// The newest poll that had to wait.
    waiting_poll: usize,
}

impl Dialect for Telegram {
    fn user(&self, n: u32) -> String {
        (1000 + u64::from(n)).to_string()
    }

    fn group(&self, n: usize, kind: GroupKind) -> String {
        if kind == GroupKind::Plain { format!("-4{n:09}") } else { format!("-1002{n:09}") }
    }

    fn token(&self, bot: i64) -> String {
        format!("{}:simulated-telegram-token-{bot:010}", shapes::bot_id(bot))
    }

    fn payload(&self, data: &str) -> Value {
        data.into()
    }

    fn announce(&self, world: &mut World, act: &Act) {
        match *act {
            Act::Wrote { chat, message, disguise } => {
                let kind = if disguise == Some(Disguise::Edited) { "edited_message" } else { "message" };
                let shape = shapes::written(world, chat, message, disguise);
                enqueue(world, kind, shape, MESSAGE_RETENTION_MS);
            }
            Act::Tapped { chat, user, message_id, payload, receipt } => {
                let query = json!({
                    "id": receipt,
                    "from": shapes::user(world, Some(user)),
                    "message": shapes::tapped(world, chat, message_id),
                    "chat_instance": chat,
                    "data": payload,
                });
                enqueue(world, "callback_query", query, TAP_RETENTION_MS);
            }
        }
    }

    fn call(&self, request: &Request) -> Call {
        match request.method().to_lowercase().as_str() {
            "getupdates" => Call::Poll,
            "sendmessage" => Call::Send,
            "editmessagetext" => Call::Edit,
            "senddocument" => Call::File,
            "answercallbackquery" => Call::Acknowledge,
            _ => Call::Connect,
        }
    }

    fn answer(&self, world: &mut World, request: &Request) -> Answer {
        let Some((token, _)) = request.path.strip_prefix("/bot").and_then(|rest| rest.split_once('/')) else {
            return error(404, "Not Found");
        };
        if token.replace("%3A", ":") != world.token() {
            return error(401, "Unauthorized");
        }
        let result = match self.call(request) {
            Call::Connect => methods::about_bot(world, request),
            Call::Poll => methods::get_updates(world, request),
            Call::Send => methods::send_message(world, request),
            Call::Edit => methods::edit_message_text(world, request),
            Call::File => methods::send_document(world, request),
            Call::Acknowledge => methods::answer_callback_query(world, request),
        };
        result.map_or_else(|other| other, |result| Answer::new(200, json!({ "ok": true, "result": result })))
    }

    fn rate_limited(&self, secs: u32) -> Answer {
        let mut body = error_body(429, &format!("Too Many Requests: retry after {secs}"));
        body["parameters"] = json!({ "retry_after": secs });
        Answer::Reply { status: 429, body, retry_after: Some(secs) }
    }

    fn server_error(&self) -> Answer {
        error(500, "Internal Server Error: restart")
    }
}

pub(super) fn migrate(world: &mut World, old: &str) -> String {
    let new = format!("-100{}", old.trim_start_matches('-'));
    world.add_group(Some(&new), GroupKind::Plain);
    world.chat_mut(old).moved_to = Some(new.clone());
    for (chat, field, other) in [(old, "migrate_to_chat_id", new.as_str()), (&new, "migrate_from_chat_id", old)] {
        let id = world.next_message_id(chat);
        let mut notice = shapes::envelope(world, chat, id, world.now(), Some(&Telegram.user(0)));
        notice[field] = shapes::number(other).into();
        enqueue(world, "message", notice, MESSAGE_RETENTION_MS);
    }
    new
}

fn enqueue(world: &mut World, kind: &str, shape: Value, retention_ms: i64) {
    let allowed = &world.telegram.allowed_updates;
    if allowed.is_empty() || allowed.iter().any(|allowed| allowed == kind) {
        world.queue.push(json!({ kind: shape }), world.now() + retention_ms);
    }
}

fn error(code: u16, description: &str) -> Answer {
    Answer::new(code, error_body(code, description))
}

fn error_body(code: u16, description: &str) -> Value {
    json!({ "ok": false, "error_code": code, "description": description })
}
