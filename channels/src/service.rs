use std::sync::Arc;

use crate::http::{CALL_DEADLINE, Http};
use crate::{Connection, Error, Messenger, telegram, vk, yandex};

/// A messenger that signoff has an adapter for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Service {
    Telegram,
    Vk,
    Yandex,
}

impl Service {
    pub const ALL: [Self; 3] = [Self::Telegram, Self::Vk, Self::Yandex];

    /// The `type` of its entry in the configuration.
    pub fn name(self) -> &'static str {
        match self {
            Self::Telegram => "telegram",
            Self::Vk => "vk",
            Self::Yandex => "yandex",
        }
    }

    /// What stands before the colon in an identity such as `tg:111`.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Telegram => "tg",
            Self::Vk => "vk",
            Self::Yandex => "ym",
        }
    }

    pub fn from_prefix(prefix: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|service| service.prefix() == prefix)
    }

    /// The one spelling of a user or chat id, or `None` if the service has no such id.
    pub fn canonical_id(self, id: &str) -> Option<String> {
        match self {
            Self::Telegram => telegram::id::parse(id).map(|id| id.to_string()),
            Self::Vk => vk::id::parse(id).map(|id| id.to_string()),
            Self::Yandex => yandex::id::canonical(id),
        }
    }

    /// Whether the id names a chat of many people rather than one person.
    pub fn is_group(self, id: &str) -> bool {
        match self {
            Self::Telegram => telegram::id::is_group(id),
            Self::Vk => vk::id::is_group(id),
            Self::Yandex => yandex::id::is_group(id),
        }
    }

    /// The `Date` header of the service's API, by which to check this machine's clock. The token is not sent.
    pub async fn date(self, connection: &Connection) -> Option<String> {
        let own_url = match self {
            Self::Telegram => telegram::api::API_URL,
            Self::Vk => vk::api::API_URL,
            Self::Yandex => yandex::api::API_URL,
        };
        let http = Http::for_bot(connection, own_url).ok()?;
        let reply = http.client.head(http.url.clone()).timeout(CALL_DEADLINE).send().await.ok()?;
        reply.headers().get(reqwest::header::DATE)?.to_str().ok().map(str::to_owned)
    }

    /// Builds the adapter. Nothing is sent until its first call.
    pub fn open(self, connection: Connection) -> Result<Arc<dyn Messenger>, Error> {
        Ok(match self {
            Self::Telegram => Arc::new(telegram::Telegram::new(connection)?),
            Self::Vk => Arc::new(vk::Vk::new(connection)?),
            Self::Yandex => Arc::new(yandex::Yandex::new(connection)?),
        })
    }
}
