//! What surrounds every page: the checks of a form, the session, the language and the protective headers.

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::page::{Go, Page, Trouble};
use super::session::Session;
use super::{assets, render};
use crate::api::read_body;
use crate::config::{Config, Language};
use crate::kernel::Kernel;

const LARGEST_FORM: usize = 64 << 10;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_FRAME_OPTIONS, "DENY"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // With `no-referrer`, our own forms would be posted with `Origin: null`.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub async fn surround(State(kernel): State<Kernel>, mut request: Request, next: Next) -> Response {
    let settings = kernel.settings();
    let language = language(request.headers()).unwrap_or(settings.config.language);
    // Every address is relative, so the pages also work under a proxy's path prefix.
    let root = if request.uri().path() == "/approvals" { "approvals" } else { "../approvals" };
    let found = Session::of(&kernel, request.headers()).await;
    let session = found.as_ref().ok().cloned().flatten();
    let mut response = match found {
        Err(error) => Page::from(error).into_response(),
        Ok(session) => {
            request.extensions_mut().insert(session);
            match admit(request, &settings.config).await {
                Ok(request) => next.run(request).await,
                Err(trouble) => Page::from(trouble).into_response(),
            }
        }
    };

    if let Some(Go(page)) = response.extensions_mut().remove() {
        let location = HeaderValue::try_from(format!("{root}{page}")).unwrap_or(HeaderValue::from_static(root));
        response.headers_mut().insert(header::LOCATION, location);
    }
    if let Some(page) = response.extensions_mut().remove::<Page>() {
        let variables = context! {
            root,
            lang => language.code(),
            version => assets::VERSION.as_str(),
            now => kernel.clock().now().0,
            when => render::clock(settings.config.timezone.clone(), language),
            me => session.as_ref().map(describe),
            trouble => Value::from(Serde(&page.trouble)),
            ..page.variables
        };
        response = match render::page(page.template, variables) {
            Ok(html) => (response.into_parts().0, Html(html)).into_response(),
            Err(error) => {
                tracing::error!(error = format!("{error:#}"), "a page could not be drawn");
                (StatusCode::INTERNAL_SERVER_ERROR, "This page could not be drawn; see the log.").into_response()
            }
        };
    }
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// A form must come from one of our pages, and arrive whole within the limits.
async fn admit(request: Request, config: &Config) -> Result<Request, Trouble> {
    if request.method().is_safe() {
        return Ok(request);
    }
    if !is_from_our_page(request.headers(), config) {
        return Err(Trouble::new(StatusCode::FORBIDDEN, "foreign"));
    }
    let (head, body) = request.into_parts();
    Ok(Request::from_parts(head, read_body(body, LARGEST_FORM).await?.into()))
}

fn describe(session: &Session) -> Value {
    let caller = &session.caller;
    context! {
        name => &caller.name,
        templates => Value::from(Serde(&caller.scope.0)),
        manages => caller.require_full_admin().is_ok(),
        csrf => session.csrf(),
    }
}

pub fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Browsers send `Sec-Fetch-Site` only over HTTPS and to loopback, and `Origin` with every form.
fn is_from_our_page(headers: &HeaderMap, config: &Config) -> bool {
    if let Some(site) = header_text(headers, "sec-fetch-site") {
        return site == "same-origin";
    }
    let Some(origin) = header_text(headers, "origin") else { return true };
    let public = config.public_url.as_deref().and_then(|url| reqwest::Url::parse(url).ok());
    origin.split_once("://").is_some_and(|(_, host)| Some(host) == header_text(headers, "host"))
        || public.is_some_and(|url| url.origin().ascii_serialization() == origin)
}

/// The one that the browser likes best among ours.
fn language(headers: &HeaderMap) -> Option<Language> {
    let offers = header_text(headers, "accept-language")?.split(',').filter_map(|offer| {
        let (tag, weight) = offer.split_once(';').unwrap_or((offer, "q=1"));
        let weight: f32 = weight.trim().strip_prefix("q=")?.parse().ok()?;
        let code = tag.trim().split('-').next()?;
        let known = [Language::Ru, Language::En].into_iter().find(|known| known.code().eq_ignore_ascii_case(code));
        known.filter(|_| weight > 0.0).map(|language| (language, weight))
    });
    offers.min_by(|one, other| other.1.total_cmp(&one.1)).map(|(language, _)| language)
}
