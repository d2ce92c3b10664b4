//! Sorts Telegram's errors. teloxide drops the status code, so the description's prefix stands in for it.

use std::time::Duration;

use teloxide::{ApiError, RequestError};

use crate::Error;
use crate::http::Http;

/// A part of a description, and what the operator should do about it.
const REMEDIES: [(&str, &str); 8] = [
    ("chat not found", "check the id; a person must press Start in the bot first, and a group must have the bot in it"),
    ("can't initiate conversation", "the person must open the bot and press Start"),
    ("blocked by the user", "the person must unblock the bot"),
    ("was kicked", "add the bot to the chat again"),
    ("is not a member", "add the bot to the chat"),
    ("not enough rights", "allow the bot to post in the chat"),
    ("thread not found", "check thread_id"),
    ("TOPIC_", "reopen the topic or change thread_id"),
];

pub(super) fn classify(http: &Http, error: RequestError) -> Error {
    match error {
        RequestError::Api(error) => refusal(http, error),
        RequestError::MigrateToChatId(chat) => Error::ChatMoved(chat.to_string()),
        RequestError::RetryAfter(pause) => Error::RateLimited(pause.duration()),
        RequestError::Network(error) => http.network_error(&error),
        RequestError::InvalidJson { .. } => http.unreadable("not the Bot API's JSON"),
        RequestError::Io(error) => Error::Temporary(format!("the upload failed: {}", error.kind())),
    }
}

pub(super) fn webhook_is_set() -> Error {
    Error::Setup(
        "this bot has a webhook, so Telegram sends its updates elsewhere: give signoff a bot of its own, \
         or call deleteWebhook if nothing uses that webhook"
            .into(),
    )
}

fn refusal(http: &Http, error: ApiError) -> Error {
    let description = match error {
        ApiError::InvalidToken => return bad_token(),
        ApiError::MessageToEditNotFound | ApiError::MessageIdInvalid | ApiError::MessageCantBeEdited => {
            return Error::NotEditable;
        }
        ApiError::Unknown(description) => description,
        known => known.to_string(),
    };
    let said = format!("Telegram answered \"{}\"", http.quote(&description));
    match description.split(':').next().unwrap_or_default() {
        "Unauthorized" => bad_token(),
        "Conflict" if description.to_lowercase().contains("webhook") => webhook_is_set(),
        "Conflict" => Error::Setup(
            "another program is reading this bot's updates: stop it, or give signoff a bot of its own".into(),
        ),
        "Not Found" => Error::Setup(format!("{said}: check api_url")),
        "Too Many Requests" => Error::RateLimited(Duration::from_secs(5)),
        "Bad Request" | "Forbidden" | "Request Entity Too Large" => {
            let remedy = REMEDIES.iter().find(|(symptom, _)| description.contains(symptom));
            Error::Permanent(remedy.map_or_else(|| said.clone(), |(_, remedy)| format!("{said}: {remedy}")))
        }
        _ => Error::Temporary(said),
    }
}

fn bad_token() -> Error {
    Error::Setup("Telegram refused the token: copy it again from @BotFather, and check api_url if it is set".into())
}
