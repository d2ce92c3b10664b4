//! The Bot API's methods, with their limits and their exact error texts, which teloxide matches on.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::{Telegram, error, error_body, shapes};
use crate::Rate;
use crate::sim::exchange::{Answer, Request};
use crate::sim::world::{Dialect, World};
use crate::sim::{GroupKind, Quirk, SimButton, SimMessage, links};

/// A message a second on average, with room for a short burst.
const CHAT_RATE: Rate = Rate::per_secs(5, 3);
const GROUP_RATE: Rate = Rate::per_secs(20, 60);
const BOT_RATE: Rate = Rate::per_secs(30, 1);
const ENTITIES_IN_FORCE: usize = 100;
const TAP_DEADLINE_MS: i64 = 15_000;

type Outcome = Result<Value, Answer>;

pub(super) fn about_bot(world: &mut World, request: &Request) -> Outcome {
    match request.method().to_lowercase().as_str() {
        "getme" => {
            let mut me = shapes::user(world, None);
            me["can_join_groups"] = true.into();
            me["can_read_all_group_messages"] = (!world.has(Quirk::MentionsOnly)).into();
            for ability in ["supports_inline_queries", "has_main_web_app"] {
                me[ability] = false.into();
            }
            Ok(me)
        }
        "getchatmember" => {
            open_chat(world, request)?;
            Ok(json!({ "status": "member", "user": shapes::user(world, None) }))
        }
        "getwebhookinfo" => Ok(json!({
            "url": world.webhook.as_deref().unwrap_or_default(),
            "has_custom_certificate": false,
            "pending_update_count": world.queue.unconfirmed(),
        })),
        "deletewebhook" => {
            world.webhook = None;
            Ok(true.into())
        }
        _ => Err(error(404, "Not Found: method not found")),
    }
}

pub(super) fn get_updates(world: &mut World, request: &Request) -> Outcome {
    if world.webhook.is_some() {
        return Err(error(
            409,
            "Conflict: can't use getUpdates method while webhook is active; use deleteWebhook to delete the webhook first",
        ));
    }
    if request.serial < world.telegram.waiting_poll {
        return Err(error(
            409,
            "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running",
        ));
    }
    if let Ok(allowed) = serde_json::from_value(request.json("allowed_updates")) {
        world.telegram.allowed_updates = allowed;
    }
    let offset = match request.integer("offset").unwrap_or(0) {
        last if last < 0 => world.queue.next_id + last,
        too_high if too_high > world.queue.next_id + 10 => 0,
        offset => offset,
    };
    let limit = request.integer("limit").unwrap_or(100).clamp(1, 100);
    let updates = world.queue.read_numbered(offset, limit as usize, world.now());
    let wait = request.integer("timeout").unwrap_or(0).clamp(0, 50);
    if updates.is_empty() && wait > 0 && request.may_wait {
        world.telegram.waiting_poll = request.serial;
        return Err(Answer::Wait(wait));
    }
    Ok(updates.into())
}

pub(super) fn send_message(world: &mut World, request: &Request) -> Outcome {
    let draft = content(request, "message is too long")?;
    send(world, request, draft)
}

pub(super) fn send_document(world: &mut World, request: &Request) -> Outcome {
    let file = request.file.clone().ok_or_else(|| bad_request("there is no document in the request"))?;
    send(world, request, SimMessage { file: Some(file), ..SimMessage::default() })
}

pub(super) fn edit_message_text(world: &mut World, request: &Request) -> Outcome {
    let (chat, edited) = (open_chat(world, request)?, content(request, "MESSAGE_TOO_LONG")?);
    spend(world, &chat)?;
    let message = request.integer("message_id").and_then(|id| world.message_mut(&chat, id));
    let message = message.ok_or_else(|| bad_request("message to edit not found"))?;
    if !message.from_bot {
        return Err(bad_request("message can't be edited"));
    }
    if message.file.is_some() {
        return Err(bad_request("there is no text in the message to edit"));
    }
    if (&message.text, &message.links, &message.buttons) == (&edited.text, &edited.links, &edited.buttons) {
        return Err(bad_request(
            "message is not modified: specified new message content and reply markup are exactly the same as a \
             current content and reply markup of the message",
        ));
    }
    message.revise(edited);
    let message = message.clone();
    Ok(shapes::message(world, &chat, &message))
}

pub(super) fn answer_callback_query(world: &mut World, request: &Request) -> Outcome {
    let text = request.text("text").unwrap_or_default();
    if text.chars().count() > 200 {
        return Err(bad_request("MESSAGE_TOO_LONG"));
    }
    if !world.toast(&request.text("callback_query_id").unwrap_or_default(), &text, TAP_DEADLINE_MS) {
        return Err(bad_request("query is too old and response timeout expired or query ID is invalid"));
    }
    Ok(true.into())
}

fn send(world: &mut World, request: &Request, draft: SimMessage) -> Outcome {
    let id = open_chat(world, request)?;
    let chat = &world.chats[&id];
    if let Some(new) = &chat.moved_to {
        let mut body = error_body(400, "Bad Request: group chat was upgraded to a supergroup chat");
        body["parameters"] = json!({ "migrate_to_chat_id": shapes::number(new) });
        return Err(Answer::new(400, body));
    }
    let has_topics = chat.kind == GroupKind::Forum || !world.service.is_group(&id);
    let thread = request.integer("message_thread_id").filter(|_| has_topics);
    if thread.is_some_and(|thread| !chat.topics.contains(&thread)) {
        return Err(bad_request("message thread not found"));
    }
    let quote = request.json("reply_parameters");
    let reply_to = quote["message_id"].as_i64().filter(|&quoted| world.message(&id, quoted).is_some());
    if quote.is_object() && reply_to.is_none() && quote["allow_sending_without_reply"] != true {
        return Err(bad_request("message to be replied not found"));
    }
    spend(world, &id)?;
    let message = world.post(&id, SimMessage { thread, reply_to, ..draft });
    Ok(shapes::message(world, &id, &message))
}

fn open_chat(world: &mut World, request: &Request) -> Result<String, Answer> {
    let id = request.text("chat_id").unwrap_or_default();
    match world.find_chat(&id).map(|chat| chat.is_blocked) {
        None => Err(bad_request("chat not found")),
        Some(true) if world.service.is_group(&id) => Err(error(403, "Forbidden: bot was kicked from the group chat")),
        Some(true) => Err(error(403, "Forbidden: bot was blocked by the user")),
        Some(false) => Ok(id),
    }
}

fn spend(world: &mut World, chat: &str) -> Result<(), Answer> {
    let rates: &[Rate] = if world.service.is_group(chat) { &[CHAT_RATE, GROUP_RATE] } else { &[CHAT_RATE] };
    world.spend(chat, rates, BOT_RATE).map_err(|secs| Telegram.rate_limited(secs))
}

fn content(request: &Request, too_long: &str) -> Result<SimMessage, Answer> {
    if request.params.contains_key("parse_mode") {
        return Err(bad_request("unsupported parse_mode"));
    }
    let raw = request.text("text").unwrap_or_default();
    let text: String = (raw.trim().chars())
        .filter(|c| !matches!(c, '\r' | '\u{2028}'..='\u{202e}' | '\u{30a}' | '\u{333}' | '\u{33f}'))
        .map(|c| if c < ' ' && c != '\n' { ' ' } else { c })
        .collect();
    match text.chars().count() {
        0 => return Err(bad_request("message text is empty")),
        4097.. => return Err(bad_request(too_long)),
        _ => {}
    }
    let links = links_outside_code(&raw, &request.json("entities"))?;
    Ok(SimMessage { text, links, buttons: buttons(&request.json("reply_markup"))?, ..SimMessage::default() })
}

fn links_outside_code(text: &str, entities: &Value) -> Result<Vec<String>, Answer> {
    static DETECTOR: LazyLock<Regex> = LazyLock::new(|| links::detector(r"\B/[A-Za-z]\w*"));
    let mut units: Vec<u16> = text.encode_utf16().collect();
    for entity in entities.as_array().into_iter().flatten().take(ENTITIES_IN_FORCE) {
        let [offset, length] = ["offset", "length"].map(|field| entity[field].as_u64().unwrap_or(0) as usize);
        let covered = units.get_mut(offset..offset.saturating_add(length));
        let covered = covered.ok_or_else(|| bad_request("entity ends after the end of the text"))?;
        if entity["type"] == "code" || entity["type"] == "pre" {
            covered.fill(b' '.into());
        }
    }
    Ok(links::find(&DETECTOR, &String::from_utf16_lossy(&units)))
}

fn buttons(markup: &Value) -> Result<Vec<SimButton>, Answer> {
    let button = |button: &Value| match button["callback_data"].as_str().unwrap_or_default() {
        "" => Err(bad_request("can't parse inline keyboard button: Text buttons are unallowed in the inline keyboard")),
        data if data.len() > 64 => Err(bad_request("BUTTON_DATA_INVALID")),
        data => {
            let label = button["text"].as_str().unwrap_or_default().to_owned();
            Ok(SimButton { label, data: data.to_owned(), payload: data.into() })
        }
    };
    markup["inline_keyboard"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_array)
        .flatten()
        .map(button)
        .collect()
}

fn bad_request(reason: &str) -> Answer {
    error(400, &format!("Bad Request: {reason}"))
}
