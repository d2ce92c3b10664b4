//! The `approvals` block.

use super::error::{ConfigError, Result};
use super::field::Field;
use crate::approval::{Name, OperatingPolicy, Policy};
use crate::time::MINUTE;

const DELEGATION_KEYS: [&str; 5] = [
    "reviewer_required_for_user_delegation",
    "require_principal_binding",
    "require_scope_visibility",
    "on_scope_revoked",
    "subagent_inheritance",
];

pub(super) fn read(block: &Field) -> Result<OperatingPolicy> {
    block.allow(&["default_reviewer", "escalation_sla_minutes", "delegated_authorization"])?;
    let delegation = block.section("delegated_authorization");
    delegation.entries()?;
    delegation.allow(&DELEGATION_KEYS).map_err(|unknown| ConfigError {
        message: delegation.error(format_args!("must be DelegatedAuthorizationPolicy: {}", unknown.message)).message,
        ..unknown
    })?;
    // Each has one behaviour, so a config that asks for another is refused.
    delegation.optional("on_scope_revoked", |value| value.one_of(&["cancel_or_reapprove"]))?;
    delegation.optional("subagent_inheritance", |value| value.one_of(&["explicit_only"]))?;

    let minutes = block.optional("escalation_sla_minutes", |minutes| minutes.integer(1, Policy::LONGEST_SECS / 60))?;
    Ok(OperatingPolicy {
        default_reviewer: block.optional("default_reviewer", reviewer)?,
        escalate_after: minutes.map(|minutes| MINUTE * minutes),
        delegation_reviewer: delegation.optional("reviewer_required_for_user_delegation", reviewer)?,
        require_principal_binding: delegation.optional("require_principal_binding", Field::boolean)?.unwrap_or(false),
        require_scope_visibility: delegation.optional("require_scope_visibility", Field::boolean)?.unwrap_or(false),
    })
}

fn reviewer(field: &Field) -> Result<Name> {
    field.text()?;
    field.parsed()
}
