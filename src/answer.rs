//! What a typed message means. The whole of it must be an answer, so «да, но только 50» decides nothing.

#[rustfmt::skip]
const YES: &[&str] = &[
    "да", "одобряю", "одобрить", "одобрено", "подтверждаю", "подтвердить", "согласовано", "согласовываю", "разрешаю",
    "yes", "approve", "approved", "confirm", "confirmed",
];
#[rustfmt::skip]
const NO: &[&str] = &[
    "нет", "отклоняю", "отклонить", "отклонено", "отказать", "отказываю", "запрещаю",
    "no", "reject", "rejected", "deny", "denied", "decline",
];
/// Meant as an answer, but too loose to act on. `lf` and `ytn` are «да» and «нет» in the wrong keyboard layout.
#[rustfmt::skip]
const LOOSE: &[&str] = &[
    "ок", "окей", "ага", "угу", "ладно", "хорошо", "давай", "конечно", "согласен", "согласна", "неа", "отмена",
    "стоп", "стой", "стойте", "подожди", "подождите", "погоди", "погодите", "отмени", "отмените", "нельзя",
    "stop", "wait", "cancel",
    "ok", "okay", "yep", "yeah", "sure", "nope", "lgtm", "y", "n", "lf", "ytn", "da", "net",
];
const LOOSE_SIGNS: &[char] = &['+', '-', '👍', '👎', '👌', '✅', '❌'];
/// A comment that holds one of these takes the approval back or sets a condition on it.
#[rustfmt::skip]
const RESERVATIONS: &[&str] = &[
    "но", "если", "только", "кроме", "условии", "but", "if", "only", "unless", "except", "provided",
];
/// So does one that opens with one of these, as in «не больше 50».
const OPENING_RESERVATIONS: &[&str] = &["не", "после", "когда", "not", "after", "when", "once"];

/// What may stand around the words of an answer without changing it.
const MARKS: &str = ",.!)«»\"“”#№-—–\u{FE0F}";
const YES_MARKS: &str = "👍👌✅🏻🏼🏽🏾🏿";
const NO_MARKS: &str = "👎❌(🏻🏼🏽🏾🏿";
const BEFORE_REASON: &[char] = &[',', '.', '!', ':', ';', '—', '–', '-', '\n'];
const SHORTEST_CODE: usize = 4;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    Vote {
        approved: bool,
        code: Option<String>,
        comment: Option<String>,
    },
    /// Looks like an answer and decides nothing.
    Unclear,
    /// `/start` or «Начать».
    Start,
    /// `/pending` or «список».
    Pending,
    Other,
}

/// Reads a message from which a mention of the bot has been stripped.
pub fn parse(text: &str) -> Answer {
    let text = text.trim();
    command(text).or_else(|| approval(text)).or_else(|| denial(text)).unwrap_or_else(|| undecided(text))
}

fn command(text: &str) -> Option<Answer> {
    // Telegram adds the bot's name to a command in a group, and a link's parameter to `/start`.
    let name = if text.starts_with('/') { text.split(['@', ' ']).next()? } else { text.trim_end_matches(['.', '!']) };
    match name.to_lowercase().as_str() {
        "/start" | "start" | "начать" => Some(Answer::Start),
        "/pending" | "pending" | "список" => Some(Answer::Pending),
        _ => None,
    }
}

fn approval(text: &str) -> Option<Answer> {
    if let Some(code) = bare_answer(text, YES, YES_MARKS) {
        return Some(vote(true, code, None));
    }
    let (answer, comment) = text.split_once(':')?;
    let code = bare_answer(answer, YES, YES_MARKS)?;
    let opening = tokens(comment).find(|token| token.starts_with(char::is_alphabetic))?;
    let hedges = is_in(opening, OPENING_RESERVATIONS)
        || tokens(comment).any(|token| is_in(token, RESERVATIONS))
        || comment.ends_with('?')
        || bare_answer(comment, NO, NO_MARKS).is_some();
    (!hedges).then(|| vote(true, code, Some(comment)))
}

fn denial(text: &str) -> Option<Answer> {
    if let Some(code) = bare_answer(text, NO, NO_MARKS) {
        return Some(vote(false, code, None));
    }
    let no_word = tokens(text).find(|token| is_in(token, NO))?;
    let mut end = end_of(no_word, text);
    let next = tokens(&text[end..]).find(|token| !matches!(*token, " " | "\u{A0}" | "#" | "№"));
    let closing_code = next.filter(|token| is_code(token));
    end = closing_code.map_or(end, |code| end_of(code, text));

    let (answer, rest) = text.split_at(end);
    let code = bare_answer(answer, NO, NO_MARKS)?;
    let comment = rest.trim_start_matches(|mark: char| mark.is_whitespace() || BEFORE_REASON.contains(&mark));
    let gap = &rest[..rest.len() - comment.len()];
    // A hyphen alone joins words, as in "no-one".
    let set_apart = (gap.contains(BEFORE_REASON) && gap != "-") || (closing_code.is_some() && !gap.is_empty());
    let says_something =
        comment.contains(char::is_alphabetic) || (code.is_none() && comment.contains(char::is_numeric));
    let contradicts = bare_answer(comment, YES, YES_MARKS).is_some();
    (set_apart && says_something && !contradicts).then(|| vote(false, code, Some(comment)))
}

/// If the text is nothing but these words, harmless marks and at most one code: that code.
fn bare_answer<'a>(text: &'a str, words: &[&str], own_marks: &str) -> Option<Option<&'a str>> {
    let (mut answered, mut code) = (false, None);
    for token in tokens(text) {
        if is_in(token, words) {
            answered = true;
        } else if is_code(token) && code.is_none() {
            code = Some(token);
        } else if !(token.trim().is_empty() || token == ":" || MARKS.contains(token) || own_marks.contains(token)) {
            return None;
        }
    }
    // Trailing off is doubt.
    (answered && !text.contains("..")).then_some(code)
}

/// The runs of digits that could be a request's code.
pub fn codes(text: &str) -> impl Iterator<Item = &str> {
    tokens(text).filter(|token| is_code(token))
}

fn undecided(text: &str) -> Answer {
    let has_answer_word = tokens(text).any(|token| [YES, NO, LOOSE].iter().any(|words| is_in(token, words)));
    let is_sign_or_code =
        !text.contains(char::is_alphabetic) && (text.starts_with(LOOSE_SIGNS) || codes(text).next().is_some());
    if has_answer_word || is_sign_or_code { Answer::Unclear } else { Answer::Other }
}

fn vote(approved: bool, code: Option<&str>, comment: Option<&str>) -> Answer {
    Answer::Vote { approved, code: code.map(str::to_owned), comment: comment.map(|text| text.trim().to_owned()) }
}

/// Runs of letters, runs of digits, and every other character alone.
fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let length = match rest.chars().next()? {
            first if first.is_alphabetic() => rest.find(|next: char| !next.is_alphabetic()),
            first if first.is_ascii_digit() => rest.find(|next: char| !next.is_ascii_digit()),
            first => Some(first.len_utf8()),
        };
        let token;
        (token, rest) = rest.split_at(length.unwrap_or(rest.len()));
        Some(token)
    })
}

/// Where a token that was cut from `text` ends in it.
fn end_of(token: &str, text: &str) -> usize {
    token.as_ptr().addr() - text.as_ptr().addr() + token.len()
}

fn is_in(token: &str, words: &[&str]) -> bool {
    words.iter().any(|word| token.chars().flat_map(char::to_lowercase).eq(word.chars()))
}

fn is_code(token: &str) -> bool {
    token.len() >= SHORTEST_CODE && token.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests;
