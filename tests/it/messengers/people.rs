//! Roles, quorums, end users, reminders and escalation, as chats show them.

use serde_json::json;
use signoff_channels::Service::{Telegram, Vk};
use signoff_channels::sim::{Call, Fault};

use super::rig::{Rig, assert_has, link, make_role, read, texts};
use crate::support::{Bot, Setup, eventually};

#[tokio::test]
async fn on_the_real_binary_two_of_three_agree_across_messengers_and_a_kill() {
    let (telegram, vk) = (Bot::start(Telegram).await, Bot::start(Vk).await);
    let config = format!(
        "tools: [{{ name: refund, approval: {{ role: finance }} }}]\napproval: {{ operator_notify: [{}, {}] }}",
        telegram.entry(None, ""),
        vk.entry(None, "")
    );
    let mut daemon = Setup::new(config).bot(&telegram).bot(&vk).spawn().await;
    let members = [&telegram.private(1), &vk.private(2), &vk.private(3)];
    telegram.set_name(&members[0].user, "Анна");
    make_role(&daemon.api("root"), "finance", 2, &members).await;
    let approval = daemon.api("agent").ask(json!({"tool": "refund"})).await;
    daemon.settled().await;

    members[0].approve(&members[0].card(&approval).await);
    for member in members {
        member.sees("progress", |card| card.text.contains("1 из 2 — Анна") && card.buttons.len() == 2).await;
    }
    daemon.kill().await;
    daemon.start().await;
    members[1].say("да");
    let closed = daemon.api("agent").closed(&approval).await;
    assert_eq!((&closed["status"], &closed["quorum"]["have"]), (&json!("approved"), &json!(2)));
    for member in members {
        assert_has(&member.closed(&member.received()[0]).await.text, &["Одобрено", "2 из 2"]);
    }
}

#[tokio::test]
async fn an_outsider_is_refused_in_each_messenger_and_a_linked_person_votes_once() {
    let (rig, ends) = Rig::start(Telegram, "role: finance", |ends| {
        [&ends.bot, &ends.other].map(|bot| bot.entry(Some(&bot.in_group(1)), "roles: [finance]")).into()
    })
    .await;
    make_role(&rig.root, "finance", 2, &[&ends.bot.private(1), &ends.other.private(1), &ends.bot.private(2)]).await;
    link(&rig.root, "Анна", [&ends.bot.private(1), &ends.other.private(1)]).await;
    let approval = rig.ask_to("Вернуть деньги").await;
    for bot in [&ends.bot, &ends.other] {
        let card = bot.in_group(1).card(&approval).await;
        assert_has(&rig.taps(&bot.in_group(9), &card).await, &["только назначенные люди"]);
        assert_has(&rig.taps(&bot.in_group(1), &card).await, &["1 из 2"]);
    }
    assert_eq!(
        (rig.status(&approval).await, rig.count_in_audit(&approval, "vote_refused").await),
        ("pending".into(), 2)
    );
}

#[tokio::test]
async fn who_left_the_role_cannot_approve_and_is_sent_nothing_more() {
    let (rig, ends) = Rig::group(Telegram, "role: finance").await;
    let (leaver, stayer) = (ends.bot.private(1), ends.bot.private(2));
    make_role(&rig.root, "finance", 1, &[&leaver, &stayer]).await;
    let seen = rig.ask_to("Вернуть деньги").await;
    ends.bot.fail_always(Call::Send, Fault::RateLimited(30));
    let unseen = rig.agent.ask(json!({"tool": "payroll"})).await;
    eventually("both sends", async || (ends.bot.calls(Call::Send) == 4).then_some(())).await;
    leaver.say("/pending");
    read(&ends.bot).await;

    make_role(&rig.root, "finance", 1, &[&stayer]).await;
    ends.bot.recover();
    assert_has(&rig.taps(&leaver, &leaver.card(&seen).await).await, &["Не учтено"]);
    rig.drain().await;
    assert_eq!(rig.delivery(&unseen, &leaver.who()).await["state"], "skipped");
}

#[tokio::test]
async fn the_end_user_gets_the_card_and_alone_decides_it() {
    let (rig, ends) = Rig::two_bots(Telegram, "approver: end_user").await;
    let (customer, onlooker) = (ends.other.in_group(5), ends.other.in_group(6));
    let origin = json!({"user": customer.who(), "chat": format!("vk:{}", customer.id)});
    let approval = rig.ask(json!({"tool": "cancel_subscription", "origin": origin})).await;
    let card = customer.card(&approval).await;
    assert!(card.links.is_empty() && ends.bot.in_group(1).received().is_empty(), "{card:#?}");
    assert_has(&rig.taps(&onlooker, &card).await, &["только сам пользователь"]);
    assert_has(&rig.taps(&customer, &card).await, &["Одобрено"]);
}

#[tokio::test]
async fn a_customer_is_told_of_the_handover_and_the_outcome_but_not_of_the_operator() {
    let (rig, ends) = Rig::group(Telegram, "").await;
    let (customer, operator) = (ends.bot.private(5), ends.bot.in_group(1));
    ends.bot.set_name(&operator.user, "Анна");
    let approval = rig.ask(json!({"tool": "refund", "origin": {"user": customer.who(), "chat": customer.who()}})).await;
    let card = operator.card(&approval).await;
    assert_eq!(rig.says(&customer, "да").await, "");
    assert_has(&rig.taps(&ends.bot.in_group(5), &card).await, &["собственный запрос"]);
    rig.replies(&operator, &card, "нет, похож на мошенника").await;

    let told = customer.received();
    assert_eq!((told.len(), told[0].text.as_str()), (2, "⏳ запрос передан оператору"));
    assert!(told[1].text.starts_with("❌ Отклонено") && told.iter().all(|message| message.buttons.is_empty()));
    assert!(["Анна", "мошенник", &operator.user].iter().all(|private| !told[1].text.contains(private)), "{told:#?}");
}

#[tokio::test]
async fn a_reminder_goes_once_to_those_who_have_not_answered() {
    let (rig, ends) = Rig::group(Telegram, "role: finance, remind_after_secs: 600").await;
    let (prompt, slow) = (ends.bot.private(1), ends.bot.private(2));
    make_role(&rig.root, "finance", 2, &[&prompt, &slow]).await;
    let approval = rig.ask_to("Вернуть деньги").await;
    rig.taps(&prompt, &prompt.card(&approval).await).await;
    rig.pass(600);
    let reminder = slow.sees("the reminder", |card| card.text.contains("Напоминание")).await;
    rig.drain().await;
    rig.pass(6000);
    assert_has(&rig.replies(&slow, &reminder, "да").await, &["Одобрено"]);
    assert_eq!((prompt.received().len(), slow.received().len()), (1, 3));
    assert!(slow.received().iter().all(|message| message.buttons.is_empty()));
}

#[tokio::test]
async fn escalation_tells_the_operators_and_asks_the_second_role() {
    let (rig, ends) = Rig::start(Telegram, "role: finance, escalate_to: directors", |ends| {
        vec![ends.bot.entry(Some(&ends.bot.in_group(1)), ""), ends.hook_entry("events: [ApprovalEscalated]")]
    })
    .await;
    let (member, director) = (ends.bot.private(1), ends.bot.private(2));
    make_role(&rig.root, "finance", 1, &[&member]).await;
    make_role(&rig.root, "directors", 1, &[&director]).await;
    let approval = rig.ask_to("Вернуть деньги").await;
    assert!(director.received().is_empty());
    rig.pass(300 * 60);
    let card = director.card(&approval).await;
    rig.drain().await;
    assert_has(&texts(&ends.bot.in_group(1).received()), &["долго остаётся без решения", &member.who()]);
    assert_eq!(ends.hook.requests()[0].json()["waiting_for"], json!([member.who()]));
    assert_has(&rig.taps(&director, &card).await, &["Одобрено"]);
}

#[tokio::test]
async fn operators_hear_of_a_request_that_nobody_can_decide() {
    let (rig, ends) = Rig::group(Telegram, "role: finance").await;
    rig.ask_to("Вернуть деньги").await;
    assert_has(&texts(&ends.bot.in_group(1).received()), &["некому принять решение", "role finance does not exist"]);
}
