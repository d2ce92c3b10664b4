//! Settings that are valid but probably not meant.

use super::field::Field;
use super::{Config, TokenRole};
use crate::approval::{Approver, Identity, Policy, Quorum, ToolPatterns};
use crate::policy::{Tool, is_glob};

/// Each continues a sentence that starts with the policy's key.
pub(super) fn of_policy(policy: &Policy, config: &Config) -> Vec<String> {
    let mut doubts = Vec::new();
    let mut doubt = |holds: bool, text: &str| doubts.extend(holds.then(|| text.to_owned()));
    let names_people = !policy.approvers.is_empty() || policy.role.is_some();
    let routes_to = |approver| !names_people && policy.approver == approver;
    let needed = if let Quorum::Count(count) = policy.quorum { count.get() as usize } else { 1 };

    let reminds_late = policy.remind_after_secs.is_some_and(|after| !outlasts(policy, after.into()));
    doubt(reminds_late, "never reminds: remind_after_secs must be below timeout_secs");
    if policy.escalate_to.is_some() {
        let after = config.operating.escalate_after;
        doubt(after.is_none(), "never uses escalate_to: set approvals.escalation_sla_minutes");
        let is_late = after.is_some_and(|after| !outlasts(policy, after.as_secs()));
        doubt(is_late, "never uses escalate_to: it times out before approvals.escalation_sla_minutes");
        doubt(routes_to(Approver::EndUser), "never uses escalate_to: nobody decides in the end user's place");
    }
    let needs_several = needed > 1 || policy.quorum == Quorum::All && policy.approvers.len() > 1;
    let cannot_allow = policy.allow_for_secs.is_some() && (needs_several || policy.question);
    doubt(cannot_allow, "never uses allow_for_secs: it needs a quorum of one, and is not for human_approval tools");

    let heads = if routes_to(Approver::EndUser) { 1 } else { policy.approvers.len() };
    doubt(heads > 0 && needed > heads, "denies every call: its quorum is above the number of people it names");
    doubt(!policy.approvers.is_empty() && policy.role.is_some(), "ignores `role`, since `approvers` comes first");
    let has_admin = config.tokens.is_empty() || config.staff.operators.iter().any(|operator| operator.admin);
    doubt(routes_to(Approver::Admin) && !has_admin, "asks an admin, but no token has `role: admin`");
    doubt(policy.context.summary && config.llm.is_none(), "shows a summary only if the caller sends one: set `llm`");

    doubts.extend(policy.approvers.iter().filter_map(|member| unreachable(member, config)));
    doubts
}

/// Each is a whole warning, with its place.
pub(super) fn of_config(root: &Field, config: &Config, defaults: &Policy) -> Vec<String> {
    let mut doubts = Vec::new();
    let tokens = root.section("tokens");
    if !config.tokens.is_empty() {
        if config.tokens.iter().all(|token| token.role != TokenRole::Agent) {
            doubts.push(tokens.warning("has no `role: agent`, so nothing can ask for approval"));
        }
        if config.staff.operators.is_empty() && config.staff.posts.iter().all(|post| post.chat.is_none()) {
            doubts
                .push(tokens.warning("has no operator or admin, and operator_notify no chat: no operator can decide"));
        }
    }

    let tools = config.policies.tools();
    let own = tools.iter().flat_map(|tool| tool.rules.iter().map(|rule| &rule.policy).chain([&tool.policy]));
    let mut policies = own.chain([defaults]);
    if config.operating.escalate_after.is_some_and(|after| !policies.any(|policy| outlasts(policy, after.as_secs()))) {
        let field = root.section("approvals").section("escalation_sla_minutes");
        doubts.push(field.warning("never fires: every request times out first; raise timeout_secs, or lower this"));
    }

    let entries = root.section("approval").section("operator_notify").items().unwrap_or_default();
    for member in entries.iter().flat_map(|entry| entry.section("members").items().unwrap_or_default()) {
        doubts.extend(member.person().ok().and_then(|own| unreachable(&own, config)).map(|text| member.warning(text)));
    }
    doubts.extend(tools.iter().filter_map(|tool| outranked(tool, config)));
    doubts
}

/// A question's timeout comes from its call, so it may outlast anything.
fn outlasts(policy: &Policy, secs: u64) -> bool {
    policy.question || u64::from(policy.timeout_secs) > secs
}

fn unreachable(member: &Identity, config: &Config) -> Option<String> {
    if let Some(service) = member.service() {
        let has_bot = config.staff.posts.iter().any(|post| post.service == service);
        return (!has_bot).then(|| format!("names {member}, but operator_notify has no {} bot", service.name()));
    }
    let token = member.token().filter(|_| !config.tokens.is_empty())?;
    let is_known = config.staff.operators.iter().any(|operator| operator.name == token);
    (!is_known).then(|| format!("names {member}, but no operator or admin token is called {token}"))
}

fn outranked(tool: &Tool, config: &Config) -> Option<String> {
    let Tool { name, origin, .. } = tool;
    let matches = |glob: &str, name: &str| ToolPatterns::new([glob]).is_ok_and(|glob| glob.first_match(name).is_some());
    if is_glob(name) {
        return None;
    }
    if !tool.required && config.policies.required_tools().iter().any(|glob| matches(glob, name)) {
        return Some(format!("{origin}: {name} is gated despite `required: false`: approval.required_tools lists it"));
    }
    let namespaced = format!("mcp__server__{name}");
    let mut globs = config.policies.tools().iter().filter(|other| other.required && is_glob(&other.name));
    let glob = &globs.find(|other| matches(&other.name, &namespaced))?.name;
    Some(format!(
        "{origin}: a namespaced call such as {namespaced} gets the policy of `{glob}`, not of {name}; \
         list its full name, or move `{glob}` to approval.required_tools"
    ))
}
