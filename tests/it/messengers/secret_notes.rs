//! A note that holds a secret is never in the store in clear.

use signoff::approval::Audience;
use signoff::card::Note;
use signoff::kernel::Address;
use signoff::store::Lane;
use signoff_channels::Service::Telegram;

use super::rig::{Rig, assert_has, texts};

#[tokio::test]
async fn a_secret_note_waits_encrypted_and_arrives_whole() {
    let (mut rig, ends) = Rig::private(Telegram, "").await;
    let (chat, url) = (ends.bot.private(1), "https://approvals.example.com/approvals/enter?pass=0123abcd");
    let lane = Lane { channel: rig.channels().await[0]["name"].as_str().unwrap().into(), chat: chat.who() };
    let to = Address { lane: lane.clone(), thread: None, audience: Audience::Staff, reply_to: None };
    let queued = rig.offline(move |desk| {
        desk.send_secret_note(to, &Note::SignIn { url: url.into() })?;
        Ok(desk.tx.next_in(&lane, signoff::store::Queue::Replies, signoff::time::Time::NEVER)?.unwrap())
    });
    assert!(!format!("{:?}", queued.await.content).contains("0123abcd"));
    rig.drain().await;
    assert_has(&texts(&chat.received()), &[url]);
}
