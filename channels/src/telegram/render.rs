//! Text goes out with explicit entities and no parse mode, so nothing in it is read as markup.

use teloxide::types::{InlineKeyboardButton, InlineKeyboardMarkup, LinkPreviewOptions, MessageEntity};

use crate::text::{escape, utf16_len};
use crate::{Button, Error, Span, Text, keep_order};

const MAX_CODE_POINTS: usize = 4096;
/// Telegram ignores further entities, which would leave the text under them tappable.
const MAX_ENTITIES: usize = 100;
/// Telegram removes these without a trace.
const DROPPED: [char; 5] = ['\u{30a}', '\u{333}', '\u{33f}', '\u{2028}', '\u{2029}'];

/// Building a preview would make Telegram fetch the URL.
pub(super) const NO_PREVIEW: LinkPreviewOptions = LinkPreviewOptions {
    is_disabled: true,
    url: None,
    prefer_small_media: false,
    prefer_large_media: false,
    show_above_text: false,
};

pub(super) struct Rendered {
    pub text: String,
    pub entities: Vec<MessageEntity>,
}

pub(super) fn text(source: &Text) -> Result<Rendered, Error> {
    let (mut text, mut entities, mut offset) = (String::new(), Vec::new(), 0);
    for (index, line) in source.0.iter().enumerate() {
        if index > 0 {
            text.push('\n');
            offset += 1;
        }
        for span in line {
            let words = escape(&keep_order(span.as_str()), &DROPPED);
            let length = utf16_len(&words);
            match span {
                _ if words.trim().is_empty() => {}
                Span::Plain(_) => {}
                Span::Bold(_) => entities.push(MessageEntity::bold(offset, length)),
                // Only inside code does Telegram leave links, mentions and commands alone.
                Span::Literal(_) | Span::Trusted(_) => entities.push(MessageEntity::code(offset, length)),
            }
            text.push_str(&words);
            offset += length;
        }
    }
    if text.chars().count() > MAX_CODE_POINTS || entities.len() > MAX_ENTITIES {
        return Err(Error::too_long());
    }
    Ok(Rendered { text, entities })
}

pub(super) fn keyboard(rows: &[Vec<Button>]) -> Option<InlineKeyboardMarkup> {
    let button = |button: &Button| InlineKeyboardButton::callback(&button.label, &button.data);
    (!rows.is_empty()).then(|| InlineKeyboardMarkup::new(rows.iter().map(|row| row.iter().map(button))))
}
