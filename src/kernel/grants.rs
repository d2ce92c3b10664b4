//! Taking back what was granted: timed grants, and all that stands on a delegation.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::intake::check_label;
use super::{Caller, Error, Kernel, Result};
use crate::approval::{Approval, Event, Id, Reason};
use crate::store::{Filter, Snapshot};

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Revocation {
    #[serde(deserialize_with = "Id::optional")]
    #[schema(value_type = Id, required)]
    pub delegated_principal_id: Option<String>,
    /// Every scope of the principal when left out.
    pub delegated_scope: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, ToSchema)]
pub struct Revoked {
    /// The open requests that were cancelled.
    pub cancelled: Vec<String>,
    /// The approvals that can no longer be claimed, or whose timed grant ended.
    pub voided: Vec<String>,
}

impl Kernel {
    /// Cancels the open requests and the unclaimed grants made under a delegation. Later ones ask anew.
    pub async fn revoke_delegation(&self, admin: &Caller, mut revocation: Revocation) -> Result<Revoked> {
        admin.require_full_admin()?;
        let mut principal = revocation.delegated_principal_id;
        check_label("delegated_principal_id", &mut principal)?;
        check_label("delegated_scope", &mut revocation.delegated_scope)?;
        let principal = principal.ok_or_else(|| Error::invalid("delegated_principal_id", "must not be empty"))?;
        let (scope, by) = (revocation.delegated_scope, admin.name.clone());
        self.write(move |desk| {
            let event = Event::DelegationRevoked {
                delegated_principal_id: principal.clone(),
                delegated_scope: scope.clone(),
                by: by.clone(),
            };
            desk.tx.record(&event)?;
            let mut revoked = Revoked::default();
            desk.each(&Filter { delegate: Some(principal), ..Filter::default() }, |desk, mut approval| {
                // A request that names no scope may be under this one.
                let scopes = scope.as_ref().zip(approval.request.call.delegated_scope.as_ref());
                if scopes.is_some_and(|(gone, own)| !overlap(gone, own)) {
                    return Ok(());
                }
                let list = if approval.is_pending() { &mut revoked.cancelled } else { &mut revoked.voided };
                desk.apply(&mut approval, |approval, world, log| {
                    approval.cancel(Reason::Revoked, &by, world.now, log);
                    approval.end_allowance(Some(by.clone()), world.now, log);
                    list.extend(log.first().map(|_| approval.request.id.clone()));
                })
            })?;
            Ok(revoked)
        })
        .await
    }

    /// The approvals whose timed grants are in force.
    pub async fn timed_grants(&self, operator: &Caller) -> Result<Vec<Approval>> {
        operator.require_operator()?;
        let (now, settings) = (self.clock().now(), self.settings());
        let (mut givers, directory) = self.read(move |db| Ok((db.allowing(None, now)?, db.directory()?))).await?;
        // The config may have taken a giver's right away since.
        givers.iter_mut().for_each(|giver| giver.review(settings.world(now, &directory), &mut Vec::new()));
        givers.retain(|giver| operator.sees(giver) && giver.allows_until(now).is_some());
        Ok(givers)
    }

    pub async fn revoke_timed_grant(&self, operator: &Caller, id: &str) -> Result<Snapshot> {
        operator.require_operator()?;
        let (operator, id) = (operator.clone(), id.to_owned());
        self.write(move |desk| {
            let mut giver = desk.find(&operator, &id)?;
            giver.state.allowance.ok_or(Error::NotFound("timed grant"))?;
            desk.apply(&mut giver, |giver, world, log| giver.end_allowance(Some(operator.name), world.now, log))?;
            Ok(desk.tx.snapshot(giver)?)
        })
        .await
    }
}

/// A scope can be a list, as in OAuth's `tickets:write crm:read`.
fn overlap(one: &str, other: &str) -> bool {
    let items = |scope| str::split(scope, [' ', ',']).filter(|item| !item.is_empty());
    items(one).any(|item| items(other).any(|its| its == item))
}
