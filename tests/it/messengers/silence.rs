//! When `on_timeout: allow` may take silence for consent.

use serde_json::{Value, json};
use signoff_channels::Service::{self, Telegram, Vk, Yandex};
use signoff_channels::sim::{Call, Disguise, Fault, VkPollFailure};

use super::rig::{Ends, Rig, assert_has, code, read};
use crate::support::{Chat, eventually};

const POLICY: &str = "on_timeout: allow, timeout_secs: 40";

/// Sends the card with the clock standing still.
async fn ask(rig: &Rig) -> Value {
    let approval = rig.agent.ask(json!({"tool": "deploy"})).await;
    rig.daemon.settled().await;
    approval
}

async fn status_at_deadline(rig: &Rig, approval: &Value) -> Value {
    let deadline: signoff::time::Time = approval["expires_at"].as_str().unwrap().parse().unwrap();
    rig.clock.advance(deadline.since(rig.clock.now()));
    rig.agent.closed(approval).await["status"].take()
}

#[tokio::test]
async fn a_card_that_arrived_and_got_no_answer_allows() {
    for service in Service::ALL {
        let (rig, ends) = Rig::private(service, POLICY).await;
        let (chat, approval) = (ends.bot.private(1), ask(&rig).await);
        let card = chat.card(&approval).await;
        assert_eq!(status_at_deadline(&rig, &approval).await, "approved");
        assert_has(&chat.closed(&card).await.text, &["никто не возразил"]);
    }
}

#[tokio::test]
async fn so_does_having_nowhere_to_send() {
    let (rig, _ends) = Rig::start(Telegram, POLICY, |_| Vec::new()).await;
    assert_eq!(status_at_deadline(&rig, &ask(&rig).await).await, "approved");
}

#[tokio::test]
async fn a_webhook_must_have_taken_the_request() {
    for (answer, status) in [(200, "approved"), (410, "expired")] {
        let (rig, ends) = Rig::start(Telegram, POLICY, |ends| vec![ends.hook_entry("")]).await;
        ends.hook.set_status(answer);
        assert_eq!(status_at_deadline(&rig, &ask(&rig).await).await, status);
    }
}

#[tokio::test]
async fn a_card_that_never_arrived_does_not() {
    let (rig, ends) = Rig::private(Telegram, POLICY).await;
    ends.bot.block(&ends.bot.user(1));
    assert_eq!(status_at_deadline(&rig, &ask(&rig).await).await, "expired");
}

#[tokio::test]
async fn nor_one_that_arrived_in_the_second_half() {
    let (rig, ends) = Rig::private(Telegram, POLICY).await;
    ends.bot.fail(Call::Send, Fault::Hang);
    let approval = rig.agent.ask(json!({"tool": "deploy"})).await;
    eventually("the send", async || (ends.bot.calls(Call::Send) == 1).then_some(())).await;
    rig.pass(21);
    ends.bot.release();
    rig.daemon.settled().await;
    assert_eq!(status_at_deadline(&rig, &approval).await, "expired");
}

#[tokio::test]
async fn nor_one_whose_payload_could_not_follow() {
    let (rig, _ends) = Rig::private(Vk, POLICY).await;
    let approval = rig.agent.ask(json!({"tool": "shell", "details": {"command": "ls; ".repeat(9000)}})).await;
    rig.daemon.settled().await;
    assert_eq!(status_at_deadline(&rig, &approval).await, "expired");
}

#[tokio::test]
async fn a_reply_that_could_not_be_used_is_no_silence_but_chatter_is() {
    let (card, list) = (Some(0), Some(1));
    for (replies_to, text, status) in [
        (card, "это что?", "expired"),
        (list, "это что?", "expired"),
        (list, "ой нет не надо", "expired"),
        (None, "нет не надо", "expired"),
        (None, "стоп", "expired"),
        (None, "CODE не надо, повторяю: CODE", "expired"),
        (None, "кто идёт обедать?", "approved"),
    ] {
        let (rig, ends) = Rig::group(Telegram, POLICY).await;
        let chat = ends.bot.in_group(1);
        let approval = ask(&rig).await;
        chat.answer_to(chat.say("/pending")).await;
        rig.daemon.settled().await;
        let text = text.replace("CODE", code(&approval));
        match replies_to {
            Some(index) => chat.reply(&chat.received()[index], &text),
            None => chat.say(&text),
        };
        read(&ends.bot).await;
        assert_eq!(status_at_deadline(&rig, &approval).await, status, "{text}");
    }
}

#[tokio::test]
async fn nor_is_an_answer_written_above_a_forward() {
    for (service, text) in [(Vk, "да"), (Yandex, "нет")] {
        let (rig, ends) = Rig::group(service, POLICY).await;
        let (chat, approval) = (ends.bot.in_group(1), ask(&rig).await);
        let text = format!("{text} {}", code(&approval));
        let said = ends.bot.say_disguised(&chat.id, &chat.user, &text, Disguise::AboveForward);
        assert_has(&chat.answer_to(said).await.text, &["ответьте на саму карточку"]);
        assert_eq!(status_at_deadline(&rig, &approval).await, "expired");
    }
}

#[tokio::test]
async fn a_card_is_not_sent_past_the_deadline_even_if_its_request_is_still_open() {
    let notify = |ends: &Ends| [&ends.bot, &ends.other].map(|bot| bot.entry(Some(&bot.private(1)), "")).to_vec();
    let (rig, ends) = Rig::start(Telegram, POLICY, notify).await;
    let (late, unread) = (ends.bot.private(1), ends.other.private(1));
    ends.bot.fail(Call::Send, Fault::RateLimited(45));
    let approval = rig.agent.ask(json!({"tool": "deploy"})).await;
    let delivery = async |to: &Chat<'_>| rig.delivery(&approval, &to.who()).await;
    eventually("a card", async || (delivery(&unread).await["state"] == "sent").then_some(())).await;
    eventually("the pause", async || delivery(&late).await["error"].is_string().then_some(())).await;
    ends.other.fail_always(Call::Poll, Fault::Hang);
    rig.pass(46);
    eventually("the card to be dropped", async || (delivery(&late).await["state"] == "skipped").then_some(())).await;
    assert_eq!((rig.status(&approval).await, late.received().len()), ("pending".into(), 0));
}

#[tokio::test]
async fn a_messenger_that_lost_updates_cannot_vouch() {
    let (rig, ends) = Rig::private(Vk, POLICY).await;
    let approval = ask(&rig).await;
    rig.pass(1);
    let (chat, polls) = (ends.bot.private(9), ends.bot.calls(Call::Poll));
    ends.bot.fail_long_poll(VkPollFailure::HistoryLost);
    // What is written before the bot has a new position is lost as well.
    eventually("a new position", async || (ends.bot.calls(Call::Poll) > polls).then_some(())).await;
    chat.answer_to(chat.say("/start")).await;
    assert_eq!(status_at_deadline(&rig, &approval).await, "expired");
}

#[tokio::test]
async fn the_deadline_waits_for_the_messenger_to_be_read_but_not_for_a_minute() {
    for (outage, status) in [(0, "approved"), (60, "expired")] {
        let (rig, ends) = Rig::private(Telegram, POLICY).await;
        let approval = ask(&rig).await;
        ends.bot.fail_always(Call::Poll, Fault::Disconnect);
        rig.pass(41);
        assert_eq!(rig.status(&approval).await, "pending");
        rig.pass(outage);
        ends.bot.recover();
        assert_eq!(rig.agent.closed(&approval).await["status"], status);
    }
}

#[tokio::test]
async fn a_no_written_while_the_daemon_was_down_wins() {
    let (mut rig, ends) = Rig::private(Telegram, POLICY).await;
    let approval = ask(&rig).await;
    rig.daemon.stop().await;
    ends.bot.private(1).say("нет");
    rig.pass(45);
    rig.daemon.start().await;
    assert_eq!(rig.agent.closed(&approval).await["approved"], false);
}
