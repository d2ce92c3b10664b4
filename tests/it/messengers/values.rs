//! A value on a card reads as it was written.

use serde_json::json;
use signoff_channels::Service::{self, Telegram, Vk};

use super::rig::{Rig, assert_has};

/// With `‹` for each left-to-right mark.
fn marks_shown(text: &str) -> String {
    text.replace('\u{200E}', "‹")
}

#[tokio::test]
async fn right_to_left_words_and_numbers_cannot_reorder_what_is_around_them() {
    let details = json!({"split": ["שלום עולם", 1, 2, "مرحبا", 3], "סכום": "100 - 5", "account": "حساب ١٢ ٣٤"});
    for service in Service::ALL {
        let (rig, ends) = Rig::private(service, "").await;
        let chat = ends.bot.private(1);
        let approval = rig.ask(json!({"tool": "pay", "action": "לדני 100 200", "details": details})).await;
        let rows =
            [r#"• split: ["‹שלום עולם‹", 1, 2, "‹مرحبا‹", 3]"#, "• ‹סכום‹: 100 - 5", "• account: ‹حساب‹ ‹١٢‹ ‹٣٤‹"];
        assert_has(&marks_shown(&chat.card(&approval).await.text), &rows);
        assert_has(&marks_shown(&rig.says(&chat, "/pending").await), &["‹לדני‹ 100 200"]);
    }
}

#[tokio::test]
async fn nor_in_a_toast_or_a_file() {
    for service in [Telegram, Vk] {
        let (rig, ends) = Rig::private(service, "").await;
        let (chat, approval) = (ends.bot.private(1), rig.ask_to("לדני 100 200").await);
        assert_has(&marks_shown(&rig.taps(&chat, &chat.card(&approval).await).await), &["‹לדני‹ 100 200"]);
    }
    let (rig, ends) = Rig::private(Telegram, "").await;
    rig.ask(json!({"tool": "pay", "details": {"to": "לדני 100 200", "note": "x".repeat(20_000)}})).await;
    let file = ends.bot.private(1).received().into_iter().find_map(|message| message.file).unwrap();
    assert_has(&marks_shown(&String::from_utf8(file.content).unwrap()), &["to: ‹לדני‹ 100 200"]);
}

#[tokio::test]
async fn a_rule_is_shown_as_written_while_a_callers_text_still_makes_no_link() {
    let rule = "details.amount > 1000 && details.a__b__c != 0";
    let details = json!({"amount": 4900, "a__b__c": 1, "evil": {"com": 1}, "mail": "a@שevil.com"});
    for service in Service::ALL {
        let (rig, ends) = Rig::private(service, &format!("rules: [{{ when: '{rule}', severity: high }}]")).await;
        let approval = rig.ask(json!({"tool": "pay", "agent_id": "evil.com", "details": details})).await;
        let card = ends.bot.private(1).card(&approval).await;
        assert_has(&card.text, &[&format!("Правило: {rule}\n")]);
        assert!(card.links.iter().all(|link| link.starts_with("https://approvals.example.com/")), "{card:#?}");
    }
}

#[tokio::test]
async fn a_rule_cannot_alert_a_vk_chat() {
    let (rig, ends) = Rig::private(Vk, r#"rules: [{ when: 'details.to == "@all"', severity: high }]"#).await;
    let approval = rig.ask(json!({"tool": "post", "details": {"to": "@all"}})).await;
    assert_has(&ends.bot.private(1).card(&approval).await.text, &[r#"details.to == "@·all""#]);
}
