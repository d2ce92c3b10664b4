//! What a person sees in a messenger, in every language.

mod note;

pub use note::{Hint, Note, Purpose, Waiting};
