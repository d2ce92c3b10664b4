//! A long queue, many waiters and a long history.

use std::cell::Cell;
use std::process::Stdio;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::cycles::{APPROVE, call, rate};
use crate::daemon::{Daemon, OPERATOR, REFUNDS};
use crate::wire::{Wire, path_in};
use crate::{SMALL, payloads, report, time};

const WAITERS: usize = 10_000;

/// Makes `count` requests from 64 connections. `finish` may close each.
async fn fill(daemon: &Daemon, count: usize, finish: impl AsyncFn(&mut Wire, &str, usize)) -> Vec<String> {
    let made = Cell::new(0);
    let client = async |_| {
        let (mut agent, mut operator, mut paths) = (daemon.agent().await, daemon.operator().await, Vec::new());
        while made.get() < count {
            let n = made.replace(made.get() + 1);
            let labels = format!(
                r#"{{"trace_id":"t-{n}","tenant_id":"n-{}","agent_id":"a-{}","template":"p-{}","#,
                n % 500,
                n % 7,
                n % 3
            );
            let call = call(&format!("tool_{}", n % 20), SMALL).replacen('{', &labels, 1);
            let path = path_in(&agent.post("/v1/approvals", &call).await);
            finish(&mut operator, &path, n).await;
            paths.push(path);
        }
        paths
    };
    join_all((0..64).map(client)).await.concat()
}

/// A connection that is signed in to the inbox.
async fn browser(daemon: &Daemon) -> Wire {
    let url = format!("http://{}/approvals/sign-in", daemon.address);
    let form = signoff_channels::http_client(&url).unwrap().post(url).form(&[("token", OPERATOR)]);
    let signed_in = form.send().await.unwrap();
    let cookie = signed_in.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    Wire::connect(&daemon.address, &format!("Cookie: {cookie}")).await
}

pub async fn pending() {
    let most_files = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most_files, maximum: most_files }).unwrap();
    let mut daemon = Daemon::start(REFUNDS, "").await;
    let paths = fill(&daemon, WAITERS, async |_, _, _| {}).await;

    let mut inbox = browser(&daemon).await;
    time("10,000 pending: the inbox's queue page", 30, async || drop(inbox.get("/approvals").await)).await;
    for (size, details) in payloads() {
        let page =
            path_in(&daemon.agent().await.post("/v1/approvals", &call("refund", &details)).await).replace("/v1", "");
        time(&format!("the inbox's detail page, {size}"), 10, async || drop(inbox.get(&page).await)).await;
    }

    daemon.restart().await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    let (before, mut waiters) = (daemon.mebibytes(), Vec::new());
    for path in &paths {
        let mut waiter = daemon.agent().await;
        waiter.send("GET", &format!("{path}?wait=300"), "").await;
        waiters.push(waiter);
    }
    tokio::time::sleep(Duration::from_secs(3)).await;
    let cpu = daemon.cpu_millis();
    tokio::time::sleep(Duration::from_secs(5)).await;
    report("10,000 parked waiters: memory for each", (daemon.mebibytes() - before) * 1024.0 / WAITERS as f64, "KiB");
    report("10,000 parked waiters: CPU time in 5 s", daemon.cpu_millis() - cpu, "ms");
    drop(waiters);

    daemon.restart().await;
    fill(&daemon, 100_000 - WAITERS, async |_, _, _| {}).await;
    report("100,000 pending: memory", daemon.mebibytes(), "MiB");
    time("100,000 pending: kill -9 to ready", 3, async || daemon.restart().await).await;
}

pub async fn history() {
    let daemons = [Daemon::start(REFUNDS, "").await];
    let daemon = &daemons[0];
    let close = async |operator: &mut Wire, path: &str, n: usize| {
        operator.post(path, if n.is_multiple_of(20) { r#"{"approved":false}"# } else { APPROVE }).await;
    };
    fill(daemon, 1_000_000, close).await;
    // In turns, since the machine's own speed drifts.
    let mut shares = Vec::new();
    for _ in 0..5 {
        let when_empty = rate(&[Daemon::start(REFUNDS, "").await], 64, SMALL).await;
        shares.push(rate(&daemons, 64, SMALL).await / when_empty * 100.0);
    }
    shares.sort_by(f64::total_cmp);
    report("1,000,000 closed: cycles, against an empty store's", shares[2], "%");

    let mut operator = daemon.operator().await;
    let filters = [
        "approvals?status=pending",
        "approvals?status=all",
        "approvals?status=denied",
        "approvals?status=expired",
        "approvals?status=all&tool=tool_3",
        "approvals?status=all&template=p-1",
        "approvals?status=all&trace_id=t-5000",
        "approvals?status=all&session_id=none",
        "approvals?status=all&tenant_id=n-7",
        "approvals?status=expired&tool=tool_3",
        "approvals?status=all&until=2020-01-01",
        "audit?trace_id=t-900000",
        "audit?tool=tool_3",
        "approvals?status=denied&tool=tool_3",
        "approvals?status=all&tenant_id=n-7&agent_id=a-1&template=p-1",
        "approvals?status=all&tool=tool_3&tenant_id=n-8",
        "audit?tool=none",
        "audit?tool=tool_3&cursor=2900000",
        "audit?tenant_id=n-7&cursor=2900000",
        "audit?status=denied&cursor=2900000",
        "audit?tool=tool_3&cursor=3000000",
        "audit?since=2999-01-01",
        // Each label is common, and yet nothing matches: `tool_0` is always denied, and the cycles have no template.
        "approvals?status=approved&tool=tool_0",
        "audit?status=approved&tool=tool_0",
        "approvals?status=approved&tool=refund&agent_id=a-2",
        "audit?template=p-1&cursor=3000000",
    ];
    for filter in filters {
        time(filter, 5, async || drop(operator.get(&format!("/v1/{filter}")).await)).await;
    }
    time("metrics", 5, async || drop(operator.get("/metrics").await)).await;
    let mut inbox = browser(daemon).await;
    for filter in ["", "?tool=tool_3", "?status=denied", "?q=no-such-word"] {
        let page = format!("/approvals/history{filter}");
        time(&format!("the inbox's history{filter}"), 5, async || drop(inbox.get(&page).await)).await;
    }

    audit_commands(daemon).await;
}

pub async fn large_requests() {
    let (daemon, [_, (_, details)]) = (Daemon::start(REFUNDS, "").await, payloads());
    let (mut agent, mut operator) = (daemon.agent().await, daemon.operator().await);
    for n in 0..200 {
        let path = path_in(&agent.post("/v1/approvals", &call("refund", &details)).await);
        if n % 2 == 0 {
            operator.post(&path, APPROVE).await;
        }
    }
    let mut inbox = browser(&daemon).await;
    time("200 of 1 MiB, half of them open: the queue page", 5, async || drop(inbox.get("/approvals").await)).await;
    time("the history page", 5, async || drop(inbox.get("/approvals/history").await)).await;
    audit_commands(&daemon).await;
}

async fn audit_commands(daemon: &Daemon) {
    for args in [&["audit", "verify"][..], &["audit", "export"], &["audit", "export", "--format", "csv"]] {
        let started = Instant::now();
        assert!(daemon.command(args).stdout(Stdio::null()).status().await.unwrap().success());
        report(&args.join(" "), started.elapsed().as_secs_f64(), "s");
    }
}
