//! The parts of a request that a person must be able to read in full before approving it.

use minijinja::{Value, context};

use super::layout::Room;
use super::markup::shorten;
use super::view::LONGEST_HEADLINE;
use crate::approval::{AuthorizationMode, Identity, Payload, Request};
use crate::payload::Json;

pub(super) struct Details<'a> {
    tool: &'a str,
    arguments: Vec<String>,
    /// Each with the key of its label among the words.
    facts: Vec<(&'static str, &'a str)>,
    sandbox: Vec<String>,
}

impl<'a> Details<'a> {
    pub fn of(request: &'a Request) -> Self {
        let call = &request.call;
        let is_whole_headline = |action: &str| shorten(request.headline(), LONGEST_HEADLINE) == action.trim();
        let mode = call.authorization_mode.filter(|mode| *mode != AuthorizationMode::PlatformOwned);
        let facts = [
            ("action", call.action.as_deref().filter(|action| !is_whole_headline(action))),
            ("reason", call.reason.as_deref()),
            ("user", call.user_id.as_deref().or(call.end_user().map(Identity::as_str))),
            ("tenant", call.tenant_id.as_deref()),
            ("authorization_mode", mode.map(<&str>::from)),
            ("delegated_principal", call.delegated_principal_id.as_deref()),
            ("delegated_scope", call.delegated_scope.as_deref()),
            ("parent_agent", call.parent_agent_id.as_deref()),
            ("idempotency_key", call.idempotency_key.as_deref()),
        ];
        let given = facts.into_iter().filter_map(|(label, text)| Some((label, text?)));
        Self {
            tool: &call.tool,
            arguments: rows(&call.details),
            facts: given.filter(|(_, text)| !text.trim().is_empty()).collect(),
            sandbox: call.sandbox_context.as_ref().map(rows).unwrap_or_default(),
        }
    }

    pub fn bytes(&self) -> usize {
        let rows = self.arguments.iter().chain(&self.sandbox).map(String::len);
        self.tool.len() + rows.chain(self.facts.iter().map(|(_, text)| text.len())).sum::<usize>()
    }

    pub fn whole(&self) -> Value {
        self.variables(usize::MAX, str::to_owned)
    }

    /// The start of each part, for a card whose overflow holds the whole.
    pub fn preview(&self, room: Room) -> Value {
        match room.rows {
            0 => context! { tool => shorten(self.tool, room.field) },
            rows => self.variables(rows, |text| shorten(text, room.field)),
        }
    }

    fn variables(&self, most_rows: usize, show: impl Fn(&str) -> String) -> Value {
        let first = |rows: &[String]| Value::from_iter(rows.iter().take(most_rows).map(|row| show(row)));
        context! {
            tool => show(self.tool),
            arguments => first(&self.arguments),
            more_arguments => self.arguments.len().saturating_sub(most_rows),
            facts => Value::from_iter(self.facts.iter().map(|(label, text)| Value::from_iter([*label, &show(text)]))),
            sandbox => first(&self.sandbox),
            more_sandbox => self.sandbox.len().saturating_sub(most_rows),
        }
    }
}

fn rows(payload: &Payload) -> Vec<String> {
    // A payload is checked on the way in; should one still not parse, its text is shown as it is.
    let Ok(json) = Json::parse(payload) else { return vec![payload.as_str().to_owned()] };
    let rows = json.rows().into_iter();
    rows.map(|row| if row.key.is_empty() { row.value } else { format!("{}: {}", row.key, row.value) }).collect()
}
