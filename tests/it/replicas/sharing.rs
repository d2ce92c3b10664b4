//! What one replica does, the others see.

use futures_util::future::join_all;
use serde_json::json;
use signoff_channels::Service;

use super::{HOLDS_THE_LEASE, call, claim_path, three, with_bot};
use crate::support::postgres::fresh_schema;
use crate::support::{Bot, PATIENCE, Setup};

const DIFFERENT_POLICY: &str = "another replica has a different policy";

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn asked_on_one_decided_on_another_awaited_and_claimed_on_a_third() {
    let [first, second, third] = three(Setup::new(""), &fresh_schema().await).await;
    let (approval, agent, anna) = (first.api("agent").ask(call(1)).await, third.api("agent"), second.api("anna"));
    let woken = tokio::time::timeout(PATIENCE / 2, agent.closed(&approval));
    let (closed, vote) = tokio::join!(woken, async {
        agent.current(&approval).await;
        anna.vote(&approval, true).await
    });
    assert_eq!(closed.expect("the waiter is woken")["decision"], vote.expect(200)["decision"]);
    agent.post(&claim_path(&approval), call(2)).await.expect_problem(409, "payload_mismatch");
    agent.post(&claim_path(&approval), call(1)).await.expect(200);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn one_replica_talks_to_the_messenger_for_all_and_hands_over_when_stopped() {
    let bot = Bot::start(Service::Telegram).await;
    let [mut first, second, third] = three(with_bot(&bot), &fresh_schema().await).await;
    third.healthy().await;
    let (agent, chat) = (second.api("agent"), bot.private(1));
    let approval = agent.ask(call(1)).await;
    let card = chat.card(&approval).await;
    third.settled().await;
    assert!(!second.log().contains(HOLDS_THE_LEASE) && !third.log().contains(HOLDS_THE_LEASE));

    assert!(first.stop().await.unwrap().success());
    chat.approve(&card);
    assert_eq!(agent.closed(&approval).await["status"], "approved");
    chat.closed(&card).await;
    assert_eq!(chat.received().len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_deadline_fires_once_and_without_the_replica_that_set_it() {
    let [mut first, second, third] = three(Setup::new(""), &fresh_schema().await).await;
    let approval = first.api("agent").ask(json!({"tool": "refund", "timeout_secs": 2})).await;
    first.kill().await;
    assert_eq!(second.api("agent").closed(&approval).await["status"], "expired");
    let log = third.api("root").audit(&approval).await;
    assert_eq!(log.iter().filter(|row| row["event"] == "approval_resolved").count(), 1, "{log:#?}");
    assert!(!second.log().contains(DIFFERENT_POLICY) && !third.log().contains(DIFFERENT_POLICY));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_event_stream_has_every_replica_s_events_in_order() {
    let replicas = three(Setup::new(""), &fresh_schema().await).await;
    let root = replicas[0].api("root");
    let mut stream = root.http.get(format!("{}/v1/events", root.url)).bearer_auth(&root.token).send().await.unwrap();
    let agents = replicas.each_ref().map(|replica| replica.api("agent"));
    join_all((0..60).map(|n| agents[n % 3].ask(call(n)))).await;
    let last = agents[2].ask(call(60)).await;

    let mut text = String::new();
    while !(text.contains(last["request_id"].as_str().unwrap()) && text.ends_with("\n\n")) {
        let chunk = tokio::time::timeout(PATIENCE, stream.chunk()).await.unwrap().unwrap().unwrap();
        text += &String::from_utf8_lossy(&chunk);
    }
    let ids: Vec<i64> = text.lines().filter_map(|line| line.strip_prefix("id:")?.trim().parse().ok()).collect();
    assert_eq!(ids, (ids[0]..=ids[0] + 61).collect::<Vec<_>>());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn replicas_that_start_at_once_migrate_once_and_share_a_digest_key() {
    let url = fresh_schema().await;
    let replicas = join_all((0..4).map(|_| Setup::new("").on_postgres(&url).spawn())).await;
    let digests =
        join_all(replicas.iter().map(async |replica| replica.api("agent").ask(call(1)).await["digest"].take())).await;
    assert!(digests[0].is_string() && digests.iter().all(|digest| *digest == digests[0]), "{digests:?}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn replicas_whose_policies_differ_say_so() {
    for other in ["approval: { required_tools: [deploy] }", "approvals: { default_reviewer: oncall }"] {
        let url = fresh_schema().await;
        let replicas = join_all(["", other].map(|yaml| Setup::new(yaml).on_postgres(&url).spawn())).await;
        join_all(replicas.iter().map(|replica| replica.prints(DIFFERENT_POLICY))).await;
    }
}
