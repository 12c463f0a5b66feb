//! What every move keeps in place while it waits, whoever started it.

use jiff::Timestamp;

use crate::answer::{Decision, Step, writes};
use crate::holding::{Wishes, for_parent, works};
use crate::moves::readiness;
use crate::names::APPLIED_PLACEMENT;
use crate::objects::records::{Move, MoveState, Why};
use crate::objects::{Binding, Scheduled, Share, Work};
use crate::overrides::gate::is_stranded;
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
    if moving.state() != MoveState::Preparing && leads_to_a_dead_end(world, binding) {
        // A placement that looks new has the scheduler drop the clusters that it does not allow.
        let edit = writes::nudge(binding, now).annotate(APPLIED_PLACEMENT, None);
        return Some((
            "it is given replicas in a cluster that its placement rules out",
            Step::on(binding, edit).into(),
        ));
    }
    let is_arriving = |name: &str| (moving.is_guarded() || moving.goal.clusters.contains(name)) && binding.is_in(name);
    let work = works::terminating(world, binding, is_arriving)?;
    Some(("an old Work is still terminating", writes::hurry(world, work, now)))
}

/// Whether it waits for a cluster that has lost its label since the scheduler chose it, and whose gate keeps the new
/// count from it for that reason.
fn leads_to_a_dead_end(world: &World, binding: &Binding) -> bool {
    let is_dead_end = |share: &Share| {
        let is_shut = |work: &Work| {
            work.terms().suspends || (work.terms().may_withhold() && work.replicas < Some(share.replicas))
        };
        world.work(binding, &share.name).is_some_and(is_shut)
            && is_stranded(world, binding, &share.name)
            && world.cluster(&share.name).is_some_and(|it| binding.scheduling.last <= Some(it.changed))
            && !readiness::is_fully_ready(world, binding, share)
    };
    binding.claim.is_some() && binding.scheduled() == Scheduled::Placed && binding.clusters.iter().any(is_dead_end)
}
