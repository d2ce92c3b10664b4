//! The main job, on the real binary: a request, its cards, an answer, and the caller woken.

use serde_json::json;
use signoff_channels::Service;

use crate::support::{Bot, Chat, Setup};

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Tap,
    Yes,
    YesWhileKilled,
    TapAfterKill,
}

/// Every messenger has a chat with a copy of the card, and the answer comes in this one.
async fn round_trip(service: Service, answer: Answer) {
    let bots = futures_util::future::join_all(Service::ALL.map(Bot::start)).await;
    let chats: Vec<Chat> = bots.iter().map(|bot| bot.private(1)).collect();
    let entries: Vec<String> = chats.iter().map(|chat| chat.bot.entry(Some(chat), "")).collect();
    let setup = Setup::new(format!("approval: {{ operator_notify: [{}] }}", entries.join(", ")));
    let mut daemon = bots.iter().fold(setup, Setup::bot).spawn().await;
    daemon.healthy().await;

    let agent = daemon.api("agent");
    let approval = agent.ask(r#"{"tool": "refund", "action": "Вернуть деньги", "details": {"amount": 4900.00}}"#).await;
    let cards = futures_util::future::join_all(chats.iter().map(|chat| chat.card(&approval))).await;
    for card in &cards {
        assert!(card.text.lines().next().unwrap().contains("Вернуть деньги"), "{}", card.text);
        assert!(card.text.contains("amount: 4900.00") && card.text.contains(approval["code"].as_str().unwrap()));
    }

    let (chat, card) = chats.iter().zip(&cards).find(|(chat, _)| chat.bot.service() == service).unwrap();
    daemon.settled().await;
    if matches!(answer, Answer::YesWhileKilled | Answer::TapAfterKill) {
        daemon.kill().await;
        if answer == Answer::YesWhileKilled {
            chat.say("да");
        }
        daemon.start().await;
    }
    let (closed, ()) = tokio::join!(agent.closed(&approval), async {
        match answer {
            Answer::Tap | Answer::TapAfterKill => chat.approve(card),
            Answer::Yes => drop(chat.say("да")),
            Answer::YesWhileKilled => {}
        }
    });
    assert_eq!((&closed["status"], &closed["decision"]["approver"]), (&json!("approved"), &json!(chat.who())));

    for (chat, card) in chats.iter().zip(&cards) {
        assert!(chat.closed(card).await.text.contains("Одобрено"));
    }
    daemon.settled().await;
    for other in chats.iter().filter(|other| other.bot.service() != service) {
        assert_eq!(other.received().len(), 1, "one card and nothing else");
    }
}

macro_rules! for_each_messenger {
    ($($name:ident: $answer:ident,)*) => {$(
        mod $name {
            use super::*;

            #[tokio::test]
            async fn telegram() {
                round_trip(Service::Telegram, Answer::$answer).await;
            }

            #[tokio::test]
            async fn vk() {
                round_trip(Service::Vk, Answer::$answer).await;
            }

            #[tokio::test]
            async fn yandex() {
                round_trip(Service::Yandex, Answer::$answer).await;
            }
        }
    )*};
}

for_each_messenger! {
    a_tap_wakes_the_caller: Tap,
    a_typed_yes_wakes_the_caller: Yes,
    an_old_button_works_after_kill_9: TapAfterKill,
    a_yes_typed_while_the_daemon_is_dead_counts: YesWhileKilled,
}
