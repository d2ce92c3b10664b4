//! What the inbox reads, and who is signed in to it.

mod passes;
mod queue;

pub use passes::PassKind;
pub use queue::Queued;
