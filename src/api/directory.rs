//! Roles and people. All of it is for admins.

use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::paging::Paging;
use super::{Answer, Authenticated, Body, Params, Problem, Reply, Segments};
use crate::approval::{Identity, Name, Role};
use crate::kernel::{Kernel, Person};

#[derive(Serialize, ToSchema)]
struct Roles {
    roles: Vec<Role>,
    next: Option<String>,
}

/// List the roles
#[utoipa::path(get, path = "/v1/approvals/roles", operation_id = "list_roles", params(Paging),
    responses((status = 200, description = "One page", body = Roles)))]
pub async fn roles(
    State(kernel): State<Kernel>,
    Authenticated(admin): Authenticated,
    Params(paging): Params<Paging>,
) -> Answer {
    let (roles, next) = paging.cut(kernel.roles(&admin).await?)?;
    Ok(Reply::ok(&Roles { roles, next }))
}

/// Create a role, or replace it whole
#[utoipa::path(post, path = "/v1/approvals/roles", request_body = Role, responses((status = 200, description = "The role", body = Role)))]
pub async fn put_role(
    State(kernel): State<Kernel>,
    Authenticated(admin): Authenticated,
    Body(role): Body<Role>,
) -> Answer {
    Ok(Reply::ok(&kernel.put_role(&admin, role).await?))
}

/// Delete a role
#[utoipa::path(delete, path = "/v1/approvals/roles/{name}", params(("name" = String, Path)), responses((status = 204, description = "Deleted")))]
pub async fn delete_role(
    State(kernel): State<Kernel>,
    Authenticated(admin): Authenticated,
    Segments(name): Segments<Name>,
) -> Result<StatusCode, Problem> {
    kernel.delete_role(&admin, name).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMember {
    member: Identity,
}

/// Add a member, who at once gets the role's open requests
#[utoipa::path(post, path = "/v1/approvals/roles/{name}/members", params(("name" = String, Path)), request_body = NewMember,
    responses((status = 200, description = "The role", body = Role)))]
pub async fn add_member(
    State(kernel): State<Kernel>,
    Authenticated(admin): Authenticated,
    Segments(name): Segments<Name>,
    Body(new): Body<NewMember>,
) -> Answer {
    Ok(Reply::ok(&kernel.add_member(&admin, name, new.member).await?))
}

/// Remove a member, whose votes on open requests stop counting
#[utoipa::path(delete, path = "/v1/approvals/roles/{name}/members/{member}", params(("name" = String, Path), ("member" = String, Path)),
    responses((status = 200, description = "The role", body = Role)))]
pub async fn remove_member(
    State(kernel): State<Kernel>,
    Authenticated(admin): Authenticated,
    Segments((name, member)): Segments<(Name, Identity)>,
) -> Answer {
    Ok(Reply::ok(&kernel.remove_member(&admin, name, member).await?))
}

#[derive(Serialize, ToSchema)]
struct People {
    people: Vec<Person>,
    next: Option<String>,
}

/// List the people whose accounts are linked
#[utoipa::path(get, path = "/v1/people", operation_id = "list_people", params(Paging), responses((status = 200, description = "One page", body = People)))]
pub async fn people(
    State(kernel): State<Kernel>,
    Authenticated(admin): Authenticated,
    Params(paging): Params<Paging>,
) -> Answer {
    let (people, next) = paging.cut(kernel.people(&admin).await?)?;
    Ok(Reply::ok(&People { people, next }))
}

/// Link one person's accounts, replacing the earlier list
#[utoipa::path(post, path = "/v1/people", request_body = Person, responses((status = 200, description = "The person", body = Person)))]
pub async fn put_person(
    State(kernel): State<Kernel>,
    Authenticated(admin): Authenticated,
    Body(person): Body<Person>,
) -> Answer {
    Ok(Reply::ok(&kernel.put_person(&admin, person).await?))
}

/// Unlink a person's accounts
#[utoipa::path(delete, path = "/v1/people/{name}", params(("name" = String, Path)), responses((status = 204, description = "Unlinked")))]
pub async fn delete_person(
    State(kernel): State<Kernel>,
    Authenticated(admin): Authenticated,
    Segments(name): Segments<String>,
) -> Result<StatusCode, Problem> {
    kernel.delete_person(&admin, name).await?;
    Ok(StatusCode::NO_CONTENT)
}
