//! Ways for an answer to miss a bot with no error, which `on_timeout: allow` must not take for silence.

use serde_json::{Value, json};
use signoff_channels::Service::{self, Telegram, Vk, Yandex};
use signoff_channels::sim::{Call, Fault, Quirk, Simulator};

use super::rig::{Ends, Rig, code};
use crate::support::eventually;

const POLICY: &str = "on_timeout: allow, timeout_secs: 40";
const WEBHOOK: Option<&str> = Some("https://bot.example.com/updates");

async fn ask(rig: &Rig) -> Value {
    let approval = rig.agent.ask(json!({"tool": "deploy"})).await;
    rig.daemon.settled().await;
    approval
}

async fn status_at_deadline(rig: &Rig, approval: &Value) -> Value {
    rig.pass(40);
    rig.agent.closed(approval).await["status"].take()
}

async fn webhook_is_reported(rig: &Rig) {
    let says_so = async || rig.channels().await[0]["error"].as_str()?.contains("has a webhook").then_some(());
    eventually("the webhook to be found", says_so).await;
}

#[tokio::test]
async fn a_yandex_webhook_set_just_before_the_deadline_is_found() {
    let (rig, ends) = Rig::private(Yandex, POLICY).await;
    let approval = ask(&rig).await;
    ends.bot.set_webhook(WEBHOOK);
    ends.bot.private(1).say("нет");
    assert_eq!(status_at_deadline(&rig, &approval).await, "expired");
}

#[tokio::test]
async fn so_are_taps_turned_off_in_vk() {
    let (rig, ends) = Rig::private(Vk, POLICY).await;
    let (chat, approval) = (ends.bot.private(1), ask(&rig).await);
    ends.bot.set_quirk(Quirk::VkTapEventsOff, true);
    ends.bot.tap(&chat.id, &chat.user, chat.card(&approval).await.id, 1).unwrap();
    assert_eq!(status_at_deadline(&rig, &approval).await, "expired");
}

#[tokio::test]
async fn a_webhook_found_at_start_up_still_counts_once_it_is_cleared() {
    for (restarts_again, name) in [(false, "name: first"), (true, "name: first"), (true, "name: renamed")] {
        let notify = |ends: &Ends| vec![ends.bot.entry(Some(&ends.bot.private(1)), "name: first")];
        let (mut rig, ends) = Rig::start(Yandex, POLICY, notify).await;
        let approval = ask(&rig).await;
        rig.daemon.stop().await;
        rig.daemon.configure(|yaml| *yaml = yaml.replace("name: first", name));
        ends.bot.set_webhook(WEBHOOK);
        rig.daemon.start().await;
        webhook_is_reported(&rig).await;
        if restarts_again {
            rig.daemon.stop().await;
        }
        ends.bot.set_webhook(None);
        if restarts_again {
            rig.daemon.start().await;
        }
        assert_eq!(status_at_deadline(&rig, &approval).await, "expired");
    }
}

#[tokio::test]
async fn a_webhook_that_was_found_is_remembered_across_a_restart() {
    let (mut rig, ends) = Rig::private(Telegram, POLICY).await;
    let approval = ask(&rig).await;
    ends.bot.set_webhook(WEBHOOK);
    webhook_is_reported(&rig).await;
    rig.daemon.stop().await;
    ends.bot.set_webhook(None);
    rig.daemon.start().await;
    assert_eq!(status_at_deadline(&rig, &approval).await, "expired");
}

#[tokio::test]
async fn a_check_that_fails_once_is_made_again() {
    let (rig, ends) = Rig::private(Vk, POLICY).await;
    let approval = ask(&rig).await;
    ends.bot.fail(Call::Connect, Fault::Disconnect);
    assert_eq!(status_at_deadline(&rig, &approval).await, "approved");
}

#[tokio::test]
async fn a_telegram_message_with_a_new_kind_of_entity_is_heard_but_a_notice_is_no_answer() {
    let (rig, ends) = Rig::group(Telegram, POLICY).await;
    let (chat, approval) = (ends.bot.in_group(1), ask(&rig).await);
    let push = |id: i64, mut message: Value| {
        (message["message_id"], message["date"]) = (id.into(), (rig.clock.now().0 / 1000).into());
        message["chat"] = json!({"id": chat.id.parse::<i64>().unwrap(), "type": "group"});
        message["from"] = json!({"id": chat.user.parse::<i64>().unwrap(), "is_bot": false, "first_name": "Анна"});
        ends.bot.push_update(json!({"message": message}));
    };
    let card = json!({"message_id": chat.card(&approval).await.id});
    push(50, json!({"pinned_message": card, "reply_to_message": card}));
    let date = json!({"type": "date_time", "offset": 10, "length": 6});
    push(51, json!({"text": format!("нет {}, завтра", code(&approval)), "entities": [date]}));
    assert_eq!(rig.agent.closed(&approval).await["status"], "denied");
    rig.drain().await;
    assert!(chat.received().iter().all(|message| message.reply_to != Some(50)));
}

#[tokio::test]
async fn a_bot_knows_when_a_group_shows_it_only_mentions() {
    for service in Service::ALL {
        let simulator = Simulator::start(service).await;
        let bot = service.open(simulator.connection()).unwrap();
        assert_eq!(bot.withheld(&simulator.group()).await, Ok(None));
        simulator.set_quirk(Quirk::MentionsOnly, true);
        assert_eq!(bot.withheld(&simulator.group()).await.unwrap().is_some(), service != Yandex);
    }
}

#[tokio::test]
async fn an_admin_of_a_telegram_group_is_shown_everything() {
    let simulator = Simulator::start(Telegram).await;
    for result in [json!({"id": 1, "can_read_all_group_messages": false}), json!({"status": "administrator"})] {
        simulator.fail(Call::Connect, Fault::Reply(200, json!({"ok": true, "result": result})));
    }
    assert_eq!(Telegram.open(simulator.connection()).unwrap().withheld(&simulator.group()).await, Ok(None));
}
