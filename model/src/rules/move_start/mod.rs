//! Whether a running workload should move, and the write that starts the move.

mod drain;
mod settings;
mod start;

pub use settings::{awaiting_scheduler, out_of_reach};

use crate::answer::Decision;
use crate::facts::moving::Case;

/// A drain goes before what the policy's settings ask for.
pub fn decide(case: Case) -> Decision {
    drain::decide(case).unwrap_or_else(|| settings::decide(case))
}
