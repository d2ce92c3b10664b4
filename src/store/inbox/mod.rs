//! What the inbox reads, and who is signed in to it.

mod passes;
mod queue;
mod sieve;

pub use passes::PassKind;
pub use queue::Queued;
pub use sieve::{Effort, Sieve};
