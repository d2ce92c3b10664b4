use signoff::time::{Clock, SECOND};
use signoff_channels::Service;
use signoff_channels::sim::{Call, Fault};

use super::notifying;
use crate::support::{Bot, eventually};

#[tokio::test]
async fn the_operators_hear_once_that_a_bot_is_deaf_and_once_that_it_is_back() {
    let clock = Clock::simulated(Clock::default().now());
    let (deaf, other) = (Bot::on_clock(Service::Telegram, &clock).await, Bot::on_clock(Service::Vk, &clock).await);
    let mut daemon = notifying(&[&deaf.private(1), &other.private(1)]).simulate(&clock).await;
    daemon.healthy().await;
    let told = async |count| {
        let note = async || {
            clock.advance(SECOND * 10);
            other.private(1).received().get(count).cloned()
        };
        eventually("a note", note).await
    };

    let broke_at = clock.now();
    deaf.set_webhook(Some("https://example.com/hook"));
    deaf.fail(Call::Poll, Fault::Disconnect);
    let down = told(0).await;
    assert!(down.text.contains("TG_TOKEN is down") && down.sent_at - broke_at.0 >= 60_000, "{down:?}");

    daemon.settled().await;
    daemon.stop().await;
    daemon.start().await;
    deaf.set_webhook(None);
    assert!(told(1).await.text.contains("working again"));
    assert_eq!((other.private(1).received().len(), deaf.private(1).received().len()), (2, 0));
}
