//! The test card: a real request, through a daemon that runs only until it is answered.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::bail;
use tokio::net::TcpListener;

use crate::approval::{Call, Payload, Status};
use crate::config::{Config, Language};
use crate::kernel::{Caller, Kernel};
use crate::store::DeliveryState;
use crate::time::{Clock, SECOND};

const GLANCE: Duration = Duration::from_millis(100);

/// Tells whether the card was approved.
pub(super) async fn send_card(config: Config, timeout_secs: u32) -> anyhow::Result<bool> {
    let (kernel, _) = Kernel::open(config, Clock::default()).await?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let asking = async {
        let _stop_daemon = kernel.stopping().clone().drop_guard();
        let outcome = ask(&kernel, timeout_secs).await;
        drop(tokio::time::timeout(SECOND * 10, outbox_emptied(&kernel)).await);
        outcome
    };
    let ((), status) = tokio::try_join!(crate::daemon::serve(kernel.clone(), listener), asking)?;
    match status {
        Status::Approved => println!("The test card was approved. Everything works."),
        Status::Denied => println!("The test card was denied, so answers do arrive."),
        _ => println!("The test card got no answer. With the daemon running, `signoff doctor` may say why."),
    }
    Ok(status == Status::Approved)
}

async fn ask(kernel: &Kernel, timeout_secs: u32) -> anyhow::Result<Status> {
    let action = match kernel.settings().config.language {
        Language::Ru => "Проверка связи: одобрите эту карточку",
        Language::En => "A test: approve this card",
    };
    let (agent, call) = (Caller::agent("init"), Call::new(Call::ASK, Payload::default()));
    let call = Call { action: Some(action.into()), timeout_secs: Some(timeout_secs), ..call };
    let mut interrupted = std::pin::pin!(crate::signals::stop_signal(true)?);
    let id = kernel.request_approval(&agent, call).await?.0.approval.request.id.clone();
    println!("A test card is on its way. Approve it.");
    loop {
        let current = tokio::select! {
            current = kernel.wait(&agent, &id, GLANCE) => current?,
            () = &mut interrupted => kernel.cancel(&agent, &id).await?.into(),
        };
        if !current.approval.is_pending() {
            return Ok(current.approval.state.status);
        }
        if let Some(failed) = current.deliveries.iter().find(|row| row.state == DeliveryState::Failed) {
            kernel.cancel(&agent, &id).await?;
            let error = failed.error.as_deref().unwrap_or_default();
            bail!("the test card was refused: {error}; once that is fixed, run `signoff doctor --send-test`");
        }
    }
}

/// Lets the card show its outcome before the daemon stops.
async fn outbox_emptied(kernel: &Kernel) {
    while kernel.channel_statuses().await.is_ok_and(|channels| channels.iter().any(|channel| channel.backlog > 0)) {
        tokio::time::sleep(GLANCE).await;
    }
}
