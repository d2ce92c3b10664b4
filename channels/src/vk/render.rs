//! VK has no code spans and no escapes, so whatever it would turn into a link gets a visible mark inside.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use crate::text::utf16_len;
use crate::{Button, Error, Span, Text, Tone, payload};

const MAX_UTF16_UNITS: usize = 4096;
/// Not a space, which would turn `rm *log` into another command.
const MARK: char = '·';
/// File name endings that are not top-level domains.
const FILE_ENDINGS: [&str; 24] = [
    "bak", "conf", "csv", "db", "doc", "docx", "env", "gz", "html", "jpg", "js", "json", "lock", "log", "pdf", "png",
    "sql", "tar", "toml", "txt", "xlsx", "xml", "yaml", "yml",
];

/// The mark goes after the first character of a match, which is always ASCII.
static TRIGGER: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x)
          \[ [^\s\[\]|]+ \|          # a link with a label
        | @ \w | \* [\p{L}_]         # a mention
        | \# [\d_]* \p{L}            # a hashtag
        | & \# | & [[:alnum:]]+ ;    # an HTML entity
        | (?i: < /? br \b)           # a line break
        | ://                        # a scheme
        | \. \p{L}{2} \w*            # the end of a domain name
        ",
    )
});
static IP_ADDRESS: LazyLock<Regex> = LazyLock::new(|| regex(r"(?:[0-9]{1,3}\.){3}([0-9]{1,3})"));
static EMAIL: LazyLock<Regex> = LazyLock::new(|| regex(r"[\w.+-]*[[:alnum:]]@[\w-]+(?:\.[\w-]+)+"));

pub(super) fn text(source: &Text) -> Result<String, Error> {
    let text = source.0.iter().map(|spans| line(spans)).collect::<Vec<_>>().join("\n");
    if utf16_len(&text) > MAX_UTF16_UNITS {
        return Err(Error::too_long());
    }
    Ok(text)
}

pub(super) fn keyboard(rows: &[Vec<Button>]) -> String {
    let button = |button: &Button| {
        let payload = payload::wrap(&button.data).to_string();
        let mut shown = json!({ "action": { "type": "callback", "label": button.label, "payload": payload } });
        match button.tone {
            Tone::Positive => shown["color"] = "positive".into(),
            Tone::Negative => shown["color"] = "negative".into(),
            // VK's sources disagree on this colour's name, and it is the default.
            Tone::Neutral => {}
        }
        shown
    };
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(button).collect()).collect();
    json!({ "inline": true, "buttons": rows }).to_string()
}

/// Looks at the whole line, since a pattern can start in one span and end in the next.
fn line(spans: &[Span]) -> String {
    let (mut text, mut is_literal) = (String::new(), Vec::new());
    for span in spans {
        text.push_str(span.as_str());
        is_literal.resize(text.len(), matches!(span, Span::Literal(_)));
    }
    let marks: BTreeSet<usize> = (hazards(&text).into_iter())
        .filter(|(pattern, _)| is_literal[pattern.clone()].contains(&true))
        .map(|(_, mark_at)| mark_at)
        .collect();
    text.char_indices().flat_map(|(at, c)| marks.contains(&at).then_some(MARK).into_iter().chain([c])).collect()
}

/// Each pattern that VK would act on, and where a mark disarms it.
fn hazards(text: &str) -> Vec<(Range<usize>, usize)> {
    let mut in_email = vec![false; text.len()];
    // With a port or a path after it, an address is a URL that has a user name.
    for email in EMAIL.find_iter(text).filter(|email| !continues_as_url(&text[email.end()..])) {
        in_email[email.range()].fill(true);
    }
    let triggers = std::iter::successors(TRIGGER.find(text), |last| TRIGGER.find_at(text, last.start() + 1))
        .filter(|found| !in_email[found.start()])
        .filter(|found| found.as_str().strip_prefix('.').is_none_or(|end| is_domain(&text[..found.start()], end)))
        .map(|found| (found.range(), found.start() + 1));
    let addresses =
        IP_ADDRESS.captures_iter(text).filter_map(|found| Some((found.get(0)?.range(), found.get(1)?.start())));
    triggers.chain(addresses).collect()
}

fn continues_as_url(rest: &str) -> bool {
    rest.strip_prefix(['/', ':', '?', '#']).is_some_and(|rest| rest.starts_with(|c: char| !c.is_whitespace()))
}

fn is_domain(before_dot: &str, ending: &str) -> bool {
    let has_name = before_dot.ends_with(|c: char| c.is_alphanumeric() || "-_".contains(c) || !c.is_ascii());
    has_name && !FILE_ENDINGS.contains(&ending)
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}
