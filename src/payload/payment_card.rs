//! Payment card numbers, which keep their first six and last four digits.

use std::sync::LazyLock;

use regex::Regex;

use super::mask::{DOT, replace};
use super::shapes::compile;

/// In one piece, or grouped as on a card.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"(?-u:\b)(?:[0-9]{13,19}|[0-9]{4}(?:[ \u{A0}-][0-9]{4}){3}|[0-9]{4}[ -][0-9]{6}[ -][0-9]{4,5})(?-u:\b)")
});

/// One long number in ten passes the card check by chance; these words before it say what it really is.
const OTHER_NUMBERS: &[&str] = &["заказ", "order", "трек", "track", "invoice", "накладн", "договор", "imei"];

/// For a value whose key says that it is a card.
pub(super) fn mask_all(text: &mut String) {
    let numbers = NUMBER.find_iter(text).map(|number| number.range()).collect();
    replace(text, numbers, cover_middle);
}

pub(super) fn mask_in_dialogue(text: &mut String) {
    let cards = NUMBER.find_iter(text).filter(|number| {
        number.as_str().starts_with(['2', '3', '4', '5', '6'])
            && passes_luhn(number.as_str())
            && !names_another_number(&text[..number.start()])
    });
    let cards = cards.map(|number| number.range()).collect();
    replace(text, cards, cover_middle);
}

fn names_another_number(before: &str) -> bool {
    let label = before.trim_end_matches([' ', ':', '#', '№']);
    let word = label.rsplit(|letter: char| !letter.is_alphabetic()).next().unwrap_or_default().to_lowercase();
    OTHER_NUMBERS.iter().any(|stem| word.starts_with(stem))
}

fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|digit| digit.to_digit(10));
    let weighted = digits.zip([1, 2].into_iter().cycle()).map(|(digit, weight)| digit * weight);
    weighted.map(|value| value / 10 + value % 10).sum::<u32>() % 10 == 0
}

fn cover_middle(number: &str) -> String {
    let middle = 7..=number.bytes().filter(u8::is_ascii_digit).count() - 4;
    let mut place = 0;
    let cover = |character: char| {
        place += usize::from(character.is_ascii_digit());
        if character.is_ascii_digit() && middle.contains(&place) { DOT } else { character }
    };
    number.chars().map(cover).collect()
}
