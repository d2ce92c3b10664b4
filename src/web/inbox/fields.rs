//! The fields of a query or a form.

use axum::Form;
use axum::extract::{FromRequest, Request};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use minijinja::Value;
use subtle::ConstantTimeEq;

use super::page::{Page, Trouble};
use super::session::Session;

/// The query of a GET, or the body of a POST.
pub struct Fields(Vec<(String, String)>);

/// A form from one of this session's own pages.
pub struct Submitted(pub Session, pub Fields);

impl Fields {
    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.as_str())
    }

    /// An empty field counts as none.
    pub fn optional(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn text(&self, name: &str) -> &str {
        self.optional(name).unwrap_or_default()
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        self.optional(name)?.parse().ok()
    }

    /// These fields as a query, for a link that keeps them.
    pub fn query(&self, names: &[&str]) -> String {
        let pairs = names.iter().filter_map(|name| Some((name, self.optional(name)?)));
        let url = reqwest::Url::parse_with_params("query:", pairs).expect("the base is a URL");
        url.query().unwrap_or_default().to_owned()
    }

    /// For filling a form in again.
    pub fn to_value(&self) -> Value {
        Value::from_pairs(self.0.iter().map(|(key, value)| (key, Value::from(value))))
    }
}

impl<S: Send + Sync> FromRequest<S> for Fields {
    type Rejection = Page;

    async fn from_request(mut request: Request, state: &S) -> Result<Self, Page> {
        // `Form` would look for the fields of a HEAD in its body.
        if request.method() == Method::HEAD {
            *request.method_mut() = Method::GET;
        }
        let form = Form::<Vec<(String, String)>>::from_request(request, state).await;
        let Form(pairs) = form.map_err(|rejection| Trouble::new(rejection.status(), "form"))?;
        // Browsers send a line break as CRLF, and PostgreSQL takes no NUL.
        let clean = |(key, value): (String, String)| (key, value.replace("\r\n", "\n").replace('\0', "").trim().into());
        Ok(Self(pairs.into_iter().map(clean).collect()))
    }
}

impl<S: Send + Sync> FromRequest<S> for Submitted {
    type Rejection = Response;

    async fn from_request(request: Request, state: &S) -> Result<Self, Response> {
        let session = Session::required(request.extensions(), request.uri()).map_err(IntoResponse::into_response)?;
        let fields = Fields::from_request(request, state).await.map_err(IntoResponse::into_response)?;
        if fields.text("csrf").as_bytes().ct_eq(session.csrf().as_bytes()).into() {
            return Ok(Self(session, fields));
        }
        Err(Page::from(Trouble::new(StatusCode::FORBIDDEN, "stale")).into_response())
    }
}
