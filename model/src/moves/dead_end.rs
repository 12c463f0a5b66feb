//! A cluster that has lost its label since the scheduler chose it, and whose gate keeps the new count from it for that
//! reason. An old copy would wait for that one for good.

use jiff::Timestamp;

use crate::answer::{Step, writes};
use crate::moves::readiness;
use crate::names::APPLIED_PLACEMENT;
use crate::objects::{Binding, Scheduled, Share, Work};
use crate::overrides::gate::is_stranded;
use crate::world::World;

/// If it has such a cluster, makes its placement look new, on which the scheduler drops the clusters that it rules out.
pub(crate) fn way_out(world: &World, binding: &Binding, now: Timestamp) -> Option<Step> {
    let is_dead_end = |share: &Share| {
        let is_shut = |work: &Work| {
            work.terms().suspends || (work.terms().may_withhold() && work.replicas < Some(share.replicas))
        };
        world.work(binding, &share.name).is_some_and(is_shut)
            && is_stranded(world, binding, &share.name)
            && world.cluster(&share.name).is_some_and(|it| binding.scheduling.last <= Some(it.changed))
            && !readiness::is_fully_ready(world, binding, share)
    };
    let is_answered = binding.claim.is_some() && binding.scheduled() == Scheduled::Placed;
    (is_answered && binding.clusters.iter().any(is_dead_end))
        .then(|| Step::on(binding, writes::nudge(binding, now).annotate(APPLIED_PLACEMENT, None)))
}
