//! Puts a changed config in force.
