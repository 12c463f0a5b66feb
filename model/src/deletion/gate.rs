//! A workload without a policy gets no edits. Karmada renders a binding from the live template whether or not it has a
//! claim, as when its controller manager starts.

use crate::deletion::claim::{effective_policy, is_foreign, is_going, successor};
use crate::holding::works::is_paused;
use crate::moves::readiness;
use crate::objects::records::Why;
use crate::objects::{Binding, Share, Terms, Work};
use crate::world::World;

pub(crate) fn terms(world: &World, binding: &Binding, work: &Work) -> Terms {
    let (has, cluster) = (work.terms(), work.cluster());
    // A pause does the same, and someone who lifts it by hand means the workload to get what has changed.
    if is_paused(binding, work) || !has_no_policy(world, binding, has.withholds) {
        return Terms::default();
    }
    // The scheduler still divides its replicas, as when one of its clusters is unjoined.
    let follows = if has.withholds { has.at_most.is_some() } else { !readiness::overridden(world, binding, cluster) };
    let share =
        Share::of(&binding.clusters, cluster).filter(|_| binding.is_divided() && work.replicas.is_some() && follows);
    Terms { at_least: share, at_most: share, ..Terms::WITHHOLD }
}

/// A workload that is only changing hands gets no gate, and one that has a gate keeps it until it is claimed.
fn has_no_policy(world: &World, binding: &Binding, is_withheld: bool) -> bool {
    if effective_policy(world, binding).is_some() || (is_going(world, binding) && !is_withheld) {
        return false;
    }
    // The cache may have yet to hear of a policy or a parent.
    let is_unheard = |it: &Binding| it.claim.as_ref().is_some_and(|claim| world.rules.claimant(claim).is_none());
    let lacks_parents = binding.parents().any(|entry| world.binding(&entry.key()).is_none());
    let family = || world.parents(binding).chain([binding]);
    let is_observed = |it: &Binding| it.records.loss.as_ref().is_some_and(|loss| loss.observed);
    let may_have_one = lacks_parents || family().any(|it| is_unheard(it) || successor(world, it).is_some());
    // What nothing asks for is about to be deleted, or has terms for its data.
    let is_held = binding.holds().kept().next().is_some() || binding.holds().has(Why::Application);
    let is_leaving = !binding.is_placed() && world.parents(binding).next().is_none() && !is_held;
    !family().any(|it| is_foreign(world, it))
        && (is_withheld || !(may_have_one || is_leaving || family().any(is_observed)))
}
