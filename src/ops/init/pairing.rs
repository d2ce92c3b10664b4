//! Learns a chat's id from a code that the user writes there.

use std::time::Duration;

use anyhow::Context;
use signoff_channels::{Bot, ChatKind, Error, Event, Incoming, Messenger, Service};

use crate::approval::Identity;
use crate::time::SECOND;

const LONG_POLL: Duration = Duration::from_secs(20);

/// Where the cards will go.
pub(super) struct Chat {
    pub id: Identity,
    pub thread: Option<i64>,
    /// Set in a chat that anyone can join, where being present gives no right to decide.
    pub only_member: Option<Identity>,
}

impl Chat {
    pub fn named(service: Service, typed: &str) -> anyhow::Result<Self> {
        let id = service.canonical_id(typed.trim().trim_start_matches(&format!("{}:", service.prefix())));
        let id =
            id.with_context(|| format!("--chat is not a {} id; leave it out to pair by a code", service.name()))?;
        Ok(Self { id: Identity::in_messenger(service, &id), thread: None, only_member: None })
    }
}

pub(super) async fn pair(
    service: Service,
    messenger: &dyn Messenger,
    bot: &Bot,
    patience: Duration,
) -> anyhow::Result<Chat> {
    let code = rand::random_range(10_000_000..100_000_000).to_string();
    // In a group, a bot gets only what is addressed to it.
    let in_group = match service {
        Service::Telegram => format!("/start{} {code}", bot.name),
        Service::Vk => format!("@club{} {code}", bot.id),
        Service::Yandex => code.clone(),
    };
    println!("\nWrite this code to {}: {code}", bot.name);
    println!("For cards in a group, add the bot to it and write there: {in_group}\n");

    let heard = tokio::time::timeout(patience, listen(messenger, &code)).await;
    let Incoming { place, sender, .. } =
        heard.ok().context("the code did not arrive in time; nothing was written")??;
    let (id, sender) = (Identity::in_messenger(service, &place.chat), Identity::in_messenger(service, &sender.id));
    match place.kind {
        ChatKind::Private => println!("Paired with {sender}."),
        ChatKind::Group => println!("Paired with the group {id}. Everyone in it can decide, unless you set `members`."),
        ChatKind::Public => println!("Paired with {id}. Anyone can join it, so only {sender} decides: see `members`."),
    }
    Ok(Chat { id, thread: place.thread, only_member: (place.kind == ChatKind::Public).then_some(sender) })
}

async fn listen(messenger: &dyn Messenger, code: &str) -> Result<Incoming, Error> {
    let mut position = None;
    loop {
        let pause = match messenger.poll(position.as_deref(), LONG_POLL).await {
            Ok(batch) => {
                let mut messages = batch.updates.into_iter().filter_map(|update| match update.event {
                    Event::Message(message) => Some(message),
                    _ => None,
                });
                let has_code = |text: &str| text.split(|c: char| !c.is_ascii_digit()).any(|number| number == code);
                if let Some(message) = messages.find(|message| has_code(&message.text)) {
                    // Lets the service erase the code, which the daemon would otherwise take for an answer.
                    drop(messenger.poll(Some(&batch.position), Duration::ZERO).await);
                    return Ok(message);
                }
                position = Some(batch.position);
                if messenger.limits().long_poll || batch.more { Duration::ZERO } else { SECOND / 2 }
            }
            Err(Error::RateLimited(pause)) => pause,
            Err(Error::Temporary(error)) => {
                println!("Still trying: {error}");
                SECOND * 2
            }
            Err(error) => return Err(error),
        };
        tokio::time::sleep(pause).await;
    }
}
