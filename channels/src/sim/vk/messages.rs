//! VK's `messages.*` methods.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::events::{global_id, number};
use super::{Vk, bad_parameter, error};
use crate::Rate;
use crate::sim::exchange::{Answer, Request};
use crate::sim::world::{Dialect, World};
use crate::sim::{Quirk, SimButton, SimMessage, links};
use crate::text::utf16_len;

const BOT_RATE: Rate = Rate::per_secs(20, 1);
const REPEAT_WINDOW_MS: i64 = 3_600_000;
const EDIT_WINDOW_MS: i64 = 24 * 3_600_000;
const TAP_DEADLINE_MS: i64 = 60_000;

type Outcome = Result<Value, Answer>;
/// Why one peer cannot be written to.
type Refusal = (u16, &'static str);

pub(super) fn send(world: &mut World, request: &Request) -> Outcome {
    let mut draft = content(world, request)?;
    let random_id = request.integer("random_id").filter(|&id| i32::try_from(id).is_ok());
    let random_id = random_id.ok_or_else(|| bad_parameter("random_id is required and must be an int32"))?;
    let peers = request.text("peer_ids").or_else(|| request.text("peer_id"));
    let peers = peers.ok_or_else(|| bad_parameter("peer_id is undefined"))?;
    draft.reply_to = request.json("forward")["conversation_message_ids"][0].as_i64();
    if draft.reply_to.is_some_and(|quoted| world.message(&peers, quoted).is_none()) {
        return Err(bad_parameter("forward message not found"));
    }
    spend(world, &peers)?;

    if !request.params.contains_key("peer_ids") {
        let id = deliver(world, &peers, random_id, &draft).map_err(|(code, words)| error(code, words))?;
        return Ok(id.map_or(0, |id| global_id(world, &peers, id)).into());
    }
    let report = |peer| match deliver(world, peer, random_id, &draft) {
        Ok(Some(id)) => {
            json!({ "peer_id": number(peer), "message_id": global_id(world, peer, id), "conversation_message_id": id })
        }
        Ok(None) => json!({ "peer_id": number(peer) }),
        Err((code, words)) => {
            json!({ "peer_id": number(peer), "message_id": 0, "error": { "code": code, "description": words } })
        }
    };
    Ok(peers.split(',').map(report).collect())
}

pub(super) fn edit(world: &mut World, request: &Request) -> Outcome {
    let (edited, peer, now) = (content(world, request)?, request.text("peer_id").unwrap_or_default(), world.now());
    check_access(world, &peer).map_err(|(code, words)| error(code, words))?;
    spend(world, &peer)?;
    let id = request.integer("cmid").or_else(|| request.integer("conversation_message_id"));
    match id.and_then(|id| world.message_mut(&peer, id)) {
        None => Err(error(15, "Access denied")),
        Some(message) if !message.from_bot => Err(error(920, "Can't edit this kind of message")),
        Some(message) if now - message.sent_at > EDIT_WINDOW_MS => {
            Err(error(909, "Can't edit this message, because it's too old"))
        }
        Some(message) => {
            message.revise(edited);
            Ok(1.into())
        }
    }
}

pub(super) fn answer_tap(world: &mut World, request: &Request) -> Outcome {
    let (receipt, action) = (request.text("event_id").unwrap_or_default(), request.json("event_data"));
    let text = action["text"].as_str().unwrap_or_default();
    if text.chars().count() > 90 {
        return Err(bad_parameter("event_data is invalid"));
    }
    let is_for_tapper = world.open_taps.get(&receipt).map(|(user, _)| user) == request.text("user_id").as_ref();
    if !(is_for_tapper && world.toast(&receipt, text, TAP_DEADLINE_MS)) {
        return Err(bad_parameter("invalid event_id"));
    }
    Ok(1.into())
}

fn deliver(world: &mut World, peer: &str, random_id: i64, draft: &SimMessage) -> Result<Option<i64>, Refusal> {
    check_access(world, peer)?;
    let key = (peer.to_owned(), random_id.to_string());
    let first = world.sent_keys.get(&key).and_then(|&id| world.message(peer, id));
    if let Some(first) = first.filter(|first| random_id != 0 && world.now() - first.sent_at < REPEAT_WINDOW_MS) {
        return Ok((!world.has(Quirk::RepeatsWithoutId)).then_some(first.id));
    }
    let id = world.post(peer, draft.clone()).id;
    world.sent_keys.insert(key, id);
    Ok(Some(id))
}

fn check_access(world: &mut World, peer: &str) -> Result<(), Refusal> {
    match world.find_chat(peer).map(|chat| chat.is_blocked) {
        Some(false) => Ok(()),
        _ if world.service.is_group(peer) => Err((917, "You don't have access to this chat")),
        _ => Err((901, "Can't send messages for users without permission")),
    }
}

fn spend(world: &mut World, peer: &str) -> Result<(), Answer> {
    world.spend(peer, &[], BOT_RATE).map_err(|secs| Vk.rate_limited(secs))
}

fn content(world: &World, request: &Request) -> Result<SimMessage, Answer> {
    let raw = request.text("message").unwrap_or_default();
    if raw.trim().is_empty() {
        return Err(bad_parameter("message is empty or invalid"));
    }
    if utf16_len(&raw) > 4096 {
        return Err(error(914, "Message is too long"));
    }
    let buttons = match request.params.get("keyboard") {
        None => Vec::new(),
        Some(_) if world.has(Quirk::VkBotFeaturesOff) => {
            return Err(error(912, "This is a chat bot feature, change this status in settings"));
        }
        Some(_) => buttons(&request.json("keyboard")).ok_or_else(|| error(911, "Keyboard format is invalid"))?,
    };
    static DETECTOR: LazyLock<Regex> = LazyLock::new(|| links::detector(r"\[\w[^\s\[\]|]*\|[^\]]+\]|\B\*\p{L}\w*"));
    Ok(SimMessage { text: shown(&raw), links: links::find(&DETECTOR, &raw), buttons, ..SimMessage::default() })
}

/// Labelled links show only their label, and entities are decoded.
fn shown(raw: &str) -> String {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\[\w[^\s\[\]|]*\|([^\]]+)\]|&#(\d+);|&(?:lt|gt|amp|quot);|<br>").expect("the pattern is valid")
    });
    let decode = |found: &Captures| match (&found[0], found.get(1), found.get(2)) {
        (_, Some(label), _) => label.as_str().to_owned(),
        (_, _, Some(code)) => code.as_str().parse().ok().and_then(char::from_u32).into_iter().collect(),
        ("&lt;", ..) => "<".into(),
        ("&gt;", ..) => ">".into(),
        ("&amp;", ..) => "&".into(),
        ("&quot;", ..) => "\"".into(),
        _ => "\n".into(),
    };
    MARKUP.replace_all(raw, decode).into_owned()
}

/// `None` if the keyboard breaks a rule for inline ones.
fn buttons(keyboard: &Value) -> Option<Vec<SimButton>> {
    let rows = keyboard["buttons"].as_array().filter(|rows| rows.len() <= 6)?;
    let mut buttons = Vec::new();
    for row in rows {
        for button in row.as_array().filter(|row| row.len() <= 5)? {
            let label = button["action"]["label"].as_str().filter(|label| (1..=40).contains(&label.chars().count()))?;
            let payload = match &button["action"]["payload"] {
                Value::String(text) => serde_json::from_str(text).ok()?,
                object => object.clone(),
            };
            buttons.push(SimButton::with_json(label, payload));
        }
    }
    let fits = buttons.len() <= 10 && buttons.iter().all(|button| button.payload.to_string().chars().count() <= 255);
    fits.then_some(buttons)
}
