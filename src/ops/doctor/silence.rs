//! Whether an objection typed in a group would be heard, where silence there is taken for consent.

use std::collections::BTreeMap;

use super::Check;
use super::bots::Probe;
use super::people::asking;
use crate::approval::{Directory, OnTimeout, Policy, Post};
use crate::config::Config;

pub(super) async fn objections(config: &Config, bots: &[Probe<'_>], directory: &Directory) -> Vec<Check> {
    let mut groups = BTreeMap::new();
    for post in &config.staff.posts {
        let group = post.chat.as_ref().map(|chat| directory.current_chat(chat)).filter(|chat| chat.is_group());
        let allowing =
            asking(config).find(|(.., policy)| policy.on_timeout == OnTimeout::Allow && may_get_cards(post, policy));
        if let (Some(group), Some((policy, ..))) = (group, allowing) {
            groups.entry((group, &post.channel)).or_insert(policy);
        }
    }
    let mut checks = Vec::new();
    for ((group, channel), policy) in groups {
        // A bot that does not connect has a line of its own.
        let Some(messenger) = bots.iter().find(|bot| bot.channel == channel).and_then(Probe::messenger) else {
            continue;
        };
        let stake = format!("the {policy} takes silence for consent");
        checks.push(match messenger.withheld(group.id()).await {
            Ok(None) => Check::ok(group, "the bot is set to hear an objection typed there"),
            Ok(Some(fix)) => Check::fail(group, format_args!("{stake}, but a typed objection may go unheard; {fix}")),
            Err(error) => Check::warn(
                group,
                format_args!("{stake}; see that the bot reads every message there, as this check failed: {error}"),
            ),
        });
    }
    checks
}

/// Ignores the entry's `tools`, since a call's namespace could make any filter match.
fn may_get_cards(post: &Post, policy: &Policy) -> bool {
    let lists_role = [&policy.role, &policy.escalate_to].into_iter().flatten().any(|role| post.roles.contains(role));
    lists_role || policy.role.is_none() && policy.approvers.is_empty()
}
