//! The Bot API of Yandex Messenger (Yandex 360).

pub(crate) mod api;
pub(crate) mod id;
mod render;
mod updates;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use reqwest::multipart::{Form, Part};
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use crate::payload::integer;
use crate::{Batch, Bot, Connection, Error, Limits, Message, Messenger, Rate, Tap, Target, Text};
use api::{Api, Fault, Me};

const BATCH_SIZE: usize = 100;
/// A webhook makes polls come back empty with no error, so we look for one after this long or this many polls.
const RECHECK_AFTER: Duration = Duration::from_secs(20);
const RECHECK_AFTER_POLLS: u32 = 20;

/// Yandex publishes no limits; other clients keep to 20 calls a second and one edit a second in a chat.
static LIMITS: Limits = Limits {
    private_chat: &[Rate::per_secs(3, 3)],
    group: &[Rate::per_secs(3, 3)],
    bot: &[Rate::per_secs(15, 1)],
    long_poll: false,
};

#[derive(Debug)]
pub struct Yandex {
    api: Api,
    last_check: Mutex<Option<Check>>,
}

/// A moment at which the bot had no webhook.
#[derive(Debug)]
struct Check {
    me: Me,
    at: Instant,
    polls_since: u32,
}

impl Yandex {
    pub fn new(connection: Connection) -> Result<Self, Error> {
        Ok(Self { api: Api::new(&connection)?, last_check: Mutex::default() })
    }

    async fn check(&self) -> Result<Me, Error> {
        *self.last_check() = None;
        let me = self.api.me().await?;
        if me.has_webhook {
            return Err(Error::Setup(
                "this bot has a webhook, so Yandex sends its updates elsewhere: give signoff a bot of its own, \
                 or clear the webhook at admin.yandex.ru/bot-platform"
                    .into(),
            ));
        }
        *self.last_check() = Some(Check { me: me.clone(), at: Instant::now(), polls_since: 0 });
        Ok(me)
    }

    async fn check_if_due(&self) -> Result<Me, Error> {
        let recent = self.last_check().as_mut().and_then(|check| {
            check.polls_since += 1;
            (check.polls_since < RECHECK_AFTER_POLLS && check.at.elapsed() < RECHECK_AFTER).then(|| check.me.clone())
        });
        match recent {
            Some(me) => Ok(me),
            None => self.check().await,
        }
    }

    fn last_check(&self) -> MutexGuard<'_, Option<Check>> {
        self.last_check.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Messenger for Yandex {
    fn limits(&self) -> &'static Limits {
        &LIMITS
    }

    fn fits(&self, text: &Text) -> bool {
        render::text(text).is_ok()
    }

    async fn connect(&self) -> Result<Bot, Error> {
        let me = self.check().await?;
        Ok(Bot { id: me.id, name: me.name })
    }

    /// A bot gets every message of its chats.
    async fn withheld(&self, _group: &str) -> Result<Option<&'static str>, Error> {
        Ok(None)
    }

    async fn poll(&self, position: Option<&str>, _wait: Duration) -> Result<Batch, Error> {
        let me = self.check_if_due().await?;
        let offset: i64 = position.and_then(|position| position.parse().ok()).unwrap_or(0);
        let reply = self.api.post("getUpdates", &json!({ "offset": offset, "limit": BATCH_SIZE })).await;
        let reply = reply.map_err(api::Failure::blame_the_bot)?;
        let received = reply["updates"].as_array().ok_or_else(|| self.api.http.unreadable("no updates"))?;
        let highest = received.iter().filter_map(|update| integer(&update["update_id"])).max();
        Ok(Batch {
            updates: received.iter().filter_map(|update| updates::read(update, &me)).collect(),
            position: highest.map_or(offset, |id| id.saturating_add(1)).to_string(),
            lost: false,
            more: received.len() >= BATCH_SIZE,
        })
    }

    async fn send(&self, to: &Target, message: &Message) -> Result<i64, Error> {
        let mut body = text_body(to, message)?;
        let optional = [
            ("suggest_buttons", (!message.buttons.is_empty()).then(|| render::buttons(&message.buttons))),
            ("reply_message_id", message.reply_to.map(Value::from)),
            ("payload_id", message.fingerprint(&to.chat).map(|print| format!("{print:016x}").into())),
        ];
        body.extend(optional.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
        loop {
            let failure = match self.api.post("sendText", &body).await.map(|sent| integer(&sent["message_id"])) {
                Ok(Some(id)) => return Ok(id),
                Ok(None) => api::Failure {
                    fault: Fault::Duplicate,
                    error: Error::Permanent("Yandex took the message but did not return its id".into()),
                },
                Err(failure) => failure,
            };
            match failure.fault {
                // The first copy's id is unknown. A second copy beats a card that cannot be closed.
                Fault::Duplicate if body.remove("payload_id").is_some() => {}
                // The quoted message may be gone.
                Fault::BadRequest if body.remove("reply_message_id").is_some() => {}
                _ => return Err(self.api.blame(failure).await),
            }
        }
    }

    /// Carries no `payload_id`: repeating an edit is harmless, and having one dropped is not.
    async fn edit(&self, to: &Target, message_id: i64, message: &Message) -> Result<(), Error> {
        let mut body = text_body(to, message)?;
        body.insert("message_id".into(), message_id.into());
        body.insert("suggest_buttons".into(), render::buttons(&message.buttons));
        match self.api.post("sendText", &body).await {
            Ok(_) => Ok(()),
            Err(failure) if failure.fault == Fault::BadRequest => Err(Error::NotEditable),
            Err(failure) => Err(self.api.blame(failure).await),
        }
    }

    async fn send_file(&self, to: &Target, name: &str, content: Vec<u8>) -> Result<(), Error> {
        let (field, recipient) = recipient(to)?;
        let mut form = Form::new().text(field, recipient);
        if let Some(thread) = to.thread {
            form = form.text("thread_id", thread.to_string());
        }
        match self.api.upload(form.part("document", Part::bytes(content).file_name(name.to_owned()))).await {
            Ok(_) => Ok(()),
            Err(failure) => Err(self.api.blame(failure).await),
        }
    }

    async fn acknowledge(&self, _tap: &Tap, _text: &str) -> Result<(), Error> {
        Err(Error::Unsupported)
    }
}

fn recipient(to: &Target) -> Result<(&'static str, String), Error> {
    let id = id::canonical(&to.chat).ok_or_else(|| Error::bad_chat(&to.chat))?;
    Ok((if id::is_group(&id) { "chat_id" } else { "login" }, id))
}

fn text_body(to: &Target, message: &Message) -> Result<Map<String, Value>, Error> {
    let (field, recipient) = recipient(to)?;
    let mut body = Map::new();
    body.insert(field.into(), recipient.into());
    body.insert("text".into(), render::text(&message.text)?.into());
    body.insert("disable_web_page_preview".into(), true.into());
    body.extend(to.thread.map(|thread| ("thread_id".into(), thread.into())));
    Ok(body)
}
