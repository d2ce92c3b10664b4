//! What the config asks for, before any call is seen.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use utoipa::ToSchema;

use super::{Call, Identity, Name};

/// What the config says about one tool, with every default filled in.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Policy {
    /// A MiniJinja template for the card's first line.
    pub title: Option<String>,
    pub severity: Severity,
    pub timeout_secs: u32,
    pub on_timeout: OnTimeout,
    pub approver: Approver,
    pub quorum: Quorum,
    pub role: Option<Name>,
    pub approvers: Vec<Identity>,
    pub context: ContextPolicy,
    pub grant_secs: u32,
    pub redact: Vec<String>,
    pub reveal: Vec<String>,
    pub remind_after_secs: Option<u32>,
    pub escalate_to: Option<Name>,
    pub allow_for_secs: Option<u32>,
    /// A question that the caller chose to ask, so the caller sets the timeout.
    pub question: bool,
    /// The text of a question whose call gives none.
    pub prompt: Option<String>,
    /// The condition of the rule that fired.
    pub rule: Option<String>,
}

impl Policy {
    /// The bound on every span in seconds that a policy or a call can set: 30 days.
    pub const LONGEST_SECS: u32 = 30 * 24 * 60 * 60;

    /// A call that shortens the timeout is never allowed by silence.
    pub fn on_timeout_for(&self, call: &Call) -> OnTimeout {
        if call.timeout_secs.is_some_and(|asked| asked < self.timeout_secs) { OnTimeout::Deny } else { self.on_timeout }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            title: None,
            severity: Severity::Medium,
            timeout_secs: 600,
            on_timeout: OnTimeout::Deny,
            approver: Approver::Operator,
            quorum: Quorum::Any,
            role: None,
            approvers: Vec::new(),
            context: ContextPolicy::default(),
            grant_secs: 900,
            redact: Vec::new(),
            reveal: Vec::new(),
            remind_after_secs: None,
            escalate_to: None,
            allow_for_secs: None,
            question: false,
            prompt: None,
            rule: None,
        }
    }
}

/// The `approvals` block of the config, which holds for every tool.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct OperatingPolicy {
    pub default_reviewer: Option<Name>,
    pub escalate_after: Option<Duration>,
    pub delegation_reviewer: Option<Name>,
    pub require_principal_binding: bool,
    pub require_scope_visibility: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ContextPolicy {
    pub user_request: bool,
    pub recent_turns: usize,
    pub summary: bool,
}

impl Default for ContextPolicy {
    fn default() -> Self {
        Self { user_request: true, recent_turns: 3, summary: false }
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    Low,
    Medium,
    High,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnTimeout {
    Deny,
    Allow,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Approver {
    Any,
    EndUser,
    Operator,
    Admin,
}

/// `any`, `all` or a number of people.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Quorum {
    #[default]
    Any,
    All,
    Count(NonZeroU32),
}

impl std::str::FromStr for Quorum {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "any" => Ok(Self::Any),
            "all" => Ok(Self::All),
            count => count.parse().map(Self::Count).map_err(|_| "a quorum is any, all or a number from 1 up".into()),
        }
    }
}

impl Serialize for Quorum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Any => serializer.serialize_str("any"),
            Self::All => serializer.serialize_str("all"),
            Self::Count(count) => count.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Quorum {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse).map_err(de::Error::custom)
    }
}
