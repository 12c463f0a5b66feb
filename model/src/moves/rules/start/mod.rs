//! Whether a running workload should move, and the write that starts the move.

mod asked;
mod drain;
mod settings;
mod timing;

pub(crate) use settings::{awaiting_scheduler, out_of_reach};

use crate::answer::Decision;
use crate::moves::moving::Case;

/// A drain goes before a request, and that before what the policy's settings ask for.
pub(crate) fn decide(case: Case) -> Decision {
    drain::decide(case).or_else(|| asked::decide(case)).unwrap_or_else(|| settings::decide(case))
}
