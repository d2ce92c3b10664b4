//! What the inbox reads, and who is signed in to it.

mod passes;

pub use passes::PassKind;
