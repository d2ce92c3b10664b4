//! How a request opens, ages and closes when no vote does it.

use std::sync::Arc;
use std::time::Duration;

use super::{Approval, Decision, DecisionScope, Event, OnTimeout, Reason, Request, Route, State, Status, World};
use crate::time::{MINUTE, Time};

/// A messenger left unread for this long may have dropped an answer.
pub const READ_GAP: Duration = MINUTE;

/// What the policy says before any person is asked. Each text names the cause, for the record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ruling {
    Ask,
    Approve(String),
    /// Approved by its low severity, unless particular people must be asked.
    ApproveIfRoutine(String),
    Deny(String),
    /// A rule's condition could not be evaluated.
    Error(String),
}

/// What a new request starts from.
pub struct Opening<'a> {
    pub number: i64,
    pub request: Request,
    pub ruling: Ruling,
    /// An earlier approval whose timed grant covers this call.
    pub covered_by: Option<&'a Approval>,
}

/// Whether the lack of an answer can be taken as consent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Silence {
    /// The request reached someone in time, and every answer to it has been read.
    Vouched,
    /// A messenger has yet to be read up to the deadline.
    Unread,
    Doubtful,
}

impl Approval {
    pub fn open(opening: Opening, world: World, log: &mut Vec<Event>) -> Self {
        let Opening { number, request, ruling, covered_by } = opening;
        log.push(Event::ApprovalRequested { by: request.requested_by.clone(), digest: request.digest.clone() });
        let mut approval = Self { number, request: Arc::new(request), state: State::default() };
        let (call, terms) = (&approval.request.call, &approval.request.terms);
        let (status, reason, cause) = match (ruling, covered_by) {
            (Ruling::Deny(rule), _) => (Status::Denied, Reason::Rule, rule),
            (Ruling::Error(fault), _) => (Status::Denied, Reason::PolicyError, fault),
            // A role that the call or its delegation adds is never waived by the tool's rules.
            (Ruling::Approve(rule), _) if terms.required_roles.is_empty() => (Status::Approved, Reason::Rule, rule),
            (Ruling::ApproveIfRoutine(rule), _) if !terms.names_people() => (Status::Approved, Reason::Rule, rule),
            (_, Some(giver)) => (Status::Approved, Reason::Grant, format!("timed grant {}", giver.request.id)),
            _ if approval.enough_people_exist(world) => return approval,
            _ if terms.route == Route::EndUser && call.end_user().is_none() => {
                (Status::Denied, Reason::NoApprover, "the end user must decide, but origin.user is not given".into())
            }
            _ => (Status::Denied, Reason::NoApprover, approval.shortage(world)),
        };
        let mut decision = approval.decision(status, reason, Some(cause), world.now);
        if reason == Reason::Grant {
            decision.scope = DecisionScope::TimedGrant;
        }
        approval.close(status, decision, None, log);
        approval
    }

    fn shortage(&self, world: World) -> String {
        let terms = &self.request.terms;
        for name in terms.route.role().into_iter().chain(&terms.required_roles) {
            match world.directory.roles.get(name) {
                None => return format!("role {name} does not exist"),
                Some(role) if !role.enabled => return format!("role {name} is disabled"),
                Some(role) if role.members.is_empty() => return format!("role {name} has no members"),
                Some(_) => {}
            }
        }
        format!("approvals needed: {}; people who can give one: {}", terms.needed, self.waiting_for(world).len())
    }

    /// Whether [`Self::age`] needs to be told about the silence.
    pub fn waits_on_silence(&self, now: Time) -> bool {
        self.is_pending() && now >= self.request.expires_at() && self.request.terms.on_timeout == OnTimeout::Allow
    }

    /// Applies the deadline, else a reminder or an escalation that is due. Comes before every command.
    pub fn age(&mut self, silence: Silence, world: World, log: &mut Vec<Event>) {
        if !self.is_pending() {
            return;
        }
        if world.now >= self.request.expires_at() {
            return self.time_out(silence, world, log);
        }
        if self.remind_at().is_some_and(|due| world.now >= due) {
            self.state.reminded = true;
            log.push(Event::ApprovalReminded { waiting_for: self.waiting_for(world) });
        }
        if self.escalate_at().is_some_and(|due| world.now >= due) {
            let waiting_for = self.waiting_for(world);
            self.state.escalated = true;
            log.push(Event::ApprovalEscalated { waiting_for, escalate_to: self.escalation_role().cloned() });
        }
    }

    fn time_out(&mut self, silence: Silence, world: World, log: &mut Vec<Event>) {
        let could_allow = self.waits_on_silence(world.now)
            && !self.state.objection
            // Any later, and either a messenger went unread or the daemon was not running.
            && world.now < self.request.expires_at() + READ_GAP
            && self.enough_people_exist(world);
        let status = match silence {
            Silence::Vouched if could_allow => Status::Approved,
            Silence::Unread if could_allow => return,
            _ => Status::Expired,
        };
        self.close(status, self.decision(status, Reason::Timeout, None, world.now), None, log);
    }

    fn remind_at(&self) -> Option<Time> {
        self.request.terms.remind_after_secs.filter(|_| !self.state.reminded).map(|secs| self.request.after(secs))
    }

    fn escalate_at(&self) -> Option<Time> {
        self.request.terms.escalate_after_secs.filter(|_| !self.state.escalated).map(|secs| self.request.after(secs))
    }

    /// When [`Self::age`] next has work, for a request that has been aged to `now`.
    pub fn wake_at(&self, now: Time) -> Option<Time> {
        let deadline = self.request.expires_at();
        let due = if now >= deadline {
            deadline + READ_GAP
        } else {
            [self.remind_at(), self.escalate_at()].into_iter().flatten().fold(deadline, Time::min)
        };
        self.is_pending().then_some(due)
    }

    /// Withdraws an open request, or the unclaimed grant of an approved one.
    pub fn cancel(&mut self, reason: Reason, by: &str, now: Time, log: &mut Vec<Event>) {
        if self.is_pending() {
            self.close(Status::Cancelled, self.decision(Status::Cancelled, reason, None, now), Some(by.into()), log);
        } else if self.is_claimable(now) {
            self.state.voided = Some(reason);
            log.push(Event::GrantVoided { reason, by: by.into() });
        }
    }

    pub(super) fn decision(&self, status: Status, reason: Reason, comment: Option<String>, now: Time) -> Decision {
        let approved = status == Status::Approved;
        Decision {
            approved,
            comment,
            approver: None,
            reason,
            decided_at: now,
            scope: DecisionScope::SingleRequest,
            expires_at: approved.then(|| now + Duration::from_secs(self.request.terms.grant_secs.into())),
        }
    }

    pub(super) fn close(&mut self, status: Status, decision: Decision, by: Option<String>, log: &mut Vec<Event>) {
        debug_assert!(self.is_pending(), "a request closes once");
        self.state.status = status;
        self.state.decision = Some(decision.clone());
        log.push(Event::ApprovalResolved { status, decision, by });
    }
}
