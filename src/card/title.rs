//! A policy's `title`, which becomes the first line of a card.

use std::collections::HashMap;

use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value, context};

use super::markup::shorten;
use super::templates::FUEL;
use crate::approval::Call;
use crate::payload::Json;

const LONGEST_TITLE: usize = 300;
/// A float holds any decimal of this many digits without changing its value.
const FLOAT_DIGITS: usize = 15;

/// Renders a title over a masked call, as one line. `None` if it fails, is empty or prints a missing or null field.
pub fn title(template: &str, call: &Call, details: &Json) -> Option<String> {
    let mut spellings = Spellings::default();
    let variables = context! {
        details => spellings.convert(details),
        tool => &call.tool,
        action => &call.action,
        reason => &call.reason,
        template => &call.template,
        agent_id => &call.agent_id,
        tenant_id => &call.tenant_id,
        user_id => &call.user_id,
    };
    let mut environment = Environment::new();
    environment.set_fuel(Some(FUEL));
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_formatter(move |out, _, value| match spellings.of(value) {
        _ if value.is_none() => Err(ErrorKind::UndefinedError.into()),
        Some(exact) => Ok(out.write_str(exact)?),
        None => Ok(write!(out, "{value}")?),
    });
    let rendered = environment.render_str(template, variables).ok()?;
    let line = rendered.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
    Some(shorten(&line, LONGEST_TITLE)).filter(|title| !title.is_empty())
}

/// How each decimal was written, by its bits. It stays a number for comparisons, and still prints as `100.10`.
#[derive(Default)]
struct Spellings(HashMap<u64, String>);

impl Spellings {
    fn convert(&mut self, json: &Json) -> Value {
        match json {
            Json::Null => Value::from(()),
            Json::Bool(flag) => Value::from(*flag),
            Json::Number(text) => self.number(text).unwrap_or_else(|| Value::from(text)),
            Json::String(text) => Value::from(text),
            Json::Array(items) => items.iter().map(|item| self.convert(item)).collect(),
            Json::Object(fields) => Value::from_pairs(fields.iter().map(|(key, value)| (key, self.convert(value)))),
        }
    }

    /// `None` where no number would print as this text, which then stays a string.
    fn number(&mut self, text: &str) -> Option<Value> {
        if let Ok(whole) = text.parse::<i128>() {
            return Some(i64::try_from(whole).map_or_else(|_| Value::from(whole), Value::from));
        }
        let digits = text.bytes().filter(u8::is_ascii_digit).count();
        let float = text.parse::<f64>().ok().filter(|float| float.is_finite() && digits <= FLOAT_DIGITS)?;
        (self.0.entry(float.to_bits()).or_insert_with(|| text.to_owned()) == text).then(|| Value::from(float))
    }

    fn of(&self, value: &Value) -> Option<&str> {
        let float = (value.is_number() && !value.is_integer()).then(|| f64::try_from(value.clone()).ok())??;
        self.0.get(&float.to_bits()).map(String::as_str)
    }
}
