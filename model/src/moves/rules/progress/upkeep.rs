//! What every move keeps in place while it waits, whoever started it.

use jiff::Timestamp;

use crate::answer::{Decision, writes};
use crate::holding::{Wishes, for_parent, works};
use crate::moves::dead_end;
use crate::objects::records::{Move, MoveState, Why};
use crate::objects::{Binding, Share};
use crate::world::World;

/// The first thing that is not in place, in words, and what to do about it.
pub fn decide(world: &World, binding: &Binding, moving: &Move, now: Timestamp) -> Option<(&'static str, Decision)> {
    let old = || Share::names(&moving.from).into_iter().filter(|name| works::was_sent(world, binding, name));
    let mut dependencies = world.dependencies(binding).filter(|it| it.meta.deleted.is_none());
    if let Some(step) = dependencies.find_map(|dependency| for_parent(dependency, binding, Why::Parent, old())) {
        return Some(("its dependencies are being held", step.into()));
    }
    if let Some(step) = Wishes::of(binding).step() {
        return Some(("its old copies are being scaled to the new replica count", step.into()));
    }
    if let Some(step) = dead_end::way_out(world, binding, now).filter(|_| moving.state() != MoveState::Preparing) {
        return Some(("it is given replicas in a cluster that its placement rules out", step.into()));
    }
    let is_arriving = |name: &str| (moving.is_guarded() || moving.goal.clusters.contains(name)) && binding.is_in(name);
    let work = works::terminating(world, binding, is_arriving)?;
    Some(("an old Work is still terminating", writes::hurry(world, work, now)))
}
