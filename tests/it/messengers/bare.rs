//! A «да» that names no request.

use std::time::Duration;

use serde_json::{Value, json};
use signoff_channels::Service::{self, Telegram, Vk};
use signoff_channels::sim::{Call, Fault};

use super::rig::{Ends, Rig, assert_has, code, read, texts};
use crate::support::{Bot, Chat, Setup, eventually};

const QUESTION: &str = "Вы отвечаете на этот запрос?";

/// Gives the urgent one first.
async fn two_open(rig: &Rig) -> (Value, Value) {
    let report = rig.ask_to("Прочитать отчёт").await;
    (rig.ask(json!({"tool": "sql", "action": "Удалить таблицу", "severity": "high"})).await, report)
}

/// The clock stands still until the answer has been dealt with.
async fn yes_after(rig: &Rig, chat: &Chat<'_>, millis: u64) {
    rig.clock.advance(Duration::from_millis(millis));
    chat.say("да");
    read(chat.bot).await;
}

/// Two requests are open, and we have just asked about the first, on a whole second.
async fn questioned(service: Service) -> (Rig, Ends, Value, Value) {
    let (rig, ends) = Rig::private(service, "").await;
    let (urgent, other) = two_open(&rig).await;
    yes_after(&rig, &ends.bot.private(1), 10_000 - rig.clock.now().0.unsigned_abs() % 1000).await;
    rig.daemon.settled().await;
    (rig, ends, urgent, other)
}

#[tokio::test]
async fn with_two_open_it_gets_a_question_and_the_next_answers_that() {
    for service in Service::ALL {
        let (rig, ends) = Rig::private(service, "").await;
        let (chat, (urgent, other)) = (ends.bot.private(1), two_open(&rig).await);
        assert_has(&rig.says(&chat, "да").await, &[QUESTION, "Удалить таблицу", "Ещё ждут вашего решения: 1"]);
        assert_eq!([rig.status(&urgent).await, rig.status(&other).await], ["pending", "pending"]);
        assert_has(&rig.says(&chat, "нет").await, &["Отклонено", "Удалить таблицу"]);
        assert_has(&rig.says(&chat, "да").await, &["Одобрено", "Прочитать отчёт"]);
        assert_eq!([rig.status(&urgent).await, rig.status(&other).await], ["denied", "approved"]);
        assert!(chat.received().iter().all(|message| message.buttons.is_empty()), "the question is closed too");
        assert_has(&rig.says(&chat, "да").await, &["ничего не ждёт", "Одобрено", "Прочитать отчёт"]);
    }
}

#[tokio::test]
async fn a_question_cannot_be_answered_within_a_second() {
    let (rig, ends, urgent, _) = questioned(Vk).await;
    yes_after(&rig, &ends.bot.private(1), 900).await;
    assert_eq!(rig.status(&urgent).await, "pending");
    rig.daemon.settled().await;
    yes_after(&rig, &ends.bot.private(1), 1000).await;
    assert_eq!(rig.status(&urgent).await, "approved");
}

#[tokio::test]
async fn a_hasty_answer_gains_nothing_by_being_read_late() {
    let (mut rig, ends) = Rig::private(Vk, "").await;
    let (chat, (urgent, _)) = (ends.bot.private(1), two_open(&rig).await);
    yes_after(&rig, &chat, 10_950 - rig.clock.now().0.unsigned_abs() % 1000).await;
    rig.daemon.settled().await;
    rig.daemon.stop().await;
    rig.clock.advance(Duration::from_millis(100));
    chat.say("да");
    rig.pass(5);
    rig.daemon.start().await;
    read(&ends.bot).await;
    assert_eq!(rig.status(&urgent).await, "pending");
}

#[tokio::test]
async fn a_repeat_within_three_seconds_does_not_hit_the_next_request() {
    for (millis, status) in [(2900, "pending"), (3000, "approved")] {
        let (rig, ends, urgent, other) = questioned(Vk).await;
        yes_after(&rig, &ends.bot.private(1), 2000).await;
        assert_eq!(rig.status(&urgent).await, "approved");
        yes_after(&rig, &ends.bot.private(1), millis).await;
        assert_eq!(rig.status(&other).await, status);
    }
}

#[tokio::test]
async fn a_newer_card_voids_the_question() {
    let (rig, ends, urgent, _) = questioned(Telegram).await;
    let newer = rig.ask_to("Отправить письмо").await;
    assert_has(&rig.says(&ends.bot.private(1), "да").await, &[QUESTION, "Ещё ждут вашего решения: 2"]);
    assert_eq!([rig.status(&urgent).await, rig.status(&newer).await], ["pending", "pending"]);
}

#[tokio::test]
async fn so_does_a_card_whose_arrival_was_never_confirmed() {
    let (rig, ends, urgent, _) = questioned(Telegram).await;
    let chat = ends.bot.private(1);
    ends.bot.fail_always(Call::Poll, Fault::Hang);
    ends.bot.fail(Call::Send, Fault::LostReply);
    rig.pass(5);
    let newer = rig.agent.ask(json!({"tool": "mail"})).await;
    chat.card(&newer).await;
    // Meant for the new card, and read only after its second copy is on record.
    chat.say("да");
    rig.drain().await;
    ends.bot.recover();
    read(&ends.bot).await;
    assert_eq!([rig.status(&urgent).await, rig.status(&newer).await], ["pending", "pending"]);
}

#[tokio::test]
async fn an_answer_written_before_a_newer_card_still_answers_the_question() {
    let (rig, ends, urgent, _) = questioned(Telegram).await;
    ends.bot.fail_always(Call::Poll, Fault::Hang);
    rig.pass(5);
    ends.bot.private(1).say("да");
    let newer = rig.ask_to("Отправить письмо").await;
    ends.bot.recover();
    read(&ends.bot).await;
    assert_eq!([rig.status(&urgent).await, rig.status(&newer).await], ["approved", "pending"]);
}

#[tokio::test]
async fn one_meant_for_a_request_that_has_since_expired_leaves_the_other_open() {
    let (mut rig, ends) = Rig::private(Telegram, "").await;
    let (chat, stays) = (ends.bot.private(1), rig.ask_to("Удалить таблицу").await);
    let expires = rig.ask(json!({"tool": "report", "timeout_secs": 300})).await;
    rig.daemon.stop().await;
    chat.say("да");
    rig.pass(3600);
    rig.daemon.start().await;
    chat.sees("the question", |message| message.text.contains(QUESTION)).await;
    assert_eq!([rig.status(&expires).await, rig.status(&stays).await], ["expired", "pending"]);
}

#[tokio::test]
async fn a_request_that_someone_else_closed_is_a_rival_for_a_minute() {
    for (secs, status) in [(0, "pending"), (61, "approved")] {
        let (rig, ends) = Rig::private(Telegram, "").await;
        let (closed, other) = two_open(&rig).await;
        rig.daemon.api("anna").vote(&closed, false).await.expect(200);
        rig.pass(secs);
        rig.says(&ends.bot.private(1), "да").await;
        assert_eq!(rig.status(&other).await, status);
    }
}

#[tokio::test]
async fn one_written_before_the_card_decides_nothing() {
    let (rig, ends) = Rig::private(Telegram, "").await;
    ends.bot.fail_always(Call::Poll, Fault::Hang);
    ends.bot.private(1).say("да");
    let approval = rig.ask_to("Удалить таблицу").await;
    assert_has(&texts(&rig.after(&ends.bot.private(1), || ends.bot.recover()).await), &[QUESTION]);
    assert_eq!(rig.status(&approval).await, "pending");
}

#[tokio::test]
async fn one_that_comes_again_after_a_restart_changes_nothing() {
    for service in Service::ALL {
        let (mut rig, ends) = Rig::private(service, "").await;
        let (chat, first) = (ends.bot.private(1), rig.ask_to("Прочитать отчёт").await);
        rig.says(&chat, "да").await;
        rig.restart().await;
        let second = rig.ask_to("Удалить таблицу").await;
        assert_eq!(texts(&rig.after(&chat, || ends.bot.replay_updates()).await), "");
        assert_eq!([rig.status(&first).await, rig.status(&second).await], ["approved", "pending"]);
    }
}

#[tokio::test]
async fn on_the_real_binary_a_person_who_only_types_yes_gets_through_three_requests() {
    let bot = Bot::start(Vk).await;
    let chat = bot.private(1);
    let config = format!("approval: {{ operator_notify: [{}] }}", bot.entry(Some(&chat), ""));
    let daemon = Setup::new(config).bot(&bot).spawn().await;
    let (agent, mut approvals) = (daemon.api("agent"), Vec::new());
    for tool in ["refund", "mail", "restart"] {
        approvals.push(agent.ask(json!({"tool": tool})).await);
    }
    daemon.settled().await;

    let mut confirmations = String::new();
    for _ in 0..12 {
        // A person reads before answering, and the rules of bare answers count on that.
        let read_at = std::time::Instant::now() + Duration::from_secs(2);
        eventually("the person to read", async || (std::time::Instant::now() > read_at).then_some(())).await;
        let said = chat.say("да");
        let answer = chat.sees("an answer", |message| message.id > said).await;
        daemon.settled().await;
        if answer.reply_to == Some(said) {
            confirmations += &answer.text;
        }
        if chat.received().iter().all(|message| message.buttons.is_empty()) {
            break;
        }
    }
    for approval in &approvals {
        assert_eq!(agent.current(approval).await["decision"]["approver"], chat.who());
        assert_has(&confirmations, &[code(approval)]);
    }
}
