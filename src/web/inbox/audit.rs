//! Exporting the audit log, and checking its chain.

use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use minijinja::{Value, context};
use parking_lot::Mutex;

use super::fields::{Fields, Submitted};
use super::history::{Period, tool_filter};
use super::page::{Answer, Go};
use super::session::Session;
use crate::kernel::{Error, Kernel};
use crate::store::{AuditFilter, Head};
use crate::view::ExportFormat;

const PER_READ: usize = 500;

/// Checking reads the whole log, so it is done on request and its verdict is kept.
#[derive(Default)]
pub struct Chain {
    /// The head at the last good check, against which the next finds a cut-off log. Locked while a check runs.
    trusted: tokio::sync::Mutex<Option<Head>>,
    last_check: Mutex<Option<Value>>,
}

impl Chain {
    pub fn last_check(&self) -> Option<Value> {
        self.last_check.lock().clone()
    }
}

pub async fn verify(
    State(kernel): State<Kernel>,
    Extension(chain): Extension<Arc<Chain>>,
    Submitted(session, _): Submitted,
) -> Answer<Go> {
    if session.caller.scope.0.is_some() {
        return Err(Error::Forbidden("the chain covers every template").into());
    }
    // On its own task, so that a proxy which gives up waiting does not lose the verdict.
    let check = tokio::spawn(async move {
        let mut trusted = chain.trusted.lock().await;
        let earlier = trusted.clone();
        let verdict = kernel.read(move |db| db.verify(earlier.as_ref())).await?;
        *chain.last_check.lock() = Some(context! {
            at => kernel.clock().now().to_string(),
            events => verdict.as_ref().ok().map(|head| head.seq),
            finding => verdict.as_ref().err().map(ToString::to_string),
        });
        *trusted = verdict.ok().or(trusted.take());
        Ok(())
    });
    check.await.unwrap_or_else(|error| Err(Error::Conflict(error.to_string())))?;
    Ok(Go::to("/history#chain"))
}

pub async fn export(State(kernel): State<Kernel>, session: Session, fields: Fields) -> Answer<Response> {
    let (format, kind, extension) = match fields.text("format") {
        "jsonl" => (ExportFormat::Jsonl, "application/x-ndjson", "jsonl"),
        _ => (ExportFormat::Csv, "text/csv; charset=utf-8", "csv"),
    };
    let period = Period::new(&kernel, &fields)?;
    let filter =
        AuditFilter { approvals: tool_filter(&session, &fields), since: period.since(), until: period.until() };
    let today = period.zone.to_datetime(kernel.clock().now().timestamp()).date();
    // A failure breaks the download off, so that a partial file cannot pass for a whole one.
    let pages = stream::try_unfold(Some(0), move |cursor| {
        let (kernel, filter) = (kernel.clone(), filter.clone());
        async move {
            let Some(cursor) = cursor else { return Ok(None) };
            let read = kernel.read(move |db| {
                let page = db.log(&filter, cursor, PER_READ)?;
                Ok(Some((format.lines(&page.items)?, page.next)))
            });
            read.await
        }
    });
    let body = Body::from_stream(stream::iter([Ok(format.header().into())]).chain(pages));
    let file = format!("attachment; filename=\"signoff-audit-{today}.{extension}\"");
    Ok(([(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, file.as_str())], body).into_response())
}
