use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use parking_lot::Mutex;
use signoff_channels::webhook::{Webhook, WebhookConnection};
use signoff_channels::{Messenger, Service};
use tokio::sync::watch;

use super::pacer::Pacer;
use crate::config::{Channel, ChannelKind};

/// The config's channels, ready to be called.
pub type Outlets = HashMap<String, Outlet>;

#[derive(Clone)]
pub enum Outlet {
    Bot(Arc<BotLine>),
    Webhook(Arc<Webhook>),
}

/// One bot, as its receive loop and its senders share it.
pub struct BotLine {
    pub channel: String,
    pub service: Service,
    pub messenger: Arc<dyn Messenger>,
    /// The bot's key in the store, once it has connected and its position is stored.
    pub bot: watch::Sender<Option<String>>,
    /// The chats to which a card is being sent and is not yet on record.
    pub(super) sending: watch::Sender<HashSet<String>>,
    pub(super) pacer: Mutex<Pacer>,
}

impl Outlet {
    /// Makes no call, so a service that is down does not stop the daemon.
    pub fn open(channel: &Channel) -> anyhow::Result<Self> {
        let opened = match channel.kind.clone() {
            ChannelKind::Messenger { service, connection } => service.open(connection).map(|messenger| {
                Self::Bot(Arc::new(BotLine {
                    channel: channel.name.clone(),
                    service,
                    pacer: Mutex::new(Pacer::new(messenger.limits().bot)),
                    messenger,
                    bot: watch::Sender::default(),
                    sending: watch::Sender::default(),
                }))
            }),
            ChannelKind::Webhook { url, token, secret, proxy } => {
                Webhook::new(WebhookConnection { url, token, secret, proxy }).map(|hook| Self::Webhook(Arc::new(hook)))
            }
        };
        opened.with_context(|| format!("channel {}", channel.name))
    }

    pub fn open_all(channels: &[Channel]) -> anyhow::Result<Outlets> {
        channels.iter().map(|channel| Ok((channel.name.clone(), Self::open(channel)?))).collect()
    }
}

impl BotLine {
    /// Gives a card that is on its way to one of these chats a moment to get on record.
    ///
    /// An answer can overtake the service's reply to our send, and would then seem to name no card.
    pub async fn let_cards_land(&self, chats: &[String]) {
        let mut sending = self.sending.subscribe();
        let landed = sending.wait_for(|sending| !chats.iter().any(|chat| sending.contains(chat)));
        drop(tokio::time::timeout(Duration::from_millis(250), landed).await);
    }

    /// Changes whenever a card starts or ends its way out.
    pub fn card_traffic(&self) -> watch::Receiver<HashSet<String>> {
        self.sending.subscribe()
    }
}
