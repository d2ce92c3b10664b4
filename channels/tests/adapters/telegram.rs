use std::time::Duration;

use serde_json::json;
use signoff_channels::sim::{Call, Fault, GroupKind};
use signoff_channels::{ChatKind, Error, Event, Place, ReplyTo, Service, Target, Text};

use crate::rig::{LONG_WAIT, Rig, assert_permanent, assert_setup, card, literal, message, plain, texts, to};

async fn rig() -> Rig {
    Rig::start(Service::Telegram).await
}

#[tokio::test]
async fn a_topic_keeps_its_cards_and_its_implicit_reply_is_none() {
    let mut rig = rig().await;
    let forum = rig.sim.add_group(GroupKind::Forum);
    let topic = rig.sim.add_topic(&forum);
    let target = Target { chat: forum.clone(), thread: Some(topic) };
    let place = Place { chat: forum.clone(), thread: Some(topic), kind: ChatKind::Group };

    let id = rig.bot.send(&target, &card()).await.unwrap();
    rig.bot.send_file(&target, "details.json", b"{}".into()).await.unwrap();
    assert_eq!(rig.sim.messages(&forum).iter().map(|message| message.thread).collect::<Vec<_>>(), [Some(topic); 2]);

    rig.sim.say_in_thread(&forum, topic, &rig.anna, "да");
    let bare = rig.only_message().await;
    assert_eq!((&bare.place, bare.reply_to), (&place, None));
    rig.sim.reply(&forum, &rig.anna, id, "да");
    assert_eq!(rig.only_message().await.reply_to, Some(ReplyTo::Message(id)));
    rig.sim.tap(&forum, &rig.anna, id, 0).unwrap();
    assert_eq!(rig.only_tap().await.place, place);
}

#[tokio::test]
async fn the_general_topic_is_reached_and_an_unknown_one_is_reported() {
    let rig = rig().await;
    let forum = rig.sim.add_group(GroupKind::Forum);
    let send = async |thread| rig.bot.send(&Target { chat: forum.clone(), thread: Some(thread) }, &card()).await;
    assert_eq!(send(1).await, Ok(rig.last(&forum).id));
    assert_permanent(send(99).await, "check thread_id");
}

#[tokio::test]
async fn a_group_with_a_username_is_public_and_its_reply_chains_are_no_topics() {
    let mut rig = rig().await;
    let public = rig.sim.add_group(GroupKind::Public);
    let id = rig.card(&public).await;
    let place = Place { chat: public.clone(), thread: None, kind: ChatKind::Public };
    rig.sim.tap(&public, &rig.anna, id, 0).unwrap();
    assert_eq!(rig.only_tap().await.place, place);
    rig.sim.reply(&public, &rig.anna, id, "да");
    let reply = rig.only_message().await;
    assert_eq!((reply.place, reply.reply_to), (place, Some(ReplyTo::Message(id))));
}

#[tokio::test]
async fn a_migration_gives_the_new_id_to_polls_and_sends() {
    let mut rig = rig().await;
    let old = rig.sim.group();
    let new = rig.sim.migrate(&old);
    let moved = Event::ChatMoved { from: old.clone(), to: new.clone() };
    assert_eq!(rig.events().await, [moved.clone(), moved]);
    assert_eq!(rig.try_card(&old).await, Err(Error::ChatMoved(new.clone())));

    let id = rig.card(&new).await;
    rig.sim.tap(&new, &rig.anna, id, 0).unwrap();
    assert_eq!(rig.only_tap().await.place.chat, new);
}

#[tokio::test]
async fn a_command_loses_this_bots_name_only() {
    let mut rig = rig().await;
    for text in ["/pending@Signoff_Bot", "/start@signoff_bot now", "/pending@other_bot", "@signoff_bot2 да"] {
        rig.sim.say(&rig.sim.group(), &rig.anna, text);
    }
    assert_eq!(texts(&rig.poll().await), ["/pending", "/start now", "/pending@other_bot", "@signoff_bot2 да"]);
}

#[tokio::test]
async fn neither_a_voice_message_nor_a_reply_to_another_chat_is_a_bare_answer() {
    let mut rig = rig().await;
    let voice = json!({ "file_id": "a", "file_unique_id": "a", "duration": 2, "mime_type": "audio/ogg" });
    let origin = json!({ "type": "hidden_user", "sender_user_name": "B", "date": 1 });
    let to_a_voice = json!({ "origin": origin, "message_id": 3, "voice": voice });
    for (mut message, text, reply_to) in [
        (json!({ "voice": voice }), "", None),
        (json!({ "text": "да", "external_reply": to_a_voice }), "да", Some(ReplyTo::Other)),
    ] {
        (message["message_id"], message["date"]) = (5.into(), 1.into());
        message["chat"] = json!({ "id": 7, "type": "private" });
        message["from"] = json!({ "id": 7, "is_bot": false, "first_name": "A" });
        rig.sim.push_update(json!({ "message": message }));
        let message = rig.only_message().await;
        assert_eq!((message.text.as_str(), message.reply_to), (text, reply_to));
    }
}

#[tokio::test]
async fn a_webhook_is_reported_and_left_in_place() {
    let mut rig = rig().await;
    let waiting = rig.start_long_poll().await;
    rig.sim.set_webhook(Some("https://shop.example/secret-path"));
    assert_setup(waiting.await.unwrap(), "has a webhook");
    assert_setup(rig.try_poll().await, "has a webhook");
    assert_setup(rig.bot.connect().await, "has a webhook");
    assert!(rig.sim.webhook().is_some());
}

#[tokio::test]
async fn a_webhook_status_newer_than_teloxide_is_still_read() {
    let rig = rig().await;
    let me = json!({
        "id": 1, "is_bot": true, "first_name": "Bot", "can_join_groups": true, "has_main_web_app": false,
        "can_read_all_group_messages": false, "supports_inline_queries": false,
    });
    for (url, connects) in [("", true), ("https://shop.example", false)] {
        let status = json!({
            "url": url, "has_custom_certificate": false, "pending_update_count": 0, "allowed_updates": ["not_yet_known"],
        });
        for result in [&me, &status] {
            rig.sim.fail(Call::Connect, Fault::Reply(200, json!({ "ok": true, "result": result })));
        }
        assert_eq!(rig.bot.connect().await.is_ok(), connects);
    }
}

#[tokio::test]
async fn a_second_poller_is_named_as_the_cause() {
    let rig = rig().await;
    let ours = rig.start_long_poll().await;
    let rival = rig.open(|_| {});
    tokio::spawn(async move { rival.poll(None, LONG_WAIT).await });
    assert_setup(ours.await.unwrap(), "another program");
}

#[tokio::test]
async fn every_poll_replaces_a_filter_that_another_program_left() {
    let mut rig = rig().await;
    rig.poll().await;
    let url = format!("{}/bot{}/getUpdates", rig.sim.api_url(), rig.sim.token());
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    client.post(url).json(&json!({ "allowed_updates": ["poll"] })).send().await.unwrap();
    rig.sim.say(&rig.anna, &rig.anna, "отфильтровано");
    assert_eq!(rig.events().await, []);

    rig.sim.say(&rig.anna, &rig.anna, "да");
    assert_eq!(rig.only_message().await.text, "да");
}

#[tokio::test]
async fn a_tap_that_expired_unread_is_reported_as_loss() {
    let mut rig = rig().await;
    let id = rig.card(&rig.anna).await;
    rig.sim.say(&rig.anna, &rig.anna, "смотрю");
    assert!(!rig.poll().await.lost);

    rig.sim.tap(&rig.anna, &rig.anna, id, 1).unwrap();
    rig.advance(Duration::from_secs(151));
    rig.sim.say(&rig.anna, &rig.anna, "ну что?");
    let batch = rig.poll().await;
    assert_eq!((batch.updates.len(), batch.lost), (1, true));
}

#[tokio::test]
async fn ids_that_start_again_below_the_position_are_read() {
    let mut rig = rig().await;
    rig.position = Some("900000000".into());
    rig.sim.say(&rig.anna, &rig.anna, "да");
    assert_eq!(rig.only_message().await.text, "да");
    assert_eq!(rig.events().await, []);
}

#[tokio::test]
async fn a_single_update_after_a_repeated_offset_may_not_be_the_last() {
    let mut rig = rig().await;
    rig.poll().await;
    rig.sim.say(&rig.anna, &rig.anna, "первое");
    assert!(rig.poll().await.more);
    rig.sim.say(&rig.anna, &rig.anna, "второе");
    assert!(!rig.poll().await.more);
}

#[tokio::test]
async fn text_fits_only_while_every_entity_is_in_force() {
    let rig = rig().await;
    let text = |lines| Text(vec![vec![plain("ключ: "), literal("/approve")]; lines]);
    assert!(!rig.bot.fits(&text(101)));
    rig.bot.send(&to(&rig.anna), &message(text(100))).await.unwrap();
    assert_eq!(rig.last(&rig.anna).links, [""; 0]);
}

#[tokio::test]
async fn characters_that_telegram_drops_are_shown_as_escapes() {
    assert_eq!(rig().await.show(vec![literal("a\u{30a}.txt")]).await.text, "a\\u{30a}.txt");
}

#[tokio::test]
async fn a_refusal_that_teloxide_does_not_know_is_still_permanent() {
    let rig = rig().await;
    let description = "Forbidden: bot can't initiate conversation with a user";
    rig.sim.fail(Call::Send, Fault::Reply(403, json!({ "ok": false, "error_code": 403, "description": description })));
    assert_permanent(rig.try_card(&rig.anna).await, "press Start");
    assert_permanent(rig.try_card("-1009").await, "chat not found");
}
