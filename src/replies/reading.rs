//! What a poll leaves on record: the updates that it brought, and how well the bot could hear.

use std::time::Duration;

use signoff_channels::{Batch, Event, Tap};

use super::speaker::Speaker;
use super::tap::Toast;
use crate::approval::{Identity, READ_GAP};
use crate::delivery::BotLine;
use crate::kernel::{Desk, Error, Result};
use crate::store::Reading;
use crate::time::Time;

pub(super) struct Taken {
    pub toasts: Vec<(Tap, Toast)>,
    /// A deadline waits for this poll to be vouched for.
    pub is_awaited: bool,
}

/// An update's key, what it caused and the new position go to disk together.
pub(super) fn take_in(desk: &mut Desk, line: &BotLine, bot: &str, batch: Batch, started: Time) -> Result<Taken> {
    // First, so that a deadline applied on the way knows of a gap.
    let now = desk.tx.now;
    let known = desk.tx.reading(bot)?;
    let gap_at = match &known {
        _ if batch.lost || now.since(started) > READ_GAP => just_after(now),
        Some(known) if started.since(known.polled_at) <= READ_GAP => known.gap_at,
        _ => started,
    };
    let read_until = known.map_or(Time::default(), |known| known.read_until);
    let reading =
        Reading { channel: line.channel.clone(), position: batch.position, polled_at: now, read_until, gap_at };
    desk.tx.save_reading(bot, &reading)?;

    let mut toasts = Vec::new();
    for update in batch.updates {
        if !desk.tx.first_sight(bot, &update.key)? {
            continue;
        }
        let handled = match update.event {
            Event::Message(message) => Speaker::new(desk, line, bot, &message.place, &message.sender).wrote(&message),
            Event::Tap(tap) => {
                let toast = Speaker::new(desk, line, bot, &tap.place, &tap.sender).tapped(&tap);
                toast.map(|toast| toasts.extend(toast.map(|toast| (tap, toast))))
            }
            Event::ChatMoved { from, to } => {
                desk.move_chat(Identity::in_messenger(line.service, &from), Identity::in_messenger(line.service, &to))
            }
        };
        match handled {
            Err(error @ Error::Store(_)) => return Err(error),
            Err(error) => tracing::warn!(channel = line.channel, %error, "an update was skipped"),
            Ok(()) => {}
        }
    }

    desk.tx.set_health(&line.channel, None)?;
    desk.settle_overdue()?;
    let is_newly_passed = |deadline| read_until < deadline && deadline <= started;
    let is_awaited =
        !batch.more && desk.tx.overdue(now)?.iter().any(|approval| is_newly_passed(approval.request.expires_at()));
    Ok(Taken { toasts, is_awaited })
}

/// All that people sent before `until` has been taken in.
pub(super) fn vouch(desk: &mut Desk, bot: &str, until: Time) -> Result<()> {
    if let Some(reading) = desk.tx.reading(bot)? {
        desk.tx.save_reading(bot, &Reading { read_until: until, ..reading })?;
    }
    desk.settle_overdue()
}

/// Answers may have gone elsewhere until now. By channel, since a bot that cannot connect has not given its id.
pub(super) fn note_gap(desk: &mut Desk, channel: &str) -> Result<()> {
    let gap_at = just_after(desk.tx.now);
    for name in desk.tx.read_channels()? {
        // A name that the config no longer has may be this channel's old one.
        if name == channel || desk.settings.config.channel(&name).is_none() {
            desk.tx.set_gap(&name, gap_at)?;
        }
    }
    desk.settle_overdue()
}

/// So that a gap also covers a card that was sent in the same millisecond.
fn just_after(time: Time) -> Time {
    time + Duration::from_millis(1)
}
