//! Telegram's Bot API, through teloxide's typed calls.
//!
//! teloxide's own listener is not used: it confirms updates before they are stored and deletes webhooks unasked.

mod errors;
pub(crate) mod id;
mod render;
mod updates;

use std::fmt;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use secrecy::ExposeSecret;
use teloxide::payloads::setters::*;
use teloxide::requests::Requester;
use teloxide::types::{AllowedUpdate, ChatId, InputFile, MessageId, ReplyParameters, ThreadId, User};
use teloxide::{ApiError, RequestError};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::http::{self, CALL_DEADLINE, Http, UPLOAD_DEADLINE};
use crate::{Batch, Bot, Connection, Error, Limits, Message, Messenger, Rate, Tap, Target, Text, keep_order, text};
use render::Rendered;

pub(crate) const API_URL: &str = "https://api.telegram.org";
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

pub struct Telegram {
    api: teloxide::Bot,
    http: Http,
    me: OnceCell<User>,
    last_poll: Mutex<Option<(i32, Instant)>>,
}

impl Telegram {
    pub fn new(connection: Connection) -> Result<Self, Error> {
        let http = Http::for_bot(&connection, API_URL)?;
        let api = teloxide::Bot::with_client(connection.token.expose_secret(), http.client.clone())
            .set_api_url(http.url.clone());
        Ok(Self { api, http, me: OnceCell::new(), last_poll: Mutex::default() })
    }

    async fn call<T>(
        &self,
        deadline: Duration,
        request: impl IntoFuture<Output = Result<T, RequestError>>,
    ) -> Result<T, Error> {
        self.http.within(deadline, request).await?.map_err(|error| errors::classify(&self.http, error))
    }

    async fn fetch_me(&self) -> Result<User, Error> {
        Ok(self.call(CALL_DEADLINE, self.api.get_me()).await?.user)
    }

    async fn has_webhook(&self) -> Result<bool, Error> {
        match self.http.within(CALL_DEADLINE, self.api.get_webhook_info()).await? {
            Ok(info) => Ok(info.url.is_some()),
            // teloxide refuses some valid replies, such as one that names an update type newer than itself.
            Err(RequestError::InvalidJson { raw, .. }) => {
                let reply: serde_json::Value = serde_json::from_str(&raw).unwrap_or_default();
                let url = reply["result"]["url"].as_str().ok_or_else(|| self.http.unreadable("no webhook status"))?;
                Ok(!url.is_empty())
            }
            Err(error) => Err(errors::classify(&self.http, error)),
        }
    }

    /// Telegram gives a single update to a poll that repeats the last one's offset at once.
    fn batch_size_at(&self, offset: i32) -> usize {
        let last = self.last_poll.lock().unwrap_or_else(PoisonError::into_inner).replace((offset, Instant::now()));
        let is_repeat = last.is_some_and(|(last, at)| last == offset && at.elapsed() < Duration::from_secs(1));
        if is_repeat { 1 } else { BATCH_SIZE.into() }
    }
}

impl fmt::Debug for Telegram {
    /// Leaves out teloxide's `Bot`, which prints its token.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Telegram").field("http", &self.http).finish_non_exhaustive()
    }
}

#[async_trait]
impl Messenger for Telegram {
    fn limits(&self) -> &'static Limits {
        &LIMITS
    }

    fn is_group(&self, chat: &str) -> bool {
        id::is_group(chat)
    }

    fn fits(&self, text: &Text) -> bool {
        render::text(text).is_ok()
    }

    async fn connect(&self) -> Result<Bot, Error> {
        let me = self.fetch_me().await?;
        if self.has_webhook().await? {
            return Err(errors::webhook_is_set());
        }
        let name = me.mention().unwrap_or_else(|| me.full_name());
        let bot = Bot { id: me.id.to_string(), name };
        self.me.get_or_init(async || me).await;
        Ok(bot)
    }

    async fn poll(&self, position: Option<&str>, wait: Duration) -> Result<Batch, Error> {
        let me = self.me.get_or_try_init(|| self.fetch_me()).await?;
        // A negative offset would erase the queue.
        let offset = position.and_then(|position| position.parse().ok()).unwrap_or(0).max(0);
        let (wait_secs, deadline) = http::poll_timing(wait, LONGEST_WAIT_SECS);
        let full_size = self.batch_size_at(offset);
        // Telegram remembers the filter that any program last set, so every call states ours.
        let request = (self.api.get_updates().offset(offset).limit(BATCH_SIZE).timeout(wait_secs))
            .allowed_updates([AllowedUpdate::Message, AllowedUpdate::CallbackQuery]);
        let received = self.call(deadline, request).await?;
        let more = received.len() == full_size || received.len() >= BATCH_SIZE.into();
        Ok(Batch { more, ..updates::batch(received, offset, me) })
    }

    async fn send(&self, to: &Target, message: &Message) -> Result<i64, Error> {
        let Rendered { text, entities } = render::text(&message.text)?;
        let mut request =
            self.api.send_message(chat_id(to)?, text).entities(entities).link_preview_options(render::NO_PREVIEW);
        request.message_thread_id = topic(to)?;
        request.reply_markup = render::keyboard(&message.buttons).map(Into::into);
        request.reply_parameters =
            message.reply_to.and_then(message_id).map(|id| ReplyParameters::new(id).allow_sending_without_reply());
        Ok(self.call(CALL_DEADLINE, request).await?.id.0.into())
    }

    async fn edit(&self, to: &Target, id: i64, message: &Message) -> Result<(), Error> {
        let Rendered { text, entities } = render::text(&message.text)?;
        let request = (self.api.edit_message_text(chat_id(to)?, message_id(id).ok_or(Error::NotEditable)?, text))
            .entities(entities)
            .link_preview_options(render::NO_PREVIEW)
            .reply_markup(render::keyboard(&message.buttons).unwrap_or_default());
        match self.http.within(CALL_DEADLINE, request).await? {
            Ok(_) | Err(RequestError::Api(ApiError::MessageNotModified)) => Ok(()),
            Err(error) => Err(errors::classify(&self.http, error)),
        }
    }

    async fn send_file(&self, to: &Target, name: &str, content: Vec<u8>) -> Result<(), Error> {
        let mut request = self.api.send_document(chat_id(to)?, InputFile::memory(content).file_name(name.to_owned()));
        request.message_thread_id = topic(to)?;
        self.call(UPLOAD_DEADLINE, request).await.map(drop)
    }

    async fn acknowledge(&self, tap: &Tap, text: &str) -> Result<(), Error> {
        let receipt = tap.receipt.clone().ok_or(Error::Unsupported)?;
        let request =
            self.api.answer_callback_query(receipt.into()).text(text::shorten(&keep_order(text), TOAST_LIMIT));
        self.call(CALL_DEADLINE, request).await.map(drop)
    }
}

fn chat_id(to: &Target) -> Result<ChatId, Error> {
    id::parse(&to.chat).map(ChatId).ok_or_else(|| Error::bad_chat(&to.chat))
}

fn message_id(id: i64) -> Option<MessageId> {
    id.try_into().ok().map(MessageId)
}

/// Telegram refuses the General topic's id, and posts there when none is given.
fn topic(to: &Target) -> Result<Option<ThreadId>, Error> {
    let parse = |thread| message_id(thread).ok_or_else(|| Error::Permanent(format!("{thread} is not a topic id")));
    to.thread.filter(|&thread| thread != GENERAL_TOPIC).map(|thread| parse(thread).map(ThreadId)).transpose()
}
