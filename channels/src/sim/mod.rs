//! A simulator of each messenger and a webhook receiver, speaking real HTTP on a loopback port.
//!
//! A [`Simulator`] plays both the service and the people in it. Any valid user id is a reachable person; groups
//! exist once they are added. What all services share is in `world`, and each one's wire format in a folder of its own.

mod chat;
mod control;
mod exchange;
mod links;
mod people;
mod queue;
mod receiver;
mod server;
mod telegram;
mod vk;
mod world;
mod yandex;

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use tokio::sync::watch;

use crate::{Connection, Service};
pub use chat::{GroupKind, SimButton, SimFile, SimMessage};
pub use control::{Call, Fault, Quirk, VkPollFailure};
pub use people::{Disguise, NoSuchButton};
pub use receiver::{Received, WebhookReceiver};
use server::{Server, Shared};
use world::World;

/// The time in milliseconds since the Unix epoch.
pub type Clock = Arc<dyn Fn() -> i64 + Send + Sync>;

/// One bot's view of one messenger. Dropping it stops the server.
pub struct Simulator {
    world: Arc<Shared<World>>,
    server: Server,
    group: String,
}

impl Simulator {
    pub async fn start(service: Service) -> Self {
        let now = || SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64);
        Self::start_with_clock(service, Arc::new(now)).await
    }

    /// The clock dates messages, and drives rate limits and expiry. Long polls wait in real time.
    pub async fn start_with_clock(service: Service, clock: Clock) -> Self {
        let mut world = World::new(service, clock);
        let group = world.add_group(None, GroupKind::Plain);
        let world = Arc::new(Shared::new(world));
        let served = Arc::clone(&world);
        let server = Server::start(move |request| exchange::serve(Arc::clone(&served), request)).await;
        world.lock().url = server.url.clone();
        Self { world, server, group }
    }

    pub fn service(&self) -> Service {
        self.world.lock().service
    }

    pub fn api_url(&self) -> String {
        self.server.url.clone()
    }

    pub fn token(&self) -> String {
        self.world.lock().token()
    }

    pub fn connection(&self) -> Connection {
        Connection { token: self.token().into(), api_url: Some(self.api_url()), proxy: None }
    }

    /// What a person types to mention the bot.
    pub fn mention(&self) -> String {
        self.world.lock().mention()
    }

    /// The id of the `n`th person, which is also the id of their private chat.
    pub fn user(&self, n: u32) -> String {
        self.world.lock().dialect.user(n)
    }

    /// A plain group that has the bot in it from the start.
    pub fn group(&self) -> String {
        self.group.clone()
    }

    pub fn add_group(&self, kind: GroupKind) -> String {
        self.world.change(|world| world.add_group(None, kind))
    }

    pub fn add_group_with_id(&self, id: &str, kind: GroupKind) {
        self.world.change(|world| world.add_group(Some(id), kind));
    }

    /// Opens a topic in a Telegram forum and returns its thread id.
    pub fn add_topic(&self, forum: &str) -> i64 {
        self.world.change(|world| {
            let topic = world.next_message_id(forum);
            world.chat_mut(forum).topics.push(topic);
            topic
        })
    }

    /// Everything in the chat, oldest first, as it looks now.
    pub fn messages(&self, chat: &str) -> Vec<SimMessage> {
        self.world.lock().chats.get(chat).map(|chat| chat.messages.clone()).unwrap_or_default()
    }

    pub fn bot_messages(&self, chat: &str) -> Vec<SimMessage> {
        self.messages(chat).into_iter().filter(|message| message.from_bot).collect()
    }

    /// What the bot answered to this person's taps, oldest first.
    pub fn toasts(&self, user: &str) -> Vec<String> {
        self.world.lock().toasts.get(user).cloned().unwrap_or_default()
    }

    /// How many updates no poll has moved past yet.
    pub fn unconfirmed(&self) -> usize {
        self.world.lock().queue.unconfirmed()
    }

    /// Returns once the condition holds, checking it after every change and every call. Has no deadline.
    pub async fn wait_for(&self, mut condition: impl FnMut(&Self) -> bool) {
        self.world.wait_until(|| condition(self)).await;
    }

    /// Marked as changed whenever [`Self::wait_for`] would check again.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.world.subscribe()
    }
}
