//! Hiding secrets without hiding what the approver must judge.

use std::ops::Range;

use super::keys::Holds;
use super::{Json, payment_card, shapes};

pub(super) const DOT: char = '•';

/// The built-in masks, adjusted by a policy's lists of keys.
#[derive(Debug, Clone, Copy, Default)]
pub struct Mask<'a> {
    /// More keys whose values are hidden.
    pub redact: &'a [String],
    /// Keys whose values are left exactly as they are.
    pub reveal: &'a [String],
}

impl Mask<'_> {
    /// Masks single values under secret keys, and secrets inside every other string.
    pub fn json(&self, value: &mut Json) {
        self.value(value, Holds::Anything);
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

    fn value(&self, value: &mut Json, holds: Holds) {
        match value {
            Json::Null | Json::Bool(_) => {}
            Json::String(text) => self.single(text, holds),
            Json::Number(_) if holds == Holds::Anything => {}
            Json::Number(digits) => {
                self.single(digits, holds);
                if digits.contains(DOT) {
                    *value = Json::String(std::mem::take(digits));
                }
            }
            Json::Array(items) => {
                // A list under a secret's name may well be a command and its arguments.
                let inherited = matches!(holds, Holds::PaymentCard | Holds::Redacted | Holds::Revealed);
                items.iter_mut().for_each(|item| self.value(item, if inherited { holds } else { Holds::Anything }));
            }
            Json::Object(fields) => {
                for (index, (key, value)) in fields.iter_mut().enumerate() {
                    let is_card_number = holds == Holds::PaymentCard && key.eq_ignore_ascii_case("number");
                    match self.holds(key) {
                        Holds::Anything if is_card_number => self.value(value, Holds::PaymentCard),
                        own => self.value(value, own),
                    }
                    if shapes::mask_tokens(key) {
                        // Two masked keys of one length would otherwise be duplicates.
                        key.push_str(&format!(" #{}", index + 1));
                    }
                }
            }
        }
    }

    fn single(&self, text: &mut String, holds: Holds) {
        match holds {
            Holds::Revealed => {}
            _ if text.is_empty() => {}
            Holds::Redacted => *text = cover(text),
            _ if holds.hides(text) => {
                let mut command = text.split_off(shapes::command_start(text).unwrap_or(text.len()));
                self.text(&mut command);
                *text = cover(text) + &command;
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
