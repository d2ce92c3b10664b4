//! Calls Yandex's methods and sorts their errors. Which status goes with which error is not documented.

use std::time::Duration;

use reqwest::RequestBuilder;
use reqwest::header::AUTHORIZATION;
use reqwest::multipart::Form;
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde_json::Value;

use crate::http::{CALL_DEADLINE, Http, Reply, UPLOAD_DEADLINE};
use crate::{Connection, Error};

pub(crate) const API_URL: &str = "https://botapi.messenger.yandex.net";

/// A part of a description, and what the operator should do about it.
const REMEDIES: [(&str, &str); 3] = [
    ("user not found", "check the login; the bot can write only to employees of its own organisation"),
    ("not a member", "add the bot to the chat, and check chat_id"),
    ("privacy", "the person must write to the bot first, or change their privacy settings"),
];

#[derive(Debug)]
pub(super) struct Api {
    pub http: Http,
    token: SecretString,
}

#[derive(Debug, Clone)]
pub(super) struct Me {
    pub id: String,
    pub login: String,
    pub name: String,
    pub has_webhook: bool,
}

pub(super) struct Failure {
    pub fault: Fault,
    pub error: Error,
}

/// What a caller may be able to work around.
#[derive(PartialEq)]
pub(super) enum Fault {
    BadRequest,
    Duplicate,
    /// Either the token or this one recipient.
    Forbidden,
    Other,
}

impl Failure {
    /// For calls that have no recipient to blame.
    pub fn blame_the_bot(self) -> Error {
        match self.error {
            Error::Permanent(said) => Error::Setup(format!("{said}: check the token, and api_url if it is set")),
            error => error,
        }
    }
}

impl Api {
    pub fn new(connection: &Connection) -> Result<Self, Error> {
        Ok(Self { http: Http::for_bot(connection, API_URL)?, token: connection.token.clone() })
    }

    pub async fn me(&self) -> Result<Me, Error> {
        let request = self.http.client.get(self.http.url_of("bot/v1/self/get"));
        let me = self.call(request, CALL_DEADLINE).await.map_err(Failure::blame_the_bot)?;
        let field = |name: &str| me[name].as_str().filter(|value| !value.is_empty()).map(str::to_owned);
        let (id, login) = field("id").zip(field("login")).ok_or_else(|| self.http.unreadable("no bot id"))?;
        let name = field("display_name").unwrap_or_else(|| login.clone());
        Ok(Me { id, login, name, has_webhook: field("webhook_url").is_some() })
    }

    pub async fn post(&self, method: &str, body: &(impl Serialize + Sync)) -> Result<Value, Failure> {
        self.call(self.messages(method).json(body), CALL_DEADLINE).await
    }

    pub async fn upload(&self, form: Form) -> Result<Value, Failure> {
        self.call(self.messages("sendFile").multipart(form), UPLOAD_DEADLINE).await
    }

    /// Tells a revoked token from a closed recipient by asking who we are.
    pub async fn blame(&self, failure: Failure) -> Error {
        match failure.fault {
            Fault::Forbidden => self.me().await.err().unwrap_or(failure.error),
            _ => failure.error,
        }
    }

    fn messages(&self, method: &str) -> RequestBuilder {
        self.http.client.post(self.http.url_of(&format!("bot/v1/messages/{method}/")))
    }

    async fn call(&self, request: RequestBuilder, deadline: Duration) -> Result<Value, Failure> {
        let request = request.header(AUTHORIZATION, format!("OAuth {}", self.token.expose_secret()));
        let reply = self.http.fetch(request, deadline).await.map_err(|error| Failure { fault: Fault::Other, error })?;
        if reply.status.is_success() && reply.json["ok"] == true { Ok(reply.json) } else { Err(self.refusal(&reply)) }
    }

    fn refusal(&self, reply: &Reply) -> Failure {
        let status = reply.status.as_u16();
        let description = match &reply.json["description"] {
            Value::String(words) => self.http.quote(words),
            Value::Null => String::new(),
            faults_by_field => self.http.quote(&faults_by_field.to_string()),
        };
        let said = format!("Yandex answered {status} \"{description}\"");
        let description = description.to_lowercase();
        let remedy = REMEDIES.iter().find(|(symptom, _)| description.contains(symptom));
        let (fault, error) = match (status, remedy) {
            (401, _) => (Fault::Other, Error::Setup(format!("{said}: copy the token again from admin.yandex.ru"))),
            _ if reply.json["ok"] != false => (Fault::Other, self.http.foreign_reply(reply)),
            (429, _) => (Fault::Other, reply.rate_limited()),
            (408 | 500.., _) => (Fault::Other, Error::Temporary(said)),
            (_, Some((_, remedy))) => (Fault::Other, Error::Permanent(format!("{said}: {remedy}"))),
            _ if status == 409 || description.contains("duplicate") => (Fault::Duplicate, Error::Permanent(said)),
            _ if status == 403 || description.contains("token") => (Fault::Forbidden, Error::Permanent(said)),
            _ => (Fault::BadRequest, Error::Permanent(said)),
        };
        Failure { fault, error }
    }
}
