use serde_json::json;
use signoff_channels::Service;

use super::{Visitor, start};
use crate::support::{Bot, Setup, eventually};

#[tokio::test]
async fn an_admin_edits_roles_and_people_and_an_operator_cannot() {
    let (daemon, _) = start("").await;
    let (root, api) = (Visitor::signed_in(&daemon, "root").await, daemon.api("root"));
    let edit = async |action, name, more: &[(&str, &str)]| {
        root.post("/people", &[&[("do", action), ("name", name)], more].concat()).await
    };
    edit("add_role", "Finance", &[("quorum", "any"), ("accounts", "tg:1, TG: 2;")]).await.expect(303);
    edit("add_role", "finance", &[("quorum", "any")]).await.expect(422).says("already exists");
    let refused = edit("add_member", "finance", &[("account", "@anna")]).await.expect(422).says("is not an account");
    assert!(refused.html.contains(r#"value="@anna""#));
    edit("add_member", "finance", &[("account", "op:anna")]).await.expect(303);
    edit("remove_member", "finance", &[("account", "tg:2")]).await.expect(303);
    edit("save_role", "finance", &[("quorum", "0")]).await.expect(422);
    edit("save_role", "finance", &[("quorum", "2"), ("enabled", "1")]).await.expect(303);
    let role = json!({"name": "finance", "quorum": 2, "members": ["op:anna", "tg:1"], "enabled": true});
    assert_eq!(api.get("/v1/approvals/roles").await.json["roles"], json!([role]));

    edit("add_person", "Анна <b>", &[("accounts", "tg:1")]).await.expect(303);
    edit("add_person", "Анна <b>", &[("accounts", "tg:7")]).await.expect(422);
    edit("add_person", "Boris", &[("accounts", "tg:1")]).await.expect(409).says("already linked");
    edit("link", "Анна <b>", &[("account", "op:anna")]).await.expect(303);
    root.get("/people").await.says("Анна <b> tg:1").says("Too few people");

    let anna = Visitor::signed_in(&daemon, "anna").await;
    anna.post("/people", &[("do", "delete_role"), ("name", "finance")]).await.expect(403);
    anna.post("/people", &[("test", "tg:1")]).await.expect(403);
    for account in ["tg:1", "op:anna"] {
        edit("unlink", "Анна <b>", &[("account", account)]).await.expect(303);
    }
    edit("delete_role", "finance", &[]).await.expect(303);
    assert_eq!(api.get("/v1/people").await.json["people"], json!([]));
    assert_eq!(api.get("/v1/approvals/roles").await.json["roles"], json!([]));
}

#[tokio::test]
async fn the_test_card_says_why_someone_cannot_be_reached() {
    for service in Service::ALL {
        let bot = Bot::start(service).await;
        let yaml = format!("language: en\napproval: {{ operator_notify: [{}] }}", bot.entry(None, ""));
        let daemon = Setup::new(yaml).bot(&bot).spawn().await;
        daemon.healthy().await;
        let (root, reachable, blocked) = (Visitor::signed_in(&daemon, "root").await, bot.private(1), bot.private(2));
        bot.block(&blocked.id);
        let test = async |account: &str| root.post("/people", &[("test", account)]).await.expect(200);

        test(&reachable.who()).await.says("was delivered");
        assert!(reachable.received()[0].text.contains("This is a test"));
        test(&blocked.who()).await.says(&format!("{} cannot be reached: ", blocked.who()));
        test(if service == Service::Vk { "tg:5" } else { "vk:5" }).await.says("has no bot in this messenger");
        test("op:anna").await.says("no messenger account is linked");
    }
}

#[tokio::test]
async fn a_failed_card_is_listed_and_retried_within_its_scope() {
    let bot = Bot::start(Service::Telegram).await;
    let phone = bot.private(1);
    let yaml = format!("approval: {{ operator_notify: [{}] }}", bot.entry(Some(&phone), ""));
    let daemon = Setup::new(yaml).bot(&bot).spawn().await;
    daemon.healthy().await;
    bot.block(&phone.id);
    let approval = daemon.api("agent").ask(json!({"tool": "refund"})).await;
    let (anna, scoped) = (Visitor::signed_in(&daemon, "anna").await, Visitor::signed_in(&daemon, "scoped").await);
    let failed =
        eventually("the failure", async || anna.get("/channels").await.all(r#"name="id" value="(\d+)""#).pop()).await;
    anna.get("").await.says(&format!("Not reached: {}", phone.who()));
    scoped.get("/channels").await.says("Healthy").says("No failed deliveries");
    scoped.post("/channels", &[("id", &failed)]).await.expect(404);

    bot.unblock(&phone.id);
    anna.post("/channels", &[("id", &failed)]).await.expect(303);
    phone.card(&approval).await;
    anna.get("/channels").await.says("No failed deliveries");
}
