use serde::{Deserialize, Serialize};

/// Why a command changed nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, thiserror::Error, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Refusal {
    #[error("{0}")]
    NotEligible(Ineligible),
    #[error("this request is already closed")]
    AlreadyClosed,
    #[error("this request expired before the answer came")]
    Expired,
    #[error("this request is not approved")]
    NotApproved,
    #[error("the tool or its arguments differ from what was approved")]
    PayloadMismatch,
    #[error("this approval has already been used")]
    AlreadyUsed,
    #[error("this approval has expired or was withdrawn; ask again")]
    GrantExpired,
    #[error("this approval has not been claimed, so it has no result")]
    NotClaimed,
    #[error("a different result is already on record")]
    ResultConflict,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Ineligible {
    #[error("only the people named for this request can approve it")]
    NotMember,
    #[error("only an operator can decide this request")]
    NotOperator,
    #[error("only an admin can approve this request")]
    NotAdmin,
    #[error("only the end user can approve this request")]
    NotEndUser,
    #[error("the end user cannot decide their own request")]
    OwnRequest,
    #[error("an approver must hold the role that this request requires")]
    MissingRole,
    #[error("anyone can join this chat, so only its listed members can decide")]
    PublicChat,
    #[error("this request's card was not sent to this chat")]
    WrongChat,
    #[error("the whole payload has not arrived in this chat")]
    PayloadNotShown,
    #[error("this request's policy offers no timed grant")]
    NoTimedGrant,
}
