//! Telegram's Bot API, through teloxide's typed calls.
//!
//! teloxide's own listener is not used: it confirms updates before they are stored and deletes webhooks unasked.

pub(crate) mod api;
mod errors;
pub(crate) mod id;
mod render;
mod updates;

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use teloxide::payloads::setters::*;
use teloxide::payloads::{
    AnswerCallbackQuery, EditMessageText, GetChatMember, GetUpdates, GetWebhookInfo, SendDocument, SendMessage,
};
use teloxide::types::{AllowedUpdate, ChatId, InputFile, MessageId, ReplyParameters, ThreadId, UserId};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::http::{self, CALL_DEADLINE};
use crate::{Batch, Bot, Connection, Error, Limits, Message, Messenger, Rate, Tap, Target, Text, keep_order, text};
use api::{Api, Me};
use render::Rendered;

const LONGEST_WAIT_SECS: u32 = 50;
const BATCH_SIZE: u8 = 100;
const TOAST_LIMIT: usize = 200;
const GENERAL_TOPIC: i64 = 1;

static LIMITS: Limits = Limits {
    private_chat: &[Rate::per_secs(3, 3)],
    group: &[Rate::per_secs(3, 3), Rate::per_secs(18, 60)],
    bot: &[Rate::per_secs(25, 1)],
    long_poll: true,
};

#[derive(Debug)]
pub struct Telegram {
    api: Api,
    me: OnceCell<Me>,
    last_poll: Mutex<Option<(i32, Instant)>>,
}

impl Telegram {
    pub fn new(connection: Connection) -> Result<Self, Error> {
        Ok(Self { api: Api::new(&connection)?, me: OnceCell::new(), last_poll: Mutex::default() })
    }

    /// Telegram gives a single update to a poll that repeats the last one's offset at once.
    fn batch_size_at(&self, offset: i32) -> usize {
        let last = self.last_poll.lock().unwrap_or_else(PoisonError::into_inner).replace((offset, Instant::now()));
        let is_repeat = last.is_some_and(|(last, at)| last == offset && at.elapsed() < Duration::from_secs(1));
        if is_repeat { 1 } else { BATCH_SIZE.into() }
    }
}

#[async_trait]
impl Messenger for Telegram {
    fn limits(&self) -> &'static Limits {
        &LIMITS
    }

    fn fits(&self, text: &Text) -> bool {
        render::text(text).is_ok()
    }

    async fn connect(&self) -> Result<Bot, Error> {
        let me = self.api.me().await?;
        let webhook = self.api.call(GetWebhookInfo::new(), CALL_DEADLINE).await?;
        if !webhook["url"].as_str().ok_or_else(|| self.api.http.unreadable("no webhook status"))?.is_empty() {
            return Err(errors::webhook_is_set());
        }
        let bot = Bot { id: me.id.to_string(), name: format!("@{}", me.username) };
        self.me.get_or_init(async || me).await;
        Ok(bot)
    }

    async fn withheld(&self, group: &str) -> Result<Option<&'static str>, Error> {
        let me = self.api.me().await?;
        if me.reads_groups {
            return Ok(None);
        }
        let member = self.api.call(GetChatMember::new(chat_id(group)?, UserId(me.id)), CALL_DEADLINE).await?;
        Ok((member["status"] != "administrator").then_some(
            "privacy mode is on: make the bot an admin of the group, or turn it off with /setprivacy in @BotFather \
             and add the bot again",
        ))
    }

    async fn poll(&self, position: Option<&str>, wait: Duration) -> Result<Batch, Error> {
        let me = self.me.get_or_try_init(|| self.api.me()).await?;
        // A negative offset would erase the queue.
        let offset = position.and_then(|position| position.parse().ok()).unwrap_or(0).max(0);
        let (wait_secs, deadline) = http::poll_timing(wait, LONGEST_WAIT_SECS);
        let full_size = self.batch_size_at(offset);
        // Telegram remembers the filter that any program last set, so every call states ours.
        let request = (GetUpdates::new().offset(offset).limit(BATCH_SIZE).timeout(wait_secs))
            .allowed_updates([AllowedUpdate::Message, AllowedUpdate::CallbackQuery]);
        let reply = self.api.call(request, deadline).await?;
        let unreadable = || self.api.http.unreadable("no updates");
        let received = reply.as_array().ok_or_else(unreadable)?;
        let more = received.len() == full_size || received.len() >= BATCH_SIZE.into();
        Ok(Batch { more, ..updates::batch(received, offset, me).ok_or_else(unreadable)? })
    }

    async fn send(&self, to: &Target, message: &Message) -> Result<i64, Error> {
        let Rendered { text, entities } = render::text(&message.text)?;
        let mut request =
            SendMessage::new(chat_id(&to.chat)?, text).entities(entities).link_preview_options(render::NO_PREVIEW);
        request.message_thread_id = topic(to)?;
        request.reply_markup = render::keyboard(&message.buttons).map(Into::into);
        request.reply_parameters =
            message.reply_to.and_then(message_id).map(|id| ReplyParameters::new(id).allow_sending_without_reply());
        let sent = self.api.call(request, CALL_DEADLINE).await?;
        sent["message_id"].as_i64().ok_or_else(|| self.api.http.unreadable("no message id"))
    }

    async fn edit(&self, to: &Target, id: i64, message: &Message) -> Result<(), Error> {
        let Rendered { text, entities } = render::text(&message.text)?;
        let request = (EditMessageText::new(chat_id(&to.chat)?, message_id(id).ok_or(Error::NotEditable)?, text))
            .entities(entities)
            .link_preview_options(render::NO_PREVIEW)
            .reply_markup(render::keyboard(&message.buttons).unwrap_or_default());
        self.api.call(request, CALL_DEADLINE).await.map(drop)
    }

    async fn send_file(&self, to: &Target, name: &str, content: Vec<u8>) -> Result<(), Error> {
        let mut request = SendDocument::new(chat_id(&to.chat)?, InputFile::memory(content).file_name(name.to_owned()));
        request.message_thread_id = topic(to)?;
        self.api.upload(request).await.map(drop)
    }

    async fn acknowledge(&self, tap: &Tap, text: &str) -> Result<(), Error> {
        let receipt = tap.receipt.clone().ok_or(Error::Unsupported)?;
        let request = AnswerCallbackQuery::new(receipt.into()).text(text::shorten(&keep_order(text), TOAST_LIMIT));
        self.api.call(request, CALL_DEADLINE).await.map(drop)
    }
}

fn chat_id(chat: &str) -> Result<ChatId, Error> {
    id::parse(chat).map(ChatId).ok_or_else(|| Error::bad_chat(chat))
}

fn message_id(id: i64) -> Option<MessageId> {
    id.try_into().ok().map(MessageId)
}

/// Telegram refuses the General topic's id, and posts there when none is given.
fn topic(to: &Target) -> Result<Option<ThreadId>, Error> {
    let parse = |thread| message_id(thread).ok_or_else(|| Error::Permanent(format!("{thread} is not a topic id")));
    to.thread.filter(|&thread| thread != GENERAL_TOPIC).map(|thread| parse(thread).map(ThreadId)).transpose()
}
