//! How every adapter reports a service that misbehaves.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use signoff_channels::sim::{Call, Fault};
use signoff_channels::telegram::Telegram;
use signoff_channels::vk::Vk;
use signoff_channels::yandex::Yandex;
use signoff_channels::{Connection, Error, Service};
use tokio::time::{self, Instant};

use crate::rig::{LONG_WAIT, Rig, assert_setup, assert_temporary, card, to};

for_every_messenger!(
    a_wrong_token_is_a_setup_error,
    a_bad_connection_is_refused_at_once,
    a_requested_pause_is_passed_on,
    a_server_error_is_temporary,
    no_error_shows_a_secret,
    a_hung_poll_ends_by_its_deadline,
    a_hung_send_can_go_on,
    a_failed_poll_loses_nothing,
    a_send_whose_reply_was_lost_can_be_repeated,
    a_stopped_service_is_temporary,
);

async fn a_wrong_token_is_a_setup_error(rig: Rig) {
    let bot = rig.open(|connection| connection.token = "123:revoked-long-ago".into());
    assert_setup(bot.connect().await, "token");
    assert_setup(bot.poll(None, Duration::ZERO).await, "token");
    assert_setup(bot.send(&to(&rig.anna), &card()).await, "token");
}

async fn a_bad_connection_is_refused_at_once(rig: Rig) {
    let open = |connection| rig.service.open(connection).map(drop);
    let good = || rig.sim.connection();
    assert_setup(open(Connection { token: "".into(), ..good() }), "token");
    assert_setup(open(Connection { token: "two words".into(), ..good() }), "token");
    assert_setup(open(Connection { api_url: Some("localhost:8081".into()), ..good() }), "http://");
    assert_setup(open(Connection { proxy: Some("ftp://127.0.0.1".into()), ..good() }), "socks5://");

    let with_slash = rig.open(|connection| connection.api_url = Some(format!("{}/", rig.sim.api_url())));
    assert_eq!(with_slash.connect().await, rig.bot.connect().await);
}

async fn a_requested_pause_is_passed_on(mut rig: Rig) {
    // VK names no pause.
    let pause = Duration::from_secs(if rig.service == Service::Vk { 1 } else { 7 });
    rig.sim.fail(Call::Send, Fault::RateLimited(7));
    assert_eq!(rig.try_card(&rig.anna).await, Err(Error::RateLimited(pause)));
    assert_eq!((rig.sim.calls(Call::Send), rig.sim.messages(&rig.anna).len()), (1, 0));

    rig.sim.fail(Call::Poll, Fault::RateLimited(7));
    assert!(matches!(rig.try_poll().await, Err(Error::RateLimited(_) | Error::Temporary(_))));
}

async fn a_server_error_is_temporary(rig: Rig) {
    rig.sim.fail(Call::Send, Fault::ServerError);
    let (bot, anna) = (Arc::clone(&rig.bot), to(&rig.anna));
    let send = tokio::spawn(async move { bot.send(&anna, &card()).await });
    rig.sim.wait_for(|sim| sim.calls(Call::Send) == 1).await;
    // A whole round trip lets the reply arrive. The paused clock then skips teloxide's sleep.
    rig.bot.connect().await.unwrap();
    time::pause();
    assert_temporary(send.await.unwrap(), "nternal");
}

async fn no_error_shows_a_secret(mut rig: Rig) {
    let token = rig.sim.token();
    let echo = format!("Bad Request: /bot{token} /bot{}", token.replace(':', "%3A"));
    let echo = json!({ "ok": false, "description": echo, "error": { "error_code": 8, "error_msg": echo } });
    let mut shown = Vec::new();
    for fault in [Fault::Garbage, Fault::Disconnect, Fault::Reply(400, echo)] {
        let is_temporary = !matches!(fault, Fault::Reply(..));
        Call::ALL.into_iter().for_each(|call| rig.sim.fail_always(call, fault.clone()));
        let errors = [rig.try_poll().await.err(), rig.try_card(&rig.anna).await.err(), rig.bot.connect().await.err()];
        for error in errors.map(Option::unwrap) {
            assert!(!is_temporary || matches!(error, Error::Temporary(_)), "{error:?}");
            shown.push(format!("{error} {error:?}"));
        }
    }
    let connection =
        Connection { proxy: Some("http://me:simulated-password@127.0.0.1:1".into()), ..rig.sim.connection() };
    shown.push(format!("{connection:?}"));
    shown.push(match rig.service {
        Service::Telegram => format!("{:?}", Telegram::new(connection).unwrap()),
        Service::Vk => format!("{:?}", Vk::new(connection).unwrap()),
        Service::Yandex => format!("{:?}", Yandex::new(connection).unwrap()),
    });
    // Every token, poll key and password here has this word in it.
    assert!(token.contains("simulated"));
    assert!(shown.iter().all(|text| !text.contains("simulated")), "{shown:#?}");
}

async fn a_hung_poll_ends_by_its_deadline(mut rig: Rig) {
    rig.sim.fail(Call::Poll, Fault::Hang);
    let started = Instant::now();
    let poll = rig.start_long_poll().await;
    time::pause();
    assert_temporary(poll.await.unwrap(), "did not answer");
    assert!((LONG_WAIT..LONG_WAIT * 2).contains(&started.elapsed()));
    time::resume();

    rig.sim.say(&rig.anna, &rig.anna, "да");
    assert_eq!(rig.only_message().await.text, "да");
}

async fn a_hung_send_can_go_on(rig: Rig) {
    rig.sim.fail(Call::Send, Fault::Hang);
    let release = async {
        rig.sim.wait_for(|sim| sim.calls(Call::Send) == 1).await;
        rig.card(&rig.sim.group()).await;
        assert_eq!(rig.sim.messages(&rig.anna), []);
        rig.sim.release();
    };
    let (id, ()) = tokio::join!(rig.card(&rig.anna), release);
    assert_eq!(rig.last(&rig.anna).id, id);
}

async fn a_failed_poll_loses_nothing(mut rig: Rig) {
    rig.start_long_poll().await.abort();
    rig.sim.say(&rig.anna, &rig.anna, "да");
    rig.sim.fail_always(Call::Poll, Fault::LostReply);
    assert_temporary(rig.try_poll().await, "connection");
    rig.sim.recover();
    assert_eq!(rig.only_message().await.text, "да");
}

async fn a_send_whose_reply_was_lost_can_be_repeated(rig: Rig) {
    let card = card();
    rig.sim.fail(Call::Send, Fault::LostReply);
    assert_temporary(rig.bot.send(&to(&rig.anna), &card).await, "connection");
    let id = rig.bot.send(&to(&rig.anna), &card).await.unwrap();
    // Telegram cannot tell a repeat.
    let copies = if rig.service == Service::Telegram { 2 } else { 1 };
    assert_eq!((rig.sim.messages(&rig.anna).len(), rig.last(&rig.anna).id), (copies, id));
}

async fn a_stopped_service_is_temporary(rig: Rig) {
    rig.sim.fail(Call::Poll, Fault::Hang);
    let poll = rig.start_long_poll().await;
    drop(rig);
    assert_temporary(poll.await.unwrap(), "127.0.0.1");
}
