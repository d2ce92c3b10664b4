//! What a messenger's app makes tappable in ordinary text. An approximation: no service publishes its rules.

use std::sync::LazyLock;

use regex::Regex;

/// Finds URLs, domains, mentions and hashtags, and whatever the service's `extra` pattern adds.
pub(super) fn detector(extra: &str) -> Regex {
    let common = r"\w+://\S+|\b[\w-]+(?:\.[\w-]+)*\.(?:com|org|net|io|me|ru|рф|example)\b(?:/\S*)?|\B[@#]\p{L}\w*";
    Regex::new(&format!("{extra}|{common}")).expect("the pattern is valid")
}

/// E-mail addresses are left out, since tapping one only opens a letter.
pub(super) fn find(detector: &Regex, text: &str) -> Vec<String> {
    static EMAIL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(^|\s)[\w.+-]+@[\w.-]+\.\w+($|[\s,])").expect("the pattern is valid"));
    detector.find_iter(&EMAIL.replace_all(text, " ")).map(|found| found.as_str().to_owned()).collect()
}
