//! The real binary shows that slow clients hold nobody up. Their time limits run out on tokio's clock, in-process.

use std::time::{Duration, Instant};

use futures_util::FutureExt;
use signoff::time::Clock;

use super::*;
use crate::support::{Daemon, PATIENCE};

const REPLAY: &str = "last-event-id: 0\r\n";

async fn start() -> Daemon {
    // A connection to PostgreSQL has time limits on the same clock.
    Setup::new("").on_sqlite().simulate(&Clock::simulated("2027-01-31T09:00:00Z".parse().unwrap())).await
}

/// Moves the clock in steps, since the test cannot see when the daemon starts its timer.
async fn pass_time_until(mut has_happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !has_happened() {
        assert!(started.elapsed() < PATIENCE, "the daemon never gave up");
        tokio::time::sleep(Duration::from_millis(5)).await;
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(3)).await;
        tokio::time::resume();
    }
}

/// Tells whether the daemon has let go of the connection, without reading from it.
fn is_dropped(wire: &Wire, filler: &str) -> bool {
    wire.0.try_write(filler.as_bytes()).is_err_and(|error| error.kind() != std::io::ErrorKind::WouldBlock)
}

#[tokio::test]
async fn a_head_that_never_ends_is_dropped() {
    let daemon = start().await;
    let mut wire = Wire::open(&daemon.api("agent")).await;
    wire.send("GET /healthz HTTP/1.1\r\ncookie: ").await;
    pass_time_until(|| is_dropped(&wire, "x")).await;
    assert_serves(&daemon.api("agent")).await;
}

#[tokio::test]
async fn a_body_that_trickles_gets_408() {
    let daemon = start().await;
    for (path, token, _) in DOORS {
        let wire = Wire::request(&daemon.api(token), &format!("POST {path}"), "content-length: 60000\r\n").await;
        pass_time_until(|| wire.0.peek(&mut [0]).now_or_never().is_some() || is_dropped(&wire, " ")).await;
        wire.expect_refusal(408, if path.starts_with("/v1") { "too_slow" } else { "The form took too long" }).await;
    }
    assert_serves(&daemon.api("agent")).await;
}

#[tokio::test]
async fn a_client_that_stops_reading_is_dropped_and_one_that_reads_is_kept() {
    let daemon = start().await;
    let operator = daemon.api("anna");
    let large = ask_large(&daemon.api("agent")).await;
    let mut quiet =
        operator.http.get(format!("{}/v1/events", operator.url)).bearer_auth(&operator.token).send().await.unwrap();
    let mut answers = Wire::open(&operator).await;
    answers.send(wire::head(&operator, &format!("GET {}", Api::path(&large[0])), "").repeat(100)).await;
    for mut wire in [answers, Wire::request(&operator, "GET /v1/events", REPLAY).await] {
        assert_eq!(wire.status().await, 200);
        pass_time_until(|| is_dropped(&wire, "\r\n")).await;
    }
    assert_serves(&daemon.api("agent")).await;
    let mut heard = Vec::new();
    while !String::from_utf8_lossy(&heard).contains("afterwards") {
        heard.extend(quiet.chunk().await.unwrap().expect("the stream is open"));
    }
}

#[tokio::test]
async fn slow_clients_take_little_memory_and_hold_nobody_up() {
    let daemon = Confined::start(Setup::new("")).await;
    let (agent, operator, mut stuck) = (daemon.api("agent"), daemon.api("anna"), Vec::new());
    let large = ask_large(&agent).await;
    for _ in 0..8 {
        let mut head = Wire::open(&agent).await;
        head.send(format!("GET /healthz HTTP/1.1\r\ncookie: {}", "x".repeat(60_000))).await;
        stuck.push(head);
        for (path, token, largest) in DOORS {
            let api = Api { token: format!("{token}-secret"), ..agent.clone() };
            stuck.push(Wire::request(&api, &format!("POST {path}"), &format!("content-length: {largest}\r\n")).await);
        }
    }
    for _ in 0..64 {
        let mut stream = Wire::request(&operator, "GET /v1/events", REPLAY).await;
        assert_eq!(stream.status().await, 200);
        stuck.push(stream);
    }
    assert_serves(&agent).await;

    // Events are read in smaller batches among large requests, and none may fall between two.
    let replay = operator.http.get(format!("{}/v1/events", operator.url)).bearer_auth(&operator.token);
    let (mut replay, mut heard) = (replay.header("last-event-id", "0").send().await.unwrap(), String::new());
    while !heard.contains("afterwards") {
        heard += str::from_utf8(&replay.chunk().await.unwrap().expect("the stream is open")).unwrap().trim_matches(' ');
    }
    assert!(large.iter().all(|approval| heard.matches(approval["request_id"].as_str().unwrap()).count() == 1));
}
