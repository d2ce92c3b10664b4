//! What a card shows of a payload, and payloads that do not fit into one.

use serde_json::{Value, json};
use signoff_channels::Service::{self, Telegram, Vk, Yandex};
use signoff_channels::sim::{Call, Fault};

use super::rig::{Rig, assert_has, code, read, texts};
use crate::support::eventually;

const END: &str = "rm -rf /srv";

fn command(repeats: usize) -> Value {
    json!({"tool": "shell", "details": {"command": "echo ёж😀; ".repeat(repeats) + END}})
}

#[tokio::test]
async fn markup_and_hidden_characters_arrive_as_text() {
    for service in Service::ALL {
        let (rig, ends) = Rig::private(service, "").await;
        let call = r#"{"tool": "t", "details": {"order": 9007199254740993, "path": "a\u202Eb\u200B",
            "text": "</code><a href=x> [id1|Open] @all ``` _ https://evil.example /start",
            "api_key": "sk-live-0123456789abcdefghij"}}"#;
        let card = ends.bot.private(1).card(&rig.agent.ask(call).await).await;
        assert_has(&card.text, &["9007199254740993", r"a\u{202E}b\u{200B}", "</code><a href=x>", "•••(28)"]);
        assert!(card.links.iter().all(|link| link.contains("approvals.example.com")), "{:?}", card.links);
    }
}

#[tokio::test]
async fn the_end_of_a_long_command_follows_its_card() {
    for service in Service::ALL {
        let (rig, ends) = Rig::private(service, "").await;
        let (chat, approval) = (ends.bot.private(1), rig.ask(command(600)).await);
        assert_has(&chat.received().last().unwrap().text, &[END]);
        let card = chat.card(&approval).await;
        rig.after(&chat, || chat.approve(&card)).await;
        assert_has(&chat.closed(&card).await.text, &["Одобрено"]);
    }
}

#[tokio::test]
async fn a_longer_one_comes_as_a_file_and_only_then_can_be_approved() {
    for service in [Telegram, Yandex] {
        let (rig, ends) = Rig::private(service, "").await;
        ends.bot.fail(Call::File, Fault::Hang);
        let (chat, approval) = (ends.bot.private(1), rig.agent.ask(command(5000)).await);
        eventually("the upload", async || (ends.bot.calls(Call::File) == 1).then_some(())).await;
        assert_eq!(chat.card(&approval).await.buttons.len(), 1, "only Deny");
        chat.say(&format!("да {}", code(&approval)));
        read(&ends.bot).await;
        assert_eq!(rig.status(&approval).await, "pending");

        ends.bot.release();
        rig.drain().await;
        assert_has(&texts(&chat.received()), &["полный текст запроса не дошёл"]);
        let file = chat.received().into_iter().find_map(|message| message.file).unwrap();
        assert_has(&String::from_utf8(file.content).unwrap(), &[END]);
        assert_has(&rig.says(&chat, "да").await, &["Одобрено"]);
    }
}

#[tokio::test]
async fn a_yes_written_before_the_rest_arrived_does_not_count_however_late_it_is_read() {
    let (rig, ends) = Rig::private(Telegram, "").await;
    ends.bot.fail_always(Call::Poll, Fault::Hang);
    ends.bot.fail(Call::File, Fault::Hang);
    let (chat, approval) = (ends.bot.private(1), rig.agent.ask(command(5000)).await);
    eventually("the upload", async || (ends.bot.calls(Call::File) == 1).then_some(())).await;
    chat.say("да");
    rig.pass(5);
    ends.bot.release();
    rig.drain().await;
    assert_has(&texts(&rig.after(&chat, || ends.bot.recover()).await), &["Не учтено"]);
    assert_eq!(rig.status(&approval).await, "pending");
}

#[tokio::test]
async fn vk_has_no_files_so_there_it_can_only_be_denied() {
    let (rig, ends) = Rig::private(Vk, "").await;
    let (chat, approval) = (ends.bot.private(1), rig.ask(command(5000)).await);
    let card = chat.card(&approval).await;
    assert_has(&card.text, &["можно только отклонить", "https://approvals.example.com/approvals/"]);
    assert_eq!(card.buttons.len(), 1);
    assert_has(&rig.says(&chat, "да").await, &["Не учтено"]);
    assert_has(&rig.says(&chat, "нет").await, &["Отклонено"]);
}
