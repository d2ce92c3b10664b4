//! A note that holds a secret is never in the store in clear.

use serde_json::json;
use signoff::approval::Audience;
use signoff::card::Note;
use signoff::kernel::Address;
use signoff::store::Lane;
use signoff_channels::Service::Telegram;
use signoff_channels::sim::{Call, Fault};

use super::rig::{Ends, Rig, assert_has, texts};
use crate::support::Bot;

#[tokio::test]
async fn a_secret_note_opens_only_with_the_token_that_sealed_it() {
    let ((ends, clock), twin) = (Ends::start(Telegram).await, Bot::start(Telegram).await);
    let (chat, url) = (ends.bot.private(1), "https://approvals.example.com/approvals/enter?pass=0123abcd");
    // Every simulator gives its second bot the same token.
    twin.swap_bot();
    let setup = ends.setup("", &[ends.bot.entry(Some(&chat), "name: bot")]).variable("SECOND_BOT", &twin.token());
    let mut rig = Rig::launch(setup, clock).await;
    let lane = Lane { channel: "bot".into(), chat: chat.who() };
    let to = Address { lane, thread: None, audience: Audience::Staff, reply_to: None };
    ends.bot.fail_always(Call::Connect, Fault::Disconnect);
    rig.offline(move |desk| desk.send_secret_note(to, &Note::SignIn { url: url.into() })).await;

    rig.daemon.stop().await;
    ends.bot.swap_bot();
    ends.bot.recover();
    rig.daemon.configure(|yaml| *yaml = yaml.replace(&ends.bot.variable(), "SECOND_BOT"));
    rig.daemon.start().await;
    rig.drain().await;
    assert_has(&texts(&chat.received()), &["у бота сменился токен"]);
}

#[tokio::test]
async fn a_sign_in_link_that_waits_is_nowhere_in_the_sqlite_files() {
    let (rig, ends) = Rig::private(Telegram, "").await;
    let chat = ends.bot.private(1);
    rig.root.post("/v1/people", json!({"name": "Root", "accounts": [chat.who(), "op:root"]})).await.expect(200);
    ends.bot.fail_always(Call::Send, Fault::Hang);
    let browser = signoff_channels::http_client(&rig.daemon.url()).unwrap();
    let form = browser.post(format!("{}/approvals/sign-in", rig.daemon.url())).form(&[("who", "root")]);
    assert_eq!(form.header("origin", rig.daemon.url()).send().await.unwrap().status(), 200);
    let files = std::fs::read_dir(rig.daemon.path("data")).unwrap();
    let stored: Vec<u8> = files.flat_map(|file| std::fs::read(file.unwrap().path()).unwrap_or_default()).collect();

    ends.bot.recover();
    let text = chat.sees("the link", |message| message.text.contains("pass=")).await.text;
    let pass = &text.split_once("pass=").unwrap().1[..64];
    assert!(!String::from_utf8_lossy(&stored).contains(pass));
}
