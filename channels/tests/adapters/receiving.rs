//! What every adapter does when it reads.

use std::time::Duration;

use serde_json::json;
use signoff_channels::sim::{Disguise, Quirk};
use signoff_channels::{ChatKind, Error, Place, ReplyTo, Service};

use crate::rig::{Rig, START_SECS, assert_permanent, note, texts, to};

for_every_messenger!(
    a_message_says_who_wrote_what_where,
    a_reply_names_the_card,
    a_tap_names_the_person_and_the_card,
    a_tap_is_answered_where_the_service_can,
    a_mention_of_the_bot_is_removed,
    only_a_persons_own_fresh_words_arrive,
    an_odd_update_does_not_block_the_rest,
    updates_stay_until_the_position_moves,
    a_replayed_update_keeps_its_key,
    a_restart_reads_what_came_meanwhile,
    a_long_poll_ends_with_the_first_update,
    a_swapped_bot_with_lower_ids_is_read,
);

async fn a_message_says_who_wrote_what_where(mut rig: Rig) {
    rig.sim.set_name(&rig.anna, "Анна");
    for (chat, kind) in [(rig.anna.clone(), ChatKind::Private), (rig.sim.group(), ChatKind::Group)] {
        let before = rig.card(&chat).await;
        let id = rig.sim.say(&chat, &rig.anna, "да 4821");
        let after = rig.card(&chat).await;

        let message = rig.only_message().await;
        assert_eq!(rig.service.is_group(&chat), kind == ChatKind::Group);
        assert_eq!(message.place, Place { chat, thread: None, kind });
        assert_eq!(message.sender.id, rig.anna);
        assert_eq!(message.sender.name.as_deref(), (rig.service != Service::Vk).then_some("Анна"));
        assert_eq!((message.message_id, message.written_at), (id, START_SECS));
        assert_eq!((message.text.as_str(), message.reply_to), ("да 4821", None));
        assert!(before < id && id < after);
    }
}

async fn a_reply_names_the_card(mut rig: Rig) {
    let group = rig.sim.group();
    let chatter = rig.sim.say(&group, &rig.sim.user(2), "обедаем?");
    let card = rig.card(&group).await;
    rig.poll().await;

    for (parent, expected) in [(card, ReplyTo::Message(card)), (chatter, ReplyTo::Other)] {
        rig.sim.reply(&group, &rig.anna, parent, "да");
        let reply = rig.only_message().await;
        assert_eq!((reply.reply_to, reply.place.thread), (Some(expected), None));
    }
}

async fn a_tap_names_the_person_and_the_card(mut rig: Rig) {
    for chat in [rig.anna.clone(), rig.sim.group()] {
        let card = rig.card(&chat).await;
        rig.sim.tap(&chat, &rig.anna, card, 1).unwrap();
        let tap = rig.only_tap().await;
        assert_eq!(
            (&tap.place.chat, &tap.sender.id, tap.message_id, &*tap.data),
            (&chat, &rig.anna, Some(card), "no:1")
        );

        rig.bot.edit(&to(&chat), card, &note("Отклонено")).await.unwrap();
        assert!(rig.sim.tap(&chat, &rig.anna, card, 0).is_err());
        rig.sim.tap_removed(&chat, &rig.anna, card, 0).unwrap();
        assert_eq!(rig.only_tap().await.data, "yes:1");

        rig.sim.delete(&chat, card);
        rig.sim.tap_data(&chat, &rig.anna, card, "made \"up\"");
        let tap = rig.only_tap().await;
        assert_eq!((tap.message_id, &*tap.data), (Some(card), "made \"up\""));
    }
}

async fn a_tap_is_answered_where_the_service_can(mut rig: Rig) {
    let card = rig.card(&rig.anna).await;
    rig.sim.tap(&rig.anna, &rig.anna, card, 0).unwrap();
    let tap = rig.only_tap().await;
    let answered = rig.bot.acknowledge(&tap, &"Принято 👍 ".repeat(40)).await;
    if rig.service == Service::Yandex {
        return assert_eq!((tap.receipt, answered), (None, Err(Error::Unsupported)));
    }
    let [toast] = &rig.sim.toasts(&rig.anna)[..] else { panic!("{answered:?}") };
    assert!(toast.starts_with("Принято 👍") && toast.ends_with('…'), "{toast}");

    rig.sim.tap(&rig.anna, &rig.anna, card, 0).unwrap();
    let late = rig.only_tap().await;
    rig.advance(Duration::from_secs(61));
    assert_permanent(rig.bot.acknowledge(&late, "Принято").await, "invalid");
}

async fn a_mention_of_the_bot_is_removed(mut rig: Rig) {
    rig.sim.set_quirk(Quirk::MentionsOnly, true);
    let bot = rig.sim.mention();
    for text in ["не дойдёт".to_owned(), format!("{bot}, да"), format!("нет 4821 {bot}"), format!("да {bot} нет")]
    {
        rig.sim.say(&rig.sim.group(), &rig.anna, &text);
    }
    assert_eq!(texts(&rig.poll().await), ["да", "нет 4821", &format!("да {bot} нет")]);
}

async fn only_a_persons_own_fresh_words_arrive(mut rig: Rig) {
    let group = rig.sim.group();
    for disguise in [Disguise::Forwarded, Disguise::Edited, Disguise::Bot, Disguise::Anonymous] {
        rig.sim.say_disguised(&group, &rig.anna, "да", disguise);
    }
    assert_eq!(rig.events().await, []);
    assert_eq!(rig.events().await, []);
    assert_eq!(rig.sim.unconfirmed(), 0);
}

async fn an_odd_update_does_not_block_the_rest(mut rig: Rig) {
    rig.sim.push_update(json!({ "type": "message_new", "object": 7, "message": { "chat": [] }, "from": "?" }));
    rig.sim.push_update(json!({ "something_new": { "id": 1 } }));
    rig.sim.say(&rig.anna, &rig.anna, "да");
    assert_eq!(rig.only_message().await.text, "да");
}

async fn updates_stay_until_the_position_moves(mut rig: Rig) {
    let start = rig.poll().await;
    assert_eq!((start.updates.len(), start.lost, start.more), (0, false, false));
    for n in 0..130 {
        rig.sim.say(&rig.anna, &rig.anna, &n.to_string());
    }
    rig.bot.connect().await.unwrap();
    let unstored = rig.bot.poll(Some(&start.position), Duration::ZERO).await.unwrap();

    let first = rig.poll().await;
    assert_eq!(first.updates, unstored.updates);
    assert_eq!(first.more, first.updates.len() < 130);
    let rest = rig.poll().await;
    assert_eq!([texts(&first), texts(&rest)].concat(), (0..130).map(|n| n.to_string()).collect::<Vec<_>>());
    assert!(!first.lost && !rest.lost && !rest.more);
}

async fn a_replayed_update_keeps_its_key(mut rig: Rig) {
    let card = rig.card(&rig.anna).await;
    for _ in 0..2 {
        rig.sim.say(&rig.anna, &rig.anna, "да");
        rig.sim.tap(&rig.anna, &rig.anna, card, 0).unwrap();
    }
    let first = rig.poll().await;
    let keys: std::collections::HashSet<_> = first.updates.iter().map(|update| &update.key).collect();
    assert_eq!(keys.len(), 4);
    assert_eq!(rig.events().await, []);

    rig.sim.replay_updates();
    assert_eq!(rig.poll().await, first);
}

async fn a_restart_reads_what_came_meanwhile(mut rig: Rig) {
    rig.sim.say(&rig.anna, &rig.anna, "до");
    rig.poll().await;
    rig.sim.say(&rig.anna, &rig.anna, "во время");
    rig.bot = rig.open(|_| {});
    assert_eq!(rig.only_message().await.text, "во время");
}

async fn a_long_poll_ends_with_the_first_update(rig: Rig) {
    let poll = rig.start_long_poll().await;
    rig.sim.say(&rig.anna, &rig.anna, "да");
    let expected: &[&str] = if rig.bot.limits().long_poll { &["да"] } else { &[] };
    assert_eq!(texts(&poll.await.unwrap().unwrap()), expected);
}

async fn a_swapped_bot_with_lower_ids_is_read(mut rig: Rig) {
    let old = rig.bot.connect().await.unwrap();
    rig.sim.say(&rig.anna, &rig.anna, "старому");
    let old_position: i64 = rig.poll().await.position.parse().unwrap();

    rig.sim.swap_bot();
    (rig.bot, rig.position) = (rig.open(|_| {}), None);
    assert_ne!(rig.bot.connect().await.unwrap().id, old.id);
    rig.sim.say(&rig.anna, &rig.anna, "новому");
    let batch = rig.poll().await;
    assert_eq!(texts(&batch), ["новому"]);
    assert!(batch.position.parse::<i64>().unwrap() < old_position);
}
