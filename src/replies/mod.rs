//! One receive loop per bot. It reports who said what, where; the rules decide what that counts for.

mod bare;
mod reading;
mod speaker;
mod tap;
mod text;

use std::sync::Arc;
use std::time::Duration;

use signoff_channels::{Batch, Error as Fault, Event};
use tokio_util::sync::CancellationToken;

use crate::approval::Identity;
use crate::delivery::BotLine;
use crate::kernel::{Error, Kernel, Result};
use crate::store::Reading;
use crate::time::{SECOND, Time};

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
            if matches!(fault, Fault::Setup(_)) {
                receiver.note_loss().await;
            }
            receiver.back_off(&fault).await;
        }
    })
    .await;
}

struct Receiver {
    kernel: Kernel,
    line: Arc<BotLine>,
    failures: u32,
    /// Another program, or a wrong setting, may have kept updates from us since the last commit.
    suspect_loss: bool,
}

impl Receiver {
    async fn connect_and_read(&mut self) -> std::result::Result<std::convert::Infallible, Fault> {
        let (line, clock) = (self.line.clone(), self.kernel.clock().clone());
        let bot = Identity::in_messenger(line.service, &line.messenger.connect().await?.id).to_string();
        let mut position = self.resume(&bot).await.map_err(unstored)?;
        let (mut reading_wanted, mut traffic) = (self.kernel.bus().reading_wanted(), line.card_traffic());
        let mut wait = if self.suspect_loss { PROBATION_POLL } else { Duration::ZERO };
        let long_poll = line.messenger.limits().long_poll;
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
            let heard = match polled {
                Ok(batch) => {
                    let (next, more) = (batch.position.clone(), batch.more);
                    let routine =
                        batch.updates.is_empty() && !batch.lost && position.as_ref() == Some(&next) && !wait.is_zero();
                    let mut is_awaited = false;
                    if !routine || long_poll || started >= committed_at + HEARTBEAT {
                        is_awaited = self.commit(&bot, batch, started).await.map_err(unstored)?;
                        committed_at = started;
                    }
                    (position, wait) = (Some(next), if more { Duration::ZERO } else { LONG_POLL });
                    if is_awaited { self.vouch(&bot, started).await } else { Ok(()) }
                }
                Err(fault) => Err(fault),
            };
            match heard {
                Err(fault @ Fault::Setup(_)) => return Err(fault),
                Err(fault) => {
                    self.back_off(&fault).await;
                    wait = Duration::ZERO;
                }
                Ok(()) if long_poll || wait.is_zero() => {}
                Ok(()) => {
                    let channel = line.channel.clone();
                    let expected = self.kernel.read(move |db| db.has_open_card(&channel)).await.map_err(unstored)?;
                    tokio::select! {
                        () = tokio::time::sleep(if expected { SHORT_PAUSES.0 } else { SHORT_PAUSES.1 }) => {}
                        _ = traffic.changed(), if !expected => {}
                        _ = reading_wanted.changed() => wait = Duration::ZERO,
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
            if desk.settings.config.channel(&reading.channel).is_none() {
                desk.tx.rename_channel(&reading.channel, &channel)?;
            }
            let reading = Reading { channel, ..reading };
            desk.tx.save_reading(&bot, &reading)?;
            Ok(Some(reading.position))
        });
        resume.await
    }

    /// Tells whether a deadline waits for this poll to be vouched for.
    async fn commit(&mut self, bot: &str, mut batch: Batch, started: Time) -> Result<bool> {
        let (line, bot) = (self.line.clone(), bot.to_owned());
        let written_in = batch.updates.iter().filter_map(|update| match &update.event {
            Event::Message(message) => Some(Identity::in_messenger(line.service, &message.place.chat).to_string()),
            _ => None,
        });
        line.let_cards_land(&written_in.collect::<Vec<_>>()).await;
        batch.lost |= self.suspect_loss;
        let taken = self.kernel.write(move |desk| reading::take_in(desk, &line, &bot, batch, started)).await?;
        if std::mem::take(&mut self.failures) > 0 {
            tracing::info!(channel = self.line.channel, "the channel works again");
        }
        self.suspect_loss = false;
        for (tap, toast) in taken.toasts {
            tokio::spawn(toast.show(self.kernel.clone(), self.line.clone(), tap));
        }
        Ok(taken.is_awaited)
    }

    /// An empty poll alone proves nothing: a webhook in Yandex, or an event turned off in VK, gives no error.
    async fn vouch(&self, bot: &str, until: Time) -> std::result::Result<(), Fault> {
        self.line.messenger.connect().await?;
        let bot = bot.to_owned();
        self.kernel.write(move |desk| reading::vouch(desk, &bot, until)).await.map_err(unstored)
    }

    /// In the store for a restart, and in memory since the store may fail.
    async fn note_loss(&mut self) {
        self.suspect_loss = true;
        let channel = self.line.channel.clone();
        drop(self.kernel.write(move |desk| reading::note_gap(desk, &channel)).await);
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

fn unstored(error: Error) -> Fault {
    Fault::Temporary(format!("the store failed: {error}"))
}
