//! Hiding secrets without hiding what the approver must judge.

use std::ops::Range;

use super::keys::Holds;
use super::{Json, payment_card, shapes};

pub(super) const DOT: char = '•';
/// A shorter value would match ordinary words and numbers.
const SHORTEST_ECHO: usize = 6;
const MOST_ECHOES: usize = 64;

/// The built-in masks, adjusted by a policy's lists of keys.
#[derive(Debug, Clone, Copy, Default)]
pub struct Mask<'a> {
    /// More keys whose values are hidden.
    pub redact: &'a [String],
    /// Keys whose values are left exactly as they are.
    pub reveal: &'a [String],
}

/// The values that were masked for their keys, and that nothing but those keys shows to be secret.
#[derive(Default)]
pub struct Hidden(Vec<String>);

impl Hidden {
    /// Masks them where a text repeats them. Not for the payload, in which one field could then hide another.
    pub fn mask_in(&self, text: &mut String) {
        for secret in &self.0 {
            let echoes = text.match_indices(secret).map(|(at, _)| at..at + secret.len()).collect();
            replace(text, echoes, cover);
        }
    }

    fn cover(&mut self, secret: &str) -> String {
        if secret.len() >= SHORTEST_ECHO && self.0.len() < MOST_ECHOES {
            // The longest first, since one may hold another.
            self.0.insert(self.0.partition_point(|known| known.len() > secret.len()), secret.to_owned());
        }
        cover(secret)
    }
}

impl Mask<'_> {
    /// Masks single values under secret keys, and secrets inside every other string.
    pub fn json(&self, value: &mut Json) -> Hidden {
        let mut hidden = Hidden::default();
        self.value(value, Holds::Anything, &mut hidden);
        hidden
    }

    /// Masks well-known shapes of secrets inside a text.
    pub fn text(&self, text: &mut String) {
        shapes::mask_tokens(text);
        shapes::mask_assignments(text, self);
    }

    /// Also masks what people type into a chat: card numbers, and passwords in a sentence.
    pub fn dialogue(&self, text: &mut String) {
        self.text(text);
        shapes::mask_spoken(text);
        payment_card::mask_in_dialogue(text);
    }

    fn value(&self, value: &mut Json, holds: Holds, hidden: &mut Hidden) {
        match value {
            Json::Null | Json::Bool(_) => {}
            Json::String(text) => self.single(text, holds, hidden),
            Json::Number(_) if holds == Holds::Anything => {}
            Json::Number(digits) => {
                self.single(digits, holds, hidden);
                if digits.contains(DOT) {
                    *value = Json::String(std::mem::take(digits));
                }
            }
            Json::Array(items) => {
                // A list under a secret's name may well be a command and its arguments.
                let inherited = matches!(holds, Holds::PaymentCard | Holds::Redacted | Holds::Revealed);
                let holds = if inherited { holds } else { Holds::Anything };
                items.iter_mut().for_each(|item| self.value(item, holds, hidden));
                if holds != Holds::Revealed {
                    self.options(items);
                }
            }
            Json::Object(fields) => {
                let named = self.named_value(fields);
                for (index, (key, value)) in fields.iter_mut().enumerate() {
                    let is_card_number = holds == Holds::PaymentCard && key.eq_ignore_ascii_case("number");
                    match self.holds(key) {
                        Holds::Anything if is_card_number => self.value(value, Holds::PaymentCard, hidden),
                        Holds::Anything if key.eq_ignore_ascii_case("value") => self.value(value, named, hidden),
                        own => self.value(value, own, hidden),
                    }
                    if shapes::mask_tokens(key) {
                        // Two masked keys of one length would otherwise be duplicates.
                        key.push_str(&format!(" #{}", index + 1));
                    }
                }
            }
        }
    }

    /// Masks `["--password", "x"]` as it would be masked in one line.
    fn options(&self, items: &mut [Json]) {
        for index in 1..items.len() {
            if let [Json::String(option), Json::String(value)] = &mut items[index - 1..=index]
                && option.starts_with("--")
            {
                let mut line = format!("{option} {value}");
                shapes::mask_assignments(&mut line, self);
                if let Some(masked) = line.strip_prefix(option.as_str()).and_then(|rest| rest.strip_prefix(' ')) {
                    *value = masked.to_owned();
                }
            }
        }
    }

    /// What the `value` holds in a pair such as `{"name": "DB_PASSWORD", "value": "x"}`.
    fn named_value(&self, fields: &[(String, Json)]) -> Holds {
        let field = |name: &str| fields.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value);
        match (field("value"), field("name").or_else(|| field("key"))) {
            // Not a number, nor under a name of several words: those are goods and their prices.
            (Some(Json::String(_)), Some(Json::String(name))) if !name.contains(' ') => self.holds(name),
            _ => Holds::Anything,
        }
    }

    fn single(&self, text: &mut String, holds: Holds, hidden: &mut Hidden) {
        match holds {
            Holds::Revealed => {}
            _ if text.is_empty() => {}
            Holds::Redacted => *text = hidden.cover(text),
            _ if holds.hides(text) => {
                let mut command = text.split_off(shapes::command_start(text).unwrap_or(text.len()));
                self.text(&mut command);
                *text = hidden.cover(text) + &command;
            }
            Holds::PaymentCard => {
                payment_card::mask_all(text);
                self.text(text);
            }
            _ => self.text(text),
        }
    }
}

/// What stands in for a secret: dots, and how many characters it had.
pub(super) fn cover(secret: &str) -> String {
    format!("{DOT}{DOT}{DOT}({})", secret.chars().count())
}

/// Replaces parts of a text, given in order, in one pass. Tells whether there were any.
pub(super) fn replace(text: &mut String, parts: Vec<Range<usize>>, with: fn(&str) -> String) -> bool {
    if parts.is_empty() {
        return false;
    }
    let (mut masked, mut copied) = (String::with_capacity(text.len()), 0);
    for part in parts {
        masked.push_str(&text[copied..part.start]);
        copied = part.end;
        masked.push_str(&with(&text[part]));
    }
    masked.push_str(&text[copied..]);
    *text = masked;
    true
}
