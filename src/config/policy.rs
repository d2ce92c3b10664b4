//! A tool's `approval` block and its rules.

use super::error::Result;
use super::field::Field;
use super::text;
use crate::approval::{Approver, OperatingPolicy, Policy, Quorum};
use crate::policy::{Condition, Rule, Then};

/// The keys that a block and a rule have in common.
pub(super) const POLICY_KEYS: [&str; 16] = [
    "required",
    "title",
    "severity",
    "timeout_secs",
    "on_timeout",
    "approver",
    "quorum",
    "role",
    "approvers",
    "context",
    "grant_secs",
    "redact",
    "reveal",
    "remind_after_secs",
    "escalate_to",
    "allow_for_secs",
];
const MOST_TURNS: u32 = 100;

/// Whether the block gates its tool, and `base` with the block's changes.
pub(super) fn read_block(block: &Field, base: &Policy, operating: &OperatingPolicy) -> Result<(bool, Policy)> {
    block.allow(&[&POLICY_KEYS[..], &["rules"]].concat())?;
    read_changes(block, base, operating)
}

pub(super) fn read_rule(item: &Field, base: &Policy, operating: &OperatingPolicy) -> Result<Rule> {
    item.allow(&[&["when", "then"], &POLICY_KEYS[..]].concat())?;
    let when = item.required("when", condition)?;
    let then = item.optional("then", Field::choice)?;
    if item.entries()?.len() == 1 {
        return Err(item.error("does nothing; add `then: approve`, `then: deny`, `then: ask` or policy keys"));
    }
    let (required, policy) = read_changes(item, base, operating)?;
    if !required && then.is_some() {
        return Err(item.section("required").error("cannot be false beside `then`; keep one of them"));
    }
    if policy.question && then == Some(Then::Approve) {
        return Err(item.section("then").error("cannot be approve: a human_approval tool always asks"));
    }
    Ok(Rule { policy: Policy { rule: Some(when.to_string()), ..policy }, when, then, required })
}

/// Why a template does not compile, if it does not.
pub(super) fn template_fault(source: &str) -> Option<String> {
    let fault = minijinja::Environment::new().template_from_str(source).err()?;
    let cause = fault.detail().map_or_else(|| fault.kind().to_string(), Into::into);
    let (line, hint) = (fault.line().unwrap_or(1), text::no_break_hint(source));
    Some(format!("is not a valid MiniJinja template: {cause}, on its line {line}{hint}"))
}

fn read_changes(block: &Field, base: &Policy, operating: &OperatingPolicy) -> Result<(bool, Policy)> {
    let (mut required, mut policy) = (true, base.clone());
    // An inherited list or role would outrank whoever this block names.
    if ["approvers", "role", "approver"].iter().any(|key| block.get(key).is_some()) {
        (policy.approvers, policy.role) = (Vec::new(), None);
    }
    for (key, value) in block.entries()? {
        match key {
            "required" => required = value.boolean()?,
            "title" => policy.title = Some(title(&value)?),
            "severity" => policy.severity = value.choice()?,
            "timeout_secs" => policy.timeout_secs = value.seconds()?,
            "on_timeout" => policy.on_timeout = value.choice()?,
            "approver" => policy.approver = value.choice()?,
            "quorum" => policy.quorum = value.parsed()?,
            "role" => policy.role = Some(value.parsed()?),
            "approvers" => policy.approvers = value.filled_list(Field::person)?,
            "context" => read_context(&value, &mut policy)?,
            "grant_secs" => policy.grant_secs = value.seconds()?,
            "redact" => policy.redact.extend(value.list(Field::word)?),
            "reveal" => policy.reveal = value.list(Field::word)?,
            "remind_after_secs" => policy.remind_after_secs = Some(value.seconds()?),
            "escalate_to" => policy.escalate_to = Some(value.parsed()?),
            "allow_for_secs" => policy.allow_for_secs = Some(value.seconds()?),
            _ => {}
        }
    }
    let mut seen = std::collections::HashSet::new();
    policy.approvers.retain(|approver| seen.insert(approver.clone()));

    if policy.question && !required {
        return Err(block.section("required").error("cannot be false: a human_approval tool always asks"));
    }
    let has_reviewer = policy.approver == Approver::Operator && operating.default_reviewer.is_some();
    if policy.quorum == Quorum::All && policy.approvers.is_empty() && policy.role.is_none() && !has_reviewer {
        return Err(block.section("quorum").error("is `all`, which needs a group; add `role` or `approvers`"));
    }
    Ok((required, policy))
}

fn read_context(block: &Field, policy: &mut Policy) -> Result<()> {
    block.allow(&["user_request", "recent_turns", "summary"])?;
    let context = &mut policy.context;
    context.user_request = block.optional("user_request", Field::boolean)?.unwrap_or(context.user_request);
    context.summary = block.optional("summary", Field::boolean)?.unwrap_or(context.summary);
    let turns = block.optional("recent_turns", |turns| turns.integer(0, MOST_TURNS))?;
    context.recent_turns = turns.map_or(context.recent_turns, |turns| turns as usize);
    Ok(())
}

fn title(field: &Field) -> Result<String> {
    let title = field.text()?;
    template_fault(&title).map_or(Ok(title), |fault| Err(field.error(fault)))
}

fn condition(field: &Field) -> Result<Condition> {
    // YAML reads the catch-all `when: true` as a boolean.
    let source = field.boolean().map(|always| always.to_string()).or_else(|_| field.text())?;
    source.parse().map_err(|fault| field.error(format_args!("is not valid: {fault}")))
}
