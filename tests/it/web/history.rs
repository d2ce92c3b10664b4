use futures_util::future::join_all;
use serde_json::json;
use signoff::approval::Approval;
use signoff::store::inbox::{Effort, Sieve};
use signoff::store::{Db, Filter, Sqlite};
use signoff::time::{DAY, MINUTE, SECOND};

use super::{Visitor, clock, id, start};
use crate::support::{Api, Daemon, Setup};

#[tokio::test]
async fn history_is_searched_charted_and_exported_by_local_days() {
    let clock = clock();
    let daemon = Setup::new("timezone: Asia/Vladivostok").simulate(&clock).await;
    let agent = daemon.api("agent");
    let mut closed = Vec::new();
    // The first two are made on 10 March there, and the third just after midnight.
    for (tool, secs, approved) in [("refund", 10, true), ("refund", 30, false), ("mail", 80, true)] {
        let approval = agent.ask(json!({"tool": tool, "action": "=1+1"})).await;
        clock.advance(secs * SECOND);
        let vote = json!({"approved": approved, "comment": format!("Ждал {secs}")});
        daemon.api("boris").post(&Api::path(&approval), vote).await.expect(200);
        closed.push(id(&approval).to_owned());
        clock.advance(60 * MINUTE);
    }
    let expired = agent.ask(json!({"tool": "refund"})).await;
    clock.advance(DAY);
    closed.push(id(&agent.closed(&expired).await).to_owned());
    agent.ask(json!({"tool": "still_open"})).await;

    let anna = Visitor::signed_in(&daemon, "anna").await;
    let cases = [
        ("", vec![3, 2, 1, 0]),
        ("status=denied", vec![1]),
        ("q=BORIS+ждал&tool=mail", vec![2]),
        ("to=2027-03-10", vec![1, 0]),
        ("from=2027-03-11&to=2027-03-11", vec![3, 2]),
        ("from=2027-03-12&to=2027-03-01", vec![]),
    ];
    for (query, expected) in cases {
        let expected: Vec<_> = expected.into_iter().map(|index| closed[index].clone()).collect();
        assert_eq!(anna.get(&format!("/history?{query}")).await.expect(200).listed(), expected, "{query}");
    }
    anna.get("/history")
        .await
        .says("Requests 4 Approved 2 Denied 1 Expired 1 Cancelled 0 Median to decide 30 s")
        .says("2027-03-10 · Approved: 1, Denied: 1")
        .says("refund Approved: 1, Denied: 1, Expired: 1 3 20 s")
        .says("10 Mar 2027, 22:00:10 UTC+10");
    anna.get("/history?from=2027-03-11").await.says("Requests 2 Approved 1");
    anna.get("/history?from=1970-01-01&to=8999-01-01").await.says("Requests 4");
    anna.get("/history?from=yesterday").await.expect(422).says("is not a date");

    let csv = anna.get("/export?format=csv&tool=mail").await.expect(200);
    assert!(csv.html.starts_with("\u{feff}seq,") && csv.html.contains("\"'=1+1\"") && !csv.html.contains("refund"));
    assert_eq!(anna.get("/export?format=jsonl&to=2027-03-10").await.html.lines().count(), 6);
}

#[tokio::test]
async fn the_chart_counts_each_request_once_through_saves_and_a_change_of_zone() {
    let clock = clock();
    let mut daemon = Setup::new("timezone: UTC").simulate(&clock).await;
    // Three events each, which is more than is ever left unsaved.
    let deny = async |daemon: &Daemon, template: &str, count: usize| {
        for _ in 0..count / 50 {
            let deny_one = async |_| {
                let approval = daemon.api("agent").ask(json!({"tool": "mail", "template": template})).await;
                daemon.api("boris").vote(&approval, false).await.expect(200);
            };
            join_all((0..50).map(deny_one)).await;
        }
    };
    let chart = async |daemon: &Daemon, token: &str, query: &str| {
        Visitor::signed_in(daemon, token).await.get(&format!("/history?{query}")).await
    };
    deny(&daemon, "support", 700).await;
    clock.advance(180 * MINUTE);
    deny(&daemon, "sales", 50).await;
    chart(&daemon, "anna", "").await.says("Requests 750").says("2027-03-10 · Denied: 750");

    for _ in 0..2 {
        daemon.stop().await;
        daemon.configure(|yaml| *yaml = yaml.replace("UTC", "Asia/Vladivostok"));
        daemon.start().await;
        chart(&daemon, "anna", "").await.says("2027-03-10 · Denied: 700").says("2027-03-11 · Denied: 50");
        chart(&daemon, "anna", "from=2027-03-11").await.says("Requests 50 ");
        chart(&daemon, "scoped", "").await.says("Requests 700");
        let metrics = daemon.api("anna").get("/metrics").await.text;
        assert!(metrics.contains("{status=\"denied\",reason=\"human\"} 750\n"), "{metrics}");
    }
}

#[tokio::test]
async fn pages_and_exports_leave_nothing_out() {
    let (daemon, _) = start("").await;
    let (agent, anna) = (daemon.api("agent"), Visitor::signed_in(&daemon, "anna").await);
    join_all((0..210).map(|_| agent.ask(json!({"tool": "mail"})))).await;
    anna.post("/deny", &[("all", "1"), ("up_to", "210")]).await.expect(303);
    let (mut seen, mut query) = (Vec::new(), Some(String::new()));
    while let Some(before) = query {
        let page = anna.get(&format!("/history?before={before}")).await;
        seen.extend(page.listed());
        query = page.all(r"before=(\d+)").pop();
    }
    assert_eq!((seen.len(), seen.iter().collect::<std::collections::HashSet<_>>().len()), (210, 210));
    assert_eq!(anna.get("/export?format=jsonl").await.html.lines().count(), 630);
}

#[tokio::test]
async fn a_search_of_sqlite_that_stops_for_any_reason_goes_on_from_the_same_place() {
    struct EveryThird;
    impl Sieve for EveryThird {
        fn may_pass(&self, _: [&str; 2]) -> bool {
            true
        }
        fn passes(&self, approval: &Approval) -> bool {
            approval.number % 3 == 0
        }
    }
    let daemon = Setup::new("").on_sqlite().simulate(&clock()).await;
    let agent = daemon.api("agent");
    for _ in 0..150 {
        daemon.api("boris").vote(&agent.ask(json!({"tool": "mail"})).await, false).await.expect(200);
    }
    join_all((0..70).map(|_| agent.ask(json!({"tool": "still_open"})))).await;

    let mut db = Db::connect(&Sqlite::existing(&daemon.path("data")).unwrap()).unwrap();
    let all = Effort::UNLIMITED;
    let cases = [
        (all, 1),
        (Effort { found: 25, ..all }, 2),
        (Effort { rows: 64, ..all }, 3),
        (Effort { bytes: 1, ..all }, 150),
    ];
    for (effort, pages) in cases {
        let (mut found, mut cursor) = (Vec::new(), None);
        for left in (0..pages).rev() {
            let page = db.sift(&Filter::default(), cursor, &EveryThird, effort, |found| found.number).unwrap();
            assert_eq!(page.next.is_some(), left > 0);
            found.extend(page.items);
            cursor = page.next;
        }
        assert_eq!(found, (1..=50).rev().map(|n| n * 3).collect::<Vec<_>>());
    }
}

#[tokio::test]
async fn the_chain_is_checked_on_request_and_a_change_in_sqlite_shows() {
    let (daemon, _) = start("").await;
    let approval = daemon.api("agent").ask(json!({"tool": "refund"})).await;
    daemon.api("boris").vote(&approval, true).await.expect(200);
    let anna = Visitor::signed_in(&daemon, "anna").await;
    anna.get("/history").await.says("Not checked yet");
    anna.post("/verify", &[]).await.expect(303);
    anna.get("/history").await.says("Intact").says("Events: 3.");

    let database = rusqlite::Connection::open(daemon.path("data/signoff.db")).unwrap();
    database.execute("UPDATE audit SET event = replace(event, 'boris', 'anna') WHERE seq = 2", []).unwrap();
    anna.post("/verify", &[]).await.expect(303);
    anna.get("/history").await.says("Broken").says("event 2 was changed");
}
