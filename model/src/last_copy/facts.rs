//! What became of the last copy of a claimed workload.

use crate::moves::case::Case;
use crate::moves::readiness::{is_fully_ready, ready};
use crate::objects::records::Notes;
use crate::objects::{Binding, Eviction, Scheduled, Share};
use crate::scheduling::eligibility;
use crate::settings::Settings;
use crate::world::World;

/// Whether a policy with these settings keeps a workload where it is when no cluster fits.
pub(crate) fn is_kept(settings: Settings) -> bool {
    settings.keep_last_copy()
}

pub(crate) enum LastCopy {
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
    pub(crate) fn under(Case { world, binding, settings, .. }: Case) -> Self {
        Self::of(world, binding, is_kept(settings))
    }

    pub(crate) fn of(world: &World, binding: &Binding, keeps: bool) -> Self {
        let is_kept = keeps && !binding.evictions.is_empty();
        let is_suppressed = !binding.notes().evictions.suppressed.is_empty();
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

/// Whether a copy of it that serves is sure to show that by a count.
pub(super) fn counts_ready_replicas(binding: &Binding) -> bool {
    binding.replicas > 0 && binding.workload.kind.group() == "apps"
}

/// Whether an evicted copy had ready replicas when it was last heard of, and no other has any. Once its eviction is held
/// back, that lasts until the others are fully ready.
fn is_irreplaceable(world: &World, binding: &Binding, is_suppressed: bool) -> bool {
    let serves = |task: &Eviction| {
        let work = world.work(binding, &task.from_cluster).filter(|it| !it.terminating());
        !task.purges_directly()
            && world.is_member(&task.from_cluster)
            && work.is_some_and(|it| it.ready_replicas > Some(0) || (is_suppressed && counts_ready_replicas(binding)))
    };
    !binding.clusters.is_empty()
        && binding.evictions.iter().any(serves)
        && (is_suppressed || binding.clusters.iter().all(|it| ready(world, binding, it) == 0))
}

/// Whether the placement still wants a copy whose eviction is held back, and no new cluster has taken its place.
pub(crate) fn is_unreplaced(world: &World, binding: &Binding) -> bool {
    let (evictions, placement) = (&binding.notes().evictions, binding.placement.clone().unwrap_or_default());
    let group = &placement.groups()[placement.group_index(&binding.scheduling.group)];
    let is_wanted = |name: &String| {
        binding.is_evicted_from(name)
            && world.is_member(name)
            && !world.is_draining(name)
            && world.cluster(name).is_some_and(|it| group.matches(it))
    };
    !binding.is_divided()
        && !binding.clusters.is_empty()
        && binding.clusters.iter().all(|share| evictions.evicted_among.contains(&share.name))
        && evictions.suppressed.iter().any(is_wanted)
}

/// Whether the cluster of an eviction that Moorline holds back, or the copy in it, is fit for use again.
pub(crate) fn has_recovered(world: &World, binding: &Binding, task: &Eviction) -> bool {
    let placement = binding.placement.clone().unwrap_or_default();
    let cluster = world.cluster(&task.from_cluster).filter(|it| eligibility::is_lasting(world, &placement, it.name()));
    let is_healthy = || world.work(binding, &task.from_cluster).is_some_and(|work| work.healthy && !work.terminating());
    binding.is_suppressed_in(&task.from_cluster)
        && (task.is_for_taint() || is_healthy())
        && cluster.is_some_and(|cluster| eligibility::flaw(binding, &placement, cluster).is_none())
}

/// The binding's notes, with only those of its evictions suppressed that pass `stays`.
pub(super) fn suppressing(binding: &Binding, stays: impl Fn(&String) -> bool) -> Notes {
    let mut notes = binding.notes().clone();
    notes.evictions.suppressed.retain(stays);
    if notes.evictions.suppressed.is_empty() {
        notes.evictions.evicted_among.clear();
    }
    notes
}

/// The share that an eviction took, and the binding's evictions and notes without that one.
pub(crate) fn taken_back(binding: &Binding, task: &Eviction) -> (Share, Vec<Eviction>, Notes) {
    let share = Share { name: task.from_cluster.clone(), replicas: task.replicas.unwrap_or(binding.replicas) };
    let others = binding.evictions.iter().filter(|it| *it != task).cloned().collect();
    (share, others, suppressing(binding, |name| *name != task.from_cluster))
}
