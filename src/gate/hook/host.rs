//! What differs between the coding agents: their events, their answers and their settings.

use anyhow::Context;
use serde_json::{Value, json};

use super::{Answer, Hook};
use crate::gate::process::quoted;

/// The default policy's ten minutes, and time to learn how they ended.
const PRINTED_SECS: u32 = 630;
/// How much longer than the hook its host waits.
const HOST_MARGIN_SECS: u32 = 30;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Host {
    ClaudeCode,
    Codex,
    Gemini,
    Cursor,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Event {
    /// Every tool call, judged by the policy
    ToolCall,
    /// Only the host's own permission prompts, each put to a person
    PermissionRequest,
}

impl Host {
    /// Less than the host waits when its settings name no timeout. Cursor does not say how long that is.
    pub(super) fn safe_secs(self) -> u32 {
        match self {
            Self::ClaudeCode | Self::Codex => 570,
            Self::Gemini => 50,
            Self::Cursor => 25,
        }
    }

    pub fn settings_file(self) -> &'static str {
        match self {
            Self::ClaudeCode => "~/.claude/settings.json",
            Self::Codex => "~/.codex/hooks.json, trust it in /hooks",
            Self::Gemini => "~/.gemini/settings.json",
            Self::Cursor => "~/.cursor/hooks.json",
        }
    }
}

impl Hook {
    /// The host's names for the event, the usual one first; none if it has no such event.
    pub fn event_names(&self) -> &'static [&'static str] {
        match (self.host, self.event) {
            (Host::ClaudeCode | Host::Codex, Event::ToolCall) => &["PreToolUse"],
            (Host::ClaudeCode | Host::Codex, Event::PermissionRequest) => &["PermissionRequest"],
            (Host::Gemini, Event::ToolCall) => &["BeforeTool"],
            (Host::Cursor, Event::ToolCall) => &["preToolUse", "beforeShellExecution", "beforeMCPExecution"],
            (Host::Gemini | Host::Cursor, Event::PermissionRequest) => &[],
        }
    }

    /// What to print, if anything.
    pub(super) fn reply(&self, answer: Answer) -> Option<Value> {
        let (allowed, reason) = match answer {
            Answer::NoOpinion if self.allow_unasked => return Some(json!({"permission": "allow"})),
            // Cursor takes silence for a failure.
            Answer::NoOpinion => return (self.host == Host::Cursor).then(|| json!({})),
            Answer::Allow(reason) => (true, reason),
            Answer::Deny(reason) => (false, reason),
        };
        let word = if allowed { "allow" } else { "deny" };
        let mut specific = match (self.host, self.event) {
            (_, Event::PermissionRequest) if allowed => json!({"decision": {"behavior": word}}),
            (_, Event::PermissionRequest) => json!({"decision": {"behavior": word, "message": reason}}),
            // Codex counts a plain "allow" as a failure of the hook.
            (Host::Codex, _) if allowed => return None,
            (Host::ClaudeCode | Host::Codex, _) => {
                json!({"permissionDecision": word, "permissionDecisionReason": reason})
            }
            (Host::Gemini, _) => return Some(json!({"decision": word, "reason": reason})),
            (Host::Cursor, _) => {
                return Some(json!({"permission": word, "user_message": reason, "agent_message": reason}));
            }
        };
        specific["hookEventName"] = self.event_names()[0].into();
        Some(json!({"hookSpecificOutput": specific}))
    }

    /// The host's settings, in which it waits longer than the hook and blocks the call if the hook cannot start.
    pub fn settings(&self) -> anyhow::Result<Value> {
        let program = std::env::current_exe()?;
        let program = quoted(program.to_str().context("the path of signoff is not UTF-8")?);
        let secs = self.timeout_secs.unwrap_or(PRINTED_SECS);
        let mut command = format!("{program} hook {} --timeout {secs}", self.host);
        if self.event == Event::PermissionRequest {
            command += " --on permission-request";
        }
        if self.allow_unasked {
            command += " --allow-unasked";
        }
        if let Some(template) = &self.template {
            command += &format!(" --template {}", quoted(template));
        }
        let (event, timeout) = (self.event_names()[0], u64::from(secs + HOST_MARGIN_SECS));
        let or_block = format!("{command} || exit 2");
        let (matcher, hook) = match self.host {
            Host::ClaudeCode => {
                ("*", json!({"type": "command", "command": command, "timeout": timeout, "onFailure": "block"}))
            }
            Host::Codex => (".*", json!({"type": "command", "command": or_block, "timeout": timeout})),
            Host::Gemini => (".*", json!({"type": "command", "command": or_block, "timeout": timeout * 1000})),
            Host::Cursor => {
                let hook = json!({"command": command, "timeout": timeout, "failClosed": true});
                return Ok(json!({"version": 1, "hooks": {event: [hook]}}));
            }
        };
        Ok(json!({"hooks": {event: [{"matcher": matcher, "hooks": [hook]}]}}))
    }
}
