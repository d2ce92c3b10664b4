//! Sends teloxide's typed requests, and takes each reply as plain JSON.
//!
//! teloxide's own reply types drop the text of a message that holds anything newer than they are, such as an
//! objection with a date in it. Their parsers are also a megabyte of code.

use std::fmt;
use std::time::Duration;

use secrecy::ExposeSecret;
use serde::Serialize;
use serde_json::Value;
use teloxide::payloads::{GetMe, SendDocument};
use teloxide::requests::{JsonRequest, MultipartPayload, MultipartRequest, Payload};
use teloxide::types::InputFile;
use teloxide::{ApiError, RequestError};

use super::errors;
use crate::http::{CALL_DEADLINE, Http, UPLOAD_DEADLINE};
use crate::{Connection, Error};

pub(crate) const API_URL: &str = "https://api.telegram.org";

pub(super) struct Api {
    pub http: Http,
    bot: teloxide::Bot,
}

#[derive(Debug)]
pub(super) struct Me {
    pub id: u64,
    pub username: String,
    /// Privacy mode is off.
    pub reads_groups: bool,
}

impl Api {
    pub fn new(connection: &Connection) -> Result<Self, Error> {
        let http = Http::for_bot(connection, API_URL)?;
        let bot = teloxide::Bot::with_client(connection.token.expose_secret(), http.client.clone());
        Ok(Self { bot: bot.set_api_url(http.url.clone()), http })
    }

    pub async fn me(&self) -> Result<Me, Error> {
        let me = self.call(GetMe::new(), CALL_DEADLINE).await?;
        Ok(Me {
            id: me["id"].as_u64().ok_or_else(|| self.http.unreadable("no bot id"))?,
            username: me["username"].as_str().unwrap_or_default().to_owned(),
            reads_groups: me["can_read_all_group_messages"] == true,
        })
    }

    pub async fn call<P>(&self, payload: P, deadline: Duration) -> Result<Value, Error>
    where
        P: Payload + Serialize + 'static,
    {
        self.judge(self.http.within(deadline, JsonRequest::new(self.bot.clone(), JsonReply(payload))).await?)
    }

    pub async fn upload(&self, payload: SendDocument) -> Result<Value, Error> {
        let request = MultipartRequest::new(self.bot.clone(), JsonReply(payload));
        self.judge(self.http.within(UPLOAD_DEADLINE, request).await?)
    }

    fn judge(&self, reply: Result<Value, RequestError>) -> Result<Value, Error> {
        match reply {
            Err(RequestError::Api(ApiError::MessageNotModified)) => Ok(Value::Null),
            reply => reply.map_err(|error| errors::classify(&self.http, error)),
        }
    }
}

impl fmt::Debug for Api {
    /// Leaves out teloxide's `Bot`, which prints its token.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.http.fmt(f)
    }
}

/// The same request, with its reply left as JSON.
#[derive(Serialize)]
#[serde(transparent)]
struct JsonReply<P>(P);

impl<P: Payload> Payload for JsonReply<P> {
    type Output = Value;
    const NAME: &'static str = P::NAME;
}

impl<P: MultipartPayload> MultipartPayload for JsonReply<P> {
    fn copy_files(&self, into: &mut dyn FnMut(InputFile)) {
        self.0.copy_files(into);
    }

    fn move_files(&mut self, into: &mut dyn FnMut(InputFile)) {
        self.0.move_files(into);
    }
}
