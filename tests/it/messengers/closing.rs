//! Cards when their request closes, and sends that go wrong in passing.

use serde_json::json;
use signoff_channels::Service::{self, Telegram, Vk, Yandex};
use signoff_channels::sim::{Call, Fault};

use super::rig::{Rig, assert_has, code, texts};
use crate::support::{Api, eventually};

#[tokio::test]
async fn a_late_tap_is_told_that_the_request_expired() {
    let (rig, ends) = Rig::private(Telegram, "timeout_secs: 600").await;
    let (chat, approval) = (ends.bot.private(1), rig.ask_to("Вернуть деньги").await);
    let card = chat.card(&approval).await;
    rig.pass(610);
    assert_has(&rig.taps(&chat, &card).await, &["Время истекло"]);
    let closed = chat.closed(&card).await.text;
    assert!(closed.contains("Время истекло") && !closed.contains("Одобрено"), "{closed}");
}

#[tokio::test]
async fn a_tap_after_a_cancel_is_told_so_by_a_message_where_there_are_no_pop_ups() {
    let (rig, ends) = Rig::private(Yandex, "").await;
    let (chat, approval) = (ends.bot.private(1), rig.ask_to("Вернуть деньги").await);
    let card = chat.card(&approval).await;
    rig.agent.post(&format!("{}/cancel", Api::path(&approval)), "{}").await.expect(200);
    assert_has(&texts(&rig.after(&chat, || chat.approve(&card)).await), &["Запрос отменён"]);
    assert_eq!(rig.status(&approval).await, "cancelled");
}

#[tokio::test]
async fn where_the_card_cannot_be_edited_the_outcome_is_posted() {
    for service in Service::ALL {
        let (rig, ends) = Rig::private(service, "").await;
        let (chat, approval) = (ends.bot.private(1), rig.ask_to("Вернуть деньги").await);
        ends.bot.delete(&chat.id, chat.card(&approval).await.id);
        rig.daemon.api("anna").vote(&approval, true).await.expect(200);
        rig.drain().await;
        assert_has(&texts(&chat.received()), &["Одобрено", "anna", code(&approval)]);
    }
}

#[tokio::test]
async fn a_card_that_closes_in_mid_send_is_edited_and_one_still_unsent_is_dropped() {
    let (rig, ends) = Rig::private(Telegram, "").await;
    ends.bot.fail(Call::Send, Fault::Hang);
    let (chat, under_way) = (ends.bot.private(1), rig.agent.ask(json!({"tool": "refund"})).await);
    eventually("the send", async || (ends.bot.calls(Call::Send) == 1).then_some(())).await;
    let unsent = rig.agent.ask(json!({"tool": "mail"})).await;
    for approval in [&under_way, &unsent] {
        rig.daemon.api("anna").vote(approval, false).await.expect(200);
    }
    ends.bot.release();
    chat.sees("the closed card", |card| card.text.contains("Отклонено") && card.buttons.is_empty()).await;
    rig.drain().await;
    assert_eq!((chat.received().len(), &rig.delivery(&unsent, &chat.who()).await["state"]), (1, &json!("skipped")));
}

#[tokio::test]
async fn a_send_whose_reply_was_lost_is_not_doubled_where_the_service_can_tell() {
    for service in [Vk, Yandex] {
        let (rig, ends) = Rig::private(service, "").await;
        ends.bot.fail(Call::Send, Fault::LostReply);
        let chat = ends.bot.private(1);
        rig.ask_to("Вернуть деньги").await;
        assert_eq!(chat.received().len(), 1);
        assert_has(&rig.says(&chat, "да").await, &["Одобрено"]);
    }
}

#[tokio::test]
async fn such_a_card_catches_up_with_votes_cast_before_the_repeat() {
    let (rig, ends) = Rig::private(Vk, "quorum: 2").await;
    ends.bot.fail(Call::Send, Fault::LostReply);
    let (chat, approval) = (ends.bot.private(1), rig.agent.ask(json!({"tool": "refund"})).await);
    chat.card(&approval).await;
    rig.daemon.api("anna").vote(&approval, true).await.expect(200);
    rig.drain().await;
    assert_has(&texts(&chat.received()), &["1 из 2"]);
}

#[tokio::test]
async fn in_telegram_a_tap_on_the_unconfirmed_copy_counts_and_closes_both() {
    let (rig, ends) = Rig::private(Telegram, "").await;
    ends.bot.fail(Call::Send, Fault::LostReply);
    let chat = ends.bot.private(1);
    rig.ask_to("Вернуть деньги").await;
    assert_has(&rig.taps(&chat, &chat.received()[0]).await, &["Одобрено"]);
    rig.drain().await;
    assert_eq!(chat.received().iter().map(|card| card.buttons.len()).collect::<Vec<_>>(), [0, 0]);
}

#[tokio::test]
async fn a_retried_create_makes_one_card() {
    let (rig, ends) = Rig::private(Telegram, "").await;
    let call = json!({"tool": "refund", "idempotency_key": "refund-7"});
    rig.ask(call.clone()).await;
    rig.agent.post("/v1/approvals", call).await.expect(200);
    rig.drain().await;
    assert_eq!(ends.bot.private(1).received().len(), 1);
}
