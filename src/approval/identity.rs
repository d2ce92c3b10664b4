use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use signoff_channels::Service;

const LONGEST: usize = 320;

/// An account or a chat in its one spelling, such as `tg:123`, `ym:anna@corp.ru` or `op:root`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String, example = "tg:123")]
pub struct Identity(String);

impl Identity {
    /// From an id that an adapter reported, which is canonical already.
    pub fn in_messenger(service: Service, id: &str) -> Self {
        Self(format!("{}:{id}", service.prefix()))
    }

    pub fn of_token(name: &str) -> Self {
        Self(format!("op:{name}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn parts(&self) -> (&str, &str) {
        self.0.split_once(':').unwrap_or_default()
    }

    /// The part after the prefix.
    pub fn id(&self) -> &str {
        self.parts().1
    }

    pub fn service(&self) -> Option<Service> {
        Service::from_prefix(self.parts().0)
    }

    pub fn is_group(&self) -> bool {
        self.service().is_some_and(|service| service.is_group(self.id()))
    }

    /// The token that this identity acts through: its own, or the one that vouches for it.
    pub fn token(&self) -> Option<&str> {
        match self.parts() {
            ("op", name) => Some(name),
            ("ext", id) => id.split_once('/').map(|(name, _)| name),
            _ => None,
        }
    }

    /// Two different accounts of one kind are taken for two people.
    pub fn kind(&self) -> &str {
        match self.parts() {
            ("ext", _) => self.0.split_once('/').unwrap_or_default().0,
            (prefix, _) => prefix,
        }
    }

    /// Refuses a group chat where one person's account is meant.
    pub fn person(self) -> Result<Self, String> {
        if self.is_group() { Err(format!("{self} is a group chat; name a person's own account")) } else { Ok(self) }
    }
}

impl FromStr for Identity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (prefix, id) = text.split_once(':').unwrap_or_default();
        let (prefix, id) = (prefix.trim().to_ascii_lowercase(), id.trim());
        let canonical = match (prefix.as_str(), Service::from_prefix(&prefix)) {
            _ if id.is_empty() || id.len() > LONGEST || id.contains(char::is_control) => None,
            (_, Some(service)) => service.canonical_id(id),
            ("op" | "web", _) => Some(id.to_owned()),
            ("ext", _) => {
                id.split_once('/').filter(|(token, id)| !token.is_empty() && !id.is_empty()).map(|_| id.into())
            }
            _ => None,
        };
        canonical.map(|id| Self(format!("{prefix}:{id}"))).ok_or_else(|| {
            let shown: String = text.chars().take(60).collect();
            format!(
                "{shown:?} is not an identity; write tg:<user id>, vk:<user id>, ym:<login>, op:<token name>, \
                 web:<id> or ext:<token name>/<id>"
            )
        })
    }
}

impl TryFrom<String> for Identity {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::Identity;

    #[test]
    fn spellings_of_one_account_are_equal() {
        for (typed, clean) in [(" TG: 123 ", "tg:123"), ("ym:Anna@Corp.RU", "ym:anna@corp.ru"), ("Op:root", "op:root")]
        {
            assert_eq!(typed.parse::<Identity>().unwrap().as_str(), clean);
        }
    }

    #[test]
    fn a_malformed_identity_is_shown_the_accepted_form() {
        for typed in ["123", "tg:", "tg:@anna", "slack:1", "ext:desk", "web:a\nb"] {
            assert!(typed.parse::<Identity>().unwrap_err().contains("tg:<user id>"), "{typed}");
        }
    }
}
