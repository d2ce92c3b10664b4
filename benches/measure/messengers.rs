//! Through the simulators, on loopback: what the daemon adds to a messenger's own delay.

use std::time::{Duration, Instant};

use signoff_channels::Service;
use signoff_channels::sim::{Call, Simulator};

use crate::daemon::{Daemon, REFUNDS};
use crate::wire::path_in;
use crate::{SMALL, report, report_median};

const ROUNDS: u32 = 30;

pub async fn latency() {
    for service in Service::ALL {
        let (sim, name) = (Simulator::start(service).await, service.name());
        let notify =
            format!(", operator_notify: [{{ type: {name}, token_env: SECRET, api_url: '{}' }}] }}", sim.api_url());
        let policy = REFUNDS.replace(" }", &notify) + "\ntools: [{ name: confirm, approval: { approver: end_user } }]";
        let daemon = Daemon::start(&policy, &sim.token()).await;
        let mut agent = daemon.agent().await;
        sim.wait_for(|sim| sim.calls(Call::Poll) > 1).await;

        let (mut to_card, mut to_wake) = (Vec::new(), Vec::new());
        for round in 1..=ROUNDS {
            // A new person each time, at uneven moments, keeps the pacing and the poll's rhythm out of the figures.
            let user = sim.user(round);
            let who = format!("{}:{user}", service.prefix());
            let call = format!(r#"{{"tool":"confirm","details":{SMALL},"origin":{{"user":"{who}","chat":"{who}"}}}}"#);
            let asked = Instant::now();
            let path = path_in(&agent.post("/v1/approvals", &call).await);
            sim.wait_for(|sim| !sim.bot_messages(&user).is_empty()).await;
            to_card.push(asked.elapsed());

            agent.send("GET", &format!("{path}?wait=30"), "").await;
            tokio::time::sleep(Duration::from_millis(rand::random_range(200..450))).await;
            let tapped = Instant::now();
            sim.tap(&user, &user, sim.bot_messages(&user)[0].id, 0).unwrap();
            assert!(agent.receive().await.contains(r#""status":"approved""#));
            to_wake.push(tapped.elapsed());
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        report_median(&format!("{name}: request to card"), to_card);
        report_median(&format!("{name}: tap to wake"), to_wake);

        tokio::time::sleep(Duration::from_secs(1)).await;
        let polls = sim.calls(Call::Poll);
        tokio::time::sleep(Duration::from_secs(5)).await;
        report(&format!("{name}: polls with no card open"), (sim.calls(Call::Poll) - polls) as f64 / 5.0, "a second");
        report(&format!("{name}: memory afterwards"), daemon.mebibytes(), "MiB");
    }
}
