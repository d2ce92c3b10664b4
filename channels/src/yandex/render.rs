//! Yandex always reads markup and has no escape, so other people's words go into code spans.

use serde_json::{Value, json};

use crate::text::{escape, utf16_len};
use crate::{Button, Error, Span, Text, keep_order, payload};

const MAX_UTF16_UNITS: usize = 6000;

pub(super) fn text(source: &Text) -> Result<String, Error> {
    let text = source.0.iter().map(|spans| line(spans)).collect::<Vec<_>>().join("\n");
    if utf16_len(&text) > MAX_UTF16_UNITS {
        return Err(Error::too_long());
    }
    Ok(text)
}

/// An empty set removes a message's buttons.
pub(super) fn buttons(rows: &[Vec<Button>]) -> Value {
    if rows.is_empty() {
        return json!({ "layout": "false", "buttons": [] });
    }
    let button = |button: &Button| {
        let action = json!({ "type": "server_action", "name": "signoff", "payload": payload::wrap(&button.data) });
        json!({ "id": button.data, "title": button.label, "directives": [action] })
    };
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(button).collect()).collect();
    // Without `persist` the first tap, even a refused one, would take the buttons away.
    json!({ "layout": "true", "persist": true, "buttons": rows })
}

#[derive(PartialEq)]
enum Style {
    Plain,
    Bold,
    Code,
}

fn style(span: &Span) -> Style {
    match span {
        Span::Plain(_) => Style::Plain,
        Span::Bold(_) => Style::Bold,
        Span::Literal(_) | Span::Trusted(_) => Style::Code,
    }
}

fn line(spans: &[Span]) -> String {
    let spans: Vec<_> = spans.iter().filter(|span| !span.as_str().is_empty()).collect();
    // Neighbours of one style are joined, or their delimiters would run together into another one.
    spans.chunk_by(|a, b| style(a) == style(b)).map(run).collect()
}

fn run(spans: &[&Span]) -> String {
    let words: String = spans.iter().map(|span| escape(&keep_order(span.as_str()), &['`'])).collect();
    let core = words.trim();
    match style(spans[0]) {
        _ if core.is_empty() => words,
        Style::Plain => words,
        Style::Bold => words.replacen(core, &format!("**{core}**"), 1),
        // An app that honours backslashes would take the closing backtick as escaped.
        Style::Code if words.ends_with('\\') => format!("`{words} `"),
        Style::Code => format!("`{words}`"),
    }
}
