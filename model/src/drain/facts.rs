//! Where a workload goes from a cluster that is being drained.

use jiff::Timestamp;

use crate::answer::Step;
use crate::holding::Wishes;
use crate::objects::records::{Goal, Move, Phase};
use crate::objects::{Binding, Cluster, Placement, Share};
use crate::scheduling::eligibility;
use crate::world::World;

/// The workload's clusters that have the drain taint.
pub(crate) fn drained<'a>(world: &'a World, binding: &'a Binding) -> impl Iterator<Item = &'a Cluster> {
    binding.clusters.iter().filter_map(|share| world.cluster(&share.name)).filter(|it| it.drain_taint().is_some())
}

/// The clusters that the scheduler would choose from without the drained ones, or why the workload has to stay.
pub(crate) fn way_out(world: &World, binding: &Binding, placement: &Placement) -> Result<Goal, String> {
    if drained(world, binding).filter_map(Cluster::drain_taint).any(|taint| placement.tolerates(taint)) {
        return Err("its policy tolerates the drain taint, so the scheduler would put it back".into());
    }
    let mut without = binding.clone();
    without.clusters.retain(|share| !world.is_draining(&share.name));
    let (earlier, ahead) = placement.groups().split_at(placement.group_index(&binding.scheduling.group));
    let fits = ahead.chunks(1).chain(earlier.chunks(1));
    let mut fits = fits.filter_map(|group| eligibility::first_fit(world, &without, placement, group)).peekable();
    if fits.peek().is_none() {
        let why = eligibility::why_none(world, &without, placement, placement.groups());
        return Err(format!("no other cluster fits: {why}"));
    }
    let is_enough = |goal: &Goal| {
        placement.can_spread_over(&goal.clusters.iter().filter_map(|name| world.cluster(name)).collect::<Vec<_>>())
    };
    let mut goal = fits.find(is_enough).ok_or("the other clusters are too few for its spreadConstraints")?;
    // Where each cluster has a whole copy, one that is down already does not have to come back first.
    let is_lost = |name: &String| binding.is_in(name) && !world.is_ready(name);
    if !binding.is_divided() && !goal.clusters.iter().all(is_lost) {
        goal.clusters.retain(|name| !is_lost(name));
    }
    Ok(goal)
}

/// Takes a held workload out of the clusters that are being drained, whose taint then bars them. The scheduler makes up
/// for them unasked, so no trigger is needed, on which Karmada 1.19 would leave the current group.
pub(crate) fn vacate(world: &World, binding: &Binding, moving: &Move, now: Timestamp) -> Step {
    let leaves = |name: &str| moving.started_in(name) && world.is_draining(name);
    let staying: Vec<&Share> = binding.clusters.iter().filter(|share| !leaves(&share.name)).collect();
    let moving = Move { phase: Phase::Triggered(now), ..moving.clone() };
    Wishes { moving: Some(&moving), ..Wishes::of(binding) }.write().editing(|edit| edit.list("clusters", &staying))
}
