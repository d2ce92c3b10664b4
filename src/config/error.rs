use std::fmt;

/// What is wrong with a config file, and where. It never holds a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct ConfigError {
    pub file: String,
    pub line: Option<u64>,
    /// Names the key and the fix.
    pub message: String,
}

pub(super) type Result<T> = std::result::Result<T, ConfigError>;

impl ConfigError {
    pub(super) fn new(file: impl fmt::Display, line: Option<u64>, message: impl Into<String>) -> Self {
        Self { file: file.to_string(), line, message: message.into() }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

/// A word that the user typed, unless it could be a secret pasted in the wrong place.
pub(super) fn shown(word: &str) -> &str {
    let mixed = word.contains(|c: char| c.is_ascii_digit()) && word.contains(char::is_lowercase);
    if mixed && word.len() >= 20 { "(not shown: it looks like a secret)" } else { word }
}

/// The known word that was probably meant.
pub(super) fn nearest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = known.iter().map(|known| (strsim::jaro_winkler(&word, &known.to_lowercase()), *known));
    scored.filter(|(score, _)| *score > 0.85).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, known)| known)
}
