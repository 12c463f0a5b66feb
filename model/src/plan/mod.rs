//! `moorline plan`: what each member holds now, against what it would hold after a change.
//!
//! `request` turns files into edits, and says how much must be read for them into an `estate`. `future` works out who
//! would claim each workload and where it would run, by `scheduler` and `division`. `render` makes each member's copy,
//! and `compare` writes the differences into a `report`. Whatever cannot be known is reported as not judged.

mod compare;
mod contents;
pub mod drift;
mod estate;
mod future;
mod notices;
pub mod render;
mod report;
mod request;
mod selectors;

pub use compare::plan;
pub use estate::{Estate, Reach, Unread};
pub use report::{Change, Counts, Deed, Field, Plan, Unjudged};
pub use request::Request;
pub(crate) use selectors::near_misses;
