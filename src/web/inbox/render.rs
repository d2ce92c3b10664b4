//! The templates and their words, each parsed on first use.

use std::collections::HashMap;
use std::sync::LazyLock;

use jiff::tz::TimeZone;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Kwargs;
use minijinja::{Environment, Error, ErrorKind, State, UndefinedBehavior, Value, escape_formatter};
use signoff_channels::RIGHT_TO_LEFT;

use crate::config::Language;
use crate::payload::visible;
use crate::time::Time;

macro_rules! embed {
    ($($name:literal)*) => {
        &[$((concat!($name, ".html"), include_str!(concat!("../../../templates/web/", $name, ".html")))),*]
    };
}

const FILES: &[(&str, &str)] = embed!(
    "layout" "parts" "error" "sign_in" "enter" "queue" "deny" "detail" "timeline" "history" "chart" "grants" "people"
    "channels"
);

/// Each entry in English and in Russian.
static WORDS: LazyLock<HashMap<String, (String, String)>> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("../../../templates/web/words.yaml")).expect("the embedded words are YAML")
});

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut syntax = SyntaxConfig::builder();
    syntax.trim_blocks(true).lstrip_blocks(true);
    let mut environment = Environment::new();
    environment.set_syntax(syntax.build().expect("the delimiters are the default ones"));
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    environment.set_loader(|name| Ok(FILES.iter().find(|(known, _)| *known == name).map(|(_, source)| *source)));
    // Hidden characters become escapes everywhere. A form's field, which must come back unchanged, opts out with `|e`.
    environment.set_formatter(|out, state, value| match value.as_str() {
        Some(text) if !value.is_safe() => escape_formatter(out, state, &Value::from(&*visible(text))),
        _ if value.is_none() => Ok(()),
        _ => escape_formatter(out, state, value),
    });
    environment.add_function("t", translate);
    environment.add_filter("by_direction", by_direction);
    environment.add_filter("shorten", crate::shorten);
    environment
});

pub fn page(template: &str, variables: Value) -> Result<String, Error> {
    TEMPLATES.get_template(template)?.render(variables)
}

/// The text in pieces, of which every second one reads right to left.
fn by_direction(text: &str) -> Vec<String> {
    let runs = RIGHT_TO_LEFT.find_iter(text).map(|run| run.as_str()).chain([""]);
    RIGHT_TO_LEFT.split(text).zip(runs).flat_map(|(between, run)| [between, run]).map(str::to_owned).collect()
}

/// The words for a key, with each `{name}` filled in. A key with no words takes those of `otherwise`.
fn translate(state: &State, key: &str, arguments: Kwargs) -> Result<String, Error> {
    let otherwise: Option<&str> = arguments.get("otherwise")?;
    let entry = WORDS.get(key).or_else(|| WORDS.get(otherwise?));
    let (english, russian) = entry.ok_or_else(|| Error::new(ErrorKind::UndefinedError, format!("no words: {key}")))?;
    let is_russian = state.lookup("lang").is_some_and(|lang| lang.as_str() == Some(Language::Ru.code()));
    let pieces = (if is_russian { russian } else { english }).split(['{', '}']).enumerate();
    pieces
        .map(|(index, piece)| match index % 2 {
            0 => Ok(piece.to_owned()),
            _ => Ok(arguments.get::<Option<Value>>(piece)?.map(|value| value.to_string()).unwrap_or_default()),
        })
        .collect()
}

/// A template function that writes a time in the configured zone, which it names.
pub fn clock(zone: TimeZone, language: Language) -> Value {
    Value::from_function(move |time: &str| -> Result<String, Error> {
        let time: Time = time.parse().map_err(|problem| Error::new(ErrorKind::InvalidOperation, problem))?;
        let local = time.timestamp().to_zoned_datetime(zone.clone());
        let format = if language == Language::Ru { "%d.%m.%Y, %H:%M:%S" } else { "%-d %b %Y, %H:%M:%S" };
        // Many zones have no abbreviation, only an offset such as `+05`.
        let name = local.strftime("%Z").to_string();
        Ok(format!("{} {}{name}", local.strftime(format), if name.starts_with(['+', '-']) { "UTC" } else { "" }))
    })
}

#[cfg(test)]
mod tests {
    use regex::Regex;

    use super::{FILES, WORDS};

    #[test]
    fn every_key_that_a_template_names_has_words() {
        let call = Regex::new(r#"\bt\("([a-z_.]+)"[,)]"#).unwrap();
        for (file, source) in FILES {
            for key in call.captures_iter(source) {
                assert!(WORDS.contains_key(&key[1]), "{file}: {}", &key[1]);
            }
        }
    }

    #[test]
    fn both_languages_take_the_same_values() {
        let names = |text: &str| -> std::collections::BTreeSet<String> {
            text.split(['{', '}']).skip(1).step_by(2).map(str::to_owned).collect()
        };
        for (key, (english, russian)) in WORDS.iter() {
            assert_eq!(names(english), names(russian), "{key}");
        }
    }
}
