//! The timed grants in force.

use axum::extract::State;
use minijinja::context;

use super::fields::Submitted;
use super::page::{Answer, Go, Page};
use super::session::Session;
use super::summary::summary;
use crate::approval::Approval;
use crate::kernel::Kernel;

pub async fn show(State(kernel): State<Kernel>, session: Session) -> Answer {
    let until = |giver: &Approval| giver.state.allowance.map(|allowance| allowance.until.to_string());
    let mut givers = kernel.timed_grants(&session.caller).await?;
    givers.sort_by_key(|giver| giver.number);
    let describe = |giver| context! { until => until(giver), ..summary(giver, &[]) };
    Ok(Page::new("grants.html", context! { grants => givers.iter().map(describe).collect::<Vec<_>>() }))
}

pub async fn revoke(State(kernel): State<Kernel>, Submitted(session, fields): Submitted) -> Answer<Go> {
    kernel.revoke_timed_grant(&session.caller, fields.text("id")).await?;
    Ok(Go::to("/grants"))
}
