//! Spending an approval: one claim, then one result.

use super::{Allowance, Approval, Claim, Event, Outcome, Refusal, ResultStatus, Status};
use crate::time::Time;

impl Approval {
    pub fn is_claimable(&self, now: Time) -> bool {
        self.state.claim.is_none() && self.grant_stands(now)
    }

    fn grant_stands(&self, now: Time) -> bool {
        let expires_at = self.state.decision.as_ref().and_then(|decision| decision.expires_at);
        self.state.voided.is_none() && expires_at.is_some_and(|expires_at| now < expires_at)
    }

    /// Whether this is the attempt that holds the claim, asking again because it lost the response.
    pub fn is_claimed_by(&self, call_id: Option<&str>) -> bool {
        call_id.is_some() && self.state.claim.as_ref().is_some_and(|claim| claim.call_id.as_deref() == call_id)
    }

    pub fn claim(
        &mut self,
        digest: &str,
        call_id: Option<&str>,
        now: Time,
        log: &mut Vec<Event>,
    ) -> Result<(), Refusal> {
        let refusal = match &self.state.claim {
            _ if self.state.status != Status::Approved => Refusal::NotApproved,
            _ if digest != self.request.digest => Refusal::PayloadMismatch,
            Some(_) if self.is_claimed_by(call_id) && self.state.outcome.is_none() && self.grant_stands(now) => {
                return Ok(());
            }
            Some(_) => Refusal::AlreadyUsed,
            None if !self.grant_stands(now) => Refusal::GrantExpired,
            None => {
                let call_id = call_id.map(str::to_owned);
                self.state.claim = Some(Claim { at: now, call_id: call_id.clone() });
                log.push(Event::ToolCalled { call_id });
                return Ok(());
            }
        };
        log.push(Event::ClaimRefused { refusal });
        Err(refusal)
    }

    pub fn record_result(&mut self, outcome: Outcome, log: &mut Vec<Event>) -> Result<(), Refusal> {
        match &self.state.outcome {
            _ if self.state.claim.is_none() => Err(Refusal::NotClaimed),
            Some(recorded) if *recorded == outcome => Ok(()),
            Some(_) => Err(Refusal::ResultConflict),
            None => {
                self.state.outcome = Some(outcome.clone());
                log.push(match outcome.result_status {
                    ResultStatus::Success => Event::ToolSucceeded(outcome),
                    ResultStatus::Failure => Event::ToolFailed(outcome),
                });
                Ok(())
            }
        }
    }

    /// The end of the timed grant that this approval gave, while it lasts.
    pub fn allows_until(&self, now: Time) -> Option<Time> {
        self.state.allowance.map(|allowance| allowance.until).filter(|until| now < *until)
    }

    pub fn end_allowance(&mut self, by: Option<String>, now: Time, log: &mut Vec<Event>) {
        if self.allows_until(now).is_some() {
            self.state.allowance = Some(Allowance { until: now });
            log.push(Event::TimedGrantEnded { by });
        }
    }
}
