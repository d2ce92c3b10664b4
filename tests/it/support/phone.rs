use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;
use signoff::time::Clock;
use signoff_channels::Service;
use signoff_channels::sim::{SimMessage, Simulator};

use super::PATIENCE;

/// A simulated messenger with one bot in it.
pub struct Bot(Simulator);

/// One chat, as one person in it uses it.
#[derive(Clone)]
pub struct Chat<'a> {
    pub bot: &'a Bot,
    pub id: String,
    pub user: String,
}

impl Deref for Bot {
    type Target = Simulator;
    fn deref(&self) -> &Simulator {
        &self.0
    }
}

impl Bot {
    pub async fn start(service: Service) -> Self {
        Self(Simulator::start(service).await)
    }

    pub async fn on_clock(service: Service, clock: &Clock) -> Self {
        let clock = clock.clone();
        Self(Simulator::start_with_clock(service, Arc::new(move || clock.now().0)).await)
    }

    pub fn variable(&self) -> String {
        format!("{}_TOKEN", self.service().prefix().to_uppercase())
    }

    /// An item of `operator_notify`, for a chat or for none, with any more keys in YAML's flow style.
    pub fn entry(&self, chat: Option<&Chat>, more: &str) -> String {
        let key = match chat {
            _ if self.service() == Service::Vk => "peer_id",
            Some(chat) if self.service() == Service::Yandex && chat.id == chat.user => "login",
            _ => "chat_id",
        };
        let chat = chat.map(|chat| format!("{key}: \"{}\", ", chat.id)).unwrap_or_default();
        let (service, variable, url) = (self.service().name(), self.variable(), self.api_url());
        format!("{{ type: {service}, token_env: {variable}, api_url: \"{url}\", {chat}{more} }}")
    }

    /// Person `n` alone with the bot.
    pub fn private(&self, n: u32) -> Chat<'_> {
        Chat { bot: self, id: self.user(n), user: self.user(n) }
    }

    /// Person `n` in the simulator's first group.
    pub fn in_group(&self, n: u32) -> Chat<'_> {
        Chat { bot: self, id: self.group(), user: self.user(n) }
    }
}

impl Chat<'_> {
    /// The person's identity.
    pub fn who(&self) -> String {
        format!("{}:{}", self.bot.service().prefix(), self.user)
    }

    pub fn say(&self, text: &str) -> i64 {
        self.bot.say(&self.id, &self.user, text)
    }

    pub fn reply(&self, to: &SimMessage, text: &str) -> i64 {
        self.bot.reply(&self.id, &self.user, to.id, text)
    }

    pub fn approve(&self, card: &SimMessage) {
        self.bot.tap_data(&self.id, &self.user, card.id, &card.buttons[0].data);
    }

    pub fn deny(&self, card: &SimMessage) {
        self.bot.tap_data(&self.id, &self.user, card.id, &card.buttons[1].data);
    }

    pub fn received(&self) -> Vec<SimMessage> {
        self.bot.bot_messages(&self.id)
    }

    /// Waits for the bot's first message that passes the test.
    pub async fn sees(&self, what: &str, test: impl Fn(&SimMessage) -> bool) -> SimMessage {
        let found = || self.received().into_iter().find(&test);
        let waited = tokio::time::timeout(PATIENCE, self.bot.wait_for(|_| found().is_some())).await;
        waited.unwrap_or_else(|_| panic!("{} never got {what}: {:#?}", self.id, self.received()));
        found().unwrap()
    }

    /// Waits for the approval's open card.
    pub async fn card(&self, approval: &Value) -> SimMessage {
        let id = approval["request_id"].as_str().unwrap();
        self.sees("the card", |message| message.buttons.iter().any(|button| button.data.contains(id))).await
    }

    /// Waits for this card to lose its buttons.
    pub async fn closed(&self, card: &SimMessage) -> SimMessage {
        self.sees("the closed card", |message| message.id == card.id && message.buttons.is_empty()).await
    }

    /// Waits for the bot's reply to the message with this id.
    pub async fn answer_to(&self, message_id: i64) -> SimMessage {
        self.sees("an answer", |message| message.reply_to == Some(message_id)).await
    }
}
