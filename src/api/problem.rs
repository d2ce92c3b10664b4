use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Reply;
use crate::approval::{Payload, Refusal};
use crate::kernel::{Caller, Error};
use crate::view::ApprovalView;

/// An error, as RFC 9457 describes it.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    pub status: u16,
    pub title: String,
    /// Stable; branch on this.
    pub code: String,
    pub detail: String,
    /// The field at fault.
    pub field: Option<String>,
    /// The approval as it stands, where a vote, claim or result was refused.
    #[schema(value_type = Option<Object>)]
    pub approval: Option<Payload>,
}

impl Problem {
    pub fn new(status: StatusCode, code: &str, detail: impl ToString) -> Self {
        let title = status.canonical_reason().unwrap_or_default().to_owned();
        Self {
            status: status.as_u16(),
            title,
            code: code.to_owned(),
            detail: detail.to_string(),
            field: None,
            approval: None,
        }
    }

    pub fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    /// With a refusal, the caller is also shown what really happened.
    pub fn for_caller(error: Error, caller: &Caller) -> Self {
        let approval = match &error {
            Error::Refused(_, snapshot) => Payload::of(&ApprovalView::for_caller(snapshot, caller)).ok(),
            _ => None,
        };
        Self { approval, ..error.into() }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (status, code) = match &error {
            Error::Invalid { .. } => (StatusCode::UNPROCESSABLE_ENTITY, "invalid_field"),
            Error::KeyReused { .. } => (StatusCode::UNPROCESSABLE_ENTITY, "idempotency_key_reused"),
            Error::Forbidden(_) => (StatusCode::FORBIDDEN, "forbidden"),
            Error::NotFound(_) => (StatusCode::NOT_FOUND, "not_found"),
            Error::Refused(refusal @ Refusal::NotEligible(_), _) => (StatusCode::FORBIDDEN, refusal.into()),
            Error::Refused(refusal @ Refusal::Expired, _) => (StatusCode::NOT_FOUND, refusal.into()),
            Error::Refused(refusal, _) => (StatusCode::CONFLICT, refusal.into()),
            Error::Conflict(_) => (StatusCode::CONFLICT, "conflict"),
            Error::TooManyPending(_) => (StatusCode::TOO_MANY_REQUESTS, "too_many_pending"),
            Error::TooManyWaiters => (StatusCode::SERVICE_UNAVAILABLE, "too_many_waiters"),
            Error::Store(cause) => {
                tracing::warn!(%cause, "a call failed in the store");
                let detail = "the store failed, and the outcome is unknown; retry with the same idempotency_key";
                return Self::new(StatusCode::SERVICE_UNAVAILABLE, "store_unavailable", detail);
            }
        };
        let mut problem = Self::new(status, code, &error);
        match error {
            Error::Invalid { field, .. } => problem.field = Some(field),
            Error::KeyReused { field, .. } => problem.field = Some(field.into()),
            Error::Refused(Refusal::AlreadyClosed | Refusal::NotApproved, snapshot) => {
                problem.detail = format!("{}: it is {}", problem.detail, <&str>::from(snapshot.approval.state.status));
            }
            _ => {}
        }
        problem
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.status_code();
        let mut response = Reply::with(status, &self).into_response();
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
        match status {
            StatusCode::UNAUTHORIZED => headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")),
            StatusCode::SERVICE_UNAVAILABLE => headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1")),
            _ => None,
        };
        response
    }
}
