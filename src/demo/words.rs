//! The demo's text in one language.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::story::Story;
use crate::config::Language;

#[derive(Serialize, Deserialize)]
pub struct Words {
    pub greeting: String,
    /// The owner of each phone, by messenger.
    pub people: HashMap<String, String>,
    /// The first line of each tool's card.
    pub titles: HashMap<String, String>,
    pub stories: HashMap<Story, Script>,
    /// What only the page's template reads.
    page: serde_json::Value,
}

#[derive(Serialize, Deserialize)]
pub struct Script {
    /// What the customer asks of the agent.
    pub customer: String,
    /// The button, the hint and the agent's lines, which only the page reads.
    #[serde(flatten)]
    page: HashMap<String, String>,
}

impl Words {
    pub fn of(language: Language) -> anyhow::Result<Self> {
        Ok(serde_saphyr::from_str(match language {
            Language::En => include_str!("../../templates/demo/en.yaml"),
            Language::Ru => include_str!("../../templates/demo/ru.yaml"),
        })?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::payload::Json;

    #[test]
    fn both_languages_have_the_same_entries() {
        let keys = |language| {
            let words = crate::approval::Payload::of(&Words::of(language).unwrap()).unwrap();
            let rows = Json::parse(&words).unwrap().rows();
            rows.into_iter().map(|row| row.key).collect::<std::collections::BTreeSet<_>>()
        };
        assert_eq!(keys(Language::En), keys(Language::Ru));
    }
}
