//! A VK community bot, read through Bots Long Poll.
//!
//! A message's id here is its `conversation_message_id`, the only one that group chats have.

pub(crate) mod api;
mod disarm;
pub(crate) mod id;
mod long_poll;
mod render;
mod updates;

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::{
    Batch, Bot, Connection, Error, Limits, Message, Messenger, Rate, Tap, Target, Text, keep_order, payload, text,
};
use api::{Api, Failure, Params};
use long_poll::LongPoll;

const TOAST_LIMIT: usize = 90;

/// VK allows 20 calls a second, taps' answers included, and has an unpublished flood control per chat.
static LIMITS: Limits = Limits {
    private_chat: &[Rate::per_secs(3, 1)],
    group: &[Rate::per_secs(3, 1)],
    bot: &[Rate::per_secs(15, 1)],
    long_poll: true,
};

#[derive(Debug)]
pub struct Vk {
    api: Api,
    long_poll: LongPoll,
}

impl Vk {
    pub fn new(connection: Connection) -> Result<Self, Error> {
        Ok(Self { api: Api::new(&connection)?, long_poll: LongPoll::new(connection.proxy) })
    }

    /// Sends or edits, and leaves out the buttons or the quote if VK refuses them: the text matters more.
    async fn write(&self, method: &str, params: &mut Params) -> Result<Value, Failure> {
        loop {
            let failure = match self.api.call(method, params).await.and_then(|reply| self.api.only_peer(reply)) {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            match failure.code {
                Some(api::BOT_FEATURES_OFF) if params.remove("keyboard").is_some() => {
                    tracing::warn!("VK refused the buttons: turn on «Возможности ботов» in the community's settings");
                }
                Some(api::BAD_PARAMETER) if params.remove("forward").is_some() => {}
                _ => return Err(failure),
            }
        }
    }

    async fn post(&self, params: &mut Params) -> Result<Option<i64>, Error> {
        let sent = self.write("messages.send", params).await?;
        Ok(payload::integer(&sent["conversation_message_id"]).filter(|&id| id > 0))
    }
}

#[async_trait]
impl Messenger for Vk {
    fn limits(&self) -> &'static Limits {
        &LIMITS
    }

    fn fits(&self, text: &Text) -> bool {
        render::text(text).is_ok()
    }

    async fn connect(&self) -> Result<Bot, Error> {
        let community = self.api.community().await?;
        self.long_poll.check(&self.api, community.id).await?;
        Ok(Bot { id: community.id.to_string(), name: community.name })
    }

    async fn withheld(&self, group: &str) -> Result<Option<&'static str>, Error> {
        let params = Params::from([("peer_id", peer_id(group)?.to_string())]);
        match self.api.call("messages.getConversationMembers", &params).await {
            Ok(_) => Ok(None),
            Err(Failure { code: Some(api::NO_ACCESS_TO_CHAT), .. }) => Ok(Some(
                "VK may pass on only mentions: add the community to the chat and give it «Доступ ко всей переписке»",
            )),
            Err(failure) => Err(failure.error),
        }
    }

    async fn poll(&self, position: Option<&str>, wait: Duration) -> Result<Batch, Error> {
        self.long_poll.read(&self.api, position, wait).await
    }

    async fn send(&self, to: &Target, message: &Message) -> Result<i64, Error> {
        let peer = peer_id(&to.chat)?;
        let mut params = text_params(message)?;
        // Only the plural form returns the message's id in a group chat.
        params.insert("peer_ids", peer.to_string());
        // A positive int32; zero turns the check for repeats off.
        let random_id = message.fingerprint(&to.chat).map_or(0, |print| (print >> 33).max(1));
        params.insert("random_id", random_id.to_string());
        if !message.buttons.is_empty() {
            params.insert("keyboard", render::keyboard(&message.buttons));
        }
        if let Some(quoted) = message.reply_to {
            let forward = json!({ "peer_id": peer, "conversation_message_ids": [quoted], "is_reply": true });
            params.insert("forward", forward.to_string());
        }
        let mut sent = self.post(&mut params).await?;
        if sent.is_none() && random_id != 0 {
            // A dropped repeat may come back without an id. A second copy beats a card that cannot be closed.
            params.insert("random_id", "0".into());
            sent = self.post(&mut params).await?;
        }
        sent.ok_or_else(|| Error::Permanent("VK took the message but did not return its id".into()))
    }

    async fn edit(&self, to: &Target, message_id: i64, message: &Message) -> Result<(), Error> {
        let mut params = text_params(message)?;
        params.insert("peer_id", peer_id(&to.chat)?.to_string());
        params.insert("conversation_message_id", message_id.to_string());
        params.insert("keyboard", render::keyboard(&message.buttons));
        match self.write("messages.edit", &mut params).await {
            Ok(_) => Ok(()),
            // A deleted message has no code of its own.
            Err(Failure { code: Some(api::ACCESS_DENIED | api::BAD_PARAMETER), .. }) => Err(Error::NotEditable),
            Err(failure) => Err(failure.error),
        }
    }

    async fn send_file(&self, _to: &Target, _name: &str, _content: Vec<u8>) -> Result<(), Error> {
        Err(Error::Unsupported)
    }

    async fn acknowledge(&self, tap: &Tap, text: &str) -> Result<(), Error> {
        let snackbar = json!({ "type": "show_snackbar", "text": text::shorten(&keep_order(text), TOAST_LIMIT) });
        let mut params = Params::from([
            ("event_id", tap.receipt.clone().ok_or(Error::Unsupported)?),
            ("user_id", tap.sender.id.clone()),
            ("peer_id", tap.place.chat.clone()),
        ]);
        if !text.is_empty() {
            params.insert("event_data", snackbar.to_string());
        }
        self.api.call("messages.sendMessageEventAnswer", &params).await?;
        Ok(())
    }
}

fn peer_id(chat: &str) -> Result<i64, Error> {
    id::parse(chat).ok_or_else(|| Error::bad_chat(chat))
}

fn text_params(message: &Message) -> Result<Params, Error> {
    Ok(Params::from([
        ("message", render::text(&message.text)?),
        ("dont_parse_links", "1".into()),
        ("disable_mentions", "1".into()),
    ]))
}
