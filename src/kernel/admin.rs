//! What admins change while the daemon runs. Each change is audited and applies to open requests at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::intake::check_label;
use super::{Caller, Desk, Error, Kernel, Result};
use crate::approval::{Approval, Directory, Event, Identity, Name, Reason, Role, Status};
use crate::store::{Filter, Snapshot};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Person {
    /// Shown on cards and in the audit log.
    pub name: String,
    pub accounts: BTreeSet<Identity>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Revocation {
    pub delegated_principal_id: String,
    /// Every scope of the principal when left out.
    pub delegated_scope: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, ToSchema)]
pub struct Revoked {
    /// The open requests that were cancelled.
    pub cancelled: Vec<String>,
    /// The approvals that can no longer be claimed, or whose timed grant ended.
    pub voided: Vec<String>,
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

    /// Cancels the open requests and the unclaimed grants made under a delegation. Later ones ask anew.
    pub async fn revoke_delegation(&self, admin: &Caller, mut revocation: Revocation) -> Result<Revoked> {
        admin.require_full_admin()?;
        let mut principal = Some(revocation.delegated_principal_id);
        check_label("delegated_principal_id", &mut principal)?;
        check_label("delegated_scope", &mut revocation.delegated_scope)?;
        let principal = principal.ok_or_else(|| Error::invalid("delegated_principal_id", "must not be empty"))?;
        let (scope, by) = (revocation.delegated_scope, admin.name.clone());
        self.write(move |desk| {
            let event = Event::DelegationRevoked {
                delegated_principal_id: principal.clone(),
                delegated_scope: scope.clone(),
                by: by.clone(),
            };
            desk.tx.record(&event)?;
            let mut revoked = Revoked::default();
            desk.each(&Filter { delegate: Some(principal), ..Filter::default() }, |desk, mut approval| {
                // A request that names no scope may be under this one.
                let scopes = scope.as_ref().zip(approval.request.call.delegated_scope.as_ref());
                if scopes.is_some_and(|(gone, own)| !overlap(gone, own)) {
                    return Ok(());
                }
                let list = if approval.is_pending() { &mut revoked.cancelled } else { &mut revoked.voided };
                desk.apply(&mut approval, |approval, world, log| {
                    approval.cancel(Reason::Revoked, &by, world.now, log);
                    approval.end_allowance(Some(by.clone()), world.now, log);
                    list.extend(log.first().map(|_| approval.request.id.clone()));
                })
            })?;
            Ok(revoked)
        })
        .await
    }

    /// Applies the config's operators and chats to what is open. A page at a time, so that a long queue holds nothing up.
    pub async fn review_open_requests(&self) -> Result<()> {
        self.write(|desk| desk.review_timed_grants()).await?;
        let mut cursor = None;
        while let Some(next) = self.write(move |desk| desk.visit_page(&open_requests(), cursor, Desk::review)).await? {
            cursor = Some(next);
        }
        Ok(())
    }

    /// The approvals whose timed grants are in force.
    pub async fn timed_grants(&self, operator: &Caller) -> Result<Vec<Approval>> {
        operator.require_operator()?;
        let (now, settings) = (self.clock().now(), self.settings());
        let (mut givers, directory) = self.read(move |db| Ok((db.allowing(None, now)?, db.directory()?))).await?;
        // The config may have taken a giver's right away since.
        givers.iter_mut().for_each(|giver| giver.review(settings.world(now, &directory), &mut Vec::new()));
        givers.retain(|giver| operator.sees(giver) && giver.allows_until(now).is_some());
        Ok(givers)
    }

    pub async fn revoke_timed_grant(&self, operator: &Caller, id: &str) -> Result<Snapshot> {
        operator.require_operator()?;
        let (operator, id) = (operator.clone(), id.to_owned());
        self.write(move |desk| {
            let mut giver = desk.find(&operator, &id)?;
            giver.state.allowance.ok_or(Error::NotFound("timed grant"))?;
            desk.apply(&mut giver, |giver, world, log| giver.end_allowance(Some(operator.name), world.now, log))?;
            Ok(desk.tx.snapshot(giver)?)
        })
        .await
    }
}

/// A scope can be a list, as in OAuth's `tickets:write crm:read`.
fn overlap(one: &str, other: &str) -> bool {
    let items = |scope| str::split(scope, [' ', ',']).filter(|item| !item.is_empty());
    items(one).any(|item| items(other).any(|its| its == item))
}

fn only_people(field: &str, accounts: &BTreeSet<Identity>) -> Result<()> {
    accounts
        .iter()
        .try_for_each(|account| account.clone().person().map(drop).map_err(|problem| Error::invalid(field, problem)))
}

impl Desk<'_, '_> {
    /// Stores a changed directory, then recounts and reroutes what is open under it.
    pub fn replace_directory(&mut self, directory: Directory, event: &Event) -> Result<()> {
        self.tx.set_directory(&directory)?;
        self.tx.record(event)?;
        self.directory = Arc::new(directory);
        self.review_timed_grants()?;
        self.each(&open_requests(), Desk::review)
    }

    fn review_timed_grants(&mut self) -> Result<()> {
        let now = self.tx.now;
        self.tx.allowing(None, now)?.iter_mut().try_for_each(|giver| self.apply(giver, Approval::review))
    }

    fn review(desk: &mut Desk, mut approval: Approval) -> Result<()> {
        desk.apply(&mut approval, Approval::review)?;
        desk.route(&approval)
    }

    pub fn each(&mut self, filter: &Filter, mut visit: impl FnMut(&mut Desk, Approval) -> Result<()>) -> Result<()> {
        let mut cursor = None;
        while let Some(next) = self.visit_page(filter, cursor, &mut visit)? {
            cursor = Some(next);
        }
        Ok(())
    }

    /// Gives the cursor of the next page.
    fn visit_page(
        &mut self,
        filter: &Filter,
        cursor: Option<i64>,
        mut visit: impl FnMut(&mut Desk, Approval) -> Result<()>,
    ) -> Result<Option<i64>> {
        let page = self.tx.list(filter, cursor, 200)?;
        for approval in page.items {
            let approval = self.aged(approval)?;
            visit(self, approval)?;
        }
        Ok(page.next)
    }
}

fn open_requests() -> Filter {
    Filter { status: Some(Status::Pending), ..Filter::default() }
}
