//! Keeps a Hebrew or Arabic word from turning the numbers and words around it back to front.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// A phrase in a script that is written right to left, or one number in such a script's digits.
pub static RIGHT_TO_LEFT: LazyLock<Regex> = LazyLock::new(|| {
    let script = r"[\u0590-\u08FF\uFB1D-\uFDFF\uFE70-\uFEFC\u{10800}-\u{10FFF}\u{1E800}-\u{1EFFF}]";
    let word = format!(r"(?:[{script}--\d][\u200C\u200D]?)+");
    Regex::new(&format!(r"{word}(?: {word})*|[{script}&&\d]+")).expect("the pattern is valid")
});

/// Puts a left-to-right mark on both sides of each such piece. The first keeps the whole line from turning round.
///
/// Telegram drops embeddings and overrides, and a mark needs less of an app than an isolate does.
pub fn keep_order(text: &str) -> Cow<'_, str> {
    RIGHT_TO_LEFT.replace_all(text, "\u{200E}$0\u{200E}")
}
