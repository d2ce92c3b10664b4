//! What agents and people do during the fault run. Each story notes what it was told.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use reqwest::Method;
use serde_json::{Value, json};
use signoff_channels::sim::SimMessage;

use super::checker::{Cast, Told};
use crate::support::{Api, Bot, Chat, GLANCE, Reply};
use crate::web::Visitor;

const OPERATOR: &str = "op:anna";
const END_USER: &str = "web:1";

/// One agent, and the people who approve its tools: one in each messenger, one with a token, and its end user.
pub struct Team<'a> {
    pub number: u32,
    pub agent: Api,
    pub operator: Api,
    /// The operator, signed in.
    pub inbox: &'a Visitor,
    pub site: Api,
    pub chats: Vec<Chat<'a>>,
}

/// Repeats a call until the daemon gives a definite answer, as a careful client would.
///
/// With no deadline, because on a slow machine the first answer may come only after the last kill.
async fn insist(api: &Api, method: Method, path: &str, body: &Value) -> Reply {
    loop {
        match api.send(method.clone(), path, body.to_string()).await {
            Ok(reply) if reply.status < 500 => return reply,
            _ => tokio::time::sleep(GLANCE).await,
        }
    }
}

impl<'a> Team<'a> {
    pub fn chats(bots: &'a [Bot], number: u32) -> Vec<Chat<'a>> {
        bots.iter().map(|bot| bot.private(number)).collect()
    }

    /// A tool for each quorum, and one for the end user.
    pub fn policies(bots: &'a [Bot], number: u32) -> String {
        let approvers: Vec<String> = Self::chats(bots, number).iter().map(Chat::who).chain([OPERATOR.into()]).collect();
        let tool = |quorum| {
            format!("  - {{ name: t{number}q{quorum}, approval: {{ approvers: {approvers:?}, quorum: {quorum} }} }}\n")
        };
        tool(1) + &tool(2) + &format!("  - {{ name: t{number}own, approval: {{ approver: end_user }} }}\n")
    }

    pub async fn story(&self, seed: u64) -> Told {
        let mut random = StdRng::seed_from_u64(seed);
        let (in_widget, key) = (random.random_bool(0.15), format!("story-{seed}"));
        let needed = if in_widget { 1 } else { random.random_range(1..=2) };
        let tool = if in_widget { format!("t{}own", self.number) } else { format!("t{}q{needed}", self.number) };
        let action = json!({"tool": tool, "details": {"order": seed}});
        let mut call = action.clone();
        if in_widget {
            (call["origin"], call["session_id"]) = (json!({"user": END_USER}), json!(key));
        }
        call["idempotency_key"] = json!(key);
        call["timeout_secs"] = json!(random.random_range(2..8));
        let created = insist(&self.agent, Method::POST, "/v1/approvals", &call).await;
        assert!([200, 201].contains(&created.status), "{created:?}");
        let (approval, path) = (created.json.clone(), Api::path(&created.json));
        let mut told = Told { key, id: approval["request_id"].as_str().unwrap().into(), needed, ..Told::default() };

        if in_widget {
            told.casts.push(self.vote_in_widget(&approval, random.random_bool(0.85)).await);
        }
        // The last is the person with a token.
        let mut voters: Vec<usize> = (0..=self.chats.len()).filter(|_| !in_widget).collect();
        voters.shuffle(&mut random);
        for voter in voters.into_iter().take(random.random_range(0..=3)) {
            let (approved, by_button) = (random.random_bool(0.85), random.random_bool(0.5));
            match self.chats.get(voter) {
                Some(chat) => told.casts.extend(answer(chat, &approval, approved, by_button).await),
                None if by_button => told.casts.push(self.vote_in_inbox(&told.id, approved).await),
                None => told.casts.push(vote(&self.operator, OPERATOR, &approval, approved).await),
            }
        }
        if random.random_bool(0.1) {
            told.statuses.push(
                insist(&self.agent, Method::POST, &format!("{path}/cancel"), &json!({})).await.json["status"].clone(),
            );
        }
        while told.statuses.last().is_none_or(|status| status == "pending") {
            let reply = insist(&self.agent, Method::GET, &format!("{path}?wait=10"), &Value::Null).await;
            told.statuses.push(if reply.status == 200 { reply.json["status"].clone() } else { json!("lost") });
        }

        let claim = async |call_id: &str| {
            let mut claim = action.clone();
            claim["call_id"] = json!(call_id);
            usize::from(insist(&self.agent, Method::POST, &format!("{path}/claim"), &claim).await.status == 200)
        };
        let (first, second) = tokio::join!(claim("first"), claim("second"));
        told.claims = first + second;
        if told.claims > 0 {
            let result =
                insist(&self.agent, Method::POST, &format!("{path}/result"), &json!({"result_status": "success"}))
                    .await;
            told.result = result.status == 200;
        }
        told
    }

    async fn vote_in_widget(&self, approval: &Value, approved: bool) -> Cast {
        let session = json!({"user": END_USER, "session_id": approval["session_id"]});
        let issued = insist(&self.site, Method::POST, "/v1/widget/tokens", &session).await.expect(200);
        let widget = Api { token: issued["token"].as_str().unwrap().into(), ..self.site.clone() };
        vote(&widget, END_USER, approval, approved).await
    }

    async fn vote_in_inbox(&self, id: &str, approved: bool) -> Cast {
        let choice = [("choice", if approved { "approve" } else { "deny" })];
        let status = loop {
            match self.inbox.form(&format!("/{id}"), &choice).header("origin", &self.operator.url).send().await {
                Ok(page) if !page.status().is_server_error() => break page.status(),
                _ => tokio::time::sleep(GLANCE).await,
            }
        };
        assert!([303, 404, 409].contains(&status.as_u16()), "{status}");
        Cast { who: OPERATOR.into(), approved, acknowledged: status == 303, ..Cast::default() }
    }
}

async fn vote(api: &Api, who: &str, approval: &Value, approved: bool) -> Cast {
    let reply = insist(api, Method::POST, &Api::path(approval), &json!({"approved": approved})).await;
    assert!([200, 404, 409].contains(&reply.status), "{reply:?}");
    Cast { who: who.into(), approved, acknowledged: reply.status == 200, ..Cast::default() }
}

/// Answers in a messenger, if the card arrives before the person loses interest.
async fn answer(chat: &Chat<'_>, approval: &Value, approved: bool, by_button: bool) -> Option<Cast> {
    let card: SimMessage = tokio::time::timeout(Duration::from_secs(2), chat.card(approval)).await.ok()?;
    let mut typed = None;
    match (by_button, approved) {
        (true, true) => chat.approve(&card),
        (true, false) => chat.deny(&card),
        (false, _) => {
            typed = Some(chat.say(&format!("{} {}", if approved { "да" } else { "нет" }, approval["code"].as_str()?)))
        }
    }
    Some(Cast { who: chat.who(), approved, typed, tapped: by_button, acknowledged: false })
}
