//! A staged roll-out: an edit reaches one stage of the fleet after another, and is undone if one fails.
//!
//! The webhook keeps each new revision out of a marked Work, and notes it there. The policy's rule gathers what changed
//! together, and decides which clusters may have it. Each binding's rule passes that on to its Works.

pub mod admission;
pub mod command;
mod facts;
mod progress;
mod revision;
pub(crate) mod rules;
mod trial;

pub use facts::*;

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;
