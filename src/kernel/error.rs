use crate::approval::Refusal;
use crate::store::{self, Snapshot};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{field}: {problem}")]
    Invalid { field: String, problem: String },
    #[error("{0}")]
    Forbidden(&'static str),
    /// Also what lies outside the caller's scope, so that its existence is not given away.
    #[error("there is no such {0}")]
    NotFound(&'static str),
    #[error("{0}")]
    Refused(Refusal, Box<Snapshot>),
    #[error("this idempotency key was already used for {earlier}, which differs in `{field}`")]
    KeyReused { earlier: String, field: &'static str },
    #[error("this token already has {0} open requests; wait for some to close, or raise limits.max_pending_per_agent")]
    TooManyPending(u32),
    #[error("{} calls are already waiting; try again shortly", super::waiters::MOST_WAITERS)]
    TooManyWaiters,
    #[error("{0}")]
    Conflict(String),
    #[error(transparent)]
    Store(#[from] store::Error),
}

impl Error {
    pub fn invalid(field: &str, problem: impl ToString) -> Self {
        Self::Invalid { field: field.to_owned(), problem: problem.to_string() }
    }
}
