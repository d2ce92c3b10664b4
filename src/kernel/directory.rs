//! Roles and people, which admins change while the daemon runs. Each change is audited and applies at once.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::intake::check_label;
use super::{Caller, Error, Kernel, Result};
use crate::approval::{Directory, Event, Identity, Name, Role};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Person {
    /// Shown on cards and in the audit log.
    pub name: String,
    pub accounts: BTreeSet<Identity>,
}

impl Kernel {
    pub async fn roles(&self, admin: &Caller) -> Result<Vec<Role>> {
        admin.require_full_admin()?;
        Ok(self.read(|db| db.directory()).await?.roles.values().cloned().collect())
    }

    /// Creates the role, or replaces it whole.
    pub async fn put_role(&self, admin: &Caller, role: Role) -> Result<Role> {
        self.change_role(admin, role.name.clone(), |_| Ok(role)).await
    }

    pub async fn add_member(&self, admin: &Caller, name: Name, member: Identity) -> Result<Role> {
        self.change_role(admin, name, |role| {
            let mut role = role.ok_or(Error::NotFound("role"))?;
            role.members.insert(member);
            Ok(role)
        })
        .await
    }

    pub async fn remove_member(&self, admin: &Caller, name: Name, member: Identity) -> Result<Role> {
        self.change_role(admin, name, move |role| {
            let mut role = role.ok_or(Error::NotFound("role"))?;
            // A mistyped dismissal must not look like a successful one.
            if role.members.remove(&member) { Ok(role) } else { Err(Error::NotFound("member in this role")) }
        })
        .await
    }

    async fn change_role(
        &self,
        admin: &Caller,
        name: Name,
        change: impl FnOnce(Option<Role>) -> Result<Role> + Send + 'static,
    ) -> Result<Role> {
        self.change_directory(admin, move |directory, by| {
            let role = change(directory.roles.remove(&name))?;
            only_people("members", &role.members)?;
            directory.roles.insert(name, role.clone());
            Ok((Event::RoleChanged { role: role.clone(), by }, role))
        })
        .await
    }

    pub async fn delete_role(&self, admin: &Caller, name: Name) -> Result<()> {
        self.change_directory(admin, |directory, by| {
            directory.roles.remove(&name).ok_or(Error::NotFound("role"))?;
            Ok((Event::RoleDeleted { name, by }, ()))
        })
        .await
    }

    pub async fn people(&self, admin: &Caller) -> Result<Vec<Person>> {
        admin.require_full_admin()?;
        let mut people: BTreeMap<String, BTreeSet<Identity>> = BTreeMap::new();
        for (account, name) in &self.read(|db| db.directory()).await?.links {
            people.entry(name.clone()).or_default().insert(account.clone());
        }
        Ok(people.into_iter().map(|(name, accounts)| Person { name, accounts }).collect())
    }

    /// Makes these accounts, and no others, the person's.
    pub async fn put_person(&self, admin: &Caller, person: Person) -> Result<Person> {
        self.change_directory(admin, move |directory, by| {
            let mut name = Some(person.name.trim().to_owned());
            check_label("name", &mut name)?;
            let name = name.filter(|name| !name.contains('/') && name.contains(char::is_alphanumeric));
            let name =
                name.ok_or_else(|| Error::invalid("name", "write a person's name, such as Anna Petrova, with no `/`"))?;
            if person.accounts.is_empty() {
                return Err(Error::invalid("accounts", "name at least one, such as tg:123"));
            }
            only_people("accounts", &person.accounts)?;
            directory.unlink(&name);
            for account in &person.accounts {
                if let Some(owner) = directory.links.insert(account.clone(), name.clone()) {
                    return Err(Error::Conflict(format!(
                        "{account} is already linked to {owner}; take it from them first"
                    )));
                }
            }
            let event =
                Event::PersonChanged { name: name.clone(), accounts: person.accounts.iter().cloned().collect(), by };
            Ok((event, Person { name, ..person }))
        })
        .await
    }

    pub async fn delete_person(&self, admin: &Caller, name: String) -> Result<()> {
        self.change_directory(admin, move |directory, by| {
            let name = name.trim().to_owned();
            directory.accounts_of(&name).next().ok_or(Error::NotFound("person"))?;
            directory.unlink(&name);
            Ok((Event::PersonDeleted { name, by }, ()))
        })
        .await
    }

    async fn change_directory<T: Send + 'static>(
        &self,
        admin: &Caller,
        change: impl FnOnce(&mut Directory, String) -> Result<(Event, T)> + Send + 'static,
    ) -> Result<T> {
        admin.require_full_admin()?;
        let by = admin.name.clone();
        self.write(move |desk| {
            let mut directory = Directory::clone(&desk.directory);
            let (event, answer) = change(&mut directory, by)?;
            desk.replace_directory(directory, &event)?;
            Ok(answer)
        })
        .await
    }
}

fn only_people(field: &str, accounts: &BTreeSet<Identity>) -> Result<()> {
    accounts
        .iter()
        .try_for_each(|account| account.clone().person().map(drop).map_err(|problem| Error::invalid(field, problem)))
}
