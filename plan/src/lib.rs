//! What the command line predicts and shows. It only reads, and like the model it touches neither a client nor a clock.
//!
//! `moorline plan` compares what each member holds now with what it would hold after a change. `request` turns files into
//! edits, and says how much must be read for them into an `inventory`. `future` works out who would claim each workload and
//! where it would run. `render` makes each member's copy, and `compare` writes the differences into a `report`. Whatever
//! cannot be known is reported as not judged.

// A new state must be handled in every `match`.
#![warn(clippy::wildcard_enum_match_arm)]

mod compare;
mod contents;
pub mod drift;
mod forecast;
mod future;
mod inventory;
pub mod lose;
pub mod manifest;
mod notices;
pub(crate) mod render;
mod report;
mod request;
mod selectors;
pub mod views;

// Its tables stay unformatted, so that each case is one line.
#[cfg(test)]
#[rustfmt::skip]
mod tests;

pub use compare::plan;
pub use inventory::{Inventory, Reach, Unread};
pub(crate) use report::Counts;
pub use report::{Action, Change, Field, Plan};
pub use request::Request;
