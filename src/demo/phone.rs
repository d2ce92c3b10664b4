//! One approver's private chat with the bot, in a simulated messenger.

use serde::Serialize;
use serde_json::json;
use signoff_channels::Service;
use signoff_channels::sim::{SimMessage, Simulator};

const MESSAGES_SHOWN: usize = 20;

pub struct Phone {
    pub service: Service,
    pub simulator: Simulator,
    pub owner: String,
    /// The owner's id, which is also the chat's.
    pub user: String,
}

#[derive(Serialize)]
pub struct Screen {
    service: &'static str,
    messages: Vec<Bubble>,
    /// What the bot has answered to taps.
    toasts: Vec<String>,
}

#[derive(Serialize)]
struct Bubble {
    id: i64,
    from_bot: bool,
    text: String,
    buttons: Vec<String>,
}

impl Phone {
    pub async fn start(service: Service, owner: &str) -> Self {
        let simulator = Simulator::start(service).await;
        let user = simulator.user(1);
        simulator.set_name(&user, owner);
        Self { service, simulator, owner: owner.to_owned(), user }
    }

    /// Its item of `operator_notify`. The variable that holds the bot's token has the service's name.
    pub fn config_entry(&self) -> String {
        let chat_key = crate::config::chat_key(self.service, &self.user);
        let name = self.service.name();
        json!({"type": name, "token_env": name, "api_url": self.simulator.api_url(), chat_key: self.user}).to_string()
    }

    pub fn screen(&self) -> Screen {
        let mut messages = self.simulator.messages(&self.user);
        let latest = messages.drain(messages.len().saturating_sub(MESSAGES_SHOWN)..);
        let toasts = self.simulator.toasts(&self.user);
        Screen { service: self.service.name(), messages: latest.map(Bubble::from).collect(), toasts }
    }
}

impl From<SimMessage> for Bubble {
    fn from(message: SimMessage) -> Self {
        let buttons = message.buttons.into_iter().map(|button| button.label).collect();
        let text = message.file.map_or(message.text, |file| format!("📎 {}", file.name));
        Self { id: message.id, from_bot: message.from_bot, text, buttons }
    }
}
