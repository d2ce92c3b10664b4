/// A message as lines of spans, so that each adapter can apply its own markup and escapes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Text(pub Vec<Line>);

pub type Line = Vec<Span>;

/// A piece of one line. It holds no line break and no control character.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Span {
    /// Our own words. A URL here may become a link.
    Plain(String),
    /// Our own words, stressed where the service can.
    Bold(String),
    /// Someone else's words: shown as they are, never as a link, mention, command or markup.
    Literal(String),
    /// Words that no caller can choose, such as a rule from the config: like a literal, but a link in them is harmless.
    Trusted(String),
}

impl Span {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Plain(text) | Self::Bold(text) | Self::Literal(text) | Self::Trusted(text) => text,
        }
    }

    /// A span of the same kind.
    pub fn with_words(&self, words: String) -> Self {
        match self {
            Self::Plain(_) => Self::Plain(words),
            Self::Bold(_) => Self::Bold(words),
            Self::Literal(_) => Self::Literal(words),
            Self::Trusted(_) => Self::Trusted(words),
        }
    }
}

impl std::fmt::Display for Text {
    /// The bare words, with no markup and no escapes.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (index, line) in self.0.iter().enumerate() {
            if index > 0 {
                f.write_str("\n")?;
            }
            line.iter().try_for_each(|span| f.write_str(span.as_str()))?;
        }
        Ok(())
    }
}

/// The unit in which the services measure offsets, and most of them length.
pub(crate) fn utf16_len(text: &str) -> usize {
    text.encode_utf16().count()
}

/// Shows the characters that a service would swallow or obey as `\u{…}`.
pub(crate) fn escape(text: &str, unsafe_chars: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if unsafe_chars.contains(&c) {
            escaped.extend(c.escape_unicode());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Cuts to `limit` UTF-16 units, ending in an ellipsis if anything was dropped.
pub(crate) fn shorten(text: &str, limit: usize) -> String {
    if utf16_len(text) <= limit {
        return text.to_owned();
    }
    let mut used = 0;
    let kept = text.chars().take_while(|c| {
        used += c.len_utf16();
        used < limit
    });
    kept.chain(['…']).collect()
}
