use serde_json::json;
use signoff::time::{Clock, MINUTE, SECOND};
use signoff_channels::Service;
use signoff_channels::sim::{Call, Fault};

use crate::support::{Bot, Daemon, Setup, eventually};

async fn shows(daemon: &Daemon, lines: &[&str]) {
    let mut last = String::new();
    eventually(&format!("{lines:#?}"), async || {
        let text = daemon.api("anna").get("/metrics").await.text;
        if text != last {
            println!("{text}");
            last = text;
        }
        lines.iter().all(|wanted| last.lines().any(|line| line.trim_end_matches(".0") == *wanted)).then_some(())
    })
    .await;
}

#[tokio::test]
async fn only_operators_may_scrape() {
    let daemon = Setup::new("").spawn().await;
    for (token, status) in [("nobody", 401), ("agent", 403), ("shop", 403), ("anna", 200)] {
        daemon.api(token).get("/metrics").await.expect(status);
    }
}

#[tokio::test]
async fn outcomes_are_counted_once_across_checkpoints_and_restarts() {
    let clock = Clock::simulated(Clock::default().now());
    let mut daemon = Setup::new("").simulate(&clock).await;
    let (agent, anna) = (daemon.api("agent"), daemon.api("anna"));
    let (approved, denied) = (agent.ask(json!({"tool": "a"})).await, agent.ask(json!({"tool": "b"})).await);
    agent.ask(json!({"tool": "expires", "timeout_secs": 20})).await;
    agent.ask(json!({"tool": "stays"})).await;
    clock.advance(SECOND * 15);
    anna.vote(&approved, true).await.expect(200);
    clock.advance(MINUTE);
    anna.vote(&denied, false).await.expect(200);
    let expected = [
        "signoff_requests_total 4",
        "signoff_pending_requests 1",
        "signoff_oldest_pending_seconds 75",
        r#"signoff_outcomes_total{status="approved",reason="human"} 1"#,
        r#"signoff_outcomes_total{status="denied",reason="human"} 1"#,
        r#"signoff_outcomes_total{status="denied",reason="no_approver"} 0"#,
        r#"signoff_outcomes_total{status="expired",reason="timeout"} 1"#,
        r#"signoff_decision_seconds_bucket{le="5"} 0"#,
        r#"signoff_decision_seconds_bucket{le="15"} 1"#,
        r#"signoff_decision_seconds_bucket{le="+Inf"} 2"#,
        "signoff_decision_seconds_sum 90",
    ];
    shows(&daemon, &expected).await;
    daemon.stop().await;
    daemon.start().await;
    shows(&daemon, &expected).await;
}

#[tokio::test]
async fn a_channel_shows_its_lag_failures_and_poll_age() {
    let clock = Clock::simulated(Clock::default().now());
    let bot = Bot::on_clock(Service::Vk, &clock).await;
    let entry = bot.entry(Some(&bot.private(1)), r#"name: 'a"b'"#);
    let daemon = Setup::new(format!("approval: {{ operator_notify: [{entry}] }}")).bot(&bot).simulate(&clock).await;
    shows(&daemon, &[r#"signoff_channel_up{channel="a\"b"} 1"#]).await;
    bot.block(&bot.user(1));
    daemon.api("agent").ask(json!({"tool": "refused"})).await;
    shows(&daemon, &[r#"signoff_delivery_failed{channel="a\"b"} 1"#]).await;

    bot.fail_always(Call::Send, Fault::Disconnect);
    bot.fail_always(Call::Poll, Fault::Disconnect);
    shows(&daemon, &[r#"signoff_channel_up{channel="a\"b"} 0"#]).await;
    daemon.api("agent").ask(json!({"tool": "held up"})).await;
    clock.advance(MINUTE);
    let expected = [
        r#"signoff_delivery_backlog{channel="a\"b"} 1"#,
        r#"signoff_delivery_retrying{channel="a\"b"} 1"#,
        r#"signoff_delivery_lag_seconds{channel="a\"b"} 60"#,
        r#"signoff_poll_age_seconds{channel="a\"b"} 60"#,
    ];
    shows(&daemon, &expected).await;
}
