//! A tool's arguments: read exactly, hashed, masked and laid out for a person.

mod digest;
mod json;
mod keys;
mod mask;
mod parse;
mod payment_card;
mod rows;
mod shapes;
mod visible;

pub use digest::DigestKey;
pub use json::Json;
pub use mask::{Hidden, Mask};
pub use parse::{Invalid, MAX_DEPTH};
pub use rows::Row;
pub use visible::visible;

#[cfg(test)]
pub(crate) mod tests;
