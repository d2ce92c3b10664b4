//! More requests than a chat can take, against the simulator's real limits.

use futures_util::future::join_all;
use serde_json::{Value, json};
use signoff_channels::Service::{Telegram, Vk};
use signoff_channels::sim::SimMessage;

use super::rig::{Rig, assert_has, code, read, texts};
use crate::support::{Api, Chat, eventually};

async fn flood(rig: &Rig, count: usize, call: &Value) -> Vec<Value> {
    join_all((0..count).map(|_| rig.agent.ask(call))).await
}

async fn cancel(rig: &Rig, approvals: &[Value]) {
    for approval in approvals {
        rig.agent.post(&format!("{}/cancel", Api::path(approval)), "{}").await.expect(200);
    }
}

fn summaries(chat: &Chat) -> Vec<SimMessage> {
    chat.received().into_iter().filter(|message| message.text.starts_with("📥")).collect()
}

async fn summary_says(rig: &Rig, chat: &Chat<'_>, words: &str) -> SimMessage {
    rig.until(words, async || summaries(chat).into_iter().find(|summary| summary.text.contains(words))).await
}

fn card_of(chat: &Chat, approval: &Value) -> Option<SimMessage> {
    let id = approval["request_id"].as_str().unwrap();
    chat.received().into_iter().find(|message| message.buttons.iter().any(|button| button.data.contains(id)))
}

#[tokio::test]
async fn five_hundred_requests_in_ten_seconds() {
    let (mut rig, ends) = Rig::group(Telegram, "severity: low").await;
    let (chat, mut open, mut urgent) = (ends.bot.in_group(1), Vec::new(), Value::Null);
    let (mail, refund) = (json!({"tool": "mail"}), json!({"tool": "refund", "severity": "medium"}));
    for second in 0..10 {
        open.extend(flood(&rig, 50, if second < 8 { &mail } else { &refund }).await);
        match second {
            0 => drop(chat.sees("the first messages", |_| chat.received().len() >= 2).await),
            // The clock stands still while each of these is awaited.
            4 => drop(chat.sees("the summary", |message| message.text.starts_with("📥")).await),
            5 => urgent = rig.agent.ask(json!({"tool": "drop_table", "severity": "high"})).await,
            9 => drop(chat.card(&urgent).await),
            _ => {}
        }
        rig.pass(1);
    }
    let summary = summary_says(&rig, &chat, "Ждут решения: 501").await;
    let shares = "❗ drop_table, важность высокая: 1\n🔔 refund, важность средняя: 100\n🔔 mail, важность низкая: 400";
    assert_has(&summary.text, &[shares]);
    assert_eq!(
        (summary.links, summary.buttons),
        (vec!["/pending".into(), "https://approvals.example.com/approvals".into()], vec![])
    );

    rig.restart().await;
    cancel(&rig, &open[..400]).await;
    summary_says(&rig, &chat, "Ждут решения: 101").await;
    cancel(&rig, &open[400..]).await;
    rig.daemon.stop().await;
    let sent_while_open = chat.received().len();
    rig.daemon.start().await;
    summary_says(&rig, &chat, "Наплыв запросов прошёл").await;
    rig.drain().await;
    assert_eq!((chat.received().len(), summaries(&chat).len()), (sent_while_open, 1));
    assert_eq!(chat.received().iter().filter(|message| !message.buttons.is_empty()).count(), 1, "the urgent one");
    assert_eq!(ends.bot.rate_limited(), 0);
}

#[tokio::test]
async fn an_urgent_card_finds_budget_at_any_point_of_a_storm_even_of_urgent_ones() {
    let (rig, ends) = Rig::group(Telegram, "").await;
    let chat = ends.bot.in_group(1);
    flood(&rig, 100, &json!({"tool": "runaway", "severity": "high"})).await;
    for _ in 0..4 {
        chat.say("/pending");
        read(&ends.bot).await;
        let then = rig.clock.now() + std::time::Duration::from_secs(25);
        rig.until("time to pass", async || (rig.clock.now() >= then).then_some(())).await;
        let urgent = rig.daemon.api("other-agent").ask(json!({"tool": "drop_table", "severity": "high"})).await;
        rig.pass(4);
        chat.card(&urgent).await;
    }
    assert_eq!(ends.bot.rate_limited(), 0);
}

#[tokio::test]
async fn a_runaway_agent_starves_neither_another_agent_nor_the_closing_of_old_cards() {
    let (rig, ends) = Rig::group(Telegram, "").await;
    let (chat, old) = (ends.bot.in_group(1), rig.ask_to("Вернуть деньги").await);
    flood(&rig, 100, &json!({"tool": "runaway", "severity": "high"})).await;
    let modest = rig.daemon.api("other-agent").ask(json!({"tool": "mail"})).await;
    rig.daemon.api("anna").vote(&old, true).await.expect(200);
    let before = chat.received().len();
    rig.until("both", async || card_of(&chat, &modest).filter(|_| card_of(&chat, &old).is_none())).await;
    assert!(chat.received().len() - before < 12, "{}", texts(&chat.received()));
}

#[tokio::test]
async fn pending_pulls_the_next_cards_and_an_unsent_one_cannot_be_approved() {
    let (rig, ends) = Rig::group(Telegram, "quorum: 2").await;
    let chat = ends.bot.in_group(1);
    rig.root.post("/v1/people", json!({"name": "Анна", "accounts": [chat.who(), "op:anna"]})).await.expect(200);
    // These are ahead in the chat's queue, and the person has answered them elsewhere.
    for answered in flood(&rig, 50, &json!({"tool": "mail"})).await {
        rig.daemon.api("anna").vote(&answered, true).await.expect(200);
    }
    let open = flood(&rig, 10, &json!({"tool": "refund"})).await;
    summary_says(&rig, &chat, "Ждут решения: 60").await;
    let asked = chat.say("/pending");
    read(&ends.bot).await;
    let cards = || Vec::from_iter(open.iter().filter_map(|approval| card_of(&chat, approval)).map(|card| card.id));
    let last = rig.until("the pulled cards", async || cards().into_iter().max().filter(|_| cards().len() == 3)).await;
    let list = chat.answer_to(asked).await;
    assert_has(&list.text, &["Ждут вашего решения: 10"]);
    assert!(last - list.id <= 6, "each waits for one other card at most: {}", texts(&chat.received()));

    let unseen = open.iter().rfind(|approval| card_of(&chat, approval).is_none()).unwrap();
    chat.say(&format!("да {}", code(unseen)));
    read(&ends.bot).await;
    assert_eq!(rig.agent.current(unseen).await["votes"], json!([]));
}

#[tokio::test]
async fn a_deleted_summary_comes_back() {
    let (rig, ends) = Rig::group(Telegram, "").await;
    let chat = ends.bot.in_group(1);
    flood(&rig, 60, &json!({"tool": "mail"})).await;
    let deleted = summary_says(&rig, &chat, "Ждут решения: 60").await;
    ends.bot.delete(&chat.id, deleted.id);
    assert!(summary_says(&rig, &chat, "Ждут решения: 60").await.id > deleted.id);
}

#[tokio::test]
async fn a_question_is_not_buried_before_it_can_be_answered() {
    let (rig, ends) = Rig::private(Vk, "").await;
    let chat = ends.bot.private(1);
    let first = rig.ask_to("Вернуть деньги").await;
    flood(&rig, 200, &json!({"tool": "mail"})).await;
    summary_says(&rig, &chat, "Ждут решения").await;
    chat.say("да");
    read(&ends.bot).await;
    rig.pass(1);
    chat.sees("the question", |card| card.text.starts_with('❓')).await;
    // An answer to the chat comes only after the question is on record.
    let asked = chat.say("/start");
    read(&ends.bot).await;
    rig.pass(5);
    chat.answer_to(asked).await;
    rig.pass(5);
    chat.say("да");
    read(&ends.bot).await;
    assert_eq!(rig.status(&first).await, "approved");
}

#[tokio::test]
async fn a_flood_of_alerts_does_not_hold_up_the_answer_to_a_person() {
    let (rig, ends) = Rig::group(Telegram, "role: missing").await;
    let chat = ends.bot.in_group(1);
    flood(&rig, 50, &json!({"tool": "refund"})).await;
    let asked = chat.say("/pending");
    read(&ends.bot).await;
    rig.pass(3);
    chat.answer_to(asked).await;
}

#[tokio::test]
async fn a_burst_that_a_chat_can_take_in_time_gets_no_summary_unless_deadlines_are_short() {
    for (timeout_secs, expected) in [(600, 0), (2, 1)] {
        let (rig, ends) = Rig::group(Vk, "").await;
        let chat = ends.bot.in_group(1);
        flood(&rig, 3, &json!({"tool": "mail"})).await;
        rig.daemon.settled().await;
        flood(&rig, 20, &json!({"tool": "mail", "timeout_secs": timeout_secs})).await;
        rig.pass(1);
        eventually("the next sends", async || (chat.received().len() > 3).then_some(())).await;
        rig.drain().await;
        assert_eq!(summaries(&chat).len(), expected);
    }
}
