use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;
use signoff_channels::Service;

use super::{Visitor, id, start};
use crate::support::{Api, Bot, Setup, eventually};

#[tokio::test]
async fn the_most_urgent_come_first_and_filters_narrow_them() {
    let (daemon, _) = start("").await;
    let agent = daemon.api("agent");
    let late = agent.ask(r#"{"tool": "refund", "details": {"to": "\u041f\u0451\u0442\u0440", "off": "50%"}}"#).await;
    let soon = agent
        .ask(json!({"tool": "refund", "timeout_secs": 60, "action": r#"Вернуть 500 в "Ромашку" из C:\кассы"#}))
        .await;
    let high = agent.ask(json!({"tool": "drop_table", "severity": "high"})).await;
    let anna = Visitor::signed_in(&daemon, "anna").await;
    let by_id = format!("q={}", id(&soon));
    let cases = [
        ("", vec![&high, &soon, &late]),
        ("page=99", vec![&high, &soon, &late]),
        ("tool=refund", vec![&soon, &late]),
        ("severity=high", vec![&high]),
        ("q=ПЕТР", vec![&late]),
        ("q=refund+вернуть", vec![&soon]),
        ("q=%25", vec![&late]),
        ("q=%22ромашку%22+c:%5CКАССЫ", vec![&soon]),
        ("q=.*", vec![]),
        (&by_id, vec![&soon]),
        ("q=timeout_secs", vec![]),
    ];
    for (query, expected) in cases {
        let page = anna.get(&format!("?{query}")).await.expect(200).says("3 waiting · 1 of high severity");
        assert_eq!(page.listed(), expected.into_iter().map(id).collect::<Vec<_>>(), "{query}");
    }
}

#[tokio::test]
async fn bulk_deny_takes_every_page_and_leaves_later_and_other_requests() {
    let (daemon, _) = start("").await;
    let agent = daemon.api("agent");
    let storm = join_all((0..120).map(|n| agent.ask(json!({"tool": "mail", "details": {"n": n}})))).await;
    let other = agent.ask(json!({"tool": "refund"})).await;
    let anna = Visitor::signed_in(&daemon, "anna").await;
    assert_eq!(anna.get("?tool=mail&page=3").await.says("Page 3 of 3").listed().len(), 20);

    let question = anna.get("/deny?all=1&tool=mail").await.expect(200).says("Requests to deny: 120");
    let (up_to, later) = (question.all(r#"name="up_to" value="(\d+)""#), agent.ask(json!({"tool": "mail"})).await);
    let form = [("all", "1"), ("tool", "mail"), ("up_to", &up_to[0]), ("comment", "A loop"), ("choice", "approve")];
    assert_eq!(anna.post("/deny", &form).await.expect(303).header("location"), "../approvals?denied=120");
    let decision = &agent.current(&storm[77]).await["decision"];
    assert_eq!(
        (&decision["approved"], &decision["approver"], &decision["comment"]),
        (&json!(false), &json!("op:anna"), &json!("A loop"))
    );
    assert_eq!(anna.get("").await.listed(), [id(&other), id(&later)]);

    anna.get("/deny").await.says("No open request is selected");
    anna.post("/deny", &[("id", id(&later)), ("up_to", "999")]).await.expect(303);
    assert_eq!(anna.get("").await.listed(), [id(&other)]);
}

#[tokio::test]
async fn a_scope_holds_on_every_page() {
    let (daemon, _) = start("tools: [{ name: '*', approval: { allow_for_secs: 600 } }]").await;
    let (agent, root) = (daemon.api("agent"), daemon.api("root"));
    let call = |tool, template| json!({"tool": tool, "template": template, "session_id": "s"});
    let (own, hidden) = (agent.ask(call("refund", "support")).await, agent.ask(call("payroll", "hr")).await);
    let granted = agent.ask(call("payroll", "hr")).await;
    root.post(&Api::path(&granted), json!({"approved": true, "scope": "timed_grant"})).await.expect(200);

    let scoped = Visitor::signed_in(&daemon, "scoped").await;
    assert_eq!(scoped.get("").await.says("1 waiting").listed(), [id(&own)]);
    for page in ["", "/history", "/grants", "/channels", "/deny?all=1", "/export", "/export?format=jsonl"] {
        assert!(!scoped.get(page).await.expect(200).html.contains("payroll"), "{page}");
    }
    let page = format!("/{}", id(&hidden));
    scoped.get(&page).await.expect(404);
    scoped.post(&page, &[("choice", "deny")]).await.expect(404);
    scoped.post("/deny", &[("id", id(&hidden)), ("up_to", "9")]).await.expect(303);
    scoped.post("/grants", &[("id", id(&granted))]).await.expect(404);
    scoped.post("/verify", &[]).await.expect(403);
    scoped.get("/people").await.expect(403);
    assert_eq!(agent.current(&hidden).await["status"], "pending");
}

#[tokio::test]
async fn the_stream_prompts_only_for_requests_in_scope() {
    let (mut daemon, _) = start("").await;
    let (anna, scoped) = (Visitor::signed_in(&daemon, "anna").await, Visitor::signed_in(&daemon, "scoped").await);
    let narrow = scoped.request(Method::GET, "/stream").send().await.unwrap();
    let mut wide = anna.request(Method::GET, "/stream").send().await.unwrap();
    let mut heard = String::new();
    for prompts in 2..=3 {
        daemon.api("agent").ask(json!({"tool": "payroll", "template": "hr"})).await;
        while heard.matches("data:").count() < prompts {
            heard += std::str::from_utf8(&wide.chunk().await.unwrap().unwrap()).unwrap();
        }
    }
    daemon.stop().await;
    assert_eq!(narrow.text().await.unwrap().matches("data:").count(), 1, "only the opening prompt");
}

#[tokio::test]
async fn one_failed_card_does_not_hide_who_was_reached() {
    let bot = Bot::start(Service::Telegram).await;
    let (reached, blocked) = (bot.private(1), bot.private(2));
    bot.block(&blocked.id);
    let notify = [&reached, &blocked].map(|phone| phone.who());
    let yaml = format!(
        "approval: {{ operator_notify: [{}] }}\ntools: [{{ name: pay, approval: {{ approvers: {notify:?} }} }}]",
        bot.entry(None, "")
    );
    let daemon = Setup::new(yaml).bot(&bot).spawn().await;
    daemon.api("agent").ask(json!({"tool": "pay"})).await;
    let anna = Visitor::signed_in(&daemon, "anna").await;
    eventually("both outcomes", async || anna.get("").await.text().contains("Reached 1 of 2").then_some(())).await;
}
