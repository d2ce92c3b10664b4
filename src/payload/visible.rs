//! Showing the characters that would otherwise hide or reorder text.

use std::borrow::Cow;

const NON_JOINER: char = '\u{200C}';
const JOINER: char = '\u{200D}';
const EMOJI_STYLE: char = '\u{FE0F}';
const KEYCAP: char = '\u{20E3}';

/// England, Scotland and Wales. Any other run of tag characters is hidden text.
const TAG_FLAGS: [&str; 3] = [
    "🏴\u{E0067}\u{E0062}\u{E0065}\u{E006E}\u{E0067}\u{E007F}",
    "🏴\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}",
    "🏴\u{E0067}\u{E0062}\u{E0077}\u{E006C}\u{E0073}\u{E007F}",
];

/// Writes control, bidirectional and zero-width characters as escapes such as `\u{202E}`.
/// Line feeds stay, and so do the joiners and selectors that an emoji or a script needs.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.contains(is_hidden) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 16);
    let (mut rest, mut previous) = (text.chars(), ' ');
    loop {
        if let Some(flag) = TAG_FLAGS.iter().find(|flag| rest.as_str().starts_with(**flag)) {
            shown.push_str(flag);
            rest = rest.as_str()[flag.len()..].chars();
            continue;
        }
        let Some(current) = rest.next() else { return Cow::Owned(shown) };
        let stays = !is_hidden(current) || belongs(previous, current, rest.clone().next().unwrap_or(' '));
        match current {
            _ if stays => shown.push(current),
            '\t' => shown.push_str("\\t"),
            '\r' => shown.push_str("\\r"),
            _ => shown.push_str(&format!("\\u{{{:04X}}}", u32::from(current))),
        }
        previous = if stays { current } else { ' ' };
    }
}

fn is_hidden(character: char) -> bool {
    matches!(character,
        '\0'..='\t' | '\u{B}'..='\u{1F}' | '\u{7F}'..='\u{9F}' | '\u{AD}' | '\u{34F}' | '\u{61C}'
        | '\u{115F}' | '\u{1160}' | '\u{17B4}' | '\u{17B5}' | '\u{180E}' | '\u{200B}'..='\u{200F}'
        | '\u{2028}'..='\u{202E}' | '\u{2060}'..='\u{206F}' | '\u{3164}' | '\u{FE00}'..='\u{FE0F}' | '\u{FEFF}'
        | '\u{FFA0}' | '\u{FFF0}'..='\u{FFFB}' | '\u{FFFE}' | '\u{FFFF}' | '\u{1BCA0}'..='\u{1BCA3}'
        | '\u{1D173}'..='\u{1D17A}' | '\u{E0000}'..='\u{E0FFF}')
}

/// Whether a hidden character is an ordinary part of the emoji or word around it.
fn belongs(previous: char, current: char, next: char) -> bool {
    match current {
        JOINER if is_pictograph(next) => is_pictograph(previous) || previous == EMOJI_STYLE,
        JOINER | NON_JOINER => is_spelled_with_joiners(previous),
        '\u{FE0E}' | EMOJI_STYLE => {
            is_pictograph(previous) || (matches!(previous, '0'..='9' | '#' | '*') && next == KEYCAP)
        }
        '\u{FE00}'..='\u{FE0D}' | '\u{E0100}'..='\u{E01EF}' => is_ideograph(previous),
        _ => false,
    }
}

fn is_pictograph(character: char) -> bool {
    matches!(character,
        '©' | '®' | '‼' | '⁉' | '™' | 'ℹ' | '\u{2190}'..='\u{2BFF}' | '〰' | '〽' | '㊗' | '㊙'
        | '\u{1F000}'..='\u{1FAFF}')
}

/// Arabic, Syriac, the scripts of India and Sri Lanka, Myanmar, Khmer and Mongolian.
fn is_spelled_with_joiners(character: char) -> bool {
    matches!(character, '\u{620}'..='\u{DFF}' | '\u{1000}'..='\u{109F}' | '\u{1780}'..='\u{18AF}')
}

fn is_ideograph(character: char) -> bool {
    matches!(character, '\u{3400}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}' | '\u{20000}'..='\u{3FFFF}')
}
