//! Reading a payload. Its syntax is already checked; this refuses what two programs could read differently.

use std::fmt;

use super::json::{Json, sorted};
use super::rows::{push_index, push_key};
use crate::approval::Payload;

/// How many lists and objects may lie one inside another.
pub const MAX_DEPTH: usize = 64;

/// serde_json takes an object with such a key for the JSON inside that key's string.
const RESERVED_PREFIX: &str = "$serde_json::private::";
const LONGEST_KEY_IN_ERROR: usize = 60;

/// Why a payload is refused, and where.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Invalid {
    fault: Fault,
    /// From the fault outwards.
    steps: Vec<Step>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
enum Fault {
    #[error("duplicate key")]
    DuplicateKey,
    #[error("reserved key")]
    ReservedKey,
    #[error("lone surrogate in a \\u escape")]
    LoneSurrogate,
    #[error("nesting deeper than {MAX_DEPTH} levels")]
    TooDeep,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Step {
    Key(String),
    Index(usize),
}

impl Json {
    /// Refuses duplicate keys, keys that serde_json reserves, lone surrogates and nesting beyond [`MAX_DEPTH`].
    pub fn parse(payload: &Payload) -> Result<Json, Invalid> {
        Reader { text: payload.as_str(), at: 0 }.value(0)
    }
}

impl Invalid {
    fn new(fault: Fault) -> Self {
        Self { fault, steps: Vec::new() }
    }

    fn under_key(mut self, key: &str) -> Self {
        self.steps.push(Step::Key(key.chars().take(LONGEST_KEY_IN_ERROR).collect()));
        self
    }

    fn under_index(mut self, index: usize) -> Self {
        self.steps.push(Step::Index(index));
        self
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut path = String::new();
        for step in self.steps.iter().rev() {
            match step {
                Step::Key(key) => push_key(&mut path, key),
                Step::Index(index) => push_index(&mut path, *index),
            }
        }
        if path.is_empty() { write!(f, "{}", self.fault) } else { write!(f, "{} at {path}", self.fault) }
    }
}

impl std::error::Error for Invalid {}

struct Reader<'a> {
    text: &'a str,
    at: usize,
}

impl Reader<'_> {
    fn value(&mut self, depth: usize) -> Result<Json, Invalid> {
        match self.next_token() {
            b'[' | b'{' if depth == MAX_DEPTH => Err(Invalid::new(Fault::TooDeep)),
            b'[' => self.array(depth + 1),
            b'{' => self.object(depth + 1),
            b'"' => self.string().map(Json::String),
            _ => Ok(self.word()),
        }
    }

    /// The first byte of the next value or closing bracket. In valid JSON the separators tell nothing more.
    fn next_token(&mut self) -> u8 {
        loop {
            match self.text.as_bytes()[self.at] {
                b' ' | b'\t' | b'\n' | b'\r' | b',' | b':' => self.at += 1,
                byte => return byte,
            }
        }
    }

    fn array(&mut self, depth: usize) -> Result<Json, Invalid> {
        let mut items = Vec::new();
        self.at += 1;
        while self.next_token() != b']' {
            items.push(self.value(depth).map_err(|invalid| invalid.under_index(items.len()))?);
        }
        self.at += 1;
        Ok(Json::Array(items))
    }

    fn object(&mut self, depth: usize) -> Result<Json, Invalid> {
        let mut fields = Vec::new();
        self.at += 1;
        while self.next_token() != b'}' {
            let key = self.string()?;
            if key.starts_with(RESERVED_PREFIX) {
                return Err(Invalid::new(Fault::ReservedKey).under_key(&key));
            }
            let value = self.value(depth).map_err(|invalid| invalid.under_key(&key))?;
            fields.push((key, value));
        }
        self.at += 1;
        if let Some(pair) = sorted(&fields).windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(Invalid::new(Fault::DuplicateKey).under_key(&pair[0].0));
        }
        Ok(Json::Object(fields))
    }

    fn string(&mut self) -> Result<String, Invalid> {
        let (bytes, start) = (self.text.as_bytes(), self.at);
        let (mut end, mut escaped) = (start + 1, false);
        while bytes[end] != b'"' {
            if bytes[end] == b'\\' {
                escaped = true;
                end += 1;
            }
            end += 1;
        }
        self.at = end + 1;
        if escaped {
            serde_json::from_str(&self.text[start..=end]).map_err(|_| Invalid::new(Fault::LoneSurrogate))
        } else {
            Ok(self.text[start + 1..end].to_owned())
        }
    }

    fn word(&mut self) -> Json {
        let rest = &self.text[self.at..];
        let length = rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
        self.at += length;
        match &rest[..length] {
            "null" => Json::Null,
            "true" => Json::Bool(true),
            "false" => Json::Bool(false),
            number => Json::Number(number.to_owned()),
        }
    }
}
