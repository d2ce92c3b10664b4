//! The approval cycle: create, wait, approve from a second connection, wake.

use std::time::{Duration, Instant};

use futures_util::future::join_all;

use crate::daemon::{Daemon, REFUNDS};
use crate::wire::{Wire, path_in};
use crate::{SMALL, payloads, report, report_median, time};

pub const APPROVE: &str = r#"{"approved":true}"#;
const STRETCH: Duration = Duration::from_secs(4);

pub fn call(tool: &str, details: &str) -> String {
    format!(r#"{{"tool":"{tool}","details":{details},"session_id":"{:032x}"}}"#, rand::random::<u128>())
}

/// The connections of one cycle, which may lead to three replicas.
struct Parties {
    asker: Wire,
    waiter: Wire,
    operator: Wire,
}

impl Parties {
    async fn new(daemons: &[Daemon], first: usize) -> Self {
        let at = |offset: usize| &daemons[(first + offset) % daemons.len()];
        Self { asker: at(0).agent().await, waiter: at(1).agent().await, operator: at(2).operator().await }
    }

    /// Gives the time from the decision to the wake; `pause` lets the waiter park first.
    async fn cycle(&mut self, details: &str, pause: Duration) -> Duration {
        let path = path_in(&self.asker.post("/v1/approvals", &call("refund", details)).await);
        self.waiter.send("GET", &format!("{path}?wait=30"), "").await;
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        let decided = Instant::now();
        self.operator.send("POST", &path, APPROVE).await;
        assert!(self.waiter.receive().await.contains(r#""status":"approved""#));
        let woken = decided.elapsed();
        self.operator.receive().await;
        woken
    }
}

pub async fn rate(daemons: &[Daemon], clients: usize, details: &str) -> f64 {
    let started = Instant::now();
    let client = async |first| {
        let (mut parties, mut cycles) = (Parties::new(daemons, first).await, 0.0);
        while started.elapsed() < STRETCH {
            parties.cycle(details, Duration::ZERO).await;
            cycles += 1.0;
        }
        cycles
    };
    join_all((0..clients).map(client)).await.into_iter().sum::<f64>() / started.elapsed().as_secs_f64()
}

async fn wake(measure: &str, daemons: &[Daemon]) {
    let (mut parties, mut times) = (Parties::new(daemons, 0).await, Vec::new());
    for _ in 0..300 {
        times.push(parties.cycle(SMALL, Duration::from_millis(5)).await);
    }
    report_median(measure, times);
}

pub async fn one_daemon() {
    let daemons = [Daemon::start(REFUNDS, "").await];
    report("idle memory", daemons[0].mebibytes(), "MiB");
    report("64 clients, small payload", rate(&daemons, 64, SMALL).await, "cycles/s");
    wake("decision to wake, median", &daemons).await;
    for (size, details) in payloads() {
        report(&format!("1 client, {size} payload"), rate(&daemons, 1, &details).await, "cycles/s");
    }
}

pub async fn gate() {
    let rules = "\ntools: [{ name: tip, approval: { rules: [{ when: 'details.amount <= 5000', then: approve }] } }]";
    let daemon = Daemon::start(&format!("{REFUNDS}{rules}"), "").await;
    let (mut agent, mut operator) = (daemon.agent().await, daemon.operator().await);
    let allowed = |answer: String| assert!(answer.starts_with(r#"{"allowed":true"#));
    for ((size, details), runs) in payloads().into_iter().zip([1000, 20]) {
        for (what, tool) in [("not gated", "lookup"), ("approved by a rule", "tip")] {
            time(&format!("{what}, {size}"), runs, async || {
                allowed(agent.post("/v1/gate", &call(tool, &details)).await)
            })
            .await;
        }
        let whole = async || {
            let call = call("refund", &details);
            let path = path_in(&agent.post("/v1/gate", &call).await);
            operator.post(&path, APPROVE).await;
            allowed(agent.post("/v1/gate", &call).await);
            agent.post(&format!("{path}/result"), r#"{"result_status":"success"}"#).await;
        };
        time(&format!("ask, approve, claim and result, {size}"), runs, whole).await;
    }
    // Text that keeps looking like the start of a secret is the hardest to mask.
    for piece in ["eyJ-AKIAIOSFODNN7EXAMPLE-", "curl mysql sshpass -p x ", "token=", "://a:b", "4111111111111111 "] {
        let text = piece.repeat(1_000_000 / piece.len());
        let call = format!(r#"{{"tool":"refund","reason":"{text}"}}"#);
        time(&format!("1 MiB of {piece:?}"), 3, async || drop(agent.post("/v1/approvals", &call).await)).await;
    }
}

pub async fn replicas(url: &str) {
    let mut daemons = Vec::new();
    for count in [1, 3] {
        while daemons.len() < count {
            daemons.push(Daemon::start(&format!("database_url_env: SECRET\n{REFUNDS}"), url).await);
        }
        report(&format!("64 clients, replicas: {count}"), rate(&daemons, 64, SMALL).await, "cycles/s");
        wake(&format!("decision to wake, median, replicas: {count}"), &daemons).await;
    }
}
