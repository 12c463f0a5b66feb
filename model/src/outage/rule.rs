//! Records that a workload has lost its last ready replica, since its Works cannot tell that from never having had one.

use jiff::Timestamp;

use super::facts::has_stopped;
use crate::answer::Step;
use crate::objects::Binding;
use crate::world::World;

pub fn decide(world: &World, binding: &Binding, now: Timestamp) -> Option<Step> {
    let recorded = binding.notes().down;
    let down = has_stopped(world, binding).then(|| recorded.unwrap_or(now));
    (down != recorded).then(|| Step::noting(binding, |notes| notes.down = down))?
}
