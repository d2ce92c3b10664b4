//! What the inbox reads, and who is signed in to it.

mod lists;
mod passes;

pub use lists::Queued;
pub use passes::PassKind;
