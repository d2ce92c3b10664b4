//! The dialogue that led to a call, shortened to the room at hand.

use minijinja::{Environment, Value, context};

use super::layout::Room;
use super::markup::shorten;
use super::templates::{FUEL, Rendered, or_warn};
use super::view::Painter;
use crate::approval::Context;
use crate::payload::visible;

const LONGEST_ROLE: usize = 20;

impl Painter<'_> {
    pub fn dialogue(self, dialogue: &Context, room: Room) -> Rendered<String> {
        if room.turns == 0 {
            return Ok(String::new());
        }
        let variables = variables(dialogue, room);
        let own_template = self.look.context_template.as_deref().filter(|template| !template.trim().is_empty());
        let by_own_template = own_template.and_then(|template| {
            let mut environment = Environment::new();
            environment.set_fuel(Some(FUEL));
            or_warn(environment.render_str(template, variables.clone()))
        });
        match by_own_template {
            Some(text) => Ok(visible(text.trim()).into_owned()),
            None => Ok(self.templates.render("context.j2", variables)?.to_string()),
        }
    }
}

/// Each text is one line, so that it cannot pass for another turn.
fn variables(dialogue: &Context, room: Room) -> Value {
    let short = |text: &Option<String>, longest| shorten(text.as_deref().unwrap_or_default(), longest);
    let summary = short(&dialogue.summary, 2 * room.turn);
    let turns = if summary.is_empty() { dialogue.messages.as_slice() } else { &[] };
    let messages = turns[turns.len().saturating_sub(room.turns)..].iter().map(
        |turn| context! { role => shorten(&turn.role, LONGEST_ROLE), content => shorten(&turn.content, room.turn) },
    );
    context! { user_request => short(&dialogue.user_request, room.turn), summary, messages => Value::from_iter(messages) }
}
