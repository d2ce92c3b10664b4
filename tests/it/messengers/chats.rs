//! Which chats count, and what happens when one changes.

use signoff_channels::Service::Telegram;
use signoff_channels::sim::{Call, Fault, GroupKind};

use super::rig::{Ends, Rig, assert_has, code};
use crate::support::Chat;

const GROUP: &str = "-1009";

fn in_group(ends: &Ends, person: u32) -> Chat<'_> {
    Chat { id: GROUP.into(), ..ends.bot.private(person) }
}

async fn group_of(kind: GroupKind, more: impl FnOnce(&Ends) -> String) -> (Rig, Ends) {
    Rig::start(Telegram, "", |ends| {
        ends.bot.add_group_with_id(GROUP, kind);
        vec![ends.bot.entry(Some(&in_group(ends, 1)), &more(ends))]
    })
    .await
}

#[tokio::test]
async fn being_in_a_public_group_gives_no_say() {
    let (rig, ends) = group_of(GroupKind::Public, |_| String::new()).await;
    let (chat, approval) = (in_group(&ends, 1), rig.ask_to("Вернуть деньги").await);
    assert_has(&rig.taps(&chat, &chat.card(&approval).await).await, &["чат открыт для всех"]);
    assert_has(&rig.says(&chat, &format!("нет {}", code(&approval))).await, &["чат открыт для всех"]);
    assert_eq!(rig.status(&approval).await, "pending");
}

#[tokio::test]
async fn its_listed_members_decide_there() {
    let (rig, ends) = group_of(GroupKind::Public, |ends| format!("members: [\"{}\"]", in_group(ends, 1).who())).await;
    let approval = rig.ask_to("Вернуть деньги").await;
    let card = in_group(&ends, 1).card(&approval).await;
    assert_has(&rig.taps(&in_group(&ends, 2), &card).await, &["Не учтено"]);
    assert_has(&rig.taps(&in_group(&ends, 1), &card).await, &["Одобрено"]);
}

#[tokio::test]
async fn a_button_counts_only_where_its_card_was_sent() {
    let (rig, ends) = Rig::group(Telegram, "").await;
    let approval = rig.ask_to("Вернуть деньги").await;
    let (mut card, elsewhere) = (ends.bot.in_group(1).card(&approval).await, ends.bot.private(1));
    card.id = rig.after(&elsewhere, || elsewhere.say("/start")).await[0].id;
    assert_eq!(rig.taps(&elsewhere, &card).await, "Не учтено: карточка этого запроса не отправлялась в этот чат.");
    assert_eq!(
        (rig.status(&approval).await, rig.count_in_audit(&approval, "vote_refused").await),
        ("pending".into(), 1)
    );
}

#[tokio::test]
async fn cards_and_answers_stay_in_their_forum_topic() {
    let (rig, ends) = group_of(GroupKind::Forum, |ends| format!("thread_id: {}", ends.bot.add_topic(GROUP))).await;
    let (chat, approval) = (in_group(&ends, 1), rig.ask_to("Вернуть деньги").await);
    let topic = chat.card(&approval).await.thread.unwrap();
    let answer = format!("да {}", code(&approval));
    let confirmed = rig.after(&chat, || ends.bot.say_in_thread(GROUP, topic, &chat.user, &answer)).await;
    assert_eq!((confirmed[0].thread, rig.status(&approval).await), (Some(topic), "approved".into()));
}

#[tokio::test]
async fn a_group_is_followed_into_its_supergroup() {
    // With the poll hung, only the refusal of a send tells of the move.
    for is_announced in [true, false] {
        let (mut rig, ends) = Rig::group(Telegram, "").await;
        let before = rig.ask_to("Вернуть деньги").await;
        if !is_announced {
            ends.bot.fail_always(Call::Poll, Fault::Hang);
        }
        let chat = Chat { id: ends.bot.migrate(&ends.bot.group()), ..ends.bot.private(1) };
        let during = rig.ask_to("Отправить письмо").await;
        ends.bot.recover();
        rig.restart().await;
        for approval in [before, during, rig.ask_to("Перезапустить").await] {
            assert_has(&rig.taps(&chat, &chat.card(&approval).await).await, &["Одобрено"]);
        }
        rig.drain().await;
        assert_eq!(chat.received().len(), 3, "{:#?}", chat.received());
    }
}
