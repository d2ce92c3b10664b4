use std::time::Duration;

use serde_json::{Value, json};
use signoff_channels::sim::{Call, Fault, Quirk};
use signoff_channels::{ReplyTo, Service, Span, Target};
use tokio::time;

use crate::rig::{Rig, assert_permanent, assert_setup, card, literal, plain, to};

async fn rig() -> Rig {
    Rig::start(Service::Yandex).await
}

/// A private update from Ivan, with these fields added.
fn update(fields: Value) -> Value {
    let mut update =
        json!({ "message_id": 5, "timestamp": 1, "chat": { "type": "private" }, "from": { "login": "ivan" } });
    update.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    update
}

#[tokio::test]
async fn a_webhook_set_later_fails_polls_until_it_is_cleared() {
    let mut rig = rig().await;
    rig.sim.set_webhook(Some("https://shop.example/hook"));
    rig.sim.say(&rig.anna, &rig.anna, "да");
    time::pause();
    time::advance(Duration::from_secs(20)).await;
    time::resume();
    for _ in 0..2 {
        assert_setup(rig.try_poll().await, "has a webhook");
    }
    assert_setup(rig.bot.connect().await, "has a webhook");
    assert!(rig.sim.webhook().is_some());

    rig.sim.set_webhook(None);
    assert_eq!(rig.only_message().await.text, "да");
}

#[tokio::test]
async fn fast_polls_find_a_webhook_sooner() {
    let mut rig = rig().await;
    rig.sim.set_webhook(Some("https://shop.example/hook"));
    for _ in 1..20 {
        rig.poll().await;
    }
    assert_setup(rig.try_poll().await, "has a webhook");
    assert_eq!(rig.sim.calls(Call::Connect), 2);
}

#[tokio::test]
async fn a_private_chat_is_named_by_the_canonical_login() {
    let mut rig = rig().await;
    for (login, canonical) in [("Ivan@Yandex.ru", "ivan"), ("Ivan@Corp.ru", "ivan@corp.ru")] {
        rig.sim.say(login, login, "да");
        let message = rig.only_message().await;
        assert_eq!((message.place.chat.as_str(), message.sender.id.as_str()), (canonical, canonical));
        assert_eq!(rig.card(login).await, rig.last(canonical).id);
    }
}

#[tokio::test]
async fn a_reply_arrives_even_when_its_parent_is_hidden() {
    let mut rig = rig().await;
    rig.sim.set_quirk(Quirk::YandexHidesReplies, true);
    let id = rig.card(&rig.anna).await;
    rig.sim.reply(&rig.anna, &rig.anna, id, "да 4821");
    let message = rig.only_message().await;
    assert_eq!((message.text.as_str(), message.reply_to), ("да 4821", None));
}

#[tokio::test]
async fn a_private_thread_is_a_reply_to_its_root() {
    let mut rig = rig().await;
    let id = rig.card(&rig.anna).await;
    rig.sim.say_in_thread(&rig.anna, id, &rig.anna, "да");
    let message = rig.only_message().await;
    assert_eq!((message.place.thread, message.reply_to), (Some(id), Some(ReplyTo::Message(id))));

    rig.bot.send(&Target { chat: rig.anna.clone(), thread: Some(id) }, &card()).await.unwrap();
    assert_eq!(rig.last(&rig.anna).thread, Some(id));
}

#[tokio::test]
async fn other_shapes_of_updates_are_read() {
    let mut rig = rig().await;
    for (shape, text, reply_to) in [
        (json!({ "message": update(json!({ "text": "да" })) }), "да", None),
        (update(json!({ "text": "да", "thread_id": 0 })), "да", None),
        (update(json!({ "text": "да", "thread_id": 3 })), "да", Some(ReplyTo::Message(3))),
        (update(json!({ "text": "да", "reply_to_message": { "message_id": 4 } })), "да", Some(ReplyTo::Message(4))),
        (update(json!({ "text": "да", "reply_to_message": {} })), "да", Some(ReplyTo::Other)),
        (update(json!({ "sticker": { "id": "1" } })), "", None),
    ] {
        rig.sim.push_update(shape);
        let message = rig.only_message().await;
        assert_eq!((message.text.as_str(), message.reply_to), (text, reply_to));
    }
    rig.sim.push_update(update(json!({ "reaction": "👍" })));
    rig.sim.push_update(update(json!({ "text": "Да", "callback_data": { "d": "yes:1" } })));
    assert_eq!(rig.only_tap().await.data, "yes:1");
}

#[tokio::test]
async fn a_message_that_comes_again_changed_keeps_its_key() {
    let mut rig = rig().await;
    for text in ["нет", "да"] {
        rig.sim.push_update(update(json!({ "text": text })));
    }
    let updates = rig.poll().await.updates;
    assert_eq!(updates[0].key, updates[1].key);
}

#[tokio::test]
async fn a_repeat_that_is_refused_as_a_duplicate_is_sent_afresh() {
    let (rig, card) = (rig().await, card());
    rig.sim.set_quirk(Quirk::RepeatsWithoutId, true);
    let first = rig.bot.send(&to(&rig.anna), &card).await.unwrap();
    assert_eq!(rig.bot.send(&to(&rig.anna), &card).await, Ok(first + 1));
}

#[tokio::test]
async fn a_403_blames_the_token_only_if_the_bot_is_refused_too() {
    let rig = rig().await;
    let refusal = |status| Fault::Reply(status, json!({ "ok": false, "description": "Forbidden" }));
    for status in [200, 403] {
        rig.sim.fail(Call::Send, refusal(status));
        assert_permanent(rig.try_card(&rig.anna).await, "Forbidden");
    }
    rig.sim.fail(Call::Send, refusal(403));
    rig.sim.fail(Call::Connect, refusal(403));
    assert_setup(rig.try_card(&rig.anna).await, "check the token");
}

#[tokio::test]
async fn delimiters_never_run_together_or_get_escaped() {
    let rig = rig().await;
    let line = vec![Span::Bold("Путь ` ".into()), literal("C:\\"), plain("и"), literal(" "), plain("всё")];
    assert_eq!(rig.show(line).await.text, "Путь \\u{60} C:\\ и всё");
}
