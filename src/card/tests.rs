use std::sync::Arc;

use serde_json::json;
use signoff_channels::{Connection, Messenger, Service, Span};

use super::*;
use crate::approval::{
    Ballot, Call, Choice, Directory, Identity, OperatingPolicy, Policy, Quorum, Request, Role, Staff, State, Terms, Via,
};
use crate::payload::Json;
use crate::time::Time;

mod fitting;
mod overrides;
mod reading;

const ANNA: &str = "tg:1";
const BORIS: &str = "vk:2";

/// One request, and the people who decide it.
#[derive(Clone)]
struct Scene {
    approval: Approval,
    directory: Directory,
    staff: Staff,
    now: Time,
}

impl Scene {
    fn new(call: serde_json::Value, policy: Policy) -> Self {
        Self::of(serde_json::from_str(&call.to_string()).unwrap(), policy)
    }

    fn of(call: Call, policy: Policy) -> Self {
        let members = [ANNA, BORIS, "ym:vera@corp.ru"].map(account).into();
        let role = Role { name: "finance".parse().unwrap(), quorum: Quorum::Any, members, enabled: true };
        let policy = Policy { role: Some(role.name.clone()), ..policy };
        let directory = Directory {
            roles: [(role.name.clone(), role)].into(),
            links: [(account(ANNA), "Анна".into()), (account(BORIS), "Борис".into())].into(),
            ..Directory::default()
        };
        let now = "2027-03-05T11:20:00Z".parse().unwrap();
        let details = Json::parse(&call.details).unwrap();
        let request = Request {
            id: "apr_7Zq".into(),
            code: "4821".into(),
            requested_by: "support-bot".into(),
            title: policy.title.as_deref().and_then(|template| title(template, &call, &details)),
            digest: String::new(),
            created_at: now,
            terms: Terms::new(&policy, &OperatingPolicy::default(), &call, &directory),
            call,
        };
        let approval = Approval { number: 1, request: Arc::new(request), state: State::default() };
        Self { approval, directory, staff: Staff::default(), now }
    }

    fn refund(policy: Policy) -> Self {
        let call = r#"{"tool": "refund", "action": "Вернуть деньги за заказ №7", "idempotency_key": "refund-7",
            "details": {"order": 7, "amount": 4900.00, "card": "411111••••••1111"},
            "origin": {"user": "tg:111", "chat": "tg:111"}, "session_id": "s1",
            "context": {"user_request": "Верните деньги за заказ №7", "messages": [
                {"role": "user", "content": "Верните деньги за заказ №7"},
                {"role": "assistant", "content": "Понял, оформляю возврат"}]}}"#;
        let title = Some("Возврат {{ details.amount }} ₽".into());
        Self::of(serde_json::from_str(call).unwrap(), Policy { title, ..policy })
    }

    fn vote(mut self, voter: &str, choice: Choice, comment: Option<&str>) -> Self {
        let via = Via::Chat { channel: "bot".into(), chat: account(voter), public: false };
        let comment = comment.map(str::to_owned);
        let ballot = Ballot { voter: account(voter), name: None, via, choice, comment, unseen: None };
        let world = World { now: self.now, directory: &self.directory, staff: &self.staff };
        self.approval.vote(ballot, world, &mut Vec::new()).unwrap();
        self
    }

    fn seen_by(&self, audience: Audience) -> Subject<'_> {
        let world = World { now: self.now, directory: &self.directory, staff: &self.staff };
        Subject { approval: &self.approval, audience, world }
    }

    fn card(&self, cards: &Cards, audience: Audience) -> Card {
        cards.card(self.seen_by(audience), Purpose::Card, Shown::Whole, &|_| true)
    }
}

fn account(text: &str) -> Identity {
    text.parse().unwrap()
}

fn two_needed() -> Policy {
    Policy { quorum: "2".parse().unwrap(), ..Policy::default() }
}

fn look(language: &'static str) -> Look {
    Look {
        language,
        timezone: TimeZone::posix("MSK-3").unwrap(),
        public_url: Some("https://approvals.example.com/".into()),
        context_template: None,
        templates_dir: None,
    }
}

fn cards(language: &'static str) -> Cards {
    Cards::new(look(language)).unwrap()
}

/// The real adapters, for their limits. Nothing is sent.
fn messengers() -> [Arc<dyn Messenger>; 3] {
    let connection = Connection { token: "1:test".into(), api_url: Some("http://127.0.0.1:9".into()), proxy: None };
    Service::ALL.map(|service| service.open(connection.clone()).unwrap())
}

/// All that a text says in its own voice.
fn own_words(text: &Text) -> String {
    text.0.iter().flatten().filter(|span| !matches!(span, Span::Literal(_))).map(Span::as_str).collect()
}

#[test]
fn a_press_reads_back_and_nothing_else_does() {
    for choice in [Choice::Approve, Choice::ApproveForAWhile, Choice::Deny] {
        let press = Press { request_id: "x".repeat(40), choice };
        assert!(press.to_string().len() <= 64);
        assert_eq!(press.to_string().parse(), Ok(press));
    }
    for data in ["", "approve", "approve:", "maybe:apr_1", "deny:апр", &format!("deny:{}", "x".repeat(41))] {
        assert_eq!(data.parse::<Press>(), Err(NotAPress), "{data}");
    }
}

#[test]
fn a_title_keeps_numbers_exact_or_is_not_used() {
    let details = r#"{"sum": 100.10, "same": 100.1, "id": 18446744073709551617, "far": 1e999, "n": 3, "none": null,
        "long": 0.12345678901234567890, "items": [{"name": "a\n b"}]}"#;
    let call = Call::new("refund", details.parse().unwrap());
    let title = |template| title(template, &call, &Json::parse(&call.details).unwrap());
    assert_eq!(
        title("{{ details.sum }} {{ details.same }} {{ details.id }} {{ details.far }} {{ details.long }}").unwrap(),
        "100.10 100.1 18446744073709551617 1e999 0.12345678901234567890"
    );
    assert_eq!(title("{{ tool }}\n{{ details.items[0].name }} {{ details.n * 2 }}").unwrap(), "refund a b 6");
    assert_eq!(title("{{ 'big' if details.sum > 1000 else 'small' }}{{ '!' if details.urgent }}").unwrap(), "small");
    let endless = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}x";
    for template in ["x {{ details.missing }}", "x {{ details.none }}", "x {{ action }}", "{{", " ", endless] {
        assert_eq!(title(template), None, "{template}");
    }
}

#[test]
fn both_languages_have_the_same_words() {
    let keys = |file| {
        let words = templates::parse_words(templates::embedded_file(file).unwrap()).unwrap();
        words.into_keys().collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(keys("ru.yaml"), keys("en.yaml"));
    assert!(matches!(Cards::new(look("de")), Err(Error::Language("de"))));
}
