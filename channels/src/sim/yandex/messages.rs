//! Sending and editing in Yandex Messenger, with the markup that it always applies.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::{Yandex, bot_request, error};
use crate::Rate;
use crate::sim::exchange::{Answer, Request};
use crate::sim::world::{Dialect, World};
use crate::sim::{Quirk, SimButton, SimMessage, links};
use crate::text::utf16_len;

const BOT_RATE: Rate = Rate::per_secs(20, 1);

type Outcome = Result<Value, Answer>;

pub(super) fn send_text(world: &mut World, request: &Request) -> Outcome {
    let (draft, chat) = (content(request)?, open_chat(world, request)?);
    let key = request.text("payload_id").map(|key| (chat.clone(), key));
    match key.as_ref().and_then(|key| world.sent_keys.get(key)) {
        Some(_) if world.has(Quirk::RepeatsWithoutId) => return Err(error(409, "Duplicate payload_id")),
        Some(first) => return Ok(json!({ "message_id": first })),
        None => {}
    }
    let reply_to = request.integer("reply_message_id");
    if reply_to.is_some_and(|quoted| world.message(&chat, quoted).is_none()) {
        return Err(error(404, "Message not found"));
    }
    let id = world.post(&chat, SimMessage { reply_to, thread: request.integer("thread_id"), ..draft }).id;
    world.sent_keys.extend(key.map(|key| (key, id)));
    Ok(json!({ "message_id": id }))
}

pub(super) fn edit(world: &mut World, request: &Request) -> Outcome {
    let (mut edited, chat) = (content(request)?, open_chat(world, request)?);
    let message = request.integer("message_id").and_then(|id| world.message_mut(&chat, id));
    let message = message.filter(|message| message.from_bot).ok_or_else(|| error(404, "Message not found"))?;
    // Only an empty set is known to remove the buttons.
    if !request.params.contains_key("suggest_buttons") {
        edited.buttons = message.buttons.clone();
    }
    message.revise(edited);
    Ok(json!({ "message_id": message.id }))
}

pub(super) fn send_file(world: &mut World, request: &Request) -> Outcome {
    let file = request.file.clone().ok_or_else(|| error(400, "document: this field is required"))?;
    let chat = open_chat(world, request)?;
    let draft = SimMessage { file: Some(file), thread: request.integer("thread_id"), ..SimMessage::default() };
    Ok(json!({ "message_id": world.post(&chat, draft).id }))
}

/// Finds the recipient and counts the call against the rate limit.
fn open_chat(world: &mut World, request: &Request) -> Result<String, Answer> {
    let (id, is_group) = match (request.text("login"), request.text("chat_id")) {
        (Some(login), None) => (world.service.canonical_id(&login).unwrap_or_default(), false),
        (None, Some(chat)) => (chat, true),
        _ => return Err(error(400, "login, chat_id: exactly one is required")),
    };
    let is_of_that_kind = world.service.is_group(&id) == is_group;
    match world.find_chat(&id).filter(|_| is_of_that_kind).map(|chat| chat.is_blocked) {
        Some(false) => {}
        _ if is_group => return Err(error(403, "Bot is not a member of the chat")),
        Some(true) => return Err(error(403, "Creating chat with user restricted by privacy settings")),
        None => return Err(error(404, "User not found")),
    }
    world.spend(&id, &[], BOT_RATE).map_err(|secs| Yandex.rate_limited(secs))?;
    Ok(id)
}

fn content(request: &Request) -> Result<SimMessage, Answer> {
    let raw = request.text("text").filter(|text| (1..=6000).contains(&utf16_len(text)));
    let (text, links) = apply_markup(&raw.ok_or_else(|| error(400, "text: must have 1 to 6000 characters"))?);
    let buttons = match request.json("suggest_buttons") {
        Value::Null => Vec::new(),
        set => buttons(&set).ok_or_else(|| error(400, "suggest_buttons: invalid value"))?,
    };
    Ok(SimMessage { text, links, buttons, ..SimMessage::default() })
}

/// The text as it is shown, and what can be tapped in it.
fn apply_markup(raw: &str) -> (String, Vec<String>) {
    static DETECTOR: LazyLock<Regex> = LazyLock::new(|| links::detector(r"\[[^\]]+\]\([^)]+\)"));
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        let code = r"```(?:\w*\n)?((?s:.+?))```|`([^`\n]+)`";
        let styles = r"\*\*(.+?)\*\*|__(.+?)__|~~(.+?)~~|\+\+(.+?)\+\+|\[([^\]]+)\]\([^)]+\)";
        Regex::new(&format!("{code}|{styles}")).expect("the pattern is valid")
    });
    let outside_code =
        MARKUP.replace_all(
            raw,
            |found: &regex::Captures| {
                if found[0].starts_with('`') { " ".to_owned() } else { found[0].to_owned() }
            },
        );
    (MARKUP.replace_all(raw, "$1$2$3$4$5$6$7").into_owned(), links::find(&DETECTOR, &outside_code))
}

/// `None` if the set breaks a rule. `layout` is a string, and says whether the buttons come in rows.
fn buttons(set: &Value) -> Option<Vec<SimButton>> {
    let items = set["buttons"].as_array()?;
    let flat: Vec<&Value> = match set.get("layout").map_or(Some("false"), Value::as_str)? {
        "true" => items.iter().map(Value::as_array).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect(),
        "false" => items.iter().collect(),
        _ => return None,
    };
    let button = |button: &&Value| {
        let title = button["title"].as_str().filter(|title| title.chars().count() <= 255)?;
        let action = button["directives"].as_array()?.iter().find(|directive| directive["type"] == "server_action");
        let action = action.unwrap_or(&Value::Null);
        let shown = SimButton::with_json(title, action["payload"].clone());
        Some(SimButton { payload: bot_request(&button["id"], action), ..shown })
    };
    flat.iter().map(button).collect::<Option<Vec<_>>>().filter(|buttons| buttons.len() <= 100)
}
