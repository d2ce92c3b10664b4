//! The values behind `*_env` keys.

use std::collections::HashMap;
use std::path::Path;

use regex::Regex;
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};

use super::error::{ConfigError, Result, shown};
use super::field::Field;
use super::text;

pub(super) struct Secrets<'a> {
    environment: &'a dyn Fn(&str) -> Option<String>,
    /// A fault here counts only once a variable is looked for in the file, which may be another program's.
    file: Result<HashMap<String, String>>,
    /// The file as it was written.
    text: String,
}

impl<'a> Secrets<'a> {
    pub fn new(environment: &'a dyn Fn(&str) -> Option<String>) -> Self {
        Self { environment, file: Ok(HashMap::new()), text: String::new() }
    }

    pub fn with_file(environment: &'a dyn Fn(&str) -> Option<String>, path: &Path) -> Self {
        let text = path.is_file().then(|| text::read(path).ok()).flatten().unwrap_or_default();
        Self { environment, file: env_file(path), text }
    }

    /// The value of the variable that the field names, without the spaces around it.
    pub fn value(&self, field: &Field) -> Result<SecretString> {
        let name = field.text()?;
        if name.starts_with(|c: char| c.is_ascii_digit())
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        {
            return Err(field.error("must be a variable's name, such as MY_TOKEN, with no `$`; its value goes in .env"));
        }
        let value = match (self.environment)(&name) {
            Some(value) if !value.trim().is_empty() => Some(value),
            _ if self.loses_a_part(&name) => {
                let fault = "whose value in .env has a `$` that names no variable; put the value in single quotes";
                return Err(field.error(format_args!("names the variable {}, {fault}", shown(&name))));
            }
            blank => self.file.as_ref().map_err(Clone::clone)?.get(&name).cloned().or(blank),
        };
        let state = match value.as_deref().map(str::trim) {
            None => "not set",
            Some("") => "empty",
            Some(value) => return Ok(value.into()),
        };
        let fix = "give it a value in the environment, or in .env beside the config";
        Err(field.error(format_args!("names the variable {}, which is {state}; {fix}", shown(&name))))
    }

    /// The parser drops `$word` when no such variable is set, which would leave a token of a few characters.
    fn loses_a_part(&self, name: &str) -> bool {
        let Ok(file) = &self.file else { return false };
        let pattern = |pattern: &str| Regex::new(pattern).expect("a variable's name is plain");
        let lines = pattern(&format!(r"(?m)^\s*(?:export +)?{name} *=(.*)"));
        let Some(line) = lines.captures_iter(&self.text).last() else { return false };
        let parts = pattern(r"'[^']*'|\\.|\s#.*|\$\{([^}]*)|\$([[:alnum:]]*)");
        let mut words = parts.captures_iter(&line[1]).filter_map(|part| Some(part.get(1).or(part.get(2))?.as_str()));
        words.any(|word| !file.contains_key(word) && (self.environment)(word).is_none())
    }

    /// A value that travels in a header or a URL.
    pub fn token(&self, field: &Field) -> Result<SecretString> {
        let is_token = |value: &str| value.chars().all(|c| c.is_ascii_graphic());
        self.checked(field, is_token, "has a space, a line break or a non-ASCII character inside; copy the token again")
    }

    pub fn proxy(&self, field: &Field) -> Result<SecretString> {
        let is_known = |url: Url| ["http", "https", "socks5", "socks5h"].contains(&url.scheme()) && url.has_host();
        let is_proxy = |value: &str| Url::parse(value).is_ok_and(is_known);
        self.checked(field, is_proxy, "is not a proxy's URL; write http://host:port or socks5h://host:port")
    }

    fn checked(&self, field: &Field, is_valid: impl Fn(&str) -> bool, complaint: &str) -> Result<SecretString> {
        let value = self.value(field)?;
        if is_valid(value.expose_secret()) {
            return Ok(value);
        }
        Err(field.error(format_args!("names the variable {}, which {complaint}", field.text()?)))
    }
}

/// The variables in an `.env` file; none if there is no such file.
pub fn env_file(path: &Path) -> Result<HashMap<String, String>> {
    if !path.is_file() {
        return Ok(HashMap::new());
    }
    // Without a final line break, the parser refuses a last line that ends in a space.
    let text = text::read(path)? + "\n";
    dotenvy::from_read_iter(text.as_bytes()).collect::<dotenvy::Result<_>>().map_err(|fault| {
        let offset = match fault {
            dotenvy::Error::LineParse(part, _) => text.rfind(&part),
            _ => None,
        };
        let fix = "write NAME=value, with the value in single quotes if it holds a space, a quote, `$` or `\\`";
        let line = offset.map(|offset| text::line_at(&text, offset));
        ConfigError::new(path.display(), line, format!("this line cannot be read; {fix}"))
    })
}
