//! VK has no code spans and no escapes, so whatever it would act on gets a visible mark inside.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Match, Regex};

use crate::{RIGHT_TO_LEFT, Span};

/// Not a space, which would turn `rm *log` into another command.
const MARK: char = '·';
/// File name endings that are not top-level domains.
const FILE_ENDINGS: [&str; 24] = [
    "bak", "conf", "csv", "db", "doc", "docx", "env", "gz", "html", "jpg", "js", "json", "lock", "log", "pdf", "png",
    "sql", "tar", "toml", "txt", "xlsx", "xml", "yaml", "yml",
];

/// What VK shows as something else, or alerts people with.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x)
          \[ [^\s\[\]|]+ \|          # a link with a label
        | @ \w | \* [\p{L}_]         # a mention
        | & \# | & [[:alnum:]]+ ;    # an HTML entity
        | (?i: < /? br \b)           # a line break
        ",
    )
});
/// What VK shows as it is, but lets people tap.
static LINK: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x)
          \# [\d_]* \p{L}            # a hashtag
        | ://                        # a scheme
        | \. \p{L}{2} \w*            # the end of a domain name
        ",
    )
});
static IP_ADDRESS: LazyLock<Regex> = LazyLock::new(|| regex(r"(?:[0-9]{1,3}\.){3}([0-9]{1,3})"));
static EMAIL: LazyLock<Regex> = LazyLock::new(|| regex(r"[\w.+-]*[[:alnum:]]@[\w-]+(?:\.[\w-]+)+"));

/// Where a pattern stands, and where a mark disarms it.
type Hazard = (Range<usize>, usize);

/// Looks at the whole line, since a pattern can start in one span and end in the next.
pub(super) fn line(spans: &[Span]) -> String {
    let (mut text, mut span_at) = (String::new(), Vec::new());
    for span in spans {
        text.push_str(span.as_str());
        span_at.resize(text.len(), span);
    }
    let touches = |(pattern, _): &Hazard, kind: fn(&Span) -> bool| span_at[pattern.clone()].iter().copied().any(kind);
    let in_email = emails(&text);
    let markup = overlapping(&MARKUP, &text).filter(|found| !in_email[found.start()]).map(after_first);
    let markup = markup.filter(|hazard| touches(hazard, |span| matches!(span, Span::Literal(_) | Span::Trusted(_))));
    let links = links(&text, &in_email).filter(|hazard| touches(hazard, |span| matches!(span, Span::Literal(_))));
    let marks: BTreeSet<usize> = markup.chain(links).map(|(_, mark_at)| mark_at).collect();
    text.char_indices().flat_map(|(at, c)| marks.contains(&at).then_some(MARK).into_iter().chain([c])).collect()
}

fn links(text: &str, in_email: &[bool]) -> impl Iterator<Item = Hazard> {
    let by_name = overlapping(&LINK, text)
        .filter(|found| !in_email[found.start()])
        .filter(|found| found.as_str().strip_prefix('.').is_none_or(|end| is_domain(&text[..found.start()], end)));
    let by_number =
        IP_ADDRESS.captures_iter(text).filter_map(|found| Some((found.get(0)?.range(), found.get(1)?.start())));
    by_name.map(after_first).chain(by_number)
}

/// For each byte, whether it is in an e-mail address, which is left alone.
fn emails(text: &str) -> Vec<bool> {
    let mut in_email = vec![false; text.len()];
    for email in EMAIL.find_iter(text) {
        // With a port or a path it is a URL that has a user name, and direction marks would cut a domain out of it.
        let is_inert = !continues_as_url(&text[email.end()..]) && !RIGHT_TO_LEFT.is_match(email.as_str());
        in_email[email.range()].fill(is_inert);
    }
    in_email
}

/// A match starts with an ASCII character, so the next may start one byte later.
fn overlapping<'a>(pattern: &Regex, text: &'a str) -> impl Iterator<Item = Match<'a>> {
    std::iter::successors(pattern.find(text), move |last| pattern.find_at(text, last.start() + 1))
}

fn after_first(found: Match) -> Hazard {
    (found.range(), found.start() + 1)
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
