//! A move with no dip: hold the old clusters, keep their counts up, trigger the scheduler, and let go when the new replicas
//! are ready. Each pass works out the next write from the record and the Works, so any process can take it up.

mod forward;
mod guarded;
mod record;
mod rollback;
mod upkeep;

use jiff::Timestamp;
pub(crate) use record::end;
pub(crate) use rollback::abort;

use crate::answer::Decision;
use crate::answer::Reason;
use crate::holding::Wishes;
use crate::objects::records::{Move, MoveState};
use crate::objects::{Binding, Policy};
use crate::world::World;

pub fn decide(world: &World, binding: &Binding, moving: &Move, owner: Option<&Policy>, now: Timestamp) -> Decision {
    let is_scaled_to_zero = binding.replicas == 0 && moving.from.iter().any(|share| share.replicas > 0);
    match moving.state() {
        MoveState::RollingBack => rollback::decide(world, binding, moving, None, now),
        MoveState::RolledBack(at) => rollback::decide(world, binding, moving, Some(at), now),
        _ if is_scaled_to_zero => {
            end(Wishes::of(binding)).saying(Reason::Moved, "it was scaled to zero, so nothing is left to hold").into()
        }
        MoveState::Guarded => guarded::decide(world, binding, moving, owner, now),
        MoveState::Preparing | MoveState::Triggered(_) => forward::decide(world, binding, moving, owner, now),
    }
}
