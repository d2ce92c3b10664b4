use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::{Group, Identity, Quorum};

/// What admins change while the daemon runs: roles, and which accounts are one person.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Directory {
    pub roles: BTreeMap<Name, Role>,
    /// Each linked account, and the name of its person.
    pub links: BTreeMap<Identity, String>,
    /// Groups whose id the messenger changed, so that the config can keep the old one.
    pub moved_chats: BTreeMap<Identity, Identity>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Role {
    pub name: Name,
    /// `any`, `all` or a number.
    #[serde(default, deserialize_with = "or_default")]
    #[schema(value_type = Value)]
    pub quorum: Quorum,
    #[serde(default, deserialize_with = "or_default")]
    #[schema(nullable)]
    pub members: BTreeSet<Identity>,
    #[serde(default = "enabled", deserialize_with = "or_enabled")]
    #[schema(nullable)]
    pub enabled: bool,
}

fn enabled() -> bool {
    true
}

/// Many clients write `null` for a field that was left out.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

fn or_enabled<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_else(enabled))
}

impl Directory {
    /// The members of a role that exists and is enabled.
    pub fn role_members(&self, name: &Name) -> impl Iterator<Item = &Identity> + use<'_> {
        self.roles.get(name).filter(|role| role.enabled).into_iter().flat_map(|role| &role.members)
    }

    pub fn members<'a>(&'a self, group: &'a Group) -> Vec<&'a Identity> {
        match group {
            Group::Listed(members) => members.iter().collect(),
            Group::Role(name) => self.role_members(name).collect(),
        }
    }

    pub fn person(&self, account: &Identity) -> Option<&str> {
        self.links.get(account).map(String::as_str)
    }

    /// This account first, then the others of its person.
    pub fn accounts<'a>(&'a self, account: &'a Identity) -> Vec<&'a Identity> {
        let others = self.person(account).into_iter().flat_map(|person| self.accounts_of(person));
        std::iter::once(account).chain(others.filter(|other| *other != account)).collect()
    }

    pub fn accounts_of<'a>(&'a self, person: &'a str) -> impl Iterator<Item = &'a Identity> {
        self.links.iter().filter(move |(_, name)| *name == person).map(|(account, _)| account)
    }

    pub fn unlink(&mut self, person: &str) {
        self.links.retain(|_, owner| owner != person);
    }

    pub fn same_person(&self, one: &Identity, other: &Identity) -> bool {
        one == other || self.person(one).is_some_and(|person| self.person(other) == Some(person))
    }

    /// Keeps the first account of each person.
    pub fn one_per_person<'a>(&self, accounts: impl IntoIterator<Item = &'a Identity>) -> Vec<&'a Identity> {
        let mut seen = BTreeSet::new();
        accounts.into_iter().filter(|account| seen.insert(self.person(account).ok_or(*account))).collect()
    }

    pub fn current_chat<'a>(&'a self, chat: &'a Identity) -> &'a Identity {
        self.moved_chats.get(chat).unwrap_or(chat)
    }
}

/// The name of a role, in lower case.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String, example = "finance")]
pub struct Name(String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl std::str::FromStr for Name {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_lowercase();
        let well_formed = name.starts_with(char::is_alphanumeric)
            && name.chars().count() <= 64
            && name.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter));
        if well_formed {
            return Ok(Self(name));
        }
        Err("a role's name is 1 to 64 letters, digits, `_` or `-`, such as finance or oncall_manager".into())
    }
}

impl TryFrom<String> for Name {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::Role;

    #[test]
    fn null_in_a_role_is_the_same_as_absent() {
        let role = |json| serde_json::from_str::<Role>(json).unwrap();
        assert_eq!(
            role(r#"{"name": "a", "quorum": null, "members": null, "enabled": null}"#),
            role(r#"{"name": "a"}"#)
        );
    }
}
