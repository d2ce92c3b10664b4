//! What a handler answers with. The frame turns it into HTML or a redirect.

use axum::Extension;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use minijinja::{Value, context};

use crate::api::Problem;
use crate::approval::Refusal;
use crate::kernel::Error;

pub type Answer<T = Page> = Result<T, Page>;

#[derive(Clone)]
pub struct Page {
    pub template: &'static str,
    pub variables: Value,
    pub trouble: Option<Box<Trouble>>,
}

/// Why something was not done.
#[derive(Clone, serde::Serialize)]
pub struct Trouble {
    #[serde(skip)]
    pub status: StatusCode,
    /// Names an `error.` entry of the words.
    pub key: String,
    pub detail: String,
}

/// A redirect to what follows `/approvals` in the address.
#[derive(Clone)]
pub struct Go(pub String);

impl Page {
    pub fn new(template: &'static str, variables: Value) -> Self {
        Self { template, variables, trouble: None }
    }

    pub fn with(self, trouble: impl Into<Trouble>) -> Self {
        Self { trouble: Some(Box::new(trouble.into())), ..self }
    }
}

impl Trouble {
    pub fn new(status: StatusCode, key: &str) -> Self {
        Self { status, key: key.to_owned(), detail: String::new() }
    }

    pub fn invalid(key: &str, typed: &str) -> Self {
        Self { detail: typed.chars().take(80).collect(), ..Self::new(StatusCode::UNPROCESSABLE_ENTITY, key) }
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        let key = match &error {
            Error::Refused(Refusal::NotEligible(why), _) => serde_json::json!(why).as_str().map(str::to_owned),
            Error::Refused(refusal @ (Refusal::Expired | Refusal::AlreadyClosed), _) => {
                Some(<&str>::from(refusal).into())
            }
            Error::Forbidden(_) => Some("forbidden".into()),
            Error::NotFound(_) => Some("not_found".into()),
            Error::Store(_) => Some("store".into()),
            _ => None,
        };
        let problem = Problem::from(error);
        Self { key: key.unwrap_or_else(|| "other".into()), ..problem.into() }
    }
}

impl From<Problem> for Trouble {
    fn from(problem: Problem) -> Self {
        Self { status: problem.status_code(), key: problem.code, detail: problem.detail }
    }
}

impl<T: Into<Trouble>> From<T> for Page {
    fn from(trouble: T) -> Self {
        Self::new("error.html", context! {}).with(trouble)
    }
}

impl Go {
    pub fn to(page: impl Into<String>) -> Self {
        Self(page.into())
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        (self.trouble.as_ref().map_or(StatusCode::OK, |trouble| trouble.status), Extension(self)).into_response()
    }
}

impl IntoResponse for Go {
    fn into_response(self) -> Response {
        (StatusCode::SEE_OTHER, Extension(self)).into_response()
    }
}
