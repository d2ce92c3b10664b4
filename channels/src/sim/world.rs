//! The state that every simulated service has, and the seam to each one's wire format.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Value;

use super::chat::Chat;
use super::control::Traffic;
use super::exchange::{Answer, Request};
use super::queue::Queue;
use super::{Call, Clock, Disguise, GroupKind, Quirk, SimMessage, telegram, vk, yandex};
use crate::{Rate, Service};

pub(super) const BOT_NAME: &str = "Signoff";
pub(super) const BOT_LOGIN: &str = "signoff_bot";
/// Each later bot starts lower.
const FIRST_UPDATE_ID: i64 = 500_000_000;

/// One service's wire format and rules.
pub(super) trait Dialect: Sync {
    fn user(&self, n: u32) -> String;
    fn group(&self, n: usize, kind: GroupKind) -> String;
    fn token(&self, bot: i64) -> String;

    fn mention(&self, _bot: i64) -> String {
        format!("@{BOT_LOGIN}")
    }

    fn message_id_after(&self, last: i64, _now: i64) -> i64 {
        last + 1
    }

    /// What a tap on one of our buttons with this data sends.
    fn payload(&self, data: &str) -> Value;

    /// Queues the update that this act causes, if any.
    fn announce(&self, world: &mut World, act: &Act);

    fn call(&self, request: &Request) -> Call;
    fn answer(&self, world: &mut World, request: &Request) -> Answer;
    fn rate_limited(&self, secs: u32) -> Answer;
    fn server_error(&self) -> Answer;
}

/// Something a person did.
pub(super) enum Act<'a> {
    Wrote { chat: &'a str, message: &'a SimMessage, disguise: Option<Disguise> },
    Tapped { chat: &'a str, user: &'a str, message_id: i64, payload: &'a Value, receipt: &'a str },
}

pub(super) struct World {
    pub service: Service,
    pub dialect: &'static dyn Dialect,
    pub url: String,
    /// Counts from 1, and rises when the bot is swapped.
    pub bot: i64,
    pub chats: HashMap<String, Chat>,
    pub names: HashMap<String, String>,
    pub queue: Queue,
    /// Who tapped and when, by receipt, until the bot answers.
    pub open_taps: HashMap<String, (String, i64)>,
    pub toasts: HashMap<String, Vec<String>>,
    /// The message that a chat and a de-duplication key made.
    pub sent_keys: HashMap<(String, String), i64>,
    pub webhook: Option<String>,
    pub quirks: HashSet<Quirk>,
    pub traffic: Traffic,
    pub enforces_rates: bool,
    pub telegram: telegram::State,
    pub vk: vk::State,
    clock: Clock,
    /// When and where the bot last wrote.
    writes: VecDeque<(i64, String)>,
}

impl World {
    pub fn new(service: Service, clock: Clock) -> Self {
        Self {
            service,
            dialect: match service {
                Service::Telegram => &telegram::Telegram,
                Service::Vk => &vk::Vk,
                Service::Yandex => &yandex::Yandex,
            },
            url: String::new(),
            bot: 1,
            chats: HashMap::new(),
            names: HashMap::new(),
            queue: Queue::starting_at(FIRST_UPDATE_ID),
            open_taps: HashMap::new(),
            toasts: HashMap::new(),
            sent_keys: HashMap::new(),
            webhook: None,
            quirks: HashSet::new(),
            traffic: Traffic::default(),
            enforces_rates: true,
            telegram: telegram::State::default(),
            vk: vk::State::default(),
            clock,
            writes: VecDeque::new(),
        }
    }

    pub fn now(&self) -> i64 {
        (self.clock)()
    }

    pub fn token(&self) -> String {
        self.dialect.token(self.bot)
    }

    pub fn mention(&self) -> String {
        self.dialect.mention(self.bot)
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    pub fn name(&self, user: &str) -> String {
        self.names.get(user).cloned().unwrap_or_else(|| format!("User {user}"))
    }

    pub fn swap_bot(&mut self) {
        self.bot += 1;
        self.queue = Queue::starting_at(FIRST_UPDATE_ID / self.bot);
        (self.webhook, self.telegram, self.vk) = Default::default();
    }

    pub fn add_group(&mut self, id: Option<&str>, kind: GroupKind) -> String {
        let groups = self.chats.keys().filter(|chat| self.service.is_group(chat)).count();
        let id = id.map_or_else(|| self.dialect.group(groups + 1, kind), str::to_owned);
        let chat = self.chat_mut(&id);
        chat.kind = kind;
        // A forum's first id is its General topic.
        chat.last_id = chat.last_id.max((kind == GroupKind::Forum).into());
        id
    }

    pub fn chat_mut(&mut self, id: &str) -> &mut Chat {
        self.chats.entry(id.to_owned()).or_default()
    }

    /// The chat that the bot names, if there is one: any person's, or a group that was added.
    pub fn find_chat(&mut self, id: &str) -> Option<&mut Chat> {
        let is_person = self.service.canonical_id(id).is_some() && !self.service.is_group(id);
        (is_person || self.chats.contains_key(id)).then(|| self.chat_mut(id))
    }

    pub fn message(&self, chat: &str, id: i64) -> Option<&SimMessage> {
        self.chats.get(chat)?.messages.iter().rfind(|message| message.id == id)
    }

    pub fn message_mut(&mut self, chat: &str, id: i64) -> Option<&mut SimMessage> {
        self.chats.get_mut(chat)?.messages.iter_mut().rfind(|message| message.id == id)
    }

    pub fn next_message_id(&mut self, chat: &str) -> i64 {
        let (dialect, now) = (self.dialect, self.now());
        let chat = self.chat_mut(chat);
        chat.last_id = dialect.message_id_after(chat.last_id, now);
        chat.last_id
    }

    /// Gives the message its id and date, and returns it as stored.
    pub fn post(&mut self, chat: &str, draft: SimMessage) -> SimMessage {
        let (id, sent_at) = (self.next_message_id(chat), self.now());
        let message = SimMessage { id, sent_at, from_bot: draft.sender.is_none(), ..draft };
        self.chat_mut(chat).messages.push(message.clone());
        message
    }

    /// Counts one write by the bot, or says for how many seconds it must wait.
    pub fn spend(&mut self, chat: &str, per_chat: &[Rate], per_bot: Rate) -> Result<(), u32> {
        const LONGEST_WINDOW_MS: i64 = 60_000;
        if !self.enforces_rates {
            return Ok(());
        }
        let now = self.now();
        self.writes.retain(|(at, _)| now - at < LONGEST_WINDOW_MS);
        let wait_ms = |rate: &Rate, only: Option<&str>| {
            let mut newest_first = self.writes.iter().rev().filter(|(_, to)| only.is_none_or(|chat| chat == to));
            newest_first.nth(rate.count - 1).map_or(0, |(at, _)| at + rate.window.as_millis() as i64 - now)
        };
        let wait_ms = per_chat.iter().map(|rate| wait_ms(rate, Some(chat))).fold(wait_ms(&per_bot, None), i64::max);
        if wait_ms > 0 {
            self.traffic.rate_limited += 1;
            return Err((wait_ms as u32).div_ceil(1000));
        }
        self.writes.push_back((now, chat.to_owned()));
        Ok(())
    }

    /// Answers a tap once, within `deadline_ms` of it.
    pub fn toast(&mut self, receipt: &str, text: &str, deadline_ms: i64) -> bool {
        let now = self.now();
        let Some((user, _)) = self.open_taps.remove(receipt).filter(|(_, at)| now - at <= deadline_ms) else {
            return false;
        };
        self.toasts.entry(user).or_default().push(text.to_owned());
        true
    }
}
