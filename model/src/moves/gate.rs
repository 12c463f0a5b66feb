//! What a move asks of the gates: a floor under each old count, and a wait for some new copies.

use crate::moves::readiness;
use crate::objects::records::{Move, Mover};
use crate::objects::{Binding, Share, Terms, Work};
use crate::world::World;

pub(crate) fn terms(world: &World, binding: &Binding, work: &Work) -> Terms {
    let floors = binding.records.moving.iter().flat_map(|moving| floors(world, binding, moving));
    floor(floors, work.cluster()).and(arriving(world, binding, work))
}

pub(crate) fn by_records(binding: &Binding, cluster: &str) -> Terms {
    let moving = binding.records.moving.iter().filter(|moving| moving.is_divided());
    floor(moving.flat_map(|moving| binding.held_by(moving)).filter(|old| is_cut(binding, old)), cluster)
}

fn floor(mut floors: impl Iterator<Item = Share>, cluster: &str) -> Terms {
    floors.find(|it| it.name == cluster).map(|it| Terms::floor(it.replicas)).unwrap_or_default()
}

/// The terms with which the webhook had a new Work born, for as long as they are needed.
fn arriving(world: &World, binding: &Binding, work: &Work) -> Terms {
    let (has, mut others) = (work.terms(), world.works(&binding.meta.key).iter());
    let is_live_elsewhere = |it: &Work| {
        // An eviction ends only once this copy is there.
        !binding.is_in(it.cluster()) && !binding.is_evicted_from(it.cluster()) && world.is_ready(it.cluster())
    };
    Terms {
        suspends: has.suspends && binding.workload.kind.is("CronJob") && !work.applied && others.any(is_live_elsewhere),
        at_least: has.at_least.filter(|_| !work.applied && readiness::is_autoscaled(world, binding)),
        ..Terms::default()
    }
}

fn is_cut(binding: &Binding, old: &Share) -> bool {
    Share::of(&binding.clusters, &old.name).is_some_and(|now| now < old.replicas)
}

/// The counts that a move of Divided replicas keeps up. An old cluster has its floor for the whole move, whatever the
/// scheduler gives it now, so that its next result takes nothing away. One that the scheduler has dropped, or is about to
/// for a drain, needs only the hold. Should that one come back with less, the webhook sets its floor.
pub(crate) fn floors(world: &World, binding: &Binding, moving: &Move) -> Vec<Share> {
    let has_one = |name: &str| world.work(binding, name).is_some_and(|work| work.terms().at_least.is_some());
    // Otherwise the scheduler only adds a drained cluster's replicas to the rest.
    let is_divided_afresh =
        moving.goal.clusters.len() > 1 && binding.placement.as_ref().is_some_and(|it| it.has_static_weights());
    let may_shrink = |old: &Share| match moving.by {
        Mover::Setting => true,
        Mover::Drain => {
            (is_divided_afresh && !world.is_draining(&old.name)) || is_cut(binding, old) || has_one(&old.name)
        }
        Mover::Other => binding.is_in(&old.name) || has_one(&old.name),
    };
    let held = binding.held_by(moving).into_iter().filter(|old| moving.is_divided() && may_shrink(old));
    held.filter(|old| !readiness::overridden(world, binding, &old.name) && !readiness::is_autoscaled(world, binding))
        .collect()
}

/// Whether the Works of the old clusters have the floors that they need.
pub(crate) fn has_floors(world: &World, binding: &Binding, moving: &Move) -> bool {
    floors(world, binding, moving).iter().all(|floor| {
        world
            .work(binding, &floor.name)
            .is_none_or(|it| it.terminating() || it.terms().at_least >= Some(floor.replicas))
    })
}
