//! What became of the last copy of a claimed workload.

use crate::moves::readiness::{is_fully_ready, ready};
use crate::objects::{Binding, Eviction, Scheduled, Share};
use crate::world::World;

pub enum LastCopy {
    /// Nothing threatens it, or nothing is to be done about that.
    Undisturbed,
    /// It is being evicted, and no other cluster fits.
    Evicted,
    /// It is being evicted from one of several clusters that have a whole copy each, and no other takes that one's place.
    Unreplaced,
    /// It is being evicted, and nothing that replaces it is ready.
    Serving,
    /// The scheduler has failed, and the webhook has put back the clusters that it took away.
    Unschedulable,
    /// Moorline has stopped its eviction, and that is no longer needed or wanted.
    Spare,
}

impl LastCopy {
    /// `keeps` is the setting `keep-last-copy`.
    pub fn of(world: &World, binding: &Binding, keeps: bool) -> Self {
        let is_kept = keeps && !binding.evictions.is_empty();
        let is_suppressed = binding.records.course.as_ref().is_some_and(|course| !course.suppressed.is_empty());
        let is_replaced =
            || !binding.clusters.is_empty() && binding.clusters.iter().all(|it| is_fully_ready(world, binding, it));
        match binding.scheduled() {
            Scheduled::Nowhere if is_kept => Self::Evicted,
            _ if is_kept && is_unreplaced(world, binding) => Self::Unreplaced,
            _ if is_suppressed && (!is_kept || is_replaced()) => Self::Spare,
            _ if is_kept && is_irreplaceable(world, binding, is_suppressed) => Self::Serving,
            Scheduled::Stuck if keeps => Self::Unschedulable,
            Scheduled::Pending | Scheduled::Placed | Scheduled::Stuck | Scheduled::Nowhere => Self::Undisturbed,
        }
    }
}

/// Whether an evicted copy had ready replicas when it was last heard of, and no other has any. Once its eviction is held
/// back, that lasts until the others are fully ready.
fn is_irreplaceable(world: &World, binding: &Binding, is_suppressed: bool) -> bool {
    let serves = |task: &Eviction| {
        let work = world.work(binding, &task.from_cluster).filter(|it| !it.terminating());
        !task.purges_directly()
            && world.is_member(&task.from_cluster)
            && work.is_some_and(|it| it.ready_replicas > Some(0))
    };
    !binding.clusters.is_empty()
        && binding.evictions.iter().any(serves)
        && (is_suppressed || binding.clusters.iter().all(|it| ready(world, binding, it) == 0))
}

/// Whether the placement still wants a copy whose eviction is held back, and no new cluster has taken its place.
pub(crate) fn is_unreplaced(world: &World, binding: &Binding) -> bool {
    let (course, placement) = (binding.course(), binding.placement.clone().unwrap_or_default());
    let group = &placement.groups()[placement.group_index(&binding.scheduling.group)];
    let is_wanted = |name: &String| {
        binding.is_evicted_from(name)
            && world.is_member(name)
            && !world.is_draining(name)
            && world.cluster(name).is_some_and(|it| group.matches(it))
    };
    !binding.is_divided()
        && !binding.clusters.is_empty()
        && binding.clusters.iter().all(|share| course.evicted_among.contains(&share.name))
        && course.suppressed.iter().any(is_wanted)
}

/// The copies that only the webhook keeps, by putting back the clusters that the scheduler takes away at each try.
pub(crate) fn put_back(world: &World, binding: &Binding) -> Vec<Share> {
    let is_stuck = |it: &&Binding| it.scheduled() == Scheduled::Stuck;
    let brought = world.parents(binding).filter(is_stuck).flat_map(|it| binding.required_for(&it.meta.key));
    brought.chain(Some(binding).filter(is_stuck).into_iter().flat_map(|it| &it.clusters)).cloned().collect()
}
