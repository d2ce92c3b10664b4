//! Finding out whether a person can be reached, by writing to them.

use std::time::Duration;

use futures_util::future::try_join_all;
use minijinja::{Value, context};

use crate::approval::{Audience, Call, Identity};
use crate::card::Note;
use crate::kernel::{Error, Kernel, Result, Settings};
use crate::store::{Content, Delivery, Lane, NewDelivery, Queue};

const PATIENCE: Duration = Duration::from_secs(20);
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

/// The way to one person's own chat, if a bot can write there.
pub fn private_lane(settings: &Settings, account: &Identity) -> Option<Lane> {
    let channel = settings.config.staff.bot_for(account, &Call::default()).filter(|_| !account.is_group())?;
    Some(Lane { channel: channel.to_owned(), chat: account.to_string() })
}

/// Tries every messenger account of this account's person, and tells how each went.
pub async fn send(kernel: &Kernel, account: Identity) -> Result<Vec<Value>> {
    let directory = kernel.read(|db| db.directory()).await?;
    let mut accounts = directory.accounts(&account);
    accounts.retain(|account| account.service().is_some());
    if accounts.is_empty() {
        return Ok(vec![context! { account => account.as_str(), verdict => "no_messenger" }]);
    }
    try_join_all(accounts.into_iter().map(|account| try_account(kernel, account))).await
}

async fn try_account(kernel: &Kernel, account: &Identity) -> Result<Value> {
    let report = |verdict: &str, error: Option<String>| context! { account => account.as_str(), verdict, error };
    let Some(lane) = private_lane(&kernel.settings(), account) else { return Ok(report("no_bot", None)) };
    let queued = kernel.write(|desk| {
        let (content, audience) = (Content::Note { note: Note::Test, reply_to: None }, Audience::Staff);
        let new = NewDelivery { approval: None, lane, thread: None, audience, content, queue: Queue::Replies };
        let id = desk.tx.enqueue(new)?;
        desk.tx.delivery(id)?.ok_or(Error::NotFound("delivery"))
    });
    let Delivery { id, nonce, lane, .. } = queued.await?;

    // The outbox forgets a note once it is sent, and keeps a failed test for us to read.
    let give_up = tokio::time::Instant::now() + PATIENCE;
    let error = loop {
        tokio::time::sleep(BETWEEN_LOOKS).await;
        match kernel.read(move |db| db.delivery(id)).await?.filter(|row| row.nonce == nonce) {
            None => return Ok(report("sent", None)),
            Some(Delivery { error: Some(error), .. }) => break Some(error),
            Some(_) if tokio::time::Instant::now() > give_up || kernel.stopping().is_cancelled() => {
                break kernel.read(move |db| db.health(&lane.channel)).await?.and_then(|health| health.error);
            }
            Some(_) => {}
        }
    };
    kernel.write(move |desk| Ok(desk.tx.forget_delivery(id, &nonce)?)).await?;
    Ok(report(if error.is_some() { "failed" } else { "unanswered" }, error))
}
