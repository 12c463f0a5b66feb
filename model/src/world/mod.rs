//! The observed state that decisions read, with the indexes that keep one decision independent of the fleet's size.
//!
//! It is assembled from separate watches, so its parts can be of different ages. Decisions allow for that: writes
//! are conditional, and those that remove something confirm what they rest on.

mod batches;
mod index;
mod ranges;
mod rules;
mod serving;
mod shared;
mod state;
mod update;
mod wake;

pub(crate) use batches::LONGEST_BATCH;
pub use rules::Outage;
pub(crate) use rules::{Rules, WATCH_RETURNS};
pub use state::World;
pub use update::{Fact, Gone, Source};
pub(crate) use wake::Departure;
pub use wake::Wakes;
