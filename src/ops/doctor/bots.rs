//! Whether each bot connects, and whether those who are to get cards can be written to. Nothing here polls.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};
use signoff_channels::{Bot, Connection, Error, Message, Messenger, Service, Target};

use super::{Check, Records, people};
use crate::approval::{Call, Identity};
use crate::card::Note;
use crate::config::{ChannelKind, Config};
use crate::kernel::Settings;
use crate::time::{Clock, MINUTE};

pub(super) struct Probe<'a> {
    pub channel: &'a str,
    proxied: bool,
    connected: Result<(Arc<dyn Messenger>, Bot), Error>,
    /// How far this machine's clock is ahead of the service's.
    pub clock_ahead: Option<SignedDuration>,
}

impl Probe<'_> {
    /// `None` if the bot did not connect.
    pub fn messenger(&self) -> Option<&dyn Messenger> {
        self.connected.as_ref().ok().map(|(messenger, _)| &**messenger)
    }
}

pub(super) async fn connect_all(config: &Config) -> Vec<Probe<'_>> {
    let probes = config.channels.iter().filter_map(|channel| match &channel.kind {
        ChannelKind::Messenger { service, connection } => Some(probe(&channel.name, *service, connection)),
        ChannelKind::Webhook { .. } => None,
    });
    join_all(probes).await
}

async fn probe<'a>(channel: &'a str, service: Service, connection: &Connection) -> Probe<'a> {
    let connect = async {
        let messenger = service.open(connection.clone())?;
        messenger.connect().await.map(|bot| (messenger, bot))
    };
    let compare_clocks = async {
        let theirs = jiff::fmt::rfc2822::parse(&service.date(connection).await?).ok()?;
        Some(Timestamp::now().duration_since(theirs.timestamp()))
    };
    let (connected, clock_ahead) = tokio::join!(connect, compare_clocks);
    Probe { channel, proxied: connection.proxy.is_some(), connected, clock_ahead }
}

pub(super) fn health(config: &Config, bots: &[Probe], records: &Records) -> Vec<Check> {
    let check = |name: &str| {
        let known = records.health.get(name);
        let error = known.and_then(|health| health.error.as_ref());
        let Some(Probe { connected, proxied, .. }) = bots.iter().find(|bot| bot.channel == name) else {
            return match (known, error) {
                (_, Some(error)) => {
                    Check::fail(name, format_args!("the last post failed: {error}; check the receiver"))
                }
                (Some(_), None) => Check::ok(name, "the last post arrived"),
                (None, _) => Check::warn(name, "nothing has been posted yet; `signoff ask` makes a request to post"),
            };
        };
        let is_watched = known.is_some_and(|health| Clock::default().now().since(health.checked_at) < MINUTE);
        match (connected, error.filter(|_| is_watched)) {
            (Err(Error::Temporary(error)), _) if *proxied => {
                Check::fail(name, format_args!("{error}; check the proxy that proxy_env names"))
            }
            (Err(Error::Temporary(error)), _) => {
                Check::fail(name, format_args!("{error}; check the network, and set proxy_env if it is blocked"))
            }
            (Err(error), _) => Check::fail(name, error),
            // Some faults, such as a second reader, show only to a poll.
            (Ok(_), Some(error)) => Check::fail(name, format_args!("the daemon cannot read it: {error}")),
            (Ok((_, bot)), None) if is_watched => Check::ok(name, format_args!("{}, read by the daemon", bot.name)),
            (Ok((_, bot)), None) => Check::ok(name, format_args!("{}; no daemon is reading it now", bot.name)),
        }
    };
    config.channels.iter().map(|channel| check(&channel.name)).collect()
}

pub(super) async fn reach(config: &Config, bots: &[Probe<'_>], records: &Records, send_test: bool) -> Vec<Check> {
    let (staff, directory) = (&config.staff, &records.directory);
    let chats = staff.posts.iter().filter_map(|post| {
        Some((directory.current_chat(post.chat.as_ref()?), post.thread, Some(post.channel.as_str())))
    });
    let members = people::members(config, directory).filter(|member| member.service().is_some());
    let members = members.map(|member| (member, None, staff.bot_for(member, &Call::default())));
    let test = Settings::cards(config).ok().filter(|_| send_test).map(|cards| cards.note(&Note::Test, None));

    let mut checks = Vec::new();
    for (to, thread, channel) in chats.chain(members).collect::<BTreeSet<_>>() {
        let bot = bots.iter().find(|bot| Some(bot.channel) == channel).map(Probe::messenger);
        checks.extend(match (bot, &test) {
            (None, _) => Some(Check::fail(to, "no bot can write there; add one for that messenger to operator_notify")),
            (Some(Some(messenger)), Some(text)) => {
                Some(send(messenger, to, thread, Message { text: text.clone(), ..Message::default() }).await)
            }
            _ => records.unreached.get(to.as_str()).map(|error| {
                Check::fail(to, format_args!("its last card failed: {error}; once fixed, confirm with --send-test"))
            }),
        });
    }
    if checks.is_empty() && !bots.is_empty() && !send_test {
        checks.push(Check::ok("recipients", "no card is known to have failed; --send-test writes to each of them"));
    }
    checks
}

async fn send(messenger: &dyn Messenger, to: &Identity, thread: Option<i64>, message: Message) -> Check {
    // One after another, and slowly enough for the bot's limit.
    let pause = messenger.limits().bot.iter().map(|rate| rate.window / rate.count as u32).max();
    tokio::time::sleep(pause.unwrap_or_default()).await;
    match messenger.send(&Target { chat: to.id().into(), thread }, &message).await {
        Ok(_) => Check::ok(to, "the test message arrived"),
        Err(error) => Check::fail(to, format_args!("the test message failed: {error}")),
    }
}
