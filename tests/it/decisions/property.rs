//! Random histories of one request, against an oracle that shares no code with the rules.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use signoff::approval::{
    Approval, Ballot, Call, Choice, Directory, Event, Identity, OnTimeout, Opening, Operator, Payload, Policy, Reason,
    Request, Role, Ruling, Scope, Silence, Staff, Status, Terms, Via, World,
};
use signoff::time::Time;

use super::secs;

const ACCOUNTS: usize = 6;
const TIMEOUT: u32 = 600;

#[derive(Debug, Clone, Copy)]
enum Step {
    Vote(usize, bool),
    Hire(usize),
    Dismiss(usize),
    Cancel,
    Wait(u32),
}

#[derive(Debug, Clone)]
struct Case {
    /// The person behind each account.
    owners: [u8; ACCOUNTS],
    members: BTreeSet<usize>,
    /// `None` is `all`.
    quorum: Option<usize>,
    end_user: Option<usize>,
    steps: Vec<Step>,
}

fn cases() -> impl Strategy<Value = Case> {
    let step = prop_oneof![
        24 => (0..ACCOUNTS).prop_map(|account| Step::Vote(account, true)),
        1 => (0..ACCOUNTS).prop_map(|account| Step::Vote(account, false)),
        4 => (0..ACCOUNTS).prop_map(Step::Hire),
        8 => (0..ACCOUNTS).prop_map(Step::Dismiss),
        1 => Just(Step::Cancel),
        6 => (1..5u32).prop_map(|count| Step::Wait(count * 100)),
    ];
    let (owners, members) = (prop::array::uniform6(0..5u8), prop::collection::btree_set(0..ACCOUNTS, 1..ACCOUNTS));
    let (quorum, end_user) = (prop::option::weighted(0.7, 1..4usize), prop::option::weighted(0.3, 0..ACCOUNTS));
    (owners, members, quorum, end_user, prop::collection::vec(step, 0..30))
        .prop_map(|(owners, members, quorum, end_user, steps)| Case { owners, members, quorum, end_user, steps })
}

/// The status after opening, and after each step. Every account is an operator's, so anyone may deny.
fn oracle(case: &Case) -> Vec<Status> {
    let people = |accounts: &BTreeSet<usize>| accounts.iter().map(|at| case.owners[*at]).collect::<BTreeSet<_>>();
    let eligible =
        |accounts: &BTreeSet<usize>| &people(accounts) - &case.end_user.iter().map(|at| case.owners[*at]).collect();
    let (mut members, mut agreed, mut elapsed) = (case.members.clone(), BTreeSet::new(), 0);
    let needed = case.quorum.unwrap_or(people(&members).len());
    let mut status = if eligible(&members).len() < needed { Status::Denied } else { Status::Pending };
    let mut history = vec![status];
    for step in &case.steps {
        match *step {
            _ if status != Status::Pending => {}
            Step::Vote(account, true) => drop(agreed.insert(case.owners[account])),
            Step::Vote(_, false) => status = Status::Denied,
            Step::Hire(account) => drop(members.insert(account)),
            Step::Dismiss(account) => drop(members.remove(&account)),
            Step::Cancel => status = Status::Cancelled,
            Step::Wait(span) => elapsed += span,
        }
        agreed = &agreed & &eligible(&members);
        let enough = agreed.len() >= needed && (case.quorum.is_some() || agreed == people(&members));
        status = match status {
            Status::Pending if elapsed >= TIMEOUT => Status::Expired,
            Status::Pending if enough => Status::Approved,
            unchanged => unchanged,
        };
        history.push(status);
    }
    history
}

fn account(index: usize) -> Identity {
    Identity::of_token(&index.to_string())
}

fn request(case: &Case, directory: &Directory) -> Request {
    let policy = Policy {
        role: "finance".parse().ok(),
        timeout_secs: TIMEOUT,
        on_timeout: OnTimeout::Deny,
        ..Policy::default()
    };
    let origin = signoff::approval::Origin { user: case.end_user.map(account), chat: None };
    let call = Call { origin: Some(origin), ..Call::new("refund", Payload::default()) };
    let terms = Terms::new(&policy, &Default::default(), &call, directory);
    let (id, code, requested_by, digest) = Default::default();
    Request { id, code, requested_by, digest, title: None, created_at: Time(0), call, terms }
}

/// The same history through the rules, in the order that the kernel calls them.
fn play(case: &Case) -> (Vec<Status>, Vec<Event>) {
    let operator =
        |at: usize| Operator { name: at.to_string(), admin: true, on_behalf: false, scope: Scope::default() };
    let staff = Staff { operators: (0..ACCOUNTS).map(operator).collect(), ..Staff::default() };
    let quorum = case.quorum.map_or("all".into(), |count| count.to_string()).parse().unwrap();
    let members = case.members.iter().copied().map(account).collect();
    let mut role = Role { name: "finance".parse().unwrap(), quorum, members, enabled: true };
    let links = (0..ACCOUNTS).map(|at| (account(at), case.owners[at].to_string())).collect();
    let mut directory = Directory { links, roles: [(role.name.clone(), role.clone())].into(), ..Directory::default() };

    let (mut now, mut log) = (Time(0), Vec::new());
    let opening = Opening { number: 1, request: request(case, &directory), ruling: Ruling::Ask, covered_by: None };
    let mut approval = Approval::open(opening, World { now, directory: &directory, staff: &staff }, &mut log);
    let mut history = vec![approval.state.status];
    for step in &case.steps {
        match *step {
            Step::Hire(at) => drop(role.members.insert(account(at))),
            Step::Dismiss(at) => drop(role.members.remove(&account(at))),
            Step::Wait(span) => now = now + secs(span.into()),
            Step::Vote(..) | Step::Cancel => {}
        }
        directory.roles.insert(role.name.clone(), role.clone());
        let world = World { now, directory: &directory, staff: &staff };
        approval.age(Silence::Vouched, world, &mut log);
        match *step {
            Step::Vote(at, approved) => {
                let choice = if approved { Choice::Approve } else { Choice::Deny };
                let ballot =
                    Ballot { voter: account(at), name: None, via: Via::Token, choice, comment: None, unseen: None };
                let _refusal = approval.vote(ballot, world, &mut log);
            }
            Step::Cancel => approval.cancel(Reason::Cancelled, "agent", now, &mut log),
            Step::Hire(_) | Step::Dismiss(_) => approval.review(world, &mut log),
            Step::Wait(_) => {}
        }
        history.push(approval.state.status);
    }
    (history, log)
}

#[test]
fn a_request_closes_once_and_is_approved_exactly_when_enough_eligible_people_agree() {
    let config = Config { cases: 3000, rng_seed: RngSeed::Fixed(8417), failure_persistence: None, ..Config::default() };
    let endings = std::cell::RefCell::new(BTreeSet::<&str>::new());
    let outcome = TestRunner::new(config).run(&cases(), |mut case| {
        case.steps.push(Step::Wait(TIMEOUT));
        let (history, log) = play(&case);
        prop_assert_eq!(&history, &oracle(&case));
        prop_assert_eq!(log.iter().filter(|event| matches!(event, Event::ApprovalResolved { .. })).count(), 1);
        endings.borrow_mut().extend(history.last().map(<&str>::from));
        Ok(())
    });
    outcome.unwrap();
    assert_eq!(endings.into_inner(), ["approved", "cancelled", "denied", "expired"].into());
}
