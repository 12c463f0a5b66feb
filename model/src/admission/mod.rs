//! What the webhook answers.

pub mod bindings;
mod cel;
mod data;
pub mod deletion;
pub mod edits;
pub mod forecast;
pub mod gate;
mod guard;
pub mod hung;
pub mod policies;
pub mod review;
pub mod tally;
pub mod verdict;
pub mod works;
