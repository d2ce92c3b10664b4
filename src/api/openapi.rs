use utoipa::PartialSchema;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, Info, OpenApi, Ref, RefOr, Response, Schema};

use super::Problem;

/// The handlers' own descriptions, with what they all share added once.
pub(super) fn document() -> OpenApi {
    let mut api = super::routes().merge(crate::web::widget::routes()).into_openapi();
    api.info = Info::new("signoff", env!("CARGO_PKG_VERSION"));
    api.info.description = Some(env!("CARGO_PKG_DESCRIPTION").into());

    let components = api.components.get_or_insert_default();
    components.add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    components.schemas.insert("Problem".into(), Problem::schema());
    // A call has synonyms for its fields, and an approval is a call with more of them.
    if let Some(RefOr::T(Schema::Object(call))) = components.schemas.get_mut("Call") {
        call.additional_properties = None;
    }

    let mut problem = Response::new("An error, with a stable `code`");
    problem
        .content
        .insert("application/problem+json".into(), Content::new(Some(Ref::from_schema_name("Problem"))).into());
    for (path, item) in &mut api.paths.paths {
        for operation in [&mut item.get, &mut item.post, &mut item.delete].into_iter().flatten() {
            operation.responses.responses.insert("default".into(), problem.clone().into());
            operation.security = path.starts_with("/v1").then(|| vec![SecurityRequirement::new("token", [""; 0])]);
        }
    }
    api
}
