use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, Mac};
use serde_json::{Value, json};
use sha2::Sha256;
use signoff_channels::Service::Telegram;
use signoff_channels::sim::Received;

use super::rig::{Ends, HOOK_SECRET, HOOK_TOKEN, Rig, assert_has, texts};
use crate::support::eventually;

const ALL_EVENTS: &str = "events: [ApprovalRequest, ApprovalVote, ApprovalResolved]";

async fn start(more: &str) -> (Rig, Ends) {
    Rig::start(Telegram, "", |ends| vec![ends.hook_entry(more), ends.bot.entry(Some(&ends.bot.private(1)), "")]).await
}

fn types(posts: &[Received]) -> Vec<Value> {
    posts.iter().map(|post| post.json()["type"].take()).collect()
}

#[tokio::test]
async fn a_request_is_posted_whole_masked_and_signed() {
    let (rig, ends) = start("token_env: HOOK_TOKEN, secret_env: HOOK_SECRET").await;
    let call = r#"{"tool": "refund", "session_id": "s1", "context": {"user_request": "верните деньги"},
        "details": {"order": 9007199254740993, "amount": 100.10, "password": "hunter2-hunter2"}}"#;
    let approval = rig.agent.ask(call).await;
    // A request that closes before its card goes out gets no card.
    rig.drain().await;
    rig.daemon.api("anna").vote(&approval, true).await.expect(200);
    rig.drain().await;

    let posts = ends.hook.requests();
    assert_eq!(types(&posts), ["ApprovalRequest"]);
    let Received { headers, body, .. } = &posts[0];
    for (field, value) in approval.as_object().unwrap().iter().filter(|(field, _)| *field != "deliveries") {
        assert_eq!(&posts[0].json()[field], value, "{field}");
    }
    assert!(body.contains("9007199254740993") && body.contains("100.10") && !body.contains("hunter2"), "{body}");
    let card = texts(&ends.bot.private(1).received());
    assert!(card.contains("password: •••(15)") && !card.contains("hunter2"), "{card}");
    assert_eq!(headers["authorization"], format!("Bearer {HOOK_TOKEN}"));
    let signed = format!("{}.{}.{body}", headers["webhook-id"], headers["webhook-timestamp"]);
    let mac = Hmac::<Sha256>::new_from_slice(HOOK_SECRET.as_bytes()).unwrap().chain_update(signed).finalize();
    assert_eq!(headers["webhook-signature"], format!("v1,{}", STANDARD.encode(mac.into_bytes())));
}

#[tokio::test]
async fn events_keep_their_order_and_ids_through_an_outage_and_a_restart() {
    let (mut rig, ends) = start(ALL_EVENTS).await;
    ends.hook.set_status(503);
    let approval = rig.agent.ask(json!({"tool": "refund"})).await;
    rig.daemon.api("anna").vote(&approval, false).await.expect(200);
    rig.until("three tries", async || (ends.hook.requests().len() >= 3).then_some(())).await;
    assert_has(rig.channels().await[1]["error"].as_str().unwrap(), &["503"]);
    rig.daemon.stop().await;
    ends.hook.set_status(200);
    rig.daemon.start().await;
    rig.drain().await;

    let (taken, refused): (Vec<_>, Vec<_>) = ends.hook.requests().into_iter().partition(|post| post.status == 200);
    assert_eq!(types(&taken), ["ApprovalRequest", "ApprovalVote", "ApprovalResolved"]);
    assert!(refused.iter().all(|post| post.headers["webhook-id"] == taken[0].headers["webhook-id"]));
    assert_eq!((&taken[2].json()["approver"], &taken[2].json()["status"]), (&json!("op:anna"), &json!("denied")));
    assert_eq!(rig.channels().await[1]["healthy"], true);
}

#[tokio::test]
async fn a_redirect_is_not_followed_but_reported_and_can_be_retried() {
    let (mut rig, ends) = start("").await;
    ends.hook.set_status(307);
    let approval = rig.ask_to("Вернуть деньги").await;
    rig.drain().await;
    assert_eq!((ends.hook.requests().len(), &rig.delivery(&approval, "hook").await["state"]), (1, &json!("failed")));
    assert_has(&texts(&ends.bot.private(1).received()), &["Не удалось доставить запрос: hook", "redirects"]);

    ends.hook.set_status(200);
    let retry = rig.offline(|desk| {
        let id = desk.tx.failed_deliveries(1)?[0].id;
        desk.retry_delivery(id)
    });
    retry.await;
    rig.drain().await;
    assert_eq!((ends.hook.requests().len(), &rig.delivery(&approval, "hook").await["state"]), (2, &json!("sent")));
}

#[tokio::test]
async fn a_retry_delay_holds_every_post_to_the_endpoint() {
    let (rig, ends) = start("").await;
    ends.hook.set_status(429);
    ends.hook.set_retry_after(600);
    let resumes_at = rig.clock.now().0 / 1000 + 600;
    let first = rig.agent.ask(json!({"tool": "refund"})).await;
    eventually("the pause", async || rig.delivery(&first, "hook").await["error"].is_string().then_some(())).await;
    ends.hook.set_status(200);
    for _ in 0..2 {
        ends.bot.private(1).card(&rig.agent.ask(json!({"tool": "mail"})).await).await;
    }
    rig.pass(599);
    rig.drain().await;
    let posts = ends.hook.requests();
    let times = Vec::from_iter(posts[1..].iter().map(|post| post.headers["webhook-timestamp"].parse::<i64>().unwrap()));
    assert!(times.len() == 3 && times.iter().all(|at| *at >= resumes_at), "{times:?}");
}

#[tokio::test]
async fn an_event_whose_retries_run_out_is_reported_even_if_each_reply_asked_for_a_pause() {
    for status in [500, 503] {
        let (mut rig, ends) = start("").await;
        ends.hook.set_status(status);
        ends.hook.set_retry_after(1);
        let approval = rig.agent.ask(json!({"tool": "refund"})).await;
        eventually("a try", async || rig.delivery(&approval, "hook").await["error"].is_string().then_some(())).await;
        rig.use_up_retries(&approval).await;
        rig.until("the end", async || (rig.delivery(&approval, "hook").await["state"] == "failed").then_some(())).await;
        rig.drain().await;
        assert_has(&texts(&ends.bot.private(1).received()), &["Не удалось доставить запрос: hook"]);
    }
}
