//! Recipients that are slow, limited or out of reach.

use serde_json::json;
use signoff_channels::Service::{self, Telegram, Vk};
use signoff_channels::sim::{Call, Fault};

use super::rig::{Rig, assert_has, link, make_role, texts};
use crate::support::{Api, eventually};

#[tokio::test]
async fn a_retry_delay_is_honoured() {
    let (rig, ends) = Rig::private(Telegram, "").await;
    ends.bot.fail(Call::Send, Fault::RateLimited(20));
    let started = rig.clock.now().0;
    rig.agent.ask(json!({"tool": "refund"})).await;
    rig.ask_to("Отправить письмо").await;
    let cards = ends.bot.private(1).received();
    assert_eq!(cards.len(), 2);
    assert!(cards.iter().all(|card| card.sent_at >= started + 20_000), "{cards:#?}");
}

#[tokio::test]
async fn cards_for_many_people_stay_within_the_bots_limit() {
    for service in Service::ALL {
        let (rig, ends) = Rig::group(service, "role: all-hands").await;
        let people: Vec<_> = (1..=70).map(|n| ends.bot.private(n)).collect();
        make_role(&rig.root, "all-hands", 1, &people.iter().collect::<Vec<_>>()).await;
        rig.agent.ask(json!({"tool": "refund"})).await;
        // Whole seconds, each after the calls before it have landed, as time passes for the service too.
        let per_second = ends.bot.service().open(ends.bot.connection()).unwrap().limits().bot[0].count;
        for sent in (per_second..70).step_by(per_second).chain([70]) {
            eventually("a second's sends", async || {
                (people.iter().map(|person| person.received().len()).sum::<usize>() == sent).then_some(())
            })
            .await;
            rig.pass(1);
        }
        assert_eq!(ends.bot.rate_limited(), 0);
    }
}

#[tokio::test]
async fn one_hung_recipient_delays_no_other_nor_the_reading_of_answers() {
    let (rig, ends) = Rig::group(Telegram, "role: finance").await;
    let members = [&ends.bot.private(1), &ends.bot.private(2)];
    make_role(&rig.root, "finance", 1, &members).await;
    ends.bot.fail(Call::Send, Fault::Hang);
    let approval = rig.agent.ask(json!({"tool": "refund"})).await;
    let served = eventually("a card", async || members.into_iter().find(|member| !member.received().is_empty())).await;
    assert_has(&rig.taps(served, &served.card(&approval).await).await, &["Одобрено"]);
    assert_eq!(members.iter().filter(|member| member.received().is_empty()).count(), 1);
}

#[tokio::test]
async fn a_member_who_cannot_be_written_to_is_reported_once_and_can_be_retried() {
    let (mut rig, ends) = Rig::two_bots(Telegram, "role: finance").await;
    let members = [&ends.other.private(1), &ends.other.private(2), &ends.other.private(3)];
    make_role(&rig.root, "finance", 1, &members).await;
    ends.other.block(&members[0].id);
    let approval = rig.ask_to("Вернуть деньги").await;
    let failed = rig.delivery(&approval, &members[0].who()).await;
    assert_eq!((&failed["state"], ends.other.calls(Call::Send)), (&json!("failed"), 3));
    assert_has(failed["error"].as_str().unwrap(), &["901"]);
    assert_eq!(members.map(|member| member.received().len()), [0, 1, 1]);

    let second = rig.ask_to("Отправить письмо").await;
    let reports = ends.bot.in_group(1).received();
    assert_eq!(reports.len(), 1);
    assert_has(&reports[0].text, &["Не удалось доставить", &members[0].who(), "901"]);

    ends.other.unblock(&members[0].id);
    rig.agent.post(&format!("{}/cancel", Api::path(&second)), "{}").await.expect(200);
    let retry_all = rig.offline(|desk| {
        let failed = desk.tx.failed_deliveries(10)?;
        Ok(failed.iter().map(|row| desk.retry_delivery(row.id).is_ok()).collect::<Vec<_>>())
    });
    assert_eq!(retry_all.await, [false, true], "only the open request's card");
    rig.drain().await;
    assert_eq!(rig.delivery(&approval, &members[0].who()).await["state"], "sent");
}

#[tokio::test]
async fn a_failed_note_does_not_use_up_the_report() {
    let (rig, ends) = Rig::two_bots(Telegram, "role: finance").await;
    let member = ends.other.private(1);
    make_role(&rig.root, "finance", 1, &[&member]).await;
    ends.other.block(&member.id);
    rig.says(&member, "/start").await;
    rig.ask_to("Вернуть деньги").await;
    assert_has(&texts(&ends.bot.in_group(1).received()), &["Не удалось доставить"]);
}

#[tokio::test]
async fn a_persons_other_account_is_tried() {
    let (rig, ends) = Rig::two_bots(Vk, "role: finance").await;
    let (first, second) = (ends.bot.private(1), ends.other.private(1));
    make_role(&rig.root, "finance", 1, &[&first]).await;
    link(&rig.root, "Анна", [&first, &second]).await;
    ends.bot.block(&first.id);
    let approval = rig.agent.ask(json!({"tool": "refund"})).await;
    assert_has(&rig.taps(&second, &second.card(&approval).await).await, &["Одобрено"]);
    assert_eq!(rig.agent.current(&approval).await["votes"][0]["name"], "Анна");
}

#[tokio::test]
async fn a_card_whose_retries_run_out_is_reported() {
    let (mut rig, ends) = Rig::two_bots(Telegram, "role: finance").await;
    let member = ends.other.private(1);
    make_role(&rig.root, "finance", 1, &[&member]).await;
    ends.other.fail_always(Call::Send, Fault::Disconnect);
    let approval = rig.agent.ask(json!({"tool": "refund"})).await;
    rig.use_up_retries(&approval).await;
    rig.drain().await;
    assert_eq!(rig.delivery(&approval, &member.who()).await["state"], "failed");
    assert_has(&texts(&ends.bot.in_group(1).received()), &["Не удалось доставить", &member.who(), "connection"]);
}

#[tokio::test]
async fn a_reminder_waits_for_a_card_that_nobody_has_seen() {
    let (rig, ends) = Rig::private(Telegram, "severity: low, remind_after_secs: 600").await;
    let chat = ends.bot.private(1);
    rig.agent.ask(json!({"tool": "sql", "action": "Удалить таблицу", "severity": "high"})).await;
    rig.daemon.settled().await;
    rig.pass(500);
    ends.bot.fail(Call::Send, Fault::RateLimited(200));
    let unseen = rig.agent.ask(json!({"tool": "mail", "action": "Отправить письмо"})).await;
    eventually("the pause", async || rig.delivery(&unseen, &chat.who()).await["error"].is_string().then_some(())).await;
    rig.pass(150);
    eventually("the reminder", async || (rig.channels().await[0]["backlog"] == 2).then_some(())).await;
    rig.pass(50);
    let reminder = chat.sees("the reminder", |card| card.text.contains("Напоминание")).await;
    assert!(chat.card(&unseen).await.id < reminder.id);
}
