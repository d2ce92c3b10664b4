//! Reading a request's head, with every refusal as a [`Problem`] that names its field.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use serde::de::DeserializeOwned;

use super::Problem;
use crate::kernel::{Caller, Error, Kernel};

/// The caller behind the bearer token.
pub struct Authenticated(pub Arc<Caller>);

impl FromRequestParts<Kernel> for Authenticated {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, kernel: &Kernel) -> Result<Self, Problem> {
        // A widget's token is short-lived and stored, so the layer that knows it has looked it up.
        if let Some(caller) = parts.extensions.get::<Arc<Caller>>() {
            return Ok(Self(caller.clone()));
        }
        let caller = match bearer(&parts.headers) {
            Some(token) => kernel.settings().authenticate(token).ok_or("this token is not known"),
            None => Err("send the header `Authorization: Bearer <token>`"),
        };
        caller.map(Self).map_err(|detail| Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", detail))
    }
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = std::str::from_utf8(headers.get(header::AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// A missing or repeated field is named only in serde's message.
pub(super) fn invalid_field(path: &str, message: &str) -> Error {
    Error::invalid(if path == "." { message.split('`').nth(1).unwrap_or("body") } else { path }, message)
}

/// The query string.
pub struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Query::try_from_uri(&parts.uri).map(|Query(params)| Self(params)).map_err(|rejection| {
            // The text reads "<what failed>: <parameter>: <why>", with no parameter where one is repeated.
            let text = rejection.body_text();
            let fault = text.split_once(": ").map_or(&*text, |(_, fault)| fault);
            let (path, message) = fault.split_once(": ").unwrap_or((".", fault));
            invalid_field(path, message).into()
        })
    }
}

/// The variable parts of the path.
pub struct Segments<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Segments<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let invalid = |detail| Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid_path", detail);
        Path::from_request_parts(parts, state)
            .await
            .map(|Path(segments)| Self(segments))
            .map_err(|rejection| invalid(rejection.body_text()))
    }
}
