//! Turns a host's event into a call.

use anyhow::Context;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};

use super::Hook;
use crate::approval::{Call, Payload};
use crate::gate::fields::Fields;
use crate::gate::headline;

/// The hook is set on an event whose answer has another form.
#[derive(Debug, thiserror::Error)]
#[error("this hook answers {expected} but is set on {found:?}; `signoff hook --print-config` gives the settings")]
pub struct WrongEvent {
    expected: &'static str,
    found: String,
}

#[derive(Deserialize)]
struct Input {
    hook_event_name: Option<String>,
    session_id: Option<String>,
    conversation_id: Option<String>,
    cwd: Option<String>,
    workspace_roots: Option<Vec<String>>,
    tool_name: Option<String>,
    tool_input: Option<Box<RawValue>>,
    command: Option<Box<RawValue>>,
}

pub fn read(hook: &Hook, bytes: &[u8]) -> anyhow::Result<Call> {
    let bytes = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes);
    anyhow::ensure!(bytes.trim_ascii_start().starts_with(b"{"), "the host's input is not a JSON object");
    let input: Input = serde_json::from_slice(bytes).context("the host's input cannot be read")?;
    let (names, event) = (hook.event_names(), input.hook_event_name.as_deref());
    if let Some(found) = event.filter(|event| !names.iter().any(|name| name.eq_ignore_ascii_case(event))) {
        return Err(WrongEvent { expected: names[0], found: found.into() }.into());
    }

    let (tool, arguments) = if event == Some("beforeShellExecution") {
        let command = input.command.context("the host's input has no command")?;
        ("Shell".into(), to_raw_value(&Fields(vec![("command".into(), &command)]))?)
    } else {
        let tool = input.tool_name.context("the host's input has no tool_name")?;
        (tool, unwrapped(input.tool_input.context("the host's input has no tool_input")?))
    };
    let stated = input.cwd.filter(|cwd| !cwd.is_empty()).or_else(|| input.workspace_roots?.into_iter().next());
    let cwd = match stated {
        Some(cwd) => to_raw_value(&cwd)?,
        None => to_raw_value(&std::env::current_dir().context("cannot tell the working folder")?)?,
    };

    let mut fields = Fields::of(&arguments).unwrap_or_else(|| Fields(vec![("input".into(), &arguments)]));
    let subject = fields.get::<String>("command").or_else(|| fields.get("file_path"));
    add_folder(&mut fields, &cwd);
    Ok(Call {
        action: subject.and_then(|subject| headline(format!("{tool}: {subject}"))),
        session_id: input.session_id.or(input.conversation_id),
        agent_id: Some(hook.host.to_string()),
        ..Call::new(tool, Payload::of(&fields)?)
    })
}

/// Cursor gives an MCP tool's arguments as JSON inside a string.
fn unwrapped(arguments: Box<RawValue>) -> Box<RawValue> {
    let inner = serde_json::from_str(arguments.get()).and_then(RawValue::from_string);
    inner.ok().filter(|inner| inner.get().starts_with('{')).unwrap_or(arguments)
}

/// The same command does something else in another folder. An argument that is itself named `cwd` is kept too.
fn add_folder<'a>(fields: &mut Fields<'a>, cwd: &'a RawValue) {
    let mut key = String::from("cwd");
    while let Some(own) = fields.raw(&key) {
        if own.get() == cwd.get() {
            return;
        }
        key.insert_str(0, "agent_");
    }
    fields.0.push((key, cwd));
}
