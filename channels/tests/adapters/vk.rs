use std::time::Duration;

use serde_json::{Value, json};
use signoff_channels::sim::{Call, Fault, Quirk, VkPollFailure};
use signoff_channels::{Error, Service};

use crate::rig::{Rig, assert_permanent, assert_setup, assert_temporary, card, literal, note, plain, texts, to};

const NEW_KEY: &str = "groups.getLongPollServer";

async fn rig() -> Rig {
    Rig::start(Service::Vk).await
}

fn reply(body: Value) -> Fault {
    Fault::Reply(200, body)
}

#[tokio::test]
async fn connect_names_the_switch_to_turn_on() {
    let rig = rig().await;
    for (quirk, advice) in [
        (Quirk::VkLongPollOff, "Long Poll is off"),
        (Quirk::VkTapEventsOff, "message_event"),
        (Quirk::VkTokenWithoutManage, "управление сообществом"),
    ] {
        rig.sim.set_quirk(quirk, true);
        assert_setup(rig.bot.connect().await, advice);
        rig.sim.set_quirk(quirk, false);
    }
    rig.sim.fail(Call::Connect, reply(json!({ "response": [{ "id": 1 }] })));
    rig.sim.fail(Call::Connect, reply(json!({ "response": { "is_enabled": true, "api_version": "5.50" } })));
    assert_setup(rig.bot.connect().await, "choose 5.199");
}

#[tokio::test]
async fn long_poll_turned_off_later_fails_the_poll() {
    let mut rig = rig().await;
    rig.sim.set_quirk(Quirk::VkLongPollOff, true);
    assert_setup(rig.try_poll().await, "Long Poll is off");
}

#[tokio::test]
async fn an_expired_key_is_replaced_and_nothing_is_lost() {
    let mut rig = rig().await;
    rig.poll().await;
    rig.sim.say(&rig.anna, &rig.anna, "да");
    rig.sim.fail_long_poll(VkPollFailure::KeyExpired);
    let batch = rig.poll().await;
    assert_eq!((texts(&batch), batch.lost, rig.sim.calls_to(NEW_KEY)), (vec!["да"], false, 2));
}

#[tokio::test]
async fn lost_events_are_reported_and_reading_goes_on() {
    for (failure, keys) in [(VkPollFailure::HistoryLost, 1), (VkPollFailure::SessionLost, 2)] {
        let mut rig = rig().await;
        rig.sim.say(&rig.anna, &rig.anna, "нет");
        rig.sim.fail_long_poll(failure);
        assert!(rig.poll().await.lost);

        rig.sim.say(&rig.anna, &rig.anna, "да");
        let batch = rig.poll().await;
        assert_eq!((texts(&batch), batch.lost, rig.sim.calls_to(NEW_KEY)), (vec!["да"], false, keys));
    }
}

#[tokio::test]
async fn the_key_outlives_network_errors_but_not_an_unknown_code() {
    let mut rig = rig().await;
    for fault in [Fault::Disconnect, Fault::Garbage, Fault::ServerError] {
        rig.sim.fail(Call::Poll, fault);
        assert_temporary(rig.try_poll().await, "127.0.0.1");
        rig.bot.connect().await.unwrap();
    }
    rig.poll().await;
    assert_eq!(rig.sim.calls_to(NEW_KEY), 1);

    rig.sim.say(&rig.anna, &rig.anna, "да");
    rig.sim.fail(Call::Poll, reply(json!({ "failed": 4 })));
    assert_temporary(rig.try_poll().await, "code 4");
    assert_eq!((rig.only_message().await.text.as_str(), rig.sim.calls_to(NEW_KEY)), ("да", 2));
}

#[tokio::test]
async fn a_card_goes_out_without_buttons_when_they_are_off() {
    let rig = rig().await;
    rig.sim.set_quirk(Quirk::VkBotFeaturesOff, true);
    let id = rig.card(&rig.anna).await;
    assert_eq!(rig.last(&rig.anna).buttons, []);
    rig.bot.edit(&to(&rig.anna), id, &note("Одобрено")).await.unwrap();
    assert_eq!(rig.last(&rig.anna).text, "Одобрено");
}

#[tokio::test]
async fn error_901_is_permanent_in_every_shape() {
    let rig = rig().await;
    let words = "Can't send messages for users without permission";
    let error = json!({ "error_code": 901, "error_msg": words });
    for body in [
        json!({ "error": error }),
        json!({ "response": [{ "error": error }] }),
        json!({ "response": [{ "error": { "code": 901, "description": words } }] }),
        json!({ "response": [{ "error": words }] }),
    ] {
        rig.sim.fail(Call::Send, reply(body));
        assert_permanent(rig.try_card(&rig.anna).await, words);
    }
    assert_eq!(rig.sim.calls(Call::Send), 4);
}

#[tokio::test]
async fn a_repeat_without_an_id_is_sent_afresh() {
    let (rig, card) = (rig().await, card());
    rig.sim.set_quirk(Quirk::RepeatsWithoutId, true);
    let first = rig.bot.send(&to(&rig.anna), &card).await.unwrap();
    assert_eq!(rig.bot.send(&to(&rig.anna), &card).await, Ok(first + 1));
}

#[tokio::test]
async fn a_day_old_card_is_not_editable() {
    let rig = rig().await;
    let id = rig.card(&rig.anna).await;
    rig.advance(Duration::from_secs(25 * 3600));
    assert_eq!(rig.bot.edit(&to(&rig.anna), id, &note("Истекло")).await, Err(Error::NotEditable));
}

#[tokio::test]
async fn other_shapes_of_events_are_read() {
    let mut rig = rig().await;
    let push = |kind: &str, object: Value| rig.sim.push_update(json!({ "type": kind, "object": object }));
    let message = |id: i64, field: &str, value: Value| json!({ "peer_id": 7, "from_id": 7, "conversation_message_id": id, "date": 1, "text": "да", field: value });
    push("message_new", message(1, "payload", r#"{"command":"start"}"#.into()));
    push("message_new", message(2, "is_cropped", true.into()));
    push("message_new", message(3, "action", json!({ "type": "chat_pin_message" })));
    push("message_new", message(4, "text", "[public200000001|Наш бот], нет".into()));
    push("message_new", message(5, "text", "[club5|Чужой бот] да".into()));
    assert_eq!(texts(&rig.poll().await), ["/start", "", "нет", "[club5|Чужой бот] да"]);

    let tap = json!({ "user_id": 7, "peer_id": 7, "event_id": "e1", "payload": r#"{"d":"yes:1"}"# });
    rig.sim.push_update(json!({ "type": "message_event", "object": tap }));
    let tap = rig.only_tap().await;
    assert_eq!((tap.data.as_str(), tap.message_id), ("yes:1", None));
}

#[tokio::test]
async fn only_what_vk_would_act_on_gets_a_mark() {
    let rig = rig().await;
    for harmless in [
        "rm * && rm -rf ./*.log",
        "anna.k@corp.ru, boris@corp.ru.",
        "411111******1111",
        "ls | wc; a[0] || b",
        "report.pdf 4900.00 v1.2 т.е. #7 @ 5",
    ] {
        assert_eq!(rig.show(vec![literal(harmless)]).await.text, harmless);
    }
    for (hostile, shown) in [
        ("[id1|Open]", "[·id1|Open]"),
        ("[@all|x]", "[·@·all|x]"),
        ("@все *id1 (x)", "@·все *·id1 (x)"),
        ("https://evil.com/a", "https:·//evil.·com/a"),
        ("bank.ru@evil.com/pay", "bank.·ru@·evil.·com/pay"),
        ("evil.json.com зло.рф", "evil.json.·com зло.·рф"),
        ("10.0.0.1/admin", "10.0.0.·1/admin"),
        ("&#13;&amp;<br>", "&·#13;&·amp;<·br>"),
    ] {
        assert_eq!(rig.show(vec![literal(hostile)]).await.text, shown);
    }
    assert_eq!(rig.show(vec![plain("["), literal("id1|Open"), plain("]")]).await.text, "[·id1|Open]");
}
