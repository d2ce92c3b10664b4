//! Whether the roles that the config names exist, and whether each policy has enough people to be met.

use std::collections::BTreeSet;
use std::iter::once;

use super::Check;
use crate::approval::{
    Approval, Approver, Call, Directory, Identity, Name, Opening, Operator, Payload, Policy, Request, Ruling, Scope,
    Terms, World,
};
use crate::config::Config;
use crate::policy::Then;
use crate::time::Time;

/// Each policy that can ask a person: what to call it, its tool, and the policy.
pub(super) fn asking(config: &Config) -> impl Iterator<Item = (String, &str, &Policy)> {
    config.policies.tools().iter().flat_map(|tool| {
        let own = tool.required.then(|| (format!("policy of {}", tool.name), &*tool.name, &tool.policy));
        let rules = tool.rules.iter().filter(|rule| rule.required && matches!(rule.then, None | Some(Then::Ask)));
        let rules =
            rules.map(|rule| (format!("policy of {} when `{}`", tool.name, rule.when), &*tool.name, &rule.policy));
        own.into_iter().chain(rules)
    })
}

/// Everyone who may be sent a card privately.
pub(super) fn members<'a>(config: &'a Config, directory: &'a Directory) -> impl Iterator<Item = &'a Identity> {
    let listed = asking(config).flat_map(|(.., policy)| &policy.approvers);
    listed.chain(directory.roles.keys().flat_map(|role| directory.role_members(role)))
}

pub(super) fn roles_and_quorums(config: &Config, directory: &Directory) -> Vec<Check> {
    let of_policies = asking(config).flat_map(|(.., policy)| [&policy.role, &policy.escalate_to]);
    let named =
        of_policies.chain([&config.operating.default_reviewer, &config.operating.delegation_reviewer]).flatten();
    let roles: BTreeSet<_> = named.chain(config.staff.posts.iter().flat_map(|post| &post.roles)).collect();
    let mut checks: Vec<_> = roles.into_iter().map(|name| role(name, directory)).collect();

    let mut staff = config.staff.clone();
    if config.tokens.is_empty() {
        // The admin token that the first start makes.
        staff.operators.push(Operator { name: "admin".into(), admin: true, on_behalf: false, scope: Scope::default() });
    }
    let (world, defaults) = (World { now: Time::default(), directory, staff: &staff }, Policy::default());
    let by_default =
        config.policies.required_tools().iter().map(|tool| (format!("policy of {tool}"), &**tool, &defaults));
    let policies = asking(config).chain(by_default).chain([("policy of ask".into(), Call::ASK, &defaults)]);
    // Where the end user may decide, it depends on each call.
    let shortages = policies.filter(|(.., policy)| {
        policy.role.is_some()
            || !policy.approvers.is_empty()
            || !matches!(policy.approver, Approver::EndUser | Approver::Any)
    });
    let mut shortages: Vec<_> = shortages
        .filter_map(|(subject, tool, policy)| {
            let cause = shortage(config, tool, policy, world)?;
            Some(Check::fail(subject, format_args!("denies every call ({cause}); add people, or lower the quorum")))
        })
        .collect();
    if shortages.is_empty() {
        shortages.push(Check::ok("quorums", "every policy has enough people"));
    }
    checks.extend(shortages);
    checks
}

fn role(name: &Name, directory: &Directory) -> Check {
    let subject = format!("role {name}");
    match directory.roles.get(name) {
        None => Check::fail(subject, "does not exist; create it with `signoff roles set NAME MEMBER…`"),
        Some(role) if !role.enabled => Check::fail(subject, "is disabled; run `signoff roles set NAME --enabled true`"),
        Some(role) if role.members.is_empty() => {
            Check::fail(subject, "has no members; run `signoff roles add NAME MEMBER`")
        }
        Some(role) => Check::ok(subject, format_args!("members: {}", role.members.len())),
    }
}

/// Opens a request on paper, under each template, and gives the cause if nobody could decide any of them.
fn shortage(config: &Config, tool: &str, policy: &Policy, world: World) -> Option<String> {
    let templates = config.tokens.iter().filter_map(|token| token.scope.0.as_ref()).flatten().cloned();
    let denials = once(None).chain(templates.map(Some)).map(|template| {
        let call = Call { template, ..Call::new(tool, Payload::default()) };
        let terms = Terms::new(policy, &config.operating, &call, world.directory);
        let (id, code, requested_by, title, digest, created_at) = Default::default();
        let request = Request { id, code, requested_by, title, digest, created_at, call, terms };
        let opening = Opening { number: 0, request, ruling: Ruling::Ask, covered_by: None };
        Approval::open(opening, world, &mut Vec::new()).state.decision?.comment
    });
    denials.collect::<Option<Vec<_>>>()?.pop()
}
