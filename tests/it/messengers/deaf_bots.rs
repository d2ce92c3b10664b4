//! Settings that keep answers from a bot with no error, so that `on_timeout: allow` must not take it for silence.

use serde_json::{Value, json};
use signoff_channels::Service::{Telegram, Vk, Yandex};
use signoff_channels::sim::{Call, Fault, Quirk};

use super::rig::Rig;
use crate::support::eventually;

const POLICY: &str = "on_timeout: allow, timeout_secs: 40";
const WEBHOOK: Option<&str> = Some("https://bot.example.com/updates");

async fn ask(rig: &Rig) -> Value {
    let approval = rig.agent.ask(json!({"tool": "deploy"})).await;
    rig.daemon.settled().await;
    approval
}

async fn status_at_deadline(rig: &Rig, approval: &Value) -> Value {
    rig.pass(40);
    rig.agent.closed(approval).await["status"].take()
}

async fn webhook_is_reported(rig: &Rig) {
    let says_so = async || rig.channels().await[0]["error"].as_str()?.contains("has a webhook").then_some(());
    eventually("the webhook to be found", says_so).await;
}

#[tokio::test]
async fn a_yandex_webhook_set_just_before_the_deadline_is_found() {
    let (rig, ends) = Rig::private(Yandex, POLICY).await;
    let approval = ask(&rig).await;
    ends.bot.set_webhook(WEBHOOK);
    ends.bot.private(1).say("нет");
    assert_eq!(status_at_deadline(&rig, &approval).await, "expired");
}

#[tokio::test]
async fn so_are_taps_turned_off_in_vk() {
    let (rig, ends) = Rig::private(Vk, POLICY).await;
    let (chat, approval) = (ends.bot.private(1), ask(&rig).await);
    ends.bot.set_quirk(Quirk::VkTapEventsOff, true);
    ends.bot.tap(&chat.id, &chat.user, chat.card(&approval).await.id, 1).unwrap();
    assert_eq!(status_at_deadline(&rig, &approval).await, "expired");
}

#[tokio::test]
async fn a_webhook_found_at_start_up_still_counts_once_it_is_cleared() {
    let (mut rig, ends) = Rig::private(Yandex, POLICY).await;
    let approval = ask(&rig).await;
    rig.daemon.stop().await;
    ends.bot.set_webhook(WEBHOOK);
    rig.daemon.start().await;
    webhook_is_reported(&rig).await;
    ends.bot.set_webhook(None);
    assert_eq!(status_at_deadline(&rig, &approval).await, "expired");
}

#[tokio::test]
async fn a_webhook_that_was_found_is_remembered_across_a_restart() {
    let (mut rig, ends) = Rig::private(Telegram, POLICY).await;
    let approval = ask(&rig).await;
    ends.bot.set_webhook(WEBHOOK);
    webhook_is_reported(&rig).await;
    rig.daemon.stop().await;
    ends.bot.set_webhook(None);
    rig.daemon.start().await;
    assert_eq!(status_at_deadline(&rig, &approval).await, "expired");
}

#[tokio::test]
async fn a_check_that_fails_once_is_made_again() {
    let (rig, ends) = Rig::private(Vk, POLICY).await;
    let approval = ask(&rig).await;
    ends.bot.fail(Call::Connect, Fault::Disconnect);
    assert_eq!(status_at_deadline(&rig, &approval).await, "approved");
}
