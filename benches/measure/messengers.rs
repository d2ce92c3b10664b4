//! Through the simulators, on loopback: what the daemon adds to a messenger's own delay.

use std::time::{Duration, Instant};

use signoff_channels::Service;
use signoff_channels::sim::{Call, Simulator};

use crate::daemon::{Daemon, REFUNDS};
use crate::wire::path_in;
use crate::{SMALL, payloads, report, report_median};

pub async fn latency() {
    for service in Service::ALL {
        let (sim, name) = (Simulator::start(service).await, service.name());
        let notify =
            format!(", operator_notify: [{{ type: {name}, token_env: SECRET, api_url: '{}' }}] }}", sim.api_url());
        let policy = REFUNDS.replace(" }", &notify) + "\ntools: [{ name: confirm, approval: { approver: end_user } }]";
        let daemon = Daemon::start(&policy, &sim.token()).await;
        let mut agent = daemon.agent().await;
        sim.wait_for(|sim| sim.calls(Call::Poll) > 1).await;

        let mut people = 1..;
        for ((size, details), rounds) in payloads().into_iter().zip([30, 9]) {
            let (mut to_card, mut to_wake) = (Vec::new(), Vec::new());
            // A new person each time, at uneven moments, keeps the pacing and the poll's rhythm out of the figures.
            for user in people.by_ref().take(rounds).map(|person| sim.user(person)) {
                let who = format!("{}:{user}", service.prefix());
                let call =
                    format!(r#"{{"tool":"confirm","details":{details},"origin":{{"user":"{who}","chat":"{who}"}}}}"#);
                let card = || sim.bot_messages(&user).into_iter().find(|message| !message.buttons.is_empty());
                let asked = Instant::now();
                let path = path_in(&agent.post("/v1/approvals", &call).await);
                sim.wait_for(|_| card().is_some()).await;
                to_card.push(asked.elapsed());

                agent.send("GET", &format!("{path}?wait=30"), "").await;
                tokio::time::sleep(Duration::from_millis(rand::random_range(200..450))).await;
                let (card, tapped) = (card().unwrap(), Instant::now());
                sim.tap(&user, &user, card.id, 0).unwrap();
                // VK takes no file, so its card for a large payload offers only Deny.
                let status = if service == Service::Vk && details != SMALL { "denied" } else { "approved" };
                assert!(agent.receive().await.contains(&format!(r#""status":"{status}""#)));
                to_wake.push(tapped.elapsed());
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            report_median(&format!("{name}: request to card, {size}"), to_card);
            report_median(&format!("{name}: tap to wake, {size}"), to_wake);
            report(&format!("{name}: memory afterwards, {size}"), daemon.mebibytes(), "MiB");
        }

        tokio::time::sleep(Duration::from_secs(1)).await;
        let polls = sim.calls(Call::Poll);
        tokio::time::sleep(Duration::from_secs(5)).await;
        report(&format!("{name}: polls with no card open"), (sim.calls(Call::Poll) - polls) as f64 / 5.0, "a second");
    }
}
