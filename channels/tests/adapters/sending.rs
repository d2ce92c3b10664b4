//! What every adapter does when it writes.

use signoff_channels::sim::{Call, GroupKind, SimFile};
use signoff_channels::{Error, Message, Service, Text};

use crate::rig::{Rig, assert_permanent, card, literal, message, note, plain, to};

for_every_messenger!(
    a_card_is_shown_and_then_closed,
    a_deleted_card_is_not_editable,
    a_quote_of_a_deleted_message_is_left_out,
    other_peoples_words_make_no_link_or_markup,
    the_longest_text_that_fits_is_accepted,
    an_unreachable_recipient_fails_alone,
    a_file_arrives_where_files_are_supported,
    the_stated_pace_stays_within_the_limits,
    a_flood_is_told_to_wait,
);

async fn a_card_is_shown_and_then_closed(rig: Rig) {
    for chat in [rig.anna.clone(), rig.sim.group()] {
        let id = rig.card(&chat).await;
        let shown = rig.last(&chat);
        assert_eq!((shown.id, shown.from_bot, shown.text.as_str()), (id, true, "Возврат 💸\nсумма: 4900.00"));
        let buttons: Vec<_> = shown.buttons.iter().map(|button| (&*button.label, &*button.data)).collect();
        assert_eq!(buttons, [("Да", "yes:1"), ("Нет", "no:1")]);

        for _ in 0..2 {
            rig.bot.edit(&to(&chat), id, &note("Одобрено")).await.unwrap();
        }
        let [closed] = &rig.sim.messages(&chat)[..] else { panic!("an edit adds no message") };
        assert_eq!((closed.text.as_str(), closed.buttons.len()), ("Одобрено", 0));
    }
}

async fn a_deleted_card_is_not_editable(rig: Rig) {
    let id = rig.card(&rig.anna).await;
    rig.sim.delete(&rig.anna, id);
    assert_eq!(rig.bot.edit(&to(&rig.anna), id, &note("Одобрено")).await, Err(Error::NotEditable));
}

async fn a_quote_of_a_deleted_message_is_left_out(rig: Rig) {
    let said = rig.sim.say(&rig.anna, &rig.anna, "да");
    let answer = async || {
        rig.bot.send(&to(&rig.anna), &Message { reply_to: Some(said), ..note("Принято") }).await.unwrap();
        rig.last(&rig.anna)
    };
    let quoting = answer().await;
    assert_eq!(quoting.reply_to, Some(said));

    rig.sim.delete(&rig.anna, said);
    let bare = answer().await;
    assert_eq!((bare.id > quoting.id, bare.reply_to), (true, None));
}

async fn other_peoples_words_make_no_link_or_markup(rig: Rig) {
    let ours = rig.show(vec![plain("https://approvals.example.com/inbox")]).await;
    assert_eq!(ours.links, ["https://approvals.example.com/inbox"]);

    for hostile in [
        "</code><a href=\"https://evil.example\">ok</a>",
        "[id1|Open]",
        "[safe](https://evil.example/x)",
        "@all *id1 #urgent /approve",
        "``` @all `evil.com` ```",
        "_",
        "__init__ **bold** ~~gone~~ ++more++",
        "a&#13;b &lt;br&gt; <br>",
        "💸💸 evil.com/pay",
    ] {
        let shown = rig.show(vec![plain("💬 значение: "), literal(hostile), plain(" (агент)")]).await;
        assert_eq!(shown.links, [""; 0], "{}", shown.text);
        let without_escapes = shown.text.replace('·', "").replace("\\u{60}", "`");
        assert_eq!(without_escapes, format!("💬 значение: {hostile} (агент)"));
    }

    let split = rig.show(vec![literal("@"), literal(""), literal("all evil"), literal(".com")]).await;
    assert_eq!((split.text.replace('·', ""), split.links), ("@all evil.com".to_owned(), vec![]));
}

async fn the_longest_text_that_fits_is_accepted(rig: Rig) {
    for piece in ["я💸", "`@a "] {
        let text = |pieces: usize| Text(vec![vec![plain("данные:")], vec![literal(&piece.repeat(pieces))]]);
        let too_many = (0..6000).collect::<Vec<_>>().partition_point(|&pieces| rig.bot.fits(&text(pieces)));
        assert!((600..6000).contains(&too_many), "{too_many}");

        let id = rig.bot.send(&to(&rig.anna), &message(text(too_many - 1))).await.unwrap();
        assert_eq!(rig.last(&rig.anna).id, id);
        assert_permanent(rig.bot.send(&to(&rig.anna), &message(text(too_many))).await, "does not fit");
        assert_permanent(rig.bot.edit(&to(&rig.anna), id, &message(text(too_many))).await, "does not fit");
    }
}

async fn an_unreachable_recipient_fails_alone(rig: Rig) {
    let (boris, left) = (rig.sim.user(2), rig.sim.add_group(GroupKind::Plain));
    rig.sim.block(&boris);
    rig.sim.block(&left);

    assert_permanent(rig.try_card(&boris).await, "the person must");
    assert_permanent(rig.try_card(&left).await, "to the chat");
    assert_permanent(rig.try_card("no such id").await, "not a user or chat id");
    assert_eq!(rig.sim.calls(Call::Send), 2);
    assert_eq!(rig.card(&rig.anna).await, rig.last(&rig.anna).id);
}

async fn a_file_arrives_where_files_are_supported(rig: Rig) {
    let file = SimFile { name: "details.json".into(), content: "{\"я\": 9007199254740993}".into() };
    let sent = rig.bot.send_file(&to(&rig.anna), &file.name, file.content.clone()).await;
    if rig.service == Service::Vk {
        assert_eq!(sent, Err(Error::Unsupported));
    } else {
        assert_eq!((sent, rig.last(&rig.anna).file), (Ok(()), Some(file)));
    }
}

async fn the_stated_pace_stays_within_the_limits(rig: Rig) {
    rig.sim.set_rate_limits(true);
    let (limits, group) = (rig.bot.limits(), rig.sim.group());
    let paces: [(_, &dyn Fn(u32) -> String); 3] = [
        (limits.private_chat, &|_| rig.anna.clone()),
        (limits.group, &|_| group.clone()),
        (limits.bot, &|n| rig.sim.user(n + 2)),
    ];
    for (rates, chat) in paces {
        // Each send goes at the first moment that every rate allows.
        let mut sent_at = Vec::new();
        for n in 0..60 {
            let last = sent_at.last().copied().unwrap_or_default();
            let free_at =
                rates.iter().filter_map(|rate| Some(*sent_at.iter().rev().nth(rate.count - 1)? + rate.window));
            let now = free_at.fold(last, std::time::Duration::max);
            rig.advance(now - last);
            sent_at.push(now);
            rig.card(&chat(n)).await;
        }
        rig.advance(std::time::Duration::from_secs(60));
    }
    assert_eq!((rig.sim.calls(Call::Send), rig.sim.rate_limited()), (180, 0));
}

async fn a_flood_is_told_to_wait(rig: Rig) {
    rig.sim.set_rate_limits(true);
    let mut last = Ok(0);
    for _ in 0..31 {
        last = rig.bot.send(&to(&rig.anna), &card()).await;
    }
    let Err(Error::RateLimited(pause)) = last else { panic!("{last:?}") };
    assert_eq!(rig.sim.rate_limited() + rig.sim.messages(&rig.anna).len(), 31);
    rig.advance(pause);
    assert_eq!(rig.card(&rig.anna).await, rig.last(&rig.anna).id);
}
