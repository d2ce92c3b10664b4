//! Roles, and which accounts are one person. A form changes one thing, so a stale page cannot undo another's edit.

use std::collections::BTreeSet;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::fields::{Fields, Submitted};
use super::page::{Answer, Go, Page, Trouble};
use super::session::Session;
use super::summary::names;
use super::test_card;
use crate::approval::{Identity, Name, Quorum, Role};
use crate::kernel::{Caller, Error, Kernel, Person};

pub async fn show(State(kernel): State<Kernel>, session: Session, fields: Fields) -> Answer {
    page(&kernel, &session.caller, context! { saved => fields.optional("saved").is_some() }).await
}

async fn page(kernel: &Kernel, admin: &Caller, more: Value) -> Answer {
    let (roles, people) = (kernel.roles(admin).await?, kernel.people(admin).await?);
    let directory = kernel.read(|db| db.directory()).await?;
    let describe = |role: &Role| {
        context! { head_count => directory.one_per_person(&role.members).len(), ..Value::from(Serde(role)) }
    };
    let roles: Vec<_> = roles.iter().map(describe).collect();
    let variables = context! { roles, people => Value::from(Serde(&people)), who => names(directory), ..more };
    Ok(Page::new("people.html", variables))
}

pub async fn change(State(kernel): State<Kernel>, Submitted(session, fields): Submitted) -> Answer<Response> {
    let admin = &*session.caller;
    admin.require_full_admin()?;
    if let Some(account) = fields.optional("test") {
        let tested = test_card::send(&kernel, identity(account)?).await?;
        return Ok(page(&kernel, admin, context! { tested }).await?.into_response());
    }
    match apply(&kernel, admin, &fields).await {
        Ok(()) => Ok(Go::to("/people?saved=1").into_response()),
        Err(trouble) => Err(page(&kernel, admin, context! { typed => fields.to_value() }).await?.with(trouble)),
    }
}

async fn apply(kernel: &Kernel, admin: &Caller, fields: &Fields) -> Result<(), Trouble> {
    let name = fields.text("name");
    let role_name = || name.parse::<Name>().map_err(|_| Trouble::invalid("role_name", name));
    let quorum = || {
        let typed = fields.text("quorum");
        typed.parse::<Quorum>().map_err(|_| Trouble::invalid("quorum", typed))
    };
    let account = || identity(fields.text("account"));
    let directory = kernel.read(|db| db.directory()).await?;
    let mut accounts: BTreeSet<Identity> = directory.accounts_of(name).cloned().collect();
    match fields.text("do") {
        "add_role" if directory.roles.contains_key(&role_name()?) => return Err(Trouble::invalid("role_exists", name)),
        "add_role" => {
            let members = identities(fields.text("accounts"))?;
            kernel.put_role(admin, Role { name: role_name()?, quorum: quorum()?, members, enabled: true }).await?;
        }
        "save_role" => {
            let role = directory.roles.get(&role_name()?).cloned().ok_or(Error::NotFound("role"))?;
            let enabled = fields.optional("enabled").is_some();
            kernel.put_role(admin, Role { quorum: quorum()?, enabled, ..role }).await?;
        }
        "delete_role" => kernel.delete_role(admin, role_name()?).await?,
        "add_member" => drop(kernel.add_member(admin, role_name()?, account()?).await?),
        "remove_member" => drop(kernel.remove_member(admin, role_name()?, account()?).await?),
        // Two people with one name must not become one voter by a slip.
        "add_person" if !accounts.is_empty() => return Err(Trouble::invalid("person_exists", name)),
        "add_person" => {
            let accounts = identities(fields.text("accounts"))?;
            kernel.put_person(admin, Person { name: name.to_owned(), accounts }).await?;
        }
        "link" => {
            accounts.insert(account()?);
            kernel.put_person(admin, Person { name: name.to_owned(), accounts }).await?;
        }
        "unlink" if !accounts.remove(&account()?) => return Err(Error::NotFound("account").into()),
        "unlink" if !accounts.is_empty() => {
            kernel.put_person(admin, Person { name: name.to_owned(), accounts }).await?;
        }
        "unlink" | "delete_person" => kernel.delete_person(admin, name.to_owned()).await?,
        _ => return Err(Trouble::new(StatusCode::UNPROCESSABLE_ENTITY, "form")),
    }
    Ok(())
}

fn identity(typed: &str) -> Result<Identity, Trouble> {
    typed.parse().map_err(|_| Trouble::invalid("identity", typed))
}

fn identities(typed: &str) -> Result<BTreeSet<Identity>, Trouble> {
    typed.split([',', ';', '\n']).map(str::trim).filter(|item| !item.is_empty()).map(identity).collect()
}
