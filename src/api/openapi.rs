use utoipa::PartialSchema;
use utoipa::openapi::path::{HttpMethod, OperationBuilder};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, Info, OpenApi, Ref, RefOr, Response, ResponseBuilder, Schema};

use super::Problem;

/// The handlers' own descriptions, with what they all share added once.
pub(super) fn document() -> OpenApi {
    let mut api = super::operations::descriptions();
    api.info = Info::new("signoff", env!("CARGO_PKG_VERSION"));
    api.info.description = Some(env!("CARGO_PKG_DESCRIPTION").into());
    api.paths.add_path_operation("/metrics", vec![HttpMethod::Get], metrics());

    let components = api.components.get_or_insert_default();
    components.add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    components.schemas.insert("Problem".into(), Problem::schema());
    // A call has synonyms for its fields, and an approval is a call with more of them.
    if let Some(RefOr::T(Schema::Object(call))) = components.schemas.get_mut("Call") {
        call.additional_properties = None;
    }
    components.schemas.values_mut().for_each(allow_null_payloads);

    let mut problem = Response::new("An error, with a stable `code`");
    problem
        .content
        .insert("application/problem+json".into(), Content::new(Some(Ref::from_schema_name("Problem"))).into());
    for (path, item) in &mut api.paths.paths {
        let needs_token = !["/healthz", "/readyz"].contains(&path.as_str());
        for operation in [&mut item.get, &mut item.post, &mut item.delete].into_iter().flatten() {
            operation.responses.responses.insert("default".into(), problem.clone().into());
            operation.security = needs_token.then(|| vec![SecurityRequirement::new("token", [""; 0])]);
        }
    }
    api
}

/// An optional field is derived as exactly one of its type and null, but null is a payload too and would match both.
fn allow_null_payloads(schema: &mut RefOr<Schema>) {
    let RefOr::T(Schema::Object(object)) = schema else { return };
    let payload = RefOr::Ref(Ref::from_schema_name("Payload"));
    for field in object.properties.values_mut() {
        if matches!(field, RefOr::T(Schema::OneOf(choice)) if choice.items.contains(&payload)) {
            *field = payload.clone();
        }
    }
}

fn metrics() -> OperationBuilder {
    let text = Content::new(Some(String::schema()));
    OperationBuilder::new()
        .operation_id(Some("read_metrics"))
        .summary(Some("Figures for Prometheus"))
        .description(Some("For operators."))
        .response(
            "200",
            ResponseBuilder::new().description("Prometheus's text format").content("text/plain", text).build(),
        )
}
