//! What the webhook answers.

pub mod bindings;
pub mod policies;
pub mod tally;
