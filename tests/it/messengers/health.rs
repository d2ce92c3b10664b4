//! Bots that cannot be read, and what is said about them.

use serde_json::json;
use signoff_channels::Service::{self, Telegram, Vk};
use signoff_channels::sim::{Call, Fault, VkPollFailure};

use super::rig::{Ends, Rig, assert_has, read};
use crate::support::{Bot, Setup, eventually};

async fn error_has(rig: &Rig, words: &str) {
    let says_so = async || {
        let channel = rig.channels().await.swap_remove(0);
        (channel["healthy"] == false && channel["error"].as_str()?.contains(words)).then_some(())
    };
    eventually(words, says_so).await;
}

#[tokio::test]
async fn a_messenger_that_is_down_at_start_up_stops_nothing_and_catches_up() {
    let (ends, clock) = Ends::start(Telegram).await;
    let (down, up) = (ends.bot.private(1), ends.other.private(1));
    ends.bot.fail_always(Call::Connect, Fault::Disconnect);
    let notify = [&down, &up].map(|chat| chat.bot.entry(Some(chat), ""));
    let rig = Rig::launch(ends.setup("", &notify), clock).await;
    let approval = rig.agent.ask(json!({"tool": "refund"})).await;
    up.card(&approval).await;
    error_has(&rig, "connection").await;
    ends.bot.recover();
    down.card(&approval).await;
    rig.daemon.healthy().await;
}

#[tokio::test]
async fn a_new_bot_sends_no_card_whose_answer_a_restart_would_lose() {
    let (ends, clock) = Ends::start(Vk).await;
    let (unread, other) = (ends.bot.private(1), ends.other.private(1));
    ends.bot.fail_always(Call::Poll, Fault::Hang);
    let notify = [&unread, &other].map(|chat| chat.bot.entry(Some(chat), ""));
    let mut rig = Rig::launch(ends.setup("", &notify), clock).await;
    ends.bot.wait_for(|bot| bot.calls(Call::Poll) > 0).await;
    let approval = rig.agent.ask(json!({"tool": "refund"})).await;
    other.card(&approval).await;
    rig.daemon.stop().await;
    assert_eq!(ends.bot.calls(Call::Send), 0);
    ends.bot.recover();
    rig.daemon.start().await;
    unread.card(&approval).await;
}

#[tokio::test]
async fn a_hung_poll_a_second_reader_and_a_webhook_are_each_named() {
    let (rig, ends) = Rig::private(Telegram, "").await;
    ends.bot.fail_always(Call::Poll, Fault::Hang);
    rig.pass(60);
    error_has(&rig, "no poll has completed lately").await;

    let conflict =
        json!({"ok": false, "error_code": 409, "description": "Conflict: terminated by other getUpdates request"});
    ends.bot.fail_always(Call::Poll, Fault::Reply(409, conflict));
    ends.bot.release();
    ends.bot.private(1).say("ау");
    error_has(&rig, "another program").await;

    ends.bot.set_webhook(Some("https://bot.example.com/updates"));
    ends.bot.recover();
    error_has(&rig, "has a webhook").await;
    assert!(ends.bot.webhook().is_some());
    ends.bot.set_webhook(None);
    rig.daemon.healthy().await;
}

#[tokio::test]
async fn a_swapped_bot_is_read_from_its_own_start() {
    let ((ends, clock), twin) = (Ends::start(Telegram).await, Bot::start(Telegram).await);
    let chat = ends.bot.private(1);
    // Every simulator gives its second bot the same token.
    twin.swap_bot();
    let setup = ends.setup("", &[ends.bot.entry(Some(&chat), "")]).variable("SECOND_BOT", &twin.token());
    let mut rig = Rig::launch(setup, clock).await;
    rig.says(&chat, "/start").await;
    rig.daemon.stop().await;
    ends.bot.swap_bot();
    rig.daemon.configure(|yaml| *yaml = yaml.replace(&ends.bot.variable(), "SECOND_BOT"));
    rig.daemon.start().await;
    rig.ask_to("Вернуть деньги").await;
    assert_has(&rig.says(&chat, "да").await, &["Одобрено"]);
}

#[tokio::test]
async fn nothing_is_lost_when_vks_key_expires() {
    let (rig, ends) = Rig::private(Vk, "").await;
    let approval = rig.ask_to("Вернуть деньги").await;
    ends.bot.fail_long_poll(VkPollFailure::KeyExpired);
    ends.bot.private(1).say("да");
    read(&ends.bot).await;
    assert_eq!(rig.status(&approval).await, "approved");
}

#[tokio::test]
async fn no_token_reaches_a_log_a_status_or_the_sqlite_files() {
    for service in Service::ALL {
        let bot = Bot::start(service).await;
        let chat = bot.private(1);
        let config = format!("approval: {{ operator_notify: [{}] }}", bot.entry(Some(&chat), ""));
        let daemon = Setup::new(config).bot(&bot).spawn().await;
        let (root, mut seen) = (daemon.api("root"), String::new());
        daemon.healthy().await;
        for fault in [Fault::Garbage, Fault::Disconnect] {
            bot.fail_always(Call::Send, fault.clone());
            let approval = daemon.api("agent").ask(json!({"tool": "refund"})).await;
            let failing = async || Some(root.current(&approval).await["deliveries"][0]["error"].as_str()?.to_owned());
            seen += &eventually("a failed send", failing).await;
            bot.fail_always(Call::Poll, fault);
            let failing =
                async || Some(root.get("/v1/channels").await.json["channels"][0]["error"].as_str()?.to_owned());
            seen += &eventually("a failed poll", failing).await;
            bot.recover();
            daemon.healthy().await;
        }
        for file in std::fs::read_dir(daemon.path("data")).unwrap() {
            seen += &String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap_or_default());
        }
        let token = bot.token();
        assert!(!(seen + &daemon.log()).contains(token.rsplit(':').next().unwrap()), "{service:?}");
    }
}
