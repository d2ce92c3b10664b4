//! Secrets inside a text, found by their shape. A match ends where a command could begin.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::{Captures, Match, Regex};

use super::keys::{Holds, looks_random};
use super::mask::{DOT, Mask, cover, replace};

/// A value in quotes, where it is one word or plain words; else up to the first character special to a shell.
macro_rules! value {
    () => {
        r#"(?:\\?"([^\s"`\\]+|[[:alnum:]]+(?: [[:alnum:]]+)+)\\?"|'([^\s'`]+|[[:alnum:]]+(?: [[:alnum:]]+)+)'|["']?([^\s"'`;|&<>(){}\[\],\\=-][^\s"'`;|&<>(){},\\]*))"#
    };
}

/// Each shape is searched for alone: joined, one that fails late would be rescanned for every match of another.
struct Shape {
    /// Every match holds one of these, so most texts are never searched and most patterns never compiled.
    hints: &'static [&'static str],
    /// The secret is the last group that took part in the match.
    pattern: &'static str,
    is_secret: fn(&str) -> bool,
    compiled: OnceLock<Regex>,
}

const fn shape(hints: &'static [&'static str], pattern: &'static str, is_secret: fn(&str) -> bool) -> Shape {
    Shape { hints, pattern, is_secret, compiled: OnceLock::new() }
}

static TOKENS: [Shape; 11] = [
    // A private key: only its lines of Base64, whatever else stands before the end marker.
    shape(
        &["PRIVATE KEY"],
        r"(?x-u) PRIVATE\ KEY(?:\ BLOCK)?----- (?:\s|\\[nr]|(?:Proc-Type|DEK-Info|Version):\ [\w,.-]+)*
          ( (?:[[:alnum:]+/=]{20,}(?:\s|\\[nr])*)* (?:[a-z0-9+/]*[A-Z=][[:alnum:]+/=]*)? )",
        |body| body.len() >= 8,
    ),
    shape(&["eyJ"], r"(?-u)(eyJ[\w-]{6,}\.[\w-]{2,}(?:\.[\w-]*){1,3})", |_| true),
    shape(
        &["-", "_", "AKIA", "ASIA", "AIza", "AQVN", "vk1.", "ya29.", "SG.", "t1.", "hvs."],
        r"(?x-u) (?:\b|_|\\[nt]|%3D|%20) (
            (?: sk- | [sr]k_(?:live|test)_ | whsec_ | gh[pousr]_ | github_pat_ | glpat- | xox[abeprs]- | xapp-
              | pypi- | dop_v1_ | shpat_ | gsk_ | y[0-3]_ | AIza | AQVN ) [\w-]{12,}
          | (?: npm_ | hf_ ) [[:alnum:]]{30,}
          | (?: vk1\.a | ya29 | SG | t1 | hvs ) \. [\w-]{20,} (?:\.[\w-]{20,})*
          | (?: AKIA | ASIA ) [A-Z0-9]{16} \b )",
        looks_random,
    ),
    // A Telegram bot's token, which is not a number followed by a UUID or a hash.
    shape(&[":"], r"(?-u)[0-9]{5}:([\w-]{30,})", |token| {
        let is_hex = token.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        token.starts_with("AA") || (!is_hex && token.contains(char::is_uppercase) && looks_random(token))
    }),
    shape(
        &["uthorization", "UTHORIZATION", "ookie:"],
        r#"(?xi) authorization \\?["']? \ *[:=]\ * \\?["']? (?:bearer|basic|token|oauth|api-?key|bot) \ +
                 ([[:alnum:]_][[:alnum:]_.~+/=:-]*)
               | cookie:\ * ([[:word:].-]+=[^\s;"'`$|&<>]* (?:;\ [[:word:].-]+=[^\s;"'`$|&<>]*)*)"#,
        |_| true,
    ),
    shape(&["earer ", "EARER ", "OAuth "], r"(?i-u)\b(?:bearer|oauth) +(\w[\w.~+/=-]{7,})", looks_random),
    // In `host:443?to=a@b` the colon starts a port, not a password.
    shape(&["://"], r#"://[^\s/:"'`]*:([^\s/"'`]+)@"#, |password| {
        let after_port = password.trim_start_matches(|digit: char| digit.is_ascii_digit());
        after_port == password || !after_port.starts_with(['?', '#', ';', '&', '|', ',', '\\'])
    }),
    shape(
        &["hooks"],
        r"(?-u)(?:hooks\.slack\.com/services/\w+/\w+|discord(?:app)?\.com/api/webhooks/\d+)/([\w-]{16,})",
        |_| true,
    ),
    shape(&["curl "], concat!(r#"curl (?:[^\n;|&]*? )??(?:-u ?|--user[ =])["']?[[:word:].@-]*:"#, value!()), |_| true),
    shape(&["mysql"], concat!(r"mysql[^\n;|&]*? -p", value!()), |_| true),
    shape(&["sshpass"], concat!("sshpass -p ?", value!()), |_| true),
];

/// `пароль qwerty1`, `my password is hunter2`, `cvv 123`.
static SPOKEN: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"(?i)(?:пароль|password)(?: is | [-—] | )([[:alpha:]]*[0-9_!@#%*][[:graph:]]*)",
        r"|(?:пароль|password): *([[:graph:]]+)",
        r"|(?:cv[vc]2?|(?-u:\b)pin|пин)(?:[ -](?:код|code))?(?: is)?[ :—-]*([0-9]{3,6})(?-u:\b)",
    ))
});

/// `password=…`, `"api_key": "…"`, `--token …`. The name's last word is matched here; [`Mask::holds`] judges all of it.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"(?:(?i-u:pass(?:word|wd|phrase)?|pwd|secret|token|key|authorization|cv[vc])|(?i:пароль|токен))",
        r#"(\\?["']? *(?:=>|[:=]) *| )"#,
    ))
});
static ASSIGNED_VALUE: LazyLock<Regex> = LazyLock::new(|| compile(concat!("^", value!())));

/// A closed list, so that a password which merely holds a `;` is still hidden whole.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"(?xi-u) \$\([a-z/.]+[\s)] | (?:[;|&`\n]|\$\()+ \s* (?:/[a-z/]+/)?
           (?: rm|mv|cp|dd|sh|bash|zsh|sudo|curl|wget|nc|ssh|scp|chmod|chown|kill|mkfs|eval|exec|reboot|shutdown
             | python3?|perl|git|docker|kubectl|drop|delete|truncate|update|insert|grant ) (?:[\s;`)]|\$\{?IFS|$)"#,
    )
});

/// Shorter texts, which most keys and values are, need no search.
const SHORTEST_TOKEN: usize = 10;
const SHORTEST_ASSIGNMENT: usize = 6;
const LONGEST_NAME: usize = 64;

pub(super) fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the built-in patterns are valid")
}

/// Tells whether anything was masked.
pub(super) fn mask_tokens(text: &mut String) -> bool {
    let mut masked = false;
    for shape in &TOKENS {
        if text.len() >= SHORTEST_TOKEN && shape.hints.iter().any(|hint| text.contains(hint)) {
            masked |= mask_matches(text, shape.compiled.get_or_init(|| compile(shape.pattern)), shape.is_secret);
        }
    }
    masked
}

pub(super) fn mask_spoken(text: &mut String) {
    mask_matches(text, &SPOKEN, |_| true);
}

fn mask_matches(text: &mut String, pattern: &Regex, is_secret: fn(&str) -> bool) -> bool {
    // Asking for groups allocates, and nearly every text has no match.
    if !pattern.is_match(text) {
        return false;
    }
    let found = pattern.captures_iter(text).filter_map(|groups| last_group(&groups));
    let secrets = found.filter(|found| is_secret(found.as_str())).filter_map(|found| to_hide(text, found.range()));
    let secrets = secrets.collect();
    replace(text, secrets, cover)
}

pub(super) fn mask_assignments(text: &mut String, mask: &Mask) {
    if text.len() < SHORTEST_ASSIGNMENT || !(text.contains([':', '=']) || text.contains("--")) {
        return;
    }
    let (mut secrets, mut at) = (Vec::new(), 0);
    while let Some(sign) = ASSIGNMENT.captures_at(text, at).and_then(|groups| groups.get(1)) {
        at = sign.end();
        let (before, name) = split_name(&text[..sign.start()]);
        let holds = match mask.holds(name) {
            Holds::Anything | Holds::Revealed => continue,
            _ if sign.as_str() == " " && !name.starts_with("--") => continue,
            Holds::Authorization => Holds::Token,
            holds => holds,
        };
        let Some(value) = ASSIGNED_VALUE.captures(&text[at..]).and_then(|groups| last_group(&groups)) else { continue };
        // "Reset the password: anna" is a sentence, while a line that starts with the name is a setting.
        let is_prose = sign.as_str() == ": "
            && value.start() == 0
            && value.as_str().trim_end_matches('.').chars().all(char::is_alphabetic)
            && before.trim_end_matches(' ').ends_with(char::is_alphabetic);
        if !is_prose && holds.hides(value.as_str()) {
            secrets.extend(to_hide(text, at + value.start()..at + value.end()));
        }
        at += value.end();
    }
    replace(text, secrets, cover);
}

/// Splits off the name that a text ends in.
fn split_name(text: &str) -> (&str, &str) {
    let name = text.chars().rev().take(LONGEST_NAME).take_while(|last| last.is_alphanumeric() || "_-".contains(*last));
    text.split_at(text.len() - name.map(char::len_utf8).sum::<usize>())
}

fn last_group<'a>(groups: &Captures<'a>) -> Option<Match<'a>> {
    groups.iter().skip(1).flatten().last()
}

/// The part of a match to hide: not a variable, an earlier mask, a command inside it or the space after it.
fn to_hide(text: &str, found: Range<usize>) -> Option<Range<usize>> {
    let value = &text[found.clone()];
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '(']) || name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
    });
    let mut secret = value[..command_start(value).unwrap_or(value.len())].trim_end().trim_end_matches("\\n");
    if text[found.start + secret.len()..].starts_with(['(', '{']) {
        secret = secret.trim_end_matches('$');
    }
    (!is_variable && !secret.is_empty() && !secret.contains(DOT)).then(|| found.start..found.start + secret.len())
}

/// Where a command begins inside a value that would otherwise be hidden whole.
pub(super) fn command_start(value: &str) -> Option<usize> {
    value.contains([';', '|', '&', '`', '\n', '$']).then(|| COMMAND.find(value)).flatten().map(|found| found.start())
}
