//! The rules of approval, as plain functions of a request, a command and the time.
//!
//! Nothing here does I/O or reads a clock.

mod call;
pub mod code;
mod directory;
mod eligibility;
mod event;
mod grant;
mod identity;
mod lifecycle;
mod pattern;
mod policy;
mod quorum;
mod refusal;
mod routing;
mod staff;
mod state;
mod terms;
mod voting;

pub use call::{AuthorizationMode, Call, Context, Id, Origin, Payload, Turn};
pub use directory::{Directory, Name, Role};
pub use event::{Event, PublicEvent};
pub use identity::Identity;
pub use lifecycle::{Opening, READ_GAP, Ruling, Silence};
pub use pattern::{ToolPatterns, tool_names};
pub use policy::{Approver, ContextPolicy, OnTimeout, OperatingPolicy, Policy, Quorum, Severity};
pub use refusal::{Ineligible, Refusal};
pub use routing::{Audience, Recipient};
pub use staff::{Filter, Operator, Post, Scope, Staff, Subscriber};
pub use state::{
    Allowance, Approval, Claim, Decision, DecisionScope, Outcome, Reason, Request, ResultStatus, State, Status, Via,
    Vote,
};
pub use terms::{Group, Route, Terms};
pub use voting::{Ballot, Choice};

use crate::time::Time;

/// Everything outside a request that its rules depend on.
#[derive(Clone, Copy)]
pub struct World<'a> {
    pub now: Time,
    pub directory: &'a Directory,
    pub staff: &'a Staff,
}
