/// Removes `@name` from the start or the end of a message, with the comma or colon that sets it off.
pub(crate) fn strip<'a>(text: &'a str, name: &str) -> &'a str {
    let text = text.trim();
    let is_mention = |word: &str| word.strip_prefix('@').is_some_and(|word| word.eq_ignore_ascii_case(name));
    let (first, rest) = text.split_once(is_separator).unwrap_or((text, ""));
    if is_mention(first) {
        return rest.trim_start_matches(is_separator);
    }
    match text.rsplit_once(is_separator) {
        Some((rest, last)) if is_mention(last) => rest.trim_end_matches(is_separator),
        _ => text,
    }
}

pub(crate) fn is_separator(c: char) -> bool {
    c.is_whitespace() || c == ',' || c == ':'
}
