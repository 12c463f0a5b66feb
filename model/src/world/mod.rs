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

pub use batches::{Batch, LONGEST_BATCH};
pub use rules::{Outage, Rules, WATCH_RETURNS};
pub use state::{BUDGET_WINDOW, World};
pub use update::{Fact, Gone, Source};
pub use wake::{Departure, Wakes};
