//! The fault run. `SIGNOFF_KILLS` and `SIGNOFF_SEED` make it longer or different.

use std::cell::Cell;
use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::Value;
use signoff_channels::Service;
use signoff_channels::sim::{Call, Fault, SimMessage, WebhookReceiver};

use super::checker::{Found, Told, violations};
use super::story::Team;
use crate::support::{Api, Bot, Chat, Daemon, PATIENCE, Setup, eventually};
use crate::web::Visitor;

const TEAMS: u32 = 8;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[tokio::test]
async fn nothing_acknowledged_is_lost_under_kills_and_failing_messengers() {
    let (kills, seed) = (setting("SIGNOFF_KILLS", 15), setting("SIGNOFF_SEED", 1));
    let (bots, webhook) = (join_all(Service::ALL.map(Bot::start)).await, WebhookReceiver::start().await);
    let mut daemon = start(&bots, &webhook).await;
    let inbox = Visitor::signed_in(&daemon, "anna").await;
    let team = |number| Team {
        number,
        agent: daemon.api("agent"),
        operator: daemon.api("anna"),
        inbox: &inbox,
        site: daemon.api("shop"),
        chats: Team::chats(&bots, number),
    };
    let teams: Vec<Team> = (1..=TEAMS).map(team).collect();

    let (calm, claimed) = (Cell::new(false), Cell::new(false));
    let stories = join_all(teams.iter().map(async |team| {
        let (mut told, mut seeds) = (Vec::new(), StdRng::seed_from_u64(seed * 1000 + u64::from(team.number)));
        while !calm.get() {
            let story = team.story(seeds.random()).await;
            claimed.set(claimed.get() || story.claims > 0);
            told.push(story);
        }
        told
    }));
    let havoc = async {
        let mut random = StdRng::seed_from_u64(seed);
        for _ in 0..kills {
            bots.iter().for_each(|bot| misbehave(bot, &mut random));
            webhook.set_status(if random.random_bool(0.2) { 503 } else { 200 });
            tokio::time::sleep(Duration::from_millis(random.random_range(0..700))).await;
            daemon.kill().await;
            bots.iter().for_each(|bot| bot.release());
            daemon.start().await;
        }
        bots.iter().for_each(|bot| bot.recover());
        webhook.set_status(200);
        eventually("a story to get as far as a claim", async || claimed.get().then_some(())).await;
        calm.set(true);
        tokio::time::sleep(PATIENCE).await;
    };
    let mut stories = tokio::select! {
        stories = stories => stories,
        () = havoc => panic!("the stories did not end after the last fault"),
    };

    let chats: Vec<&Chat> = teams.iter().flat_map(|team| &team.chats).collect();
    let unknown_copies = wind_down(&daemon, &bots, &chats).await;
    let mut found = gather(&daemon.api("root"), &webhook, &chats).await;
    for (team, stories) in teams.iter().zip(&mut stories) {
        for told in stories {
            note_confirmations(told, &team.chats);
            let found = found.remove(&told.key).unwrap_or_default();
            assert_eq!(violations(told, &found), [""; 0], "seed {seed}: {told:#?} {found:#?}");
        }
    }
    assert!(found.is_empty(), "requests that nobody made: {found:#?}");
    assert!(daemon.command("", &["audit", "verify"]).status().await.unwrap().success());

    let stories = stories.concat();
    let (votes, claims) =
        stories.iter().fold((0, 0), |(votes, claims), told| (votes + told.casts.len(), claims + told.claims));
    println!(
        "{kills} kills, {} requests, {votes} votes, {claims} claims; {unknown_copies} copies closed only on a tap",
        stories.len()
    );
}

async fn start(bots: &[Bot], webhook: &WebhookReceiver) -> Daemon {
    let entries: String = bots.iter().map(|bot| bot.entry(None, "") + ", ").collect();
    let webhook = format!("{{ type: webhook, url: '{}', events: [ApprovalRequest, ApprovalResolved] }}", webhook.url());
    let tools: String = (1..=TEAMS).map(|team| Team::policies(bots, team)).collect();
    let setup = Setup::new(format!("approval: {{ operator_notify: [{entries}{webhook}] }}\ntools:\n{tools}"));
    bots.iter().fold(setup, Setup::bot).spawn().await
}

fn misbehave(bot: &Bot, random: &mut StdRng) {
    let calls = [Call::Poll, Call::Send, Call::Send, Call::Edit, Call::Acknowledge];
    let faults =
        [Fault::RateLimited(1), Fault::ServerError, Fault::Garbage, Fault::Hang, Fault::Disconnect, Fault::LostReply];
    if random.random_bool(0.6) {
        bot.fail(*calls.choose(random).unwrap(), faults.choose(random).unwrap().clone());
    }
    if random.random_bool(0.02) {
        bot.replay_updates();
    }
}

fn open_cards<'a>(chats: &[&'a Chat<'a>]) -> Vec<(&'a Chat<'a>, SimMessage)> {
    let messages = chats.iter().flat_map(|chat| chat.received().into_iter().map(|message| (*chat, message)));
    messages.filter(|(_, message)| !message.buttons.is_empty()).collect()
}

/// Lets the daemon catch up. A copy whose send was never answered has an id that the daemon cannot know
/// until someone taps it, so each is tapped; gives how many there were.
async fn wind_down(daemon: &Daemon, bots: &[Bot], chats: &[&Chat<'_>]) -> usize {
    let catch_up = async || {
        eventually("every update to be read", async || bots.iter().all(|bot| bot.unconfirmed() == 0).then_some(()))
            .await;
        // After a long run the paced sends take a while, so only a standstill is a failure.
        let mut left = daemon.backlog().await;
        while left > 0 {
            left = eventually("the outbox to shrink", async || Some(daemon.backlog().await).filter(|now| *now < left))
                .await;
        }
    };
    catch_up().await;
    let unknown = open_cards(chats);
    for (chat, card) in &unknown {
        assert_unconfirmed(&daemon.api("root"), chat, card).await;
        chat.deny(card);
    }
    catch_up().await;
    unknown.len()
}

/// Otherwise the tap would repair, and so hide, a lost edit of a card that the daemon knows.
async fn assert_unconfirmed(admin: &Api, chat: &Chat<'_>, card: &SimMessage) {
    let id = regex::Regex::new("apr_[0-9a-f]+").unwrap().find(&card.buttons[0].data).unwrap().as_str();
    let approval = admin.get(&format!("/v1/approvals/{id}")).await.expect(200);
    let mut deliveries = approval["deliveries"].as_array().unwrap().iter();
    let knows_a_copy = deliveries.any(|delivery| delivery["to"] == chat.who() && delivery["state"] == "sent");
    let is_closed_copy = |copy: &SimMessage| {
        copy.buttons.is_empty() && copy.removed_buttons.iter().any(|button| button.data.contains(id))
    };
    assert!(
        !knows_a_copy || chat.received().iter().any(is_closed_copy),
        "a known card is open: {card:#?} {approval:#}"
    );
}

async fn every(api: &Api, path: &str, plural: &str) -> Vec<Value> {
    let (mut items, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let mut page = api.get(&format!("{path}?status=all&limit=1000&cursor={after}")).await.expect(200);
        items.append(page[plural].as_array_mut().unwrap());
        cursor = page["next"].as_str().map(str::to_owned);
    }
    items
}

/// By idempotency key.
async fn gather(admin: &Api, webhook: &WebhookReceiver, chats: &[&Chat<'_>]) -> HashMap<String, Found> {
    let text = |value: &Value, key: &str| value[key].as_str().unwrap().to_owned();
    let (mut found, mut keys) = (HashMap::<String, Found>::new(), HashMap::new());
    let open = open_cards(chats);
    for approval in every(admin, "/v1/approvals", "approvals").await {
        let (id, key) = (text(&approval, "request_id"), text(&approval, "idempotency_key"));
        let entry = found.entry(key.clone()).or_default();
        entry.open_cards += open.iter().filter(|(_, card)| card.buttons[0].data.contains(&id)).count();
        entry.approvals.push(approval);
        keys.insert(id, key);
    }
    let key_of = |row: &Value| keys.get(&text(row, "request_id")).cloned().unwrap_or_default();
    for event in every(admin, "/v1/audit", "events").await {
        found.entry(key_of(&event)).or_default().events.push(event);
    }
    for post in webhook.requests().iter().map(|request| request.json()) {
        found.entry(key_of(&post)).or_default().posts.push(post["type"].clone());
    }
    found
}

/// A typed answer is acknowledged by the bot's reply to it.
fn note_confirmations(told: &mut Told, chats: &[Chat]) {
    for cast in &mut told.casts {
        let Some(chat) = chats.iter().find(|chat| chat.who() == cast.who && cast.typed.is_some()) else { continue };
        let confirms = |reply: &SimMessage| reply.reply_to == cast.typed && reply.text.starts_with(['✅', '❌', '👍']);
        cast.acknowledged = chat.received().iter().any(confirms);
    }
}
