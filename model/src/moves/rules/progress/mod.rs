//! A move with no dip: hold the old clusters, keep their counts up, trigger the scheduler, and let go when the new replicas
//! are ready. Each pass works out the next write from the record and the Works, so any process can take it up.

mod forward;
mod guarded;
mod rollback;
mod upkeep;

pub(crate) use forward::decide;
pub(crate) use rollback::{abort, end, undo};
