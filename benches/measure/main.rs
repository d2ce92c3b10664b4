//! Times the release binary through each way in, with fsync on. `cargo bench -- NAME` runs one group.

mod clients;
mod cycles;
mod daemon;
mod messengers;
mod scale;
mod wire;

use std::time::{Duration, Instant};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    if std::env::args().any(|arg| arg == clients::AS_SERVER) {
        return clients::serve_mcp();
    }
    let names: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let wanted = |group: &str| {
        let wanted = names.is_empty() || names.iter().any(|name| name == group);
        wanted.then(|| println!("\n{group}")).is_some()
    };
    if wanted("cycles") {
        cycles::one_daemon().await;
    }
    if wanted("gate") {
        cycles::gate().await;
    }
    if wanted("messengers") {
        messengers::latency().await;
    }
    if wanted("clients") {
        clients::all().await;
    }
    if wanted("pending") {
        scale::pending().await;
    }
    if wanted("history") {
        scale::history().await;
    }
    if wanted("large") {
        scale::large_requests().await;
    }
    if wanted("replicas") {
        match std::env::var("SIGNOFF_BENCH_POSTGRES") {
            Ok(url) => cycles::replicas(&url).await,
            Err(_) => println!("  not measured: set SIGNOFF_BENCH_POSTGRES to the URL of an empty database"),
        }
    }
}

fn report(measure: &str, value: f64, unit: &str) {
    println!("  {measure:<58} {value:>10.*} {unit}", if value < 100.0 { 2 } else { 0 });
}

fn report_median(measure: &str, mut times: Vec<Duration>) {
    times.sort();
    report(measure, times[times.len() / 2].as_secs_f64() * 1000.0, "ms");
}

async fn time(measure: &str, runs: usize, mut run: impl AsyncFnMut()) {
    let mut times = Vec::new();
    for _ in 0..runs {
        let started = Instant::now();
        run().await;
        times.push(started.elapsed());
    }
    report_median(measure, times);
}

/// A few fields, and just under 1 MiB of order lines.
fn payloads() -> [(&'static str, String); 2] {
    let line = |n: usize| format!(r#"{{"sku":"A-{n:06}","name":"Чайник, модель {n}","price":{}.90}}"#, n % 900);
    let lines: Vec<String> = (0..13_000).map(line).collect();
    [("small", SMALL.into()), ("1 MiB", format!(r#"{{"amount":4900.50,"lines":[{}]}}"#, lines.join(",")))]
}

const SMALL: &str = r#"{"order":70012,"amount":4900.50,"currency":"RUB","customer":"c-1042"}"#;
