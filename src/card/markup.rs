//! Keeps other people's text apart from ours on its way through a template.
//!
//! The formatter wraps every printed value in control characters, which [`visible`] has removed from
//! the value itself. Only numbers, what [`own`] marks and a template's own output go unwrapped.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr, ValueKind};
use minijinja::{AutoEscape, Environment, Output, State, Value};
use signoff_channels::{Line, Span, Text};

use crate::payload::visible;

const LITERAL_START: char = '\u{2}';
const TRUSTED_START: char = '\u{1}';
const VALUE_END: char = '\u{3}';
const BOLD_START: char = '\u{E}';
const BOLD_END: char = '\u{F}';

/// Starts each further line of someone else's text. Spaces alone could be trimmed by a messenger.
const INDENT: &str = "  │ ";

pub(super) fn install(environment: &mut Environment) {
    // With escaping on, MiniJinja marks the output of macros and blocks as safe, so it is not wrapped twice.
    environment.set_auto_escape_callback(|_| AutoEscape::Custom("spans".into()));
    environment.set_formatter(print);
    for way_out in ["safe", "escape", "e"] {
        environment.remove_filter(way_out);
    }
    environment.add_filter("bold", |value: Value| own(format!("{BOLD_START}{}{BOLD_END}", marked(&value))));
}

/// Our own words, or a value that we made.
pub(super) fn own(words: impl Into<String>) -> Value {
    Value::from_safe_string(words.into())
}

/// Text that no caller can choose. Whatever a template makes of it counts as someone else's again.
pub(super) fn trusted(text: String) -> Value {
    Value::from_object(Trusted(text))
}

#[derive(Debug)]
struct Trusted(String);

impl Object for Trusted {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn print(out: &mut Output, _: &mut State, value: &Value) -> Result<(), minijinja::Error> {
    Ok(out.write_str(&marked(value))?)
}

fn marked(value: &Value) -> String {
    match value.kind() {
        ValueKind::Undefined | ValueKind::None => String::new(),
        kind if kind == ValueKind::Number || value.is_safe() => value.to_string(),
        _ => {
            let start = if value.downcast_object_ref::<Trusted>().is_some() { TRUSTED_START } else { LITERAL_START };
            format!("{start}{}{VALUE_END}", visible(&value.to_string()))
        }
    }
}

/// Turns a template's output into spans. Blank lines at either end are dropped, and a run of them becomes one.
pub(super) fn to_text(output: &str) -> Text {
    let mut lines: Vec<Line> = Vec::new();
    let (mut line, mut value_start, mut bold) = (Line::new(), None, false);
    for piece in output.split_inclusive(char::is_control) {
        let words = piece.trim_end_matches(char::is_control);
        if !words.is_empty() {
            let span = match value_start {
                Some(TRUSTED_START) => Span::Trusted,
                Some(_) => Span::Literal,
                None if bold => Span::Bold,
                None => Span::Plain,
            };
            append(&mut line, span(words.to_owned()));
        }
        match piece.chars().next_back() {
            start @ Some(LITERAL_START | TRUSTED_START) => value_start = start,
            Some(VALUE_END) => value_start = None,
            Some(BOLD_START) => bold = true,
            Some(BOLD_END) => bold = false,
            Some('\n') if value_start.is_some() => {
                lines.push(std::mem::replace(&mut line, vec![Span::Plain(INDENT.into())]))
            }
            Some('\n') => lines.push(std::mem::take(&mut line)),
            _ => {}
        }
    }
    lines.push(line);
    lines.dedup_by(|one, other| one.is_empty() && other.is_empty());
    lines.pop_if(|last| last.is_empty());
    if lines.first().is_some_and(Vec::is_empty) {
        lines.remove(0);
    }
    Text(lines)
}

/// Joins neighbours of one kind, because Telegram allows only so many formatted spans in a message.
fn append(line: &mut Line, span: Span) {
    match (line.last_mut(), &span) {
        (Some(Span::Plain(last)), Span::Plain(words))
        | (Some(Span::Bold(last)), Span::Bold(words))
        | (Some(Span::Trusted(last)), Span::Trusted(words))
        | (Some(Span::Literal(last)), Span::Literal(words)) => last.push_str(words),
        _ => line.push(span),
    }
}

/// One line of at most `longest` characters, escapes included, with an ellipsis where it was cut.
pub(super) fn shorten(text: &str, longest: usize) -> String {
    let start: String = text.trim().chars().take(longest + 1).collect();
    let line = visible(&start).replace('\n', " ⏎ ");
    if line.chars().count() <= longest {
        return line;
    }
    line.chars().take(longest.saturating_sub(1)).chain(['…']).collect()
}
