//! What a binding's Works show.

use jiff::SignedDuration;

use crate::objects::records::{Pause, PauseReason};
use crate::objects::{Binding, Scheduled, Share, Work};
use crate::settings::later;
use crate::world::World;

/// Whether the member refuses the Work, or is being unjoined while it is down.
pub(crate) fn is_hopeless(world: &World, work: &Work) -> bool {
    work.refused || world.cluster(work.cluster()).is_some_and(|it| it.meta.deleted.is_some() && it.ready.is_none())
}

/// The clusters whose Works do not show the binding's pause. Karmada never renders a terminating Work again.
pub fn unpaused<'a>(world: &World, binding: &'a Binding) -> Vec<&'a str> {
    let shows = |cluster: &str| match world.work(binding, cluster) {
        Some(work) => work.suspended || work.terminating(),
        None => !world.is_member(cluster),
    };
    binding.targets().into_iter().filter(|cluster| !shows(cluster)).collect()
}

/// Karmada's verdict on a copy. That on a PodDisruptionBudget is about the Pods of one cluster, which may be too few for
/// it however well they run, and the budget is in force all the same.
pub(crate) fn is_healthy(binding: &Binding, work: &Work) -> bool {
    work.healthy || binding.workload.kind.is("PodDisruptionBudget")
}

/// Whether a companion does in this cluster what it did in the old ones. Karmada calls an Ingress or a load balancer
/// healthy only once it has an address, which it may never have had.
pub(crate) fn stands_in(world: &World, companion: &Binding, cluster: &str, old: &[Share]) -> bool {
    let was_healthy = old.iter().any(|it| world.work(companion, &it.name).is_some_and(|it| is_healthy(companion, it)));
    world
        .work(companion, cluster)
        .is_some_and(|work| work.applied && !work.terminating() && (is_healthy(companion, work) || !was_healthy))
}

/// Whether the workload has gone out to this cluster. Holding its dependencies in any other would send them ahead of a
/// first dispatch that is still paused.
pub(crate) fn was_sent(world: &World, binding: &Binding, cluster: &str) -> bool {
    world.work(binding, cluster).is_some_and(|work| work.applied || !work.suspended)
}

/// Whether its first dispatch to this cluster is still paused, so that there is no copy to keep there.
pub(crate) fn is_undispatched(world: &World, binding: &Binding, cluster: &str) -> bool {
    let is_first = |pause: &Pause| matches!(pause.why, PauseReason::NewPolicy | PauseReason::NewWorkload);
    binding.records.pause.as_deref().is_some_and(is_first)
        && world.work(binding, cluster).is_some_and(|work| work.suspended && !work.applied && !work.refused)
}

/// Whether Karmada is running and yet renders nothing of the binding: it has reported a failure since the pause began,
/// or it waits for a Work that it purges directly.
pub(crate) fn is_unrendered(world: &World, binding: &Binding, pause: &Pause) -> bool {
    // An Event's time is cut to the second.
    world.render_failed(binding).is_some_and(|at| later(at, SignedDuration::from_secs(1)) >= pause.since)
        || binding
            .evictions
            .iter()
            .any(|task| task.purges_directly() && world.work(binding, &task.from_cluster).is_some())
}

/// Whether the scheduler has just given it a cluster that it has yet to be dispatched to. Its old copy may be gone.
pub(crate) fn is_arriving(world: &World, binding: &Binding) -> bool {
    let is_due = |work: &Work| !(work.applied || work.refused || work.suspended || work.terminating());
    let mut reachable = binding.clusters.iter().filter(|share| world.is_ready(&share.name));
    !binding.is_suspended_anywhere()
        && world.render_failed(binding).is_none()
        && reachable.any(|share| world.work(binding, &share.name).is_none_or(is_due))
}

/// A terminating Work of the binding or its dependencies in one of these clusters: the one retried longest ago.
pub(crate) fn terminating<'a>(
    world: &'a World,
    binding: &'a Binding,
    within: impl Fn(&str) -> bool,
) -> Option<&'a Work> {
    let works = [binding].into_iter().chain(world.dependencies(binding)).flat_map(|it| world.works(&it.meta.key));
    works.filter(|work| work.terminating() && within(work.cluster())).min_by_key(|work| &work.retried)
}

/// The copies that only the webhook keeps, by putting back the clusters that the scheduler takes away at each try.
pub(crate) fn unschedulable(world: &World, binding: &Binding) -> Vec<Share> {
    let is_stuck = |it: &&Binding| it.scheduled() == Scheduled::Stuck;
    let brought = world.parents(binding).filter(is_stuck).flat_map(|it| binding.required_for(&it.meta.key));
    brought.chain(Some(binding).filter(is_stuck).into_iter().flat_map(|it| &it.clusters)).cloned().collect()
}

/// Whether the Work is suspended, and not by the user.
pub(crate) fn is_paused(binding: &Binding, work: &Work) -> bool {
    work.suspended
        && (!binding.suspended || binding.is_paused())
        && !binding.suspended_in.iter().any(|it| it == work.cluster())
}

/// Whether a gate that withholds every edit keeps the copy at fewer replicas than its share.
pub(crate) fn is_kept_short(world: &World, binding: &Binding, share: &Share) -> bool {
    world.work(binding, &share.name).is_some_and(|work| {
        work.terms().withholds && work.replicas.is_some_and(|count| work.terms().bound(count) < share.replicas)
    })
}
