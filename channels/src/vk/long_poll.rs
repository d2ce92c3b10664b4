//! Bots Long Poll: the settings it needs, its key, and the ways in which it fails.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::api::{self, Api, Params};
use super::updates;
use crate::http::{self, Http};
use crate::{Batch, Error, payload};

const LONGEST_WAIT_SECS: u32 = 90;
/// VK does not say what a wait of zero means. If it meant the default, such a poll would outlast its deadline.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
/// Callback buttons and today's shape of events came with this version.
const OLDEST_VERSION: (u32, u32) = (5, 103);
const NEEDED_EVENTS: [(&str, &str); 2] =
    [("message_new", "Входящее сообщение"), ("message_event", "Действие с сообщением")];

const HISTORY_LOST: i64 = 1;
const KEY_EXPIRED: i64 = 2;
const SESSION_LOST: i64 = 3;

#[derive(Debug)]
pub(super) struct LongPoll {
    proxy: Option<SecretString>,
    /// Kept across network errors, because VK bans a token that asks for keys too often.
    session: Mutex<Option<Arc<Session>>>,
}

#[derive(Debug)]
struct Session {
    community: i64,
    server: Http,
    key: SecretString,
    /// Where events stood when the key was issued.
    start: String,
}

impl LongPoll {
    pub fn new(proxy: Option<SecretString>) -> Self {
        Self { proxy, session: Mutex::default() }
    }

    pub async fn check(&self, api: &Api, community: i64) -> Result<(), Error> {
        check_settings(&api.call("groups.getLongPollSettings", &group_params(community)).await?)?;
        if self.session().is_none() {
            self.renew(api, community).await?;
        }
        Ok(())
    }

    pub async fn read(&self, api: &Api, position: Option<&str>, wait: Duration) -> Result<Batch, Error> {
        let known = self.session().clone();
        let mut session = match known {
            Some(session) => session,
            None => self.renew(api, api.community().await?.id).await?,
        };
        let ts = position.filter(|position| !position.is_empty()).unwrap_or(&session.start).to_owned();
        let mut reply = session.ask(&ts, wait).await?;
        if payload::integer(&reply["failed"]) == Some(KEY_EXPIRED) {
            // The new key comes with a new ts. Taking it would skip whatever arrived meanwhile.
            session = self.renew(api, session.community).await?;
            reply = session.ask(&ts, wait).await?;
        }
        let next = || ts_of(&reply).ok_or_else(|| session.server.unreadable("no ts"));
        let after_loss = |position| Batch { position, lost: true, more: true, updates: Vec::new() };
        match payload::integer(&reply["failed"]) {
            None => {
                let events = reply["updates"].as_array().into_iter().flatten();
                let updates = events.filter_map(|event| updates::read(event, session.community)).collect();
                Ok(Batch { updates, position: next()?, lost: false, more: false })
            }
            Some(HISTORY_LOST) => Ok(after_loss(next()?)),
            Some(SESSION_LOST) => Ok(after_loss(self.renew(api, session.community).await?.start.clone())),
            Some(code) => {
                *self.session() = None;
                Err(Error::Temporary(format!("VK's Long Poll server failed with code {code}")))
            }
        }
    }

    async fn renew(&self, api: &Api, community: i64) -> Result<Arc<Session>, Error> {
        let issued = api.call("groups.getLongPollServer", &group_params(community)).await?;
        let (Some(server), Some(key), Some(start)) =
            (issued["server"].as_str(), issued["key"].as_str(), ts_of(&issued))
        else {
            return Err(api.http.unreadable("no Long Poll server"));
        };
        let server = Http::new(server, self.proxy.as_ref()).map_err(|_| api.http.unreadable("a bad Long Poll URL"))?;
        let session = Arc::new(Session { community, server: server.hiding(key), key: key.into(), start });
        *self.session() = Some(Arc::clone(&session));
        Ok(session)
    }

    fn session(&self) -> MutexGuard<'_, Option<Arc<Session>>> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Session {
    async fn ask(&self, ts: &str, wait: Duration) -> Result<Value, Error> {
        let (wait_secs, deadline) = http::poll_timing(wait.max(SHORTEST_WAIT), LONGEST_WAIT_SECS);
        let query =
            [("act", "a_check"), ("key", self.key.expose_secret()), ("ts", ts), ("wait", &wait_secs.to_string())];
        let reply = self.server.fetch(self.server.client.get(self.server.url.clone()).query(&query), deadline).await?;
        if reply.json["updates"].is_array() || payload::integer(&reply.json["failed"]).is_some() {
            Ok(reply.json)
        } else {
            Err(self.server.foreign_reply(&reply))
        }
    }
}

fn group_params(community: i64) -> Params {
    Params::from([("group_id", community.to_string())])
}

fn ts_of(reply: &Value) -> Option<String> {
    match &reply["ts"] {
        Value::String(ts) => Some(ts.clone()),
        Value::Number(ts) => Some(ts.to_string()),
        _ => None,
    }
}

/// A setting that VK does not report is taken to be right.
fn check_settings(settings: &Value) -> Result<(), Error> {
    let is_off = |flag: &Value| flag.as_bool() == Some(false) || payload::integer(flag) == Some(0);
    if is_off(&settings["is_enabled"]) {
        return Err(api::long_poll_is_off());
    }
    let missing: Vec<_> = (NEEDED_EVENTS.iter())
        .filter(|(event, _)| is_off(&settings["events"][event]))
        .map(|(event, label)| format!("«{label}» ({event})"))
        .collect();
    if !missing.is_empty() {
        let missing = missing.join(" and ");
        return Err(Error::Setup(format!("turn on {missing} in the community's «Long Poll API» → «Типы событий»")));
    }
    match settings["api_version"].as_str().and_then(parse_version) {
        Some(version @ (major, minor)) if version < OLDEST_VERSION => Err(Error::Setup(format!(
            "the community's Long Poll API version is {major}.{minor}: choose 5.199 in «Long Poll API»"
        ))),
        _ => Ok(()),
    }
}

fn parse_version(version: &str) -> Option<(u32, u32)> {
    let (major, minor) = version.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}
