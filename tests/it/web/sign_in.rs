use reqwest::Method;
use serde_json::json;
use signoff::time::{MINUTE, SECOND};
use signoff_channels::Service;

use super::{Page, Visitor, clock, id, start};
use crate::support::{Bot, Chat, Daemon, Setup};

#[tokio::test]
async fn a_card_s_link_survives_signing_in_and_leads_nowhere_else() {
    let (daemon, _) = start("").await;
    let approval = daemon.api("agent").ask(json!({"tool": "refund"})).await;
    let (visitor, id) = (Visitor::new(&daemon), id(&approval));
    let detour = visitor.get(&format!("/{id}")).await.expect(303);
    assert_eq!(detour.header("location"), format!("../approvals/sign-in?next={id}"));

    for (next, lands) in [(id, format!("/{id}")), ("//example.invalid", String::new()), ("../v1", String::new())] {
        let answer = visitor.post("/sign-in", &[("token", " anna-secret\r\n"), ("next", next)]).await.expect(303);
        assert_eq!(answer.header("location"), format!("../approvals{lands}"));
        assert!(answer.header("set-cookie").contains("HttpOnly; SameSite=Lax; Max-Age=43200"));
    }
}

#[tokio::test]
async fn no_page_opens_without_a_session_or_for_a_token_that_is_no_person() {
    let (daemon, _) = start("").await;
    let visitor = Visitor::new(&daemon);
    for page in ["", "/history", "/export", "/grants", "/people", "/channels", "/deny", "/stream"] {
        assert!(visitor.get(page).await.expect(303).header("location").contains("/sign-in"), "{page}");
    }
    for token in ["agent-secret", "shop-secret", "desk-secret"] {
        visitor.post("/sign-in", &[("token", token)]).await.expect(403).says("cannot sign in");
    }
    let page = visitor.post("/sign-in", &[("token", "nobody")]).await.expect(403).says("not known");
    assert!(page.header("content-security-policy").starts_with("default-src 'none'"));
    assert_eq!((page.header("x-frame-options"), page.header("cache-control")), ("DENY", "no-store"));
}

#[tokio::test]
async fn a_form_from_another_site_or_session_decides_nothing() {
    let (daemon, _) = start("public_url: https://approvals.example.invalid/inbox").await;
    let approval = daemon.api("agent").ask(json!({"tool": "refund"})).await;
    let (mut anna, page) = (Visitor::signed_in(&daemon, "anna").await, format!("/{}", id(&approval)));
    let approve = [("choice", "approve")];
    for (name, value) in [("origin", "https://shop.invalid"), ("origin", "null"), ("sec-fetch-site", "same-site")] {
        Page::of(anna.form(&page, &approve).header(name, value)).await.expect(403).says("another site");
    }
    let own = std::mem::replace(&mut anna.csrf, Visitor::signed_in(&daemon, "anna").await.csrf);
    anna.post(&page, &approve).await.expect(403);
    anna.get(&format!("{page}?choice=approve&csrf={own}")).await.expect(200);
    assert_eq!(daemon.api("agent").current(&approval).await["status"], "pending");

    let proxied =
        anna.form("/sign-in", &[("token", "anna-secret")]).header("origin", "https://approvals.example.invalid");
    assert!(Page::of(proxied).await.expect(303).header("set-cookie").contains("Secure"));
}

fn one_token(settings: &str) -> String {
    format!("tokens: [{{ name: anna, {settings} }}]")
}

#[tokio::test]
async fn failed_attempts_are_limited_and_lock_out_neither_a_session_nor_a_long_token() {
    let (clock, long) = (clock(), "f3a9c1d07be24f6a8c5d9e10b7a2c4d6");
    let yaml = "tokens: [{ name: anna, role: operator, token_env: A }, { name: root, role: admin, token_env: B }]";
    let daemon = Setup::new(yaml).variable("A", "anna-secret").variable("B", long).simulate(&clock).await;
    let (anna, stranger) = (Visitor::signed_in(&daemon, "anna").await, Visitor::new(&daemon));
    for _ in 0..10 {
        stranger.post("/sign-in", &[("token", "mistyped")]).await.expect(403);
    }
    for token in ["mistyped", "anna-secret"] {
        stranger.post("/sign-in", &[("token", token)]).await.expect(429);
    }
    anna.get("").await.expect(200);
    stranger.post("/sign-in", &[("token", long)]).await.expect(303);
    clock.advance(10 * MINUTE);
    stranger.post("/sign-in", &[("token", "anna-secret")]).await.expect(303);
}

#[tokio::test]
async fn a_session_outlives_a_restart_and_follows_its_token() {
    let setup = Setup::new(one_token("role: admin, token_env: OLD"));
    let mut daemon = setup.variable("OLD", "anna-secret").variable("NEW", "other-secret").simulate(&clock()).await;
    let anna = Visitor::signed_in(&daemon, "anna").await;
    let steps = [
        (one_token("role: admin, token_env: OLD"), 200),
        (one_token("role: operator, token_env: OLD"), 403),
        (one_token("role: admin, token_env: OLD, templates: [support]"), 403),
        (one_token("role: agent, token_env: OLD"), 303),
        (one_token("role: admin, token_env: NEW"), 303),
        (one_token("role: admin, token_env: OLD").replace("anna", "boris"), 303),
    ];
    for (yaml, status) in steps {
        daemon.stop().await;
        daemon.configure(|config| *config = yaml);
        daemon.start().await;
        anna.get("/people").await.expect(status);
    }
}

#[tokio::test]
async fn signing_out_and_time_end_a_session_and_its_stream() {
    let (daemon, clock) = start("").await;
    let (anna, boris) = (Visitor::signed_in(&daemon, "anna").await, Visitor::signed_in(&daemon, "boris").await);
    let stream = anna.request(Method::GET, "/stream").send().await.unwrap();
    anna.post("/sign-out", &[]).await.expect(303);
    anna.get("").await.expect(303);
    daemon.api("agent").ask(json!({"tool": "refund"})).await;
    assert_eq!(stream.text().await.unwrap().matches("data:").count(), 1, "only the opening prompt");

    clock.advance(12 * 60 * MINUTE - SECOND);
    boris.get("").await.expect(200);
    clock.advance(SECOND);
    boris.get("").await.expect(303);
}

fn linked_to_anna(bot: &Bot) -> Setup {
    let notify = bot.entry(None, "");
    Setup::new(format!("public_url: https://inbox.invalid\napproval: {{ operator_notify: [{notify}] }}")).bot(bot)
}

async fn ask_for_link(daemon: &Daemon, phone: &Chat<'_>, who: &str) -> String {
    let person = json!({"name": "Anna", "accounts": [phone.who(), "op:anna"]});
    assert!(daemon.api("root").post("/v1/people", person).await.status < 300);
    let request = Visitor::new(daemon).form("/sign-in", &[("who", who), ("next", "history")]);
    Page::of(request.header("host", "elsewhere.invalid")).await.expect(200).says("If a messenger account is linked");
    let text = phone.sees("the link", |message| message.text.contains("pass=")).await.text;
    let (_, query) = text.split_once("https://inbox.invalid/approvals/enter?pass=").expect(&text);
    query.split_once("&next=history").expect(&text).0.to_owned()
}

#[tokio::test]
async fn a_link_from_the_bot_survives_a_scanner_and_works_once() {
    for service in Service::ALL {
        let bot = Bot::start(service).await;
        let (daemon, phone) = (linked_to_anna(&bot).spawn().await, bot.private(1));
        let (pass, mut visitor) = (ask_for_link(&daemon, &phone, "Anna").await, Visitor::new(&daemon));
        for _ in 0..2 {
            let page = visitor.get(&format!("/enter?pass={pass}")).await.expect(200).says("Sign in as anna");
            assert!(!page.headers.contains_key("set-cookie"));
        }
        visitor.keep(visitor.post("/enter", &[("pass", &pass)]).await.expect(303)).await;
        Visitor::new(&daemon).post("/enter", &[("pass", &pass)]).await.expect(410);
        assert!(!daemon.log().contains(&pass));

        daemon.api("root").delete("/v1/people/Anna").await;
        visitor.get("").await.expect(303);
    }
}

#[tokio::test]
async fn links_expire_and_a_stranger_cannot_flood_a_phone_with_them() {
    let clock = clock();
    let bot = Bot::on_clock(Service::Telegram, &clock).await;
    let (daemon, phone) = (linked_to_anna(&bot).simulate(&clock).await, bot.private(1));
    let (pass, visitor) = (ask_for_link(&daemon, &phone, &phone.who()).await, Visitor::new(&daemon));
    for who in ["anna", "anna", "anna", "anna", "nobody", "boris"] {
        visitor.post("/sign-in", &[("who", who)]).await.expect(200).says("If a messenger account is linked");
    }
    daemon.drain().await;
    assert_eq!(phone.received().len(), 3);
    clock.advance(10 * MINUTE);
    visitor.get(&format!("/enter?pass={pass}")).await.expect(410);
    visitor.post("/enter", &[("pass", &pass)]).await.expect(410);
}

#[tokio::test]
async fn the_language_is_the_browser_s_best_or_else_the_config_s() {
    let (daemon, _) = start("language: ru").await;
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    for (asked, given) in [("en-GB,ru;q=0.9", "en"), ("de, en;q=0.5, RU;q=0.8", "ru"), ("de", "ru"), ("en;q=0", "ru")] {
        let request = http.get(format!("{}/approvals/sign-in", daemon.url())).header("accept-language", asked);
        assert_eq!(Page::of(request).await.all(r#"<html lang="(\w+)""#), [given], "{asked}");
    }
}

#[tokio::test]
async fn the_bare_address_leads_to_the_inbox_which_also_answers_head() {
    let (daemon, _) = start("").await;
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    for method in [Method::GET, Method::HEAD] {
        let landed = http.request(method, daemon.url()).send().await.unwrap();
        assert_eq!((landed.status().as_u16(), landed.url().path()), (200, "/approvals/sign-in"));
    }
    Page::of(http.get(format!("{}/v1/nothing", daemon.url()))).await.expect(404).says("no such path");
}
