use super::*;
use crate::support::eventually;

#[tokio::test]
async fn a_flood_of_requests_stops_at_the_limit() {
    let daemon = Confined::start(Setup::new("limits: { max_pending_per_agent: 100 }")).await;
    let (agent, call) = (daemon.api("agent"), json!({"tool": "refund"}));
    let flood = stream::iter(0..200).map(|_| agent.post("/v1/approvals", &call)).buffer_unordered(50);
    let (made, refused): (Vec<_>, Vec<_>) =
        flood.collect::<Vec<_>>().await.into_iter().partition(|reply| reply.status == 201);
    assert_eq!(made.len(), 100);
    refused.into_iter().for_each(|reply| drop(reply.expect_problem(429, "too_many_pending")));
    assert_serves(&daemon.api("other-agent")).await;
}

#[tokio::test]
async fn waiters_past_the_limit_are_refused_and_cannot_keep_a_vote_out() {
    let setup = Setup::new("tools: [{ name: refund, approval: {} }]");
    let daemon = Confined::start_by(setup.unstarted().await, "ulimit -n 256 && exec").await;
    let (agent, call, mut waiters) = (daemon.api("agent"), json!({"tool": "refund"}), Vec::new());
    // First, so that no other call of the test holds one of the places for waiters.
    for _ in 0..256 * 3 / 4 {
        waiters.push(Wire::open(&agent).await);
    }
    let approval = agent.post("/v1/gate", &call).await.expect(200)["approval"].take();
    let wait = format!("GET {}?wait=300", Api::path(&approval));
    for waiter in &mut waiters {
        waiter.send(wire::head(&agent, &wait, "")).await;
    }
    for _ in 0..100 {
        Wire::request(&agent, &wait, "").await.expect_refusal(503, "too_many_waiters").await;
    }
    daemon.widget("web:1").await.get("/v1/events").await.expect_problem(503, "too_many_waiters");
    agent.post("/v1/gate?wait=300", &call).await.expect_problem(503, "too_many_waiters");
    assert_eq!(daemon.page("/stream").await.status(), 503);
    assert_eq!(daemon.page("").await.status(), 200);
    assert_eq!(agent.post("/v1/gate?wait=300", json!({"tool": "read"})).await.expect(200)["allowed"], true);
    assert_eq!(agent.post("/v1/approvals?wait=300", &call).await.expect(201)["status"], "pending");

    daemon.api("anna").vote(&approval, true).await.expect(200);
    for waiter in &mut waiters {
        assert_eq!(waiter.status().await, 200);
    }
    assert_eq!(agent.post("/v1/gate?wait=300", &call).await.expect(200)["allowed"], true);
    drop(waiters);
    eventually("room again", async || {
        (Wire::request(&agent, "GET /v1/events", "").await.status().await == 200).then_some(())
    })
    .await;
}
