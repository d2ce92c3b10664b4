//! Every operation of the API, listed once for the router and for the OpenAPI document.

use axum::Router;
use axum::handler::Handler;
use axum::routing::{MethodFilter, on};
use utoipa::openapi::OpenApi;
use utoipa_axum::PathItemExt;
use utoipa_axum::router::OpenApiRouter;

use super::{approvals, audit, directory, events, gate, health};
use crate::kernel::Kernel;
use crate::web::widget::{cards, token};

/// `OpenApiRouter` could give both, but every start would then build the schemas, which few daemons are asked for.
macro_rules! operations {
    ($($module:ident: $($handler:ident),+;)+) => {
        pub(super) fn routes() -> Router<Kernel> {
            pastey::paste! { Router::new()$($(.merge(route($module::[<__path_ $handler>], $module::$handler)))+)+ }
        }

        pub(super) fn descriptions() -> OpenApi {
            OpenApiRouter::<Kernel>::new()$($(.routes(utoipa_axum::routes!($module::$handler)))+)+.into_openapi()
        }
    };
}

operations! {
    approvals: create, list, get, decide, cancel, records;
    gate: gate, claim, result, questions, tool, grants, revoke_grant, revoke_delegation;
    directory: roles, put_role, delete_role, add_member, remove_member, people, put_person, delete_person;
    events: stream;
    audit: log;
    health: channels, alive, ready;
    token: issue;
    cards: list;
}

/// At the path and the method in the handler's `#[utoipa::path]`.
fn route<P: utoipa::Path, T: 'static>(_: P, handler: impl Handler<T, Kernel>) -> Router<Kernel> {
    let methods = P::methods().into_iter().map(|method| method.to_method_filter());
    Router::new().route(&P::path(), on(methods.reduce(MethodFilter::or).expect("a path has a method"), handler))
}
