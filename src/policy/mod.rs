//! Which policy a tool call gets, and what that policy says before any person is asked.

mod condition;
mod lookup;
mod operators;
#[cfg(test)]
mod tests;
mod tool;
mod values;

use serde::Serialize;
use sha2::{Digest, Sha256};

pub use condition::Condition;
use lookup::{Found, Index};
pub use tool::{Question, Rule, Then, Tool, is_glob};

use crate::approval::{Call, OnTimeout, Policy, Ruling, Severity};

/// Every tool's policy, and what holds for the tools that have none.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Policies {
    index: Index,
    defaults: Policy,
    auto_approve: Option<Severity>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Resolution {
    /// False when the call may run with no request at all.
    pub required: bool,
    pub policy: Policy,
    pub ruling: Ruling,
}

impl Policies {
    pub fn new(
        tools: Vec<Tool>,
        required_tools: Vec<String>,
        defaults: Policy,
        auto_approve: Option<Severity>,
    ) -> Result<Self, globset::Error> {
        Ok(Self { index: Index::new(tools, required_tools)?, defaults, auto_approve })
    }

    /// Judges an unmasked call. Off the `gate` a person is always asked, unless a rule denies or fails.
    pub fn resolve(&self, call: &Call, gate: bool) -> Resolution {
        self.judge(call, gate, &mut |_| {})
    }

    /// [`Self::resolve`], with the reason for each step.
    pub fn explain(&self, call: &Call, gate: bool) -> (Resolution, Vec<String>) {
        let mut why = Vec::new();
        let resolution = self.judge(call, gate, &mut |reason| why.push(reason.to_string()));
        (resolution, why)
    }

    pub fn tools(&self) -> &[Tool] {
        self.index.tools()
    }

    pub fn required_tools(&self) -> &[String] {
        self.index.required_tools()
    }

    /// The `human_approval` tools.
    pub fn questions(&self) -> impl Iterator<Item = &Question> {
        self.tools().iter().filter_map(|tool| tool.question.as_ref())
    }

    /// Whether the gate can stop this tool, with any arguments.
    pub fn is_gated(&self, tool: &str) -> bool {
        let Found { own, listed } = self.index.find(tool);
        match own {
            Some(own) => own.tool.required || !own.tool.rules.is_empty() || listed.is_some(),
            None => listed.is_some() || self.gates_everything(),
        }
    }

    /// True when no policy is configured, so that a lost config fails closed.
    pub fn gates_everything(&self) -> bool {
        self.required_tools().is_empty() && self.tools().iter().all(|tool| tool.question.is_some())
    }

    /// Equal for two sets of policies that were configured alike, whatever files they came from.
    pub fn fingerprint(&self) -> String {
        hex::encode(Sha256::digest(serde_json::to_vec(self).expect("policies are plain data")))
    }

    fn judge(&self, call: &Call, gate: bool, note: &mut dyn FnMut(std::fmt::Arguments)) -> Resolution {
        let Found { own, listed } = self.index.find(&call.tool);
        if let Some(listed) = &listed {
            note(format_args!("`{}` in approval.required_tools matches the name", listed.pattern));
        }
        let Some(own) = own else {
            let everything = self.gates_everything();
            let cause = if everything { "no policy is configured, so every tool is gated" } else { "no tool matches" };
            note(format_args!("{cause}; the default policy applies"));
            let required = !gate || everything || listed.is_some();
            let ruling = if gate && required { self.by_severity(&self.defaults, call, note) } else { Ruling::Ask };
            return Resolution { required, policy: self.defaults.clone(), ruling };
        };

        let tool = own.tool;
        note(format_args!("the tool `{}` ({}) matches the name `{}`", tool.name, tool.origin, own.name));
        let rule = match tool.first_rule(&own.name, call, note) {
            Ok(rule) => rule,
            Err((rule, fault)) => {
                let policy = Policy { rule: rule.policy.rule.clone(), ..tool.policy.clone() };
                return Resolution { required: true, policy, ruling: Ruling::Error(fault) };
            }
        };
        let (required, mut policy) = match rule {
            Some(rule) => (rule.required, rule.policy.clone()),
            None => (tool.required, tool.policy.clone()),
        };
        let overruled = listed.is_some_and(|listed| !required || listed.depth < own.depth);
        if overruled {
            note(format_args!("approval.required_tools outranks this policy, so only a person can approve"));
            policy.on_timeout = OnTimeout::Deny;
        } else if !required {
            note(format_args!("the policy says `required: false`"));
        }
        let automatic = gate && required && !overruled && !policy.question;
        let ruling = match rule.and_then(|rule| Some((rule.then?, &rule.when))) {
            Some((Then::Deny, when)) => Ruling::Deny(when.to_string()),
            Some((Then::Approve, when)) if automatic => Ruling::Approve(when.to_string()),
            None if automatic => self.by_severity(&policy, call, note),
            _ => Ruling::Ask,
        };
        Resolution { required: !gate || required || overruled, policy, ruling }
    }

    fn by_severity(&self, policy: &Policy, call: &Call, note: &mut dyn FnMut(std::fmt::Arguments)) -> Ruling {
        let severity = policy.severity.max(call.severity.unwrap_or(Severity::Low));
        let Some(limit) = self.auto_approve.filter(|limit| severity <= *limit) else { return Ruling::Ask };
        let cause = format!("auto_approve: {}", <&str>::from(limit));
        note(format_args!("severity {} is within `{cause}`", <&str>::from(severity)));
        Ruling::ApproveIfRoutine(cause)
    }
}
