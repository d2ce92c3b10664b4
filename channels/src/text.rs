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
}

impl Span {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Plain(text) | Self::Bold(text) | Self::Literal(text) => text,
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
