use serde::{Deserialize, Serialize};

use super::condition::{Condition, Facts};
use crate::approval::{Call, Policy};

/// A tool, or a glob of tools, that has a policy of its own.
#[derive(Debug, Clone, Serialize)]
pub struct Tool {
    pub name: String,
    /// The file and line that define it.
    #[serde(skip)]
    pub origin: String,
    pub required: bool,
    pub policy: Policy,
    pub rules: Vec<Rule>,
    pub question: Option<Question>,
}

/// A `human_approval` tool, which an agent calls when it wants a person's answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Question {
    pub name: String,
    pub description: Option<String>,
    /// What is asked when the call gives no `action`.
    pub prompt: Option<String>,
    /// Holds when the call gives none.
    pub timeout_secs: u32,
}

#[derive(Debug, Clone, Serialize)]
pub struct Rule {
    pub when: Condition,
    pub then: Option<Then>,
    pub required: bool,
    /// The tool's policy with this rule's changes.
    pub policy: Policy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Then {
    Approve,
    Deny,
    Ask,
}

pub fn is_glob(name: &str) -> bool {
    name.contains(['*', '?', '[', '{'])
}

impl Tool {
    /// The first rule that holds, or else the first that cannot be evaluated, with its fault.
    pub(super) fn first_rule(
        &self,
        name: &str,
        call: &Call,
        note: &mut dyn FnMut(std::fmt::Arguments),
    ) -> Result<Option<&Rule>, (&Rule, String)> {
        let Some(first) = self.rules.first() else { return Ok(None) };
        let is_read = |key: &str| self.rules.iter().any(|rule| rule.when.may_read(key));
        let facts = Facts::new(name, call, is_read).map_err(|fault| (first, fault))?;
        for rule in &self.rules {
            let holds = rule.when.holds(&facts).map_err(|fault| (rule, fault))?;
            note(format_args!("the rule `{}` is {holds}", rule.when));
            if holds {
                return Ok(Some(rule));
            }
        }
        Ok(None)
    }
}
