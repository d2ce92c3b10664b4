//! Codes, replies, hints and commands.

use signoff_channels::Service::{self, Telegram};
use signoff_channels::sim::Disguise;

use super::rig::{Rig, assert_has, code, texts};

#[tokio::test]
async fn a_code_or_a_reply_names_the_request() {
    for service in Service::ALL {
        let (rig, ends) = Rig::group(service, "").await;
        let chat = ends.bot.in_group(1);
        let (refund, mail) = (rig.ask_to("Вернуть деньги").await, rig.ask_to("Отправить письмо").await);
        let card = chat.card(&mail).await;

        let disagreeing = rig.replies(&chat, &card, &format!("да {}", code(&refund))).await;
        assert_has(&disagreeing, &["код взят из другой"]);
        assert_eq!([rig.status(&refund).await, rig.status(&mail).await], ["pending", "pending"]);

        assert_has(&rig.says(&chat, &format!("да {}", code(&refund))).await, &["Одобрено", "Вернуть деньги"]);
        assert_has(&rig.replies(&chat, &card, "нет, не тот адрес").await, &["Отклонено", "Отправить письмо"]);
        assert_eq!(rig.status(&refund).await, "approved");
        assert_eq!(rig.agent.current(&mail).await["decision"]["comment"], "не тот адрес");
        for late in ["да", "нет"] {
            let told = rig.replies(&ends.bot.in_group(2), &card, late).await;
            assert!(told.starts_with("Не учтено: запрос уже закрыт.\nОтклонено"), "{told}");
        }
    }
}

#[tokio::test]
async fn in_a_group_chatter_gets_no_reply_and_a_near_answer_gets_a_hint() {
    let (rig, ends) = Rig::group(Telegram, "").await;
    let (chat, approval) = (ends.bot.in_group(1), rig.ask_to("Вернуть деньги").await);
    let card = chat.card(&approval).await;
    for chatter in ["кто идёт обедать?", "нет проблем", "список", "Начать"] {
        assert_eq!(rig.says(&chat, chatter).await, "", "{chatter}");
    }
    let hint = rig.after(&chat, || chat.say("да")).await;
    assert_has(&texts(&hint), &["Ответьте на карточку или добавьте её код"]);
    assert_has(&rig.replies(&chat, &hint[0], "да").await, &["ответьте на саму карточку"]);
    assert_has(&rig.replies(&chat, &card, "да, но только 50").await, &["Ничего не решено", code(&approval)]);
    let unknown = if code(&approval) == "1230" { "да 4560" } else { "да 1230" };
    assert_has(&rig.says(&chat, unknown).await, &["Ничего не решено"]);
    assert_eq!(rig.status(&approval).await, "pending");
}

#[tokio::test]
async fn in_private_anything_unclear_gets_a_hint() {
    let (rig, ends) = Rig::private(Telegram, "").await;
    let approval = rig.ask_to("Вернуть деньги").await;
    for text in ["да нет", "да, но только 50", "нет проблем", "👍"] {
        assert_has(&rig.says(&ends.bot.private(1), text).await, &["Ничего не решено"]);
    }
    assert_eq!(rig.status(&approval).await, "pending");
}

#[tokio::test]
async fn a_stranger_learns_their_identity_and_nothing_else() {
    for service in Service::ALL {
        let (rig, ends) = Rig::private(service, "").await;
        let (stranger, approval) = (ends.bot.private(9), rig.ask_to("Вернуть деньги").await);
        for text in ["да", &format!("да {}", code(&approval)), "привет"] {
            assert_eq!(rig.says(&stranger, text).await, "", "{text}");
        }
        assert_has(&rig.says(&stranger, "/start").await, &[&stranger.who()]);
        assert_eq!(rig.says(&stranger, "/pending").await, "Сейчас ничего не ждёт вашего решения.");
        assert_eq!(rig.status(&approval).await, "pending");
    }
}

#[tokio::test]
async fn start_names_the_group_and_pending_lists_what_waits() {
    let (rig, ends) = Rig::group(Telegram, "").await;
    let (chat, approval) = (ends.bot.in_group(1), rig.ask_to("Вернуть деньги").await);
    assert_has(&rig.says(&chat, "/start").await, &[&chat.who(), &format!("tg:{}", chat.id)]);
    let listed = rig.says(&chat, &format!("/pending{}", ends.bot.mention())).await;
    assert_has(&listed, &["Ждут вашего решения: 1", code(&approval), "Вернуть деньги"]);
}

#[tokio::test]
async fn forwards_edits_bots_and_anonymous_admins_never_vote() {
    for service in Service::ALL {
        let (rig, ends) = Rig::group(service, "").await;
        let (chat, approval) = (ends.bot.in_group(1), rig.ask_to("Вернуть деньги").await);
        let (text, ways) = (
            format!("да {}", code(&approval)),
            [Disguise::Forwarded, Disguise::Edited, Disguise::Bot, Disguise::Anonymous],
        );
        let answers =
            rig.after(&chat, || ways.map(|way| ends.bot.say_disguised(&chat.id, &chat.user, &text, way))).await;
        assert_eq!((texts(&answers), rig.status(&approval).await), (String::new(), "pending".into()));
    }
}

#[tokio::test]
async fn who_denied_by_button_can_add_a_reason_once() {
    let (rig, ends) = Rig::group(Telegram, "").await;
    let (chat, approval) = (ends.bot.in_group(1), rig.ask_to("Вернуть деньги").await);
    let card = chat.card(&approval).await;
    rig.after(&chat, || chat.deny(&card)).await;
    assert_eq!(rig.replies(&ends.bot.in_group(2), &card, "а почему?").await, "");
    assert_has(&rig.replies(&chat, &card, "сумма не та").await, &["Причина записана"]);
    assert_eq!(rig.replies(&chat, &card, "и вообще").await, "");
    assert_has(&chat.closed(&card).await.text, &["сумма не та"]);
    assert_eq!(rig.count_in_audit(&approval, "reason_added").await, 1);
}
