use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Call, Id, Identity, Name, Terms};
use crate::time::Time;

/// A request and all that has become of it.
#[derive(Debug, Clone)]
pub struct Approval {
    /// Counts up from 1; the store's key.
    pub number: i64,
    pub request: Arc<Request>,
    pub state: State,
}

/// The part of an approval that never changes. Secrets in it are masked.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub id: String,
    /// The digits that name this request in a typed answer.
    pub code: String,
    /// The name of the agent token that asked.
    pub requested_by: String,
    /// The policy's title, rendered.
    pub title: Option<String>,
    /// A keyed hash of the tool and the unmasked payload.
    pub digest: String,
    pub created_at: Time,
    pub call: Call,
    pub terms: Terms,
}

impl Request {
    pub fn after(&self, secs: u32) -> Time {
        self.created_at + Duration::from_secs(secs.into())
    }

    pub fn expires_at(&self) -> Time {
        self.after(self.terms.timeout_secs)
    }

    /// What retention keeps: who asked for which tool, on what terms, and the digest.
    pub fn without_payload(&self) -> Self {
        let mut bare = self.clone();
        let call = &mut bare.call;
        (bare.title, call.action, call.reason, call.context, call.sandbox_context) = Default::default();
        call.details = "null".parse().expect("null is JSON");
        bare
    }

    /// What will happen, in the best words at hand.
    pub fn headline(&self) -> &str {
        self.title.as_deref().or(self.call.action.as_deref()).unwrap_or(&self.call.tool)
    }
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub status: Status,
    pub votes: Vec<Vote>,
    /// How many people the votes stood for at the last count.
    pub have: u32,
    pub decision: Option<Decision>,
    pub claim: Option<Claim>,
    pub outcome: Option<Outcome>,
    /// Why an approval that was never claimed can no longer be.
    pub voided: Option<Reason>,
    pub allowance: Option<Allowance>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reminded: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub escalated: bool,
    /// An approver wrote something that we could not use, so silence can no longer be consent.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub objection: bool,
}

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::IntoStaticStr,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    #[default]
    Pending,
    Approved,
    Denied,
    Expired,
    Cancelled,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    Human,
    Timeout,
    Rule,
    Grant,
    NoApprover,
    PolicyError,
    Cancelled,
    Revoked,
}

impl Reason {
    /// Whether it closes a request in the moment that it is made.
    pub fn is_immediate(self) -> bool {
        matches!(self, Self::Rule | Self::Grant | Self::NoApprover | Self::PolicyError)
    }
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Vote {
    pub approver: Identity,
    /// The person's name in the directory, else the one that their messenger shows.
    pub name: Option<String>,
    pub approved: bool,
    pub comment: Option<String>,
    pub at: Time,
    pub via: Via,
    /// The role by which they could vote.
    pub role: Option<Name>,
    /// Every other account that has been theirs since, so that unlinking adds no vote.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub linked: Vec<Identity>,
}

impl Vote {
    pub fn is_by(&self, account: &Identity) -> bool {
        self.approver == *account || self.linked.contains(account)
    }

    pub fn display_name(&self) -> &str {
        self.name.as_deref().unwrap_or(self.approver.as_str())
    }
}

/// The way by which a vote came.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    /// An operator's or admin's token: the API, the command line or the inbox.
    Token,
    /// The widget or a `frontend` token, which speak for the end user alone.
    Frontend,
    Chat {
        channel: String,
        chat: Identity,
        public: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Decision {
    pub approved: bool,
    /// The person's words, or what decided in their place.
    pub comment: Option<String>,
    /// Null unless a person acted.
    pub approver: Option<Identity>,
    pub reason: Reason,
    pub decided_at: Time,
    pub scope: DecisionScope,
    /// Until when an approval can be claimed.
    pub expires_at: Option<Time>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DecisionScope {
    SingleRequest,
    /// This tool with any arguments, for one token and session, for a while.
    TimedGrant,
}

/// A timed grant: later calls like this one are approved in the name of its voter.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Allowance {
    pub until: Time,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub at: Time,
    pub call_id: Option<String>,
}

/// How the approved action went.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Outcome {
    pub result_status: ResultStatus,
    /// The service account that the tool acted as.
    #[serde(default, deserialize_with = "Id::optional")]
    #[schema(value_type = Option<Id>)]
    pub tool_principal: Option<String>,
    pub failure_reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ResultStatus {
    Success,
    Failure,
}

impl Approval {
    pub fn is_pending(&self) -> bool {
        self.state.status == Status::Pending
    }

    pub fn closed_at(&self) -> Option<Time> {
        self.state.decision.as_ref().map(|decision| decision.decided_at)
    }

    /// The vote that closed the request.
    pub fn deciding_vote(&self) -> Option<&Vote> {
        let approver = self.state.decision.as_ref()?.approver.as_ref()?;
        self.state.votes.iter().rfind(|vote| vote.approver == *approver)
    }
}
