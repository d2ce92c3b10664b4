//! Deadlines, reminders and escalation, on a simulated clock.

use signoff_channels::Service;
use signoff_channels::sim::WebhookReceiver;

use super::*;
use crate::support::Bot;

#[tokio::test]
async fn a_request_that_nobody_answers_times_out_and_was_not_refused() {
    let (daemon, clock) = start("").await;
    let (agent, call) = (daemon.api("agent"), refund(json!({"idempotency_key": "k"})));
    let request = agent.ask(&call).await;
    clock.advance(secs(599));
    assert_eq!(agent.current(&request).await["status"], "pending");
    clock.advance(secs(1));
    let late = daemon.api("anna").vote(&request, true).await.expect_problem(404, "expired");
    assert_has(
        &late["approval"],
        json!({"status": "expired", "approved": false, "decision": {"reason": "timeout", "approver": null}}),
    );
    assert_says(&gate(&agent, call).await["message"], "timed out");
}

#[tokio::test]
async fn silence_is_no_consent_while_the_daemon_is_down() {
    let (mut daemon, clock) = start(&refund_policy("on_timeout: allow")).await;
    let agent = daemon.api("agent");
    let watched = agent.ask(REFUND).await;
    clock.advance(secs(600));
    assert_has(&agent.closed(&watched).await, json!({"status": "approved", "decision": {"reason": "timeout"}}));
    let unwatched = agent.ask(REFUND).await;
    daemon.stop().await;
    clock.advance(secs(3600));
    daemon.start().await;
    assert_eq!(agent.closed(&unwatched).await["status"], "expired");
}

#[tokio::test]
async fn naming_the_only_operator_with_a_chat_as_the_end_user_wins_no_consent_by_silence() {
    let clock = Clock::simulated(Clock::default().now());
    let bot = Bot::on_clock(Service::Telegram, &clock).await;
    let chat = bot.private(1);
    let notify = format!("approval: {{ operator_notify: [{}] }}", bot.entry(Some(&chat), ""));
    let daemon = Setup::new(refund_policy("on_timeout: allow") + &notify).bot(&bot).simulate(&clock).await;
    let request = daemon.api("agent").ask(refund(json!({"origin": {"user": chat.who(), "chat": chat.who()}}))).await;
    clock.advance(secs(600));
    assert_eq!(daemon.api("agent").closed(&request).await["status"], "expired");
}

#[tokio::test]
async fn an_escalation_says_who_is_awaited_and_adds_approvers_without_lowering_the_bar() {
    let hook = WebhookReceiver::start().await;
    let yaml = format!(
        "approvals: {{ default_reviewer: managers, escalation_sla_minutes: 5 }}
approval: {{ operator_notify: [{{ type: webhook, url: '{}', events: [ApprovalEscalated] }}] }}\n",
        hook.url()
    );
    let (daemon, clock) = start(&(yaml + &refund_policy("remind_after_secs: 60, escalate_to: directors"))).await;
    put_role(&daemon, "managers", json!(2), &["op:anna", "op:boris"]).await;
    put_role(&daemon, "directors", json!(1), &["op:root"]).await;
    let request = daemon.api("agent").ask(REFUND).await;
    assert_eq!(request["role"], "managers");
    daemon.api("anna").vote(&request, true).await.expect(200);
    clock.advance(secs(299));
    daemon.api("root").vote(&request, true).await.expect_problem(403, "not_eligible");
    clock.advance(secs(1));
    let told = crate::support::eventually("the webhook", async || hook.requests().pop()).await;
    assert_has(
        &told.json(),
        json!({"type": "ApprovalEscalated", "waiting_for": ["op:boris"], "escalate_to": "directors"}),
    );
    let closed = daemon.api("root").vote(&request, true).await.expect(200);
    assert_has(&closed, json!({"status": "approved", "quorum": {"needed": 2, "have": 2}}));
    assert_eq!(events_of(&daemon, &request).await.iter().filter(|event| *event == "approval_reminded").count(), 1);
}
