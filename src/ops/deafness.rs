//! Tells the operators, through the other bots, when one cannot be read and when it can again.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use crate::approval::{Audience, READ_GAP};
use crate::card::Note;
use crate::config::{ChannelKind, Config};
use crate::kernel::{Address, Desk, Kernel, Result};
use crate::store::{self, Db, Lane};
use crate::time::Time;

/// The channels that the operators were told are down. Stored, so that a restart repeats no alarm.
const REPORTED: &str = "deaf_channels";
/// A shorter outage loses no answer, and is not worth a message.
const TOLERATED: Duration = READ_GAP;

pub(super) async fn report_changes(kernel: &Kernel, watching_since: Time) -> Result<()> {
    let (settings, now) = (kernel.settings(), kernel.clock().now());
    if kernel.read(move |db| changes(db, &settings.config, watching_since, now)).await?.is_empty() {
        return Ok(());
    }
    let report = kernel.write(move |desk| {
        let (mut reported, now) = (reported(desk.tx)?, desk.tx.now);
        for (channel, error) in changes(desk.tx, &desk.settings.config, watching_since, now)? {
            let note = if let Some(error) = error {
                reported.insert(channel.clone());
                Note::ChannelDown { channel: channel.clone(), error }
            } else {
                reported.remove(&channel);
                Note::ChannelUp { channel: channel.clone() }
            };
            tell_through_others(desk, &channel, &note)?;
        }
        Ok(desk.tx.set_setting(REPORTED, &reported)?)
    });
    report.await
}

fn reported(db: &mut Db) -> store::Result<BTreeSet<String>> {
    Ok(db.setting(REPORTED)?.unwrap_or_default())
}

/// Each bot that has gone deaf, with the cause, or has recovered, since the operators were last told.
fn changes(db: &mut Db, config: &Config, since: Time, now: Time) -> store::Result<Vec<(String, Option<String>)>> {
    let (reported, mut changes) = (reported(db)?, Vec::new());
    for bot in config.channels.iter().filter(|channel| matches!(channel.kind, ChannelKind::Messenger { .. })) {
        // What an earlier run saw may have been fixed since.
        let Some(health) = db.health(&bot.name)?.filter(|health| health.checked_at >= since) else { continue };
        let is_news = match reported.contains(&bot.name) {
            true => health.error.is_none(),
            false => health.error.is_some() && now.since(health.since) >= TOLERATED,
        };
        changes.extend(is_news.then(|| (bot.name.clone(), health.error)));
    }
    Ok(changes)
}

fn tell_through_others(desk: &mut Desk, channel: &str, note: &Note) -> Result<()> {
    let (settings, mut told) = (desk.settings.clone(), HashSet::new());
    for post in settings.config.staff.posts.iter().filter(|post| post.channel != channel) {
        let Some(chat) = &post.chat else { continue };
        let lane = Lane { channel: post.channel.clone(), chat: desk.directory.current_chat(chat).to_string() };
        if told.insert(lane.clone()) {
            let address = Address { lane, thread: post.thread, audience: Audience::Staff, reply_to: None };
            desk.send_note(address, note.clone(), None)?;
        }
    }
    Ok(())
}
