//! Typed reading of YAML values, with errors that give the file, the line, the key and the fix.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use reqwest::Url;
use serde::de::{DeserializeOwned, IntoDeserializer};

use super::error::{ConfigError, Result, nearest, shown};
use super::yaml::Node;
use crate::approval::{Identity, Policy, ToolPatterns};

/// One value, and where it stands.
#[derive(Clone)]
pub(super) struct Field<'a> {
    file: &'a str,
    line: u64,
    path: String,
    pub node: &'a Node,
}

impl<'a> Field<'a> {
    pub fn root(file: &'a str, node: &'a Node) -> Self {
        Self { file, line: 1, path: String::new(), node }
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }

    /// `complaint` continues a sentence that starts with the key.
    pub fn error(&self, complaint: impl Display) -> ConfigError {
        let subject = if self.path.is_empty() { "the file" } else { &self.path };
        ConfigError::new(self.file, Some(self.line), format!("{subject} {complaint}"))
    }

    pub fn warning(&self, complaint: impl Display) -> String {
        self.error(complaint).to_string()
    }

    pub fn is_blank(&self) -> bool {
        matches!(self.node, Node::Null) || matches!(self.node, Node::Text(text) if text.trim().is_empty())
    }

    fn child(&self, key: &str, line: u64, node: &'a Node) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self { file: self.file, line, path: format!("{}{dot}{}", self.path, shown(key)), node }
    }

    /// The keys and values of a mapping. A heading with nothing under it is an empty one.
    pub fn entries(&self) -> Result<Vec<(&'a str, Self)>> {
        match self.node {
            Node::Null => Ok(Vec::new()),
            Node::Map(entries) => entries
                .iter()
                .map(|(key, node)| {
                    let field = self.child(key.value.trim(), key.referenced.line(), node);
                    // Pasted from a web page, these look like indentation but are part of the key.
                    if key.value.contains('\u{a0}') {
                        return Err(field.error("has a no-break space in it or before it; retype the line's spaces"));
                    }
                    Ok((key.value.as_str(), field))
                })
                .collect(),
            _ => {
                let is_section = !self.path.is_empty() && !self.path.contains(['.', '[']);
                let path = if is_section { format!("'{}'", self.path) } else { self.path.clone() };
                Err(Self { path, ..*self }.error("must be a mapping; write `key: value` lines"))
            }
        }
    }

    /// Checks that this is a mapping with no keys but these.
    pub fn allow(&self, known: &[&str]) -> Result<()> {
        let Some((key, field)) = self.entries()?.into_iter().find(|(key, _)| !known.contains(key)) else {
            return Ok(());
        };
        let variable_key = format!("{key}_env");
        let fix = match nearest(key, known) {
            _ if known.contains(&variable_key.as_str()) => {
                format!("did you mean {variable_key}? Secrets go in the environment or .env, never in YAML")
            }
            Some(meant) => format!("did you mean {meant}?"),
            None => format!("the keys here are {}", known.join(", ")),
        };
        Err(field.error(format_args!("is an unknown key; {fix}")))
    }

    pub fn get(&self, key: &str) -> Option<Self> {
        let Node::Map(entries) = self.node else { return None };
        let (found, node) = entries.iter().find(|(found, _)| found.value == key)?;
        Some(self.child(key, found.referenced.line(), node))
    }

    /// A key that may be left out, read as if nothing stood under it when it is.
    pub fn section(&self, key: &str) -> Self {
        self.get(key).unwrap_or_else(|| self.child(key, self.line, &Node::Null))
    }

    pub fn optional<T>(&self, key: &str, read: impl FnOnce(&Self) -> Result<T>) -> Result<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }

    pub fn required<T>(&self, key: &str, read: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        self.optional(key, read)?.ok_or_else(|| self.section(key).error("is required; add it"))
    }

    pub fn items(&self) -> Result<Vec<Self>> {
        match self.node {
            Node::Null => Ok(Vec::new()),
            Node::List(items) => Ok(items
                .iter()
                .enumerate()
                .map(|(at, item)| Self {
                    file: self.file,
                    line: item.referenced.line(),
                    path: format!("{}[{at}]", self.path),
                    node: &item.value,
                })
                .collect()),
            _ => Err(self.error("must be a list; write [a, b], or one `- item` on each line")),
        }
    }

    pub fn list<T>(&self, read: impl FnMut(&Self) -> Result<T>) -> Result<Vec<T>> {
        self.items()?.iter().map(read).collect()
    }

    /// A list that narrows something, where an empty one could be taken for either nothing or everything.
    pub fn filled_list<T>(&self, read: impl FnMut(&Self) -> Result<T>) -> Result<Vec<T>> {
        let items = self.list(read)?;
        if items.is_empty() { Err(self.error("is empty; list at least one, or remove the key")) } else { Ok(items) }
    }

    /// Text as it was written, which may be blank.
    pub fn verbatim(&self) -> Result<&'a str> {
        match self.node {
            Node::Text(text) => Ok(text),
            Node::Null => Ok(""),
            _ => Err(self.error("must be a string; put it in quotes")),
        }
    }

    pub fn text(&self) -> Result<String> {
        match self.verbatim()?.trim() {
            "" => Err(self.error("is required to have a value; give one, or remove the key")),
            text => Ok(text.into()),
        }
    }

    /// Text, or a whole number written with or without quotes.
    pub fn word(&self) -> Result<String> {
        if let Node::Integer(number) = self.node { Ok(number.to_string()) } else { self.text() }
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self) -> Result<T> {
        self.word()?.parse().map_err(|fault| self.error(format_args!("is not valid: {fault}")))
    }

    /// A variant of a plain enum, by its serde name.
    pub fn choice<T: DeserializeOwned>(&self) -> Result<T> {
        let word = self.verbatim().unwrap_or_default().trim();
        T::deserialize(word.into_deserializer()).map_err(|Choices(known)| self.not_among(word, known))
    }

    pub fn one_of(&self, known: &[&'static str]) -> Result<&'static str> {
        let word = self.verbatim().unwrap_or_default().trim();
        known.iter().copied().find(|known| *known == word).ok_or_else(|| self.not_among(word, known))
    }

    fn not_among(&self, word: &str, known: &[&str]) -> ConfigError {
        let hint = nearest(word, known).map(|meant| format!("; did you mean {meant}?")).unwrap_or_default();
        self.error(format_args!("must be {}{hint}", known.join(" or ")))
    }

    pub fn boolean(&self) -> Result<bool> {
        let Node::Bool(value) = self.node else {
            return Err(self.error("must be a boolean; write true or false, without quotes"));
        };
        Ok(*value)
    }

    pub fn integer(&self, least: u32, most: u32) -> Result<u32> {
        let Node::Integer(number) = self.node else {
            return Err(self.error("must be an integer; write digits alone, without quotes or a unit"));
        };
        u32::try_from(*number).ok().filter(|number| (least..=most).contains(number)).ok_or_else(|| {
            let sign = if least > 0 && *number <= 0 { "positive, " } else { "" };
            self.error(format_args!("must be {sign}from {least} to {most}"))
        })
    }

    pub fn seconds(&self) -> Result<u32> {
        self.integer(1, Policy::LONGEST_SECS)
    }

    pub fn person(&self) -> Result<Identity> {
        self.parsed::<Identity>()?.person().map_err(|fault| self.error(format_args!("is not valid: {fault}")))
    }

    pub fn glob(&self) -> Result<String> {
        let glob = self.word()?;
        ToolPatterns::new([&glob]).map_err(|fault| self.glob_error(&fault))?;
        Ok(glob)
    }

    pub fn glob_error(&self, fault: &globset::Error) -> ConfigError {
        self.error(format_args!("is not a valid name or glob: {}", fault.kind()))
    }

    pub fn url(&self) -> Result<Url> {
        let url = Url::parse(&self.text()?).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        url.ok_or_else(|| self.error("must be a URL that starts with https:// or http://"))
    }

    /// A URL that paths are added to, without its trailing slash.
    pub fn base_url(&self) -> Result<String> {
        let url = self.url()?;
        if url.query().or(url.fragment()).or(url.password()).is_some() || !url.username().is_empty() {
            return Err(self.error("must have no user, password, query or fragment; write https://host"));
        }
        Ok(url.as_str().trim_end_matches('/').into())
    }

    pub fn existing_folder(&self, base: &Path) -> Result<PathBuf> {
        let folder = base.join(self.word()?);
        if folder.is_dir() {
            return Ok(folder);
        }
        Err(self.error(format_args!("names {}, which is not a folder; create it, or fix the path", folder.display())))
    }
}

/// Carries an enum's variants out of serde, whose own message would quote the value.
#[derive(Debug, thiserror::Error)]
#[error("expected one of {0:?}")]
struct Choices(&'static [&'static str]);

impl serde::de::Error for Choices {
    fn custom<T: Display>(_: T) -> Self {
        Self(&[])
    }

    fn unknown_variant(_: &str, known: &'static [&'static str]) -> Self {
        Self(known)
    }
}
