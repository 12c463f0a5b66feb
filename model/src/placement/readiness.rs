//! How many replicas are ready where, judged from Works. A binding's own status leaves terminating Works out.

use crate::lifecycle::exposure;
use crate::objects::{Binding, Share};
use crate::records::Move;
use crate::world::World;

/// Whether one of the user's overrides decides the replica count in this cluster, whatever the scheduler assigns.
pub fn overridden(world: &World, binding: &Binding, cluster: &str) -> bool {
    let Some(cluster) = world.cluster(cluster) else { return false };
    let mut overrides = world.rules.overrides_reaching(&binding.meta.key.namespace);
    overrides.any(|it| it.rules_for(cluster).any(|rule| rule.sets_replicas) && exposure::uses(world, binding, it))
}

/// Whether its kind reports ready replicas at all.
pub fn is_counted(world: &World, binding: &Binding) -> bool {
    binding.workload.kind.group() == "apps"
        || world.works(&binding.meta.key).iter().any(|work| work.ready_replicas.is_some())
}

/// The replicas that would be ready if the workload had just these shares.
pub fn within(world: &World, binding: &Binding, shares: &[Share]) -> i64 {
    let remaining = |share: &Share| {
        let ready = ready(world, binding, share);
        if overridden(world, binding, &share.name) { ready } else { ready.min(share.replicas) }
    };
    shares.iter().map(remaining).map(i64::from).sum()
}

/// The Work of a cluster that is down, or a terminating one, keeps its last status and proves nothing.
pub fn ready(world: &World, binding: &Binding, share: &Share) -> i32 {
    let work = world.work(binding, &share.name).filter(|work| !work.terminating && world.is_ready(&share.name));
    work.map_or(0, |work| {
        // A count of zero is left out, and Karmada calls a kind healthy when it has no way to tell.
        let by_health = work.healthy && !is_counted(world, binding);
        work.ready_replicas.unwrap_or(if by_health { work.replicas.unwrap_or(share.replicas) } else { 0 })
    })
}

/// Whether the cluster runs all that it is given.
pub fn serves(world: &World, binding: &Binding, share: &Share) -> bool {
    let work = world.work(binding, &share.name).filter(|work| !work.terminating && work.applied && work.healthy);
    work.is_some_and(|work| {
        let given = work.replicas.filter(|_| overridden(world, binding, &share.name)).unwrap_or(share.replicas);
        world.is_ready(&share.name) && ready(world, binding, share) >= given
    })
}

/// What the move still waits for before the old replicas can go.
pub fn shortfall(world: &World, binding: &Binding, moving: &Move) -> Option<String> {
    let grows = |share: &&Share| Share::of(&moving.from, &share.name).is_none_or(|before| before < share.replicas);
    if let Some(share) = binding.clusters.iter().filter(grows).find(|share| !serves(world, binding, share)) {
        return Some(format!("it is not ready in {} yet", share.name));
    }
    // A Pod can be ready without an optional ConfigMap, or a Service that it is reached by.
    let lacks =
        |it: &Binding, cluster: &str| !world.work(it, cluster).is_some_and(|work| work.applied && !work.terminating);
    let mut needs = world
        .dependencies(binding)
        .filter(|it| it.meta.deleted.is_none() && it.required_by.iter().any(|entry| entry.is(&binding.meta.key)));
    let arrivals = || binding.clusters.iter().filter(|share| Share::of(&moving.from, &share.name).is_none());
    if let Some((it, share)) = needs.find_map(|it| Some((it, arrivals().find(|share| lacks(it, &share.name))?))) {
        return Some(format!("its dependency {} is not applied in {} yet", it.workload, share.name));
    }
    let (before, wanted) = (i64::from(moving.ready), i64::from(binding.replicas));
    // A Duplicated workload has as many copies as its group has clusters, so only one copy's worth can be asked for.
    let scaled_down = (moving.from.iter().map(|share| i64::from(share.replicas)).sum::<i64>() - wanted).max(0);
    let floor = if moving.pin.is_some() { before - scaled_down } else { before.min(wanted) };
    (within(world, binding, &binding.clusters) < floor)
        .then(|| format!("letting go would leave fewer than {floor} replicas ready"))
}
