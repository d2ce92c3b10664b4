//! Calls VK's methods and sorts their errors.

use std::collections::BTreeMap;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use crate::http::{CALL_DEADLINE, Http};
use crate::{Connection, Error, payload};

pub(crate) const API_URL: &str = "https://api.vk.ru";
const VERSION: &str = "5.199";

pub(super) const ACCESS_DENIED: i64 = 15;
pub(super) const BAD_PARAMETER: i64 = 100;
pub(super) const BOT_FEATURES_OFF: i64 = 912;
pub(super) const NO_ACCESS_TO_CHAT: i64 = 917;

pub(super) type Params = BTreeMap<&'static str, String>;

#[derive(Debug)]
pub(super) struct Api {
    pub http: Http,
    token: SecretString,
}

pub(super) struct Community {
    pub id: i64,
    pub name: String,
}

/// An error that keeps VK's code, for the callers that can work around one.
pub(super) struct Failure {
    pub code: Option<i64>,
    pub error: Error,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { code: None, error }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl Api {
    pub fn new(connection: &Connection) -> Result<Self, Error> {
        Ok(Self { http: Http::for_bot(connection, API_URL)?, token: connection.token.clone() })
    }

    pub async fn call(&self, method: &str, params: &Params) -> Result<Value, Failure> {
        let mut form = params.clone();
        form.insert("v", VERSION.into());
        let request = self.http.client.post(self.http.url_of(&format!("method/{method}")));
        let mut reply =
            self.http.fetch(request.bearer_auth(self.token.expose_secret()).form(&form), CALL_DEADLINE).await?;
        if let Some(response) = reply.json.get_mut("response") {
            return Ok(response.take());
        }
        match &reply.json["error"] {
            error if error["error_code"].is_number() => Err(self.refusal(error)),
            _ => Err(self.http.foreign_reply(&reply).into()),
        }
    }

    /// Unwraps the list that a send to `peer_ids` returns, where a failed delivery hides in a successful reply.
    pub fn only_peer(&self, mut response: Value) -> Result<Value, Failure> {
        let Some(peer) = response.get_mut(0).map(Value::take) else { return Ok(response) };
        match &peer["error"] {
            Value::Null => Ok(peer),
            error => Err(self.refusal(error)),
        }
    }

    pub async fn community(&self) -> Result<Community, Error> {
        let not_a_community = || Error::Setup("this is not a community's token: create one in «Работа с API»".into());
        let response = match self.call("groups.getById", &Params::new()).await {
            Err(Failure { code: Some(BAD_PARAMETER), .. }) => return Err(not_a_community()),
            response => response?,
        };
        let group = &response.get("groups").unwrap_or(&response)[0];
        let id = payload::integer(&group["id"]).ok_or_else(not_a_community)?;
        Ok(Community { id, name: group["name"].as_str().unwrap_or_default().to_owned() })
    }

    /// An error is an object with one of two sets of field names, or a bare string.
    fn refusal(&self, error: &Value) -> Failure {
        let code = payload::integer(&error["error_code"]).or_else(|| payload::integer(&error["code"]));
        let words = [&error["error_msg"], &error["description"], error].into_iter().find_map(Value::as_str);
        let words = self.http.quote(words.unwrap_or_default());
        let error = match code {
            Some(code) => classify(code, &words),
            None => Error::Permanent(format!("VK did not deliver the message: {words}")),
        };
        Failure { code, error }
    }
}

pub(super) fn long_poll_is_off() -> Error {
    Error::Setup("Long Poll is off: turn it on in the community's «Работа с API» → «Long Poll API»".into())
}

fn classify(code: i64, words: &str) -> Error {
    let said = format!("VK answered {code} \"{words}\"");
    let setup = |remedy: &str| Error::Setup(format!("{said}: {remedy}"));
    let permanent = |remedy: &str| Error::Permanent(format!("{said}: {remedy}"));
    match code {
        1 | 10 | 36 => Error::Temporary(said),
        6 => Error::RateLimited(Duration::from_secs(1)),
        9 => Error::RateLimited(Duration::from_secs(60)),
        14 | 29 => setup("VK has limited this token for a while; check that no other program uses it"),
        5 | 27 => setup("create a new community token in «Работа с API»"),
        7 | ACCESS_DENIED | 203 => {
            setup("the token needs the rights «управление сообществом» and «сообщения сообщества»")
        }
        BAD_PARAMETER if words.contains("longpoll") => long_poll_is_off(),
        BOT_FEATURES_OFF => setup("turn on «Возможности ботов» in «Сообщения» → «Настройки для бота»"),
        915 | 916 => setup("turn on «Сообщения сообщества» in the community's settings"),
        909 | 920 | 949 => Error::NotEditable,
        900..=902 => permanent("the person must write to the community first, or allow its messages"),
        NO_ACCESS_TO_CHAT | 922 | 927 => permanent("add the community to the chat, and check peer_id"),
        _ => Error::Permanent(said),
    }
}
