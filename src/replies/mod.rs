//! One receive loop per bot. It reports who said what, where; the rules decide what that counts for.

mod bare;
mod speaker;
mod tap;
mod text;

use std::sync::Arc;
use std::time::Duration;

use signoff_channels::{Batch, Error as Fault, Event, Tap};
use tokio_util::sync::CancellationToken;

use crate::approval::{Identity, READ_GAP};
use crate::delivery::BotLine;
use crate::kernel::{Desk, Error, Kernel, Result};
use crate::store::Reading;
use crate::time::{SECOND, Time};
use speaker::Speaker;
use tap::Toast;

/// Two of these fit into the gap that would void a silence.
const LONG_POLL: Duration = Duration::from_secs(20);
/// Long enough for a second program that polls the same token to show itself again.
const PROBATION_POLL: Duration = Duration::from_secs(3);
/// Between the polls of a service that cannot wait: while a card is open, and otherwise.
const SHORT_PAUSES: (Duration, Duration) = (Duration::from_millis(250), SECOND);
/// Such a service's empty polls are put on record this often.
const HEARTBEAT: Duration = Duration::from_secs(10);
const LONGEST_BACKOFF: Duration = Duration::from_secs(15);

/// Runs until `stop`. Nothing is lost by stopping it at any point.
pub async fn run(kernel: Kernel, line: Arc<BotLine>, stop: CancellationToken) {
    let mut receiver = Receiver { kernel, line, failures: 0, suspect_loss: false };
    stop.run_until_cancelled(async {
        loop {
            let Err(fault) = receiver.connect_and_read().await;
            receiver.back_off(&fault).await;
        }
    })
    .await;
}

struct Receiver {
    kernel: Kernel,
    line: Arc<BotLine>,
    failures: u32,
    /// Another program may have taken updates since the last commit.
    suspect_loss: bool,
}

impl Receiver {
    async fn connect_and_read(&mut self) -> std::result::Result<std::convert::Infallible, Fault> {
        let unstored = |error: Error| Fault::Temporary(format!("the store failed: {error}"));
        let (line, clock) = (self.line.clone(), self.kernel.clock().clone());
        let bot = Identity::in_messenger(line.service, &line.messenger.connect().await?.id).to_string();
        let mut position = self.resume(&bot).await.map_err(unstored)?;
        let (mut reading_wanted, mut traffic) = (self.kernel.bus().reading_wanted(), line.card_traffic());
        let mut wait = if self.suspect_loss { PROBATION_POLL } else { Duration::ZERO };
        let (mut started, mut committed_at) = (clock.now(), Time::default());
        loop {
            // No card goes out before a position is on disk: after a crash VK would be read from then on,
            // and an answer written meanwhile would be lost.
            line.bot.send_if_modified(|known| position.is_some() && known.replace(bot.clone()).as_ref() != Some(&bot));
            let polled = tokio::select! {
                polled = line.messenger.poll(position.as_deref(), wait) => polled,
                _ = reading_wanted.changed(), if !wait.is_zero() => {
                    (wait, started) = (Duration::ZERO, clock.now());
                    continue;
                }
            };
            match polled {
                Err(fault @ Fault::Setup(_)) => {
                    self.suspect_loss = true;
                    return Err(fault);
                }
                Err(fault) => {
                    self.back_off(&fault).await;
                    wait = Duration::ZERO;
                }
                Ok(batch) => {
                    let (next, more) = (batch.position.clone(), batch.more);
                    let routine =
                        batch.updates.is_empty() && !batch.lost && position.as_ref() == Some(&next) && !wait.is_zero();
                    if !routine || line.messenger.limits().long_poll || started >= committed_at + HEARTBEAT {
                        self.commit(&bot, batch, started).await.map_err(unstored)?;
                        committed_at = started;
                    }
                    (position, wait) = (Some(next), if more { Duration::ZERO } else { LONG_POLL });
                    if !line.messenger.limits().long_poll && !more {
                        let channel = line.channel.clone();
                        let expected =
                            self.kernel.read(move |db| db.has_open_card(&channel)).await.map_err(unstored)?;
                        tokio::select! {
                            () = tokio::time::sleep(if expected { SHORT_PAUSES.0 } else { SHORT_PAUSES.1 }) => {}
                            _ = traffic.changed(), if !expected => {}
                            _ = reading_wanted.changed() => wait = Duration::ZERO,
                        }
                    }
                }
            }
            started = clock.now();
        }
    }

    /// Gives the bot's stored position.
    async fn resume(&self, bot: &str) -> Result<Option<String>> {
        let (bot, channel) = (bot.to_owned(), self.line.channel.clone());
        let resume = self.kernel.write(move |desk| {
            let Some(reading) = desk.tx.reading(&bot)? else { return Ok(None) };
            if !desk.settings.config.channels.iter().any(|known| known.name == reading.channel) {
                desk.tx.rename_channel(&reading.channel, &channel)?;
            }
            Ok(Some(reading.position))
        });
        resume.await
    }

    /// An update's key, what it caused and the new position go to disk together.
    async fn commit(&mut self, bot: &str, mut batch: Batch, started: Time) -> Result<()> {
        let (line, bot) = (self.line.clone(), bot.to_owned());
        let written_in = batch.updates.iter().filter_map(|update| match &update.event {
            Event::Message(message) => Some(Identity::in_messenger(line.service, &message.place.chat).to_string()),
            _ => None,
        });
        line.let_cards_land(&written_in.collect::<Vec<_>>()).await;
        batch.lost |= self.suspect_loss;
        let toasts = self.kernel.write(move |desk| take_in(desk, &line, &bot, batch, started)).await?;
        if std::mem::take(&mut self.failures) > 0 {
            tracing::info!(channel = self.line.channel, "the channel works again");
        }
        self.suspect_loss = false;
        for (tap, toast) in toasts {
            tokio::spawn(toast.show(self.kernel.clone(), self.line.clone(), tap));
        }
        Ok(())
    }

    async fn back_off(&mut self, fault: &Fault) {
        let (channel, error) = (self.line.channel.clone(), fault.to_string());
        tracing::warn!(channel, error, "the channel cannot be read");
        // If the store is what failed, the writer has said so.
        drop(self.kernel.write(move |desk| Ok(desk.tx.set_health(&channel, Some(&error))?)).await);
        self.failures += 1;
        tokio::time::sleep(match fault {
            Fault::RateLimited(pause) => *pause,
            _ => (SECOND / 8 * (1 << self.failures.min(8))).min(LONGEST_BACKOFF),
        })
        .await;
    }
}

fn take_in(desk: &mut Desk, line: &BotLine, bot: &str, batch: Batch, started: Time) -> Result<Vec<(Tap, Toast)>> {
    // First, so that a deadline applied on the way knows of a gap, but not yet of this reading.
    let now = desk.tx.now;
    let known = desk.tx.reading(bot)?;
    let gap_at = match &known {
        _ if batch.lost || now.since(started) > READ_GAP => now + Duration::from_millis(1),
        Some(known) if started.since(known.polled_at) <= READ_GAP => known.gap_at,
        _ => started,
    };
    let read_until = known.map_or(Time::default(), |known| known.read_until);
    let mut reading =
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

    if !batch.more {
        reading.read_until = started;
        desk.tx.save_reading(bot, &reading)?;
    }
    desk.tx.set_health(&line.channel, None)?;
    desk.settle_overdue()?;
    Ok(toasts)
}
