//! One approval, one action: claims, results, and the gate that does it all in one call.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::intake::{Intake, check_label, parse_details};
use super::{Caller, Desk, Error, Kernel, Result, clean_comment};
use crate::approval::{Approval, Call, Id, Outcome, Payload, Reason, Refusal, ResultStatus, Status};
use crate::shorten;
use crate::store::Snapshot;
use crate::time::MINUTE;

const LONGEST_FAILURE: usize = 4000;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ClaimRequest {
    #[serde(alias = "capability")]
    pub tool: String,
    /// The arguments that the tool is about to get.
    #[serde(default, alias = "requested_fields")]
    pub details: Payload,
    /// Random for each attempt to execute; repeating it recovers a lost response.
    #[serde(default, deserialize_with = "Id::optional")]
    #[schema(value_type = Option<Id>)]
    pub call_id: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum GateStatus {
    NotRequired,
    Pending,
    Approved,
    Denied,
    Expired,
    Cancelled,
    AlreadyUsed,
}

#[derive(Debug, Clone)]
pub struct GateAnswer {
    /// The call needs no approval, or its approval has just been claimed for it.
    pub allowed: bool,
    pub status: GateStatus,
    pub snapshot: Option<Snapshot>,
}

/// What became of a gated closure.
#[derive(Debug)]
pub enum Execution<T, E> {
    Ran(std::result::Result<T, E>),
    NotAllowed(Box<GateAnswer>),
}

impl Kernel {
    /// Applies the policy, asks if need be, waits up to `patience`, and claims an approval for this call.
    pub async fn gate(&self, agent: &Caller, call: Call, patience: Duration) -> Result<GateAnswer> {
        let Some(mut intake) = self.intake(agent, call, true)? else {
            return Ok(GateAnswer { allowed: true, status: GateStatus::NotRequired, snapshot: None });
        };
        self.summarise(&mut intake).await?;
        let call_id = intake.call.call_id.clone();
        let first = self.write(move |desk| {
            let call_id = intake.call.call_id.clone();
            let approval = match desk.joined(&intake)? {
                Some(earlier) => earlier,
                None => desk.open(intake)?,
            };
            desk.pass(approval, call_id.as_deref())
        });
        let (id, number) = match first.await? {
            GateAnswer { status: GateStatus::Pending, snapshot: Some(open), .. } if !patience.is_zero() => {
                (open.approval.request.id.clone(), open.approval.number)
            }
            answer => return Ok(answer),
        };
        let current = self.wait(agent, &id, patience).await?;
        if current.approval.state.status != Status::Approved {
            return Ok(GateAnswer::refusing(Snapshot::clone(&current), None));
        }
        self.write(move |desk| {
            let approval = desk.load(number)?;
            desk.pass(approval, call_id.as_deref())
        })
        .await
    }

    pub async fn claim(&self, agent: &Caller, id: &str, mut claim: ClaimRequest) -> Result<Snapshot> {
        agent.require_agent()?;
        check_label("call_id", &mut claim.call_id)?;
        let digest = self.0.digests.digest(claim.tool.trim(), &parse_details(&claim.details)?);
        let (agent, id) = (agent.clone(), id.to_owned());
        self.write(move |desk| {
            let approval = desk.find(&agent, &id)?;
            desk.command(approval, |approval, world, log| {
                approval.claim(&digest, claim.call_id.as_deref(), world.now, log)
            })
        })
        .await
    }

    pub async fn record_result(&self, agent: &Caller, id: &str, mut outcome: Outcome) -> Result<Snapshot> {
        agent.require_agent()?;
        check_label("tool_principal", &mut outcome.tool_principal)?;
        // A long error is cut rather than refused: the result must not go unrecorded for it.
        outcome.failure_reason =
            outcome.failure_reason.as_deref().and_then(clean_comment).map(|text| shorten(&text, LONGEST_FAILURE));
        let (agent, id) = (agent.clone(), id.to_owned());
        self.write(move |desk| {
            let approval = desk.find(&agent, &id)?;
            desk.command(approval, |approval, _, log| approval.record_result(outcome, log))
        })
        .await
    }

    /// Runs `tool` on the call's arguments only after the gate has allowed it, and records how it went.
    ///
    /// Waits for as long as the request is open. An error means that the tool did not run.
    pub async fn execute_tool<T, E: std::fmt::Display>(
        &self,
        agent: &Caller,
        mut call: Call,
        tool: impl AsyncFnOnce(Payload) -> std::result::Result<T, E>,
    ) -> Result<Execution<T, E>> {
        call.call_id = Some(crate::random_hex::<16>());
        let arguments = call.details.clone();
        let answer = self.gate(agent, call, Duration::MAX).await?;
        if !answer.allowed {
            return Ok(Execution::NotAllowed(Box::new(answer)));
        }
        let result = tool(arguments).await;
        if let Some(snapshot) = answer.snapshot {
            let failure_reason = result.as_ref().err().map(ToString::to_string);
            let result_status = if result.is_ok() { ResultStatus::Success } else { ResultStatus::Failure };
            let id = &snapshot.approval.request.id;
            if let Err(error) =
                self.record_result(agent, id, Outcome { result_status, tool_principal: None, failure_reason }).await
            {
                tracing::error!(request = id, %error, "the tool ran, but its result is not on record");
            }
        }
        Ok(Execution::Ran(result))
    }
}

impl Desk<'_, '_> {
    /// The earlier request that answers this call too.
    fn joined(&mut self, intake: &Intake) -> Result<Option<Approval>> {
        if let Some(earlier) = self.repeated(intake)? {
            return Ok(Some(earlier));
        }
        let Some(key) = &intake.keys.join else { return Ok(None) };
        if let Some(call_id) = &intake.call.call_id
            && let Some(claimed) = self.tx.claimed_by_call(call_id, key)?
        {
            return Ok(Some(claimed));
        }
        let Some(latest) = self.tx.latest_by_join_key(key)? else { return Ok(None) };
        let (latest, now) = (self.aged(latest)?, self.tx.now);
        let just_denied = latest.state.decision.as_ref().is_some_and(|decision| {
            !decision.approved && decision.reason == Reason::Human && now.since(decision.decided_at) < MINUTE
        });
        Ok((latest.is_pending() || latest.is_claimable(now) || just_denied).then_some(latest))
    }

    /// Claims the request if it is approved.
    fn pass(&mut self, approval: Approval, call_id: Option<&str>) -> Result<GateAnswer> {
        if approval.state.status != Status::Approved {
            return Ok(GateAnswer::refusing(self.tx.snapshot(approval)?, None));
        }
        // The request was found by this call's own digest.
        let digest = approval.request.digest.clone();
        match self.command(approval, |approval, world, log| approval.claim(&digest, call_id, world.now, log)) {
            Ok(snapshot) => Ok(GateAnswer { allowed: true, status: GateStatus::Approved, snapshot: Some(snapshot) }),
            Err(Error::Refused(refusal, snapshot)) => Ok(GateAnswer::refusing(*snapshot, Some(refusal))),
            Err(error) => Err(error),
        }
    }
}

impl GateAnswer {
    fn refusing(snapshot: Snapshot, refusal: Option<Refusal>) -> Self {
        let state = &snapshot.approval.state;
        let status = match state.status {
            Status::Pending => GateStatus::Pending,
            Status::Denied => GateStatus::Denied,
            Status::Approved if refusal == Some(Refusal::AlreadyUsed) => GateStatus::AlreadyUsed,
            // A careless client might run on "approved", so a grant that is gone says how it went.
            Status::Approved if state.voided.is_some() => GateStatus::Cancelled,
            Status::Approved | Status::Expired => GateStatus::Expired,
            Status::Cancelled => GateStatus::Cancelled,
        };
        Self { allowed: false, status, snapshot: Some(snapshot) }
    }
}
