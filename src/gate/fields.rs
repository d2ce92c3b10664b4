//! One level of a JSON object, with its values left as they were written.

use std::collections::HashSet;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

/// In their order, repeated keys included.
#[derive(Default)]
pub struct Fields<'a>(pub Vec<(String, &'a RawValue)>);

impl<'a> Fields<'a> {
    /// `None` unless the value is an object.
    pub fn of(value: &'a RawValue) -> Option<Self> {
        serde_json::from_str(value.get()).ok()
    }

    pub fn raw(&self, key: &str) -> Option<&'a RawValue> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| *value)
    }

    /// `None` if the key is missing or holds another type.
    pub fn get<T: Deserialize<'a>>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.raw(key)?.get()).ok()
    }

    /// A key that another parser could take for one of its neighbours, or for one of the `known` keys.
    pub fn doubtful_key(&self, known: &[&str]) -> Option<&str> {
        let keys = || self.0.iter().map(|(key, _)| key.as_str());
        let misspelt = |key: &&str| !known.contains(key) && known.contains(&fold(key).as_str());
        twin(keys()).or_else(|| keys().find(misspelt))
    }
}

/// A key that equals an earlier one, if case is ignored as Go's and .NET's parsers do.
pub fn twin<'k>(mut keys: impl Iterator<Item = &'k str>) -> Option<&'k str> {
    let mut seen = HashSet::new();
    keys.find(|key| !seen.insert(fold(key)))
}

/// Through upper case, so that `ſ` meets `s`; and only up to a NUL, where a C string ends.
pub fn fold(text: &str) -> String {
    text.split('\0').next().unwrap_or_default().to_uppercase().to_lowercase()
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}
