use std::path::Path;

use super::error::{ConfigError, Result};

/// Reads a file in UTF-8, or in UTF-16 with a byte order mark, whatever its line endings.
pub(super) fn read(path: &Path) -> Result<String> {
    let fault = |line, message| ConfigError::new(path.display(), line, message);
    let bytes = std::fs::read(path).map_err(|cause| fault(None, format!("cannot be read: {cause}")))?;
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    // A line that a shell appended would be read as two letters to a character.
    if encoding != encoding_rs::UTF_8 && matches!(bytes[..], [.., 1..=u8::MAX, b'\n']) {
        return Err(fault(None, "begins in UTF-16 and ends in another encoding; save the file as UTF-8".into()));
    }
    match text.find(|c| c == '\0' || malformed && c == char::REPLACEMENT_CHARACTER) {
        Some(at) => Err(fault(Some(line_at(&text, at)), "this is not UTF-8 text; save the file as UTF-8".into())),
        None => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
    }
}

/// The likely cause of a syntax error in text that was pasted from a web page.
pub(super) fn no_break_hint(text: &str) -> String {
    let line = text.find('\u{a0}').map(|at| line_at(text, at));
    line.map(|line| format!("; its line {line} holds a no-break space, so retype the spaces there")).unwrap_or_default()
}

pub(super) fn line_at(text: &str, offset: usize) -> u64 {
    text[..offset].matches('\n').count() as u64 + 1
}
