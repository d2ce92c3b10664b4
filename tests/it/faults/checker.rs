//! Compares what clients were told with the final state. It uses none of the product's code.

use std::collections::BTreeSet;

use serde_json::{Value, json};

/// One story, as its clients saw it.
#[derive(Debug, Clone, Default)]
pub struct Told {
    pub key: String,
    pub id: String,
    pub needed: usize,
    pub casts: Vec<Cast>,
    pub statuses: Vec<Value>,
    /// Attempts that were told to run the tool.
    pub claims: usize,
    pub result: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Cast {
    pub who: String,
    pub approved: bool,
    /// The id of a typed answer.
    pub typed: Option<i64>,
    pub tapped: bool,
    pub acknowledged: bool,
}

/// What is there at the end for one idempotency key.
#[derive(Debug, Clone, Default)]
pub struct Found {
    pub approvals: Vec<Value>,
    pub events: Vec<Value>,
    /// The types of the webhook's posts, in order.
    pub posts: Vec<Value>,
    pub open_cards: usize,
}

pub fn violations(told: &Told, found: &Found) -> Vec<&'static str> {
    let [approval] = &found.approvals[..] else { return vec!["an acknowledged request is not there exactly once"] };
    let events =
        |name: &'static str| found.events.iter().filter(move |row| row["event"] == name).map(|row| &row["data"]);
    let is = |cast: &Cast, vote: &Value| vote["approver"] == cast.who && vote["approved"] == cast.approved;
    let votes: Vec<&Value> = events("approval_vote").map(|data| &data["vote"]).collect();
    let counted = |cast: &Cast| votes.iter().any(|vote| is(cast, vote));
    let approvers: BTreeSet<&str> =
        told.casts.iter().filter(|cast| cast.approved && counted(cast)).map(|cast| &*cast.who).collect();
    let approved = approval["status"] == "approved";
    let mut posts = found.posts.clone();
    posts.dedup();

    let checks = [
        ("another request took an acknowledged one's place", approval["request_id"] == told.id),
        ("a request did not close exactly once", events("approval_resolved").count() == 1),
        (
            "a client was told another outcome",
            told.statuses.iter().all(|status| status == "pending" || *status == approval["status"]),
        ),
        ("an acknowledged vote is lost", told.casts.iter().all(|cast| !cast.acknowledged || counted(cast))),
        (
            "a tap left no trace",
            told.casts
                .iter()
                .all(|cast| !cast.tapped || counted(cast) || events("vote_refused").any(|refused| is(cast, refused))),
        ),
        ("a vote that nobody cast was counted", votes.iter().all(|vote| told.casts.iter().any(|cast| is(cast, vote)))),
        ("a vote was counted twice", votes.len() <= told.casts.iter().filter(|cast| counted(cast)).count()),
        ("approved without its votes", !approved || approvers.len() >= told.needed),
        ("approved over a denial", !approved || votes.iter().all(|vote| vote["approved"] == true)),
        ("claimed twice, or unapproved", told.claims <= usize::from(approved)),
        ("the claims on record are not those granted", events("tool_called").count() == told.claims),
        ("an acknowledged result is lost", events("tool_succeeded").count() == usize::from(told.result)),
        (
            "the webhook missed an event or got them out of order",
            posts == [json!("ApprovalRequest"), json!("ApprovalResolved")],
        ),
        ("a card was left open", found.open_cards == 0),
    ];
    checks.into_iter().filter_map(|(violation, holds)| (!holds).then_some(violation)).collect()
}

#[test]
fn the_checker_notices_each_kind_of_loss() {
    let cast = Cast { who: "op:anna".into(), approved: true, acknowledged: true, ..Cast::default() };
    let told = Told {
        id: "apr_1".into(),
        needed: 1,
        casts: vec![cast],
        statuses: vec![json!("approved")],
        claims: 1,
        ..Told::default()
    };
    let found = Found {
        approvals: vec![json!({"request_id": "apr_1", "status": "approved"})],
        events: vec![
            json!({"event": "approval_vote", "data": {"vote": {"approver": "op:anna", "approved": true}}}),
            json!({"event": "approval_resolved"}),
            json!({"event": "tool_called"}),
        ],
        posts: vec![json!("ApprovalRequest"), json!("ApprovalRequest"), json!("ApprovalResolved")],
        open_cards: 0,
    };
    assert_eq!(violations(&told, &found), [""; 0]);

    let broken = |damage: fn(&mut Told, &mut Found)| {
        let (mut told, mut found) = (told.clone(), found.clone());
        damage(&mut told, &mut found);
        violations(&told, &found)
    };
    assert_eq!(broken(|_, found| found.approvals.clear()), ["an acknowledged request is not there exactly once"]);
    assert_eq!(
        broken(|_, found| drop(found.events.remove(0))),
        ["an acknowledged vote is lost", "approved without its votes"]
    );
    assert_eq!(broken(|told, _| told.needed = 2), ["approved without its votes"]);
    assert_eq!(broken(|told, _| told.statuses.push(json!("denied"))), ["a client was told another outcome"]);
    assert!(broken(|told, _| told.claims = 2).contains(&"claimed twice, or unapproved"));
    assert_eq!(broken(|_, found| found.posts.reverse()), ["the webhook missed an event or got them out of order"]);
}
