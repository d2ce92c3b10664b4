use serde::{Deserialize, Serialize};

use super::{Decision, Identity, Name, Outcome, Reason, Refusal, Role, Status, Via, Vote};
use crate::time::Time;

/// One entry of the audit log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "event", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    ApprovalRequested { by: String, digest: String },
    ApprovalVote { vote: Vote, have: u32, needed: u32 },
    VoteRefused { approver: Identity, approved: bool, via: Via, refusal: Refusal },
    VoteVoided { approver: Identity },
    VoterLinked { approver: Identity, accounts: Vec<Identity> },
    ReplyUnusable { from: Identity },
    ApprovalReminded { waiting_for: Vec<Identity> },
    ApprovalEscalated { waiting_for: Vec<Identity>, escalate_to: Option<Name> },
    ApprovalResolved { status: Status, decision: Decision, by: Option<String> },
    ReasonAdded { approver: Identity, comment: String },
    GrantVoided { reason: Reason, by: String },
    TimedGrantGiven { approver: Identity, until: Time },
    TimedGrantEnded { by: Option<String> },
    ToolCalled { call_id: Option<String> },
    ClaimRefused { refusal: Refusal },
    ToolSucceeded(Outcome),
    ToolFailed(Outcome),
    RoleChanged { role: Role, by: String },
    RoleDeleted { name: Name, by: String },
    PersonChanged { name: String, accounts: Vec<Identity>, by: String },
    PersonDeleted { name: String, by: String },
    ChatMoved { from: Identity, to: Identity },
    DelegationRevoked { delegated_principal_id: String, delegated_scope: Option<String>, by: String },
    TokensReset,
    PayloadDropped,
    BackupRestored,
}

/// The events that programs can follow, on the stream or by webhook.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
pub enum PublicEvent {
    ApprovalRequest,
    ApprovalVote,
    ApprovalEscalated,
    ApprovalResolved,
}

impl Event {
    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// A coarse class for readers of the log. Each decision is one `approval` row.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::ApprovalResolved { .. } => "approval",
            Self::ApprovalRequested { .. } | Self::ApprovalReminded { .. } | Self::ApprovalEscalated { .. } => {
                "request"
            }
            Self::ApprovalVote { .. }
            | Self::VoteRefused { .. }
            | Self::VoteVoided { .. }
            | Self::VoterLinked { .. }
            | Self::ReplyUnusable { .. }
            | Self::ReasonAdded { .. } => "vote",
            Self::GrantVoided { .. } | Self::TimedGrantGiven { .. } | Self::TimedGrantEnded { .. } => "grant",
            Self::ToolCalled { .. } | Self::ClaimRefused { .. } | Self::ToolSucceeded(_) | Self::ToolFailed(_) => {
                "execution"
            }
            _ => "admin",
        }
    }

    pub fn public(&self) -> Option<PublicEvent> {
        match self {
            Self::ApprovalRequested { .. } => Some(PublicEvent::ApprovalRequest),
            Self::ApprovalVote { .. } => Some(PublicEvent::ApprovalVote),
            Self::ApprovalEscalated { .. } => Some(PublicEvent::ApprovalEscalated),
            Self::ApprovalResolved { .. } => Some(PublicEvent::ApprovalResolved),
            _ => None,
        }
    }

    /// Whether the request's cards look different after this event.
    pub fn changes_cards(&self) -> bool {
        matches!(
            self,
            Self::ApprovalVote { .. }
                | Self::VoteVoided { .. }
                | Self::VoterLinked { .. }
                | Self::ApprovalResolved { .. }
                | Self::ReasonAdded { .. }
                | Self::GrantVoided { .. }
        )
    }
}
