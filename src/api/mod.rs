//! The HTTP API. Handlers read the request, call the kernel and shape its answer.

mod approvals;
mod audit;
mod body;
mod directory;
mod events;
mod extract;
mod gate;
mod health;
mod openapi;
mod paging;
mod problem;
mod reply;
mod waiting;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub use body::{Body, LARGEST_BODY, read_body};
pub use extract::{Authenticated, Params, Segments, bearer};
pub use health::{ChannelStatus, channel_statuses};
pub use problem::Problem;
pub use reply::{Answer, Reply};
pub use waiting::{Crowded, MayStay};

use crate::kernel::Kernel;

fn routes() -> OpenApiRouter<Kernel> {
    OpenApiRouter::new()
        .routes(routes!(approvals::create, approvals::list))
        .routes(routes!(approvals::get, approvals::decide))
        .routes(routes!(approvals::cancel))
        .routes(routes!(approvals::records))
        .routes(routes!(gate::gate))
        .routes(routes!(gate::claim))
        .routes(routes!(gate::result))
        .routes(routes!(gate::questions))
        .routes(routes!(gate::tool))
        .routes(routes!(gate::grants))
        .routes(routes!(gate::revoke_grant))
        .routes(routes!(gate::revoke_delegation))
        .routes(routes!(directory::roles, directory::put_role))
        .routes(routes!(directory::delete_role))
        .routes(routes!(directory::add_member))
        .routes(routes!(directory::remove_member))
        .routes(routes!(directory::people, directory::put_person))
        .routes(routes!(directory::delete_person))
        .routes(routes!(events::stream))
        .routes(routes!(audit::log))
        .routes(routes!(health::channels))
        .routes(routes!(health::alive))
        .routes(routes!(health::ready))
        .merge(crate::web::widget::routes())
}

pub fn router(kernel: Kernel) -> Router {
    Router::from(routes())
        .route("/openapi.json", get(async || Reply::ok(&openapi::document())))
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "not_found", "there is no such path; see /openapi.json"))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", "this path does not take this method")
        })
        .with_state(kernel)
}
