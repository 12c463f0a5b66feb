//! How many replicas are ready where, judged from Works. A binding's status leaves terminating Works out.

use jiff::{SignedDuration, Timestamp};

use crate::holding::works;
use crate::moves::application;
use crate::names::RETAIN_REPLICAS;
use crate::objects::records::{Move, Mover};
use crate::objects::{Binding, Share};
use crate::overrides::exposure;
use crate::settings::later;
use crate::world::World;

/// How long Karmada may still act on a binding as it was before its latest change.
const KARMADAS_LAG: SignedDuration = SignedDuration::from_secs(5);

/// Whether one of the user's overrides decides the replica count in this cluster, whatever the scheduler assigns.
pub fn overridden(world: &World, binding: &Binding, cluster: &str) -> bool {
    let Some(cluster) = world.cluster(cluster) else { return false };
    let mut overrides = world.rules.overrides_reaching(&binding.meta.key.namespace);
    overrides.any(|it| it.rules_for(cluster).any(|rule| rule.sets_replicas) && exposure::uses(world, binding, it))
}

/// Whether its members decide its replica count, as an autoscaler in each does.
pub(crate) fn is_autoscaled(world: &World, binding: &Binding) -> bool {
    world.labels(&binding.workload).is_some_and(|labels| labels.get(RETAIN_REPLICAS) == Some("true"))
}

/// Whether its kind reports ready replicas at all.
pub(crate) fn is_counted(world: &World, binding: &Binding) -> bool {
    binding.workload.kind.group() == "apps"
        || world.works(&binding.meta.key).iter().any(|work| work.ready_replicas.is_some())
}

/// The replicas that would be ready if the workload had just these shares.
pub(crate) fn within(world: &World, binding: &Binding, shares: &[Share]) -> i64 {
    let remaining = |share: &Share| {
        let ready = ready(world, binding, share);
        // A DaemonSet has no count to be cut to.
        let is_uncounted = binding.replicas == 0 && share.replicas == 0;
        if is_uncounted || is_autoscaled(world, binding) || overridden(world, binding, &share.name) {
            ready
        } else {
            ready.min(share.replicas)
        }
    };
    shares.iter().map(remaining).map(i64::from).sum()
}

/// The Work of a cluster that is down, or a terminating one, keeps its last status and proves nothing.
pub fn ready(world: &World, binding: &Binding, share: &Share) -> i32 {
    let work = world.work(binding, &share.name).filter(|work| !work.terminating() && world.is_ready(&share.name));
    work.map_or(0, |work| {
        // A status leaves a count of zero out, and Karmada calls a kind healthy when it has no way to tell. So health
        // stands in for the count only where the kind never reports one.
        let by_health = work.healthy && !is_counted(world, binding);
        work.ready_replicas.unwrap_or(if by_health { work.replicas.unwrap_or(share.replicas) } else { 0 })
    })
}

/// Whether the cluster runs all that it is given.
pub(crate) fn is_fully_ready(world: &World, binding: &Binding, share: &Share) -> bool {
    let work = world
        .work(binding, &share.name)
        .filter(|work| !work.terminating() && work.applied && works::is_healthy(binding, work));
    work.is_some_and(|work| {
        // Karmada gives no count to a kind whose replicas it cannot read, and the manifest's then stands.
        let by_manifest = share.replicas == 0 || overridden(world, binding, &share.name);
        let given = work.replicas.filter(|_| by_manifest).unwrap_or(share.replicas);
        // Karmada judges the health of an autoscaled copy by the member's own count.
        let given = if is_autoscaled(world, binding) { given.min(1) } else { given };
        world.is_ready(&share.name) && ready(world, binding, share) >= given
    })
}

/// What the move still waits for before the old replicas can go.
pub(crate) fn shortfall(world: &World, binding: &Binding, moving: &Move) -> Option<String> {
    let held = binding.held_by(moving);
    let grows = |share: &&Share| Share::of(&held, &share.name).is_none_or(|before| before < share.replicas);
    let serving = within(world, binding, &held);
    // A workload that is broken where it is has nothing to lose, and would keep the move waiting for good.
    let is_broken = moving.by != Mover::Setting
        && (moving.ready, serving) == (0, 0)
        && (binding.replicas > 0 || binding.workload.kind.group() == "apps")
        && held.iter().all(|old| world.is_ready(&old.name));
    let has_arrived = |share: &Share| match world.work(binding, &share.name) {
        _ if !world.is_ready(&share.name) => false,
        _ if binding.workload.kind.is_inert() => works::stands_in(world, binding, &share.name, &moving.from),
        // It is dispatched only once the old one has gone.
        Some(work) if binding.workload.kind.is("CronJob") => {
            !work.terminating() && (work.applied || work.terms().suspends)
        }
        Some(work) if is_broken => work.applied && !work.terminating(),
        Some(_) | None => is_fully_ready(world, binding, share),
    };
    if let Some(share) = binding.clusters.iter().filter(grows).find(|share| !has_arrived(share)) {
        return Some(format!("it is not ready in {} yet", share.name));
    }
    // A Pod can be ready without an optional ConfigMap, or a Service that it is reached by.
    let lacks =
        |it: &Binding, cluster: &str| !world.work(it, cluster).is_some_and(|work| work.applied && !work.terminating());
    let mut needs = world
        .dependencies(binding)
        .filter(|it| it.meta.deleted.is_none() && it.required_by.iter().any(|entry| entry.is(&binding.meta.key)));
    let arrivals = || binding.clusters.iter().filter(|share| !moving.started_in(&share.name));
    if let Some((it, share)) = needs.find_map(|it| Some((it, arrivals().find(|share| lacks(it, &share.name))?))) {
        return Some(format!("its dependency {} is not applied in {} yet", it.workload, share.name));
    }
    if let Some((it, share)) = application::missing(world, binding, moving) {
        return Some(format!("{} of the same policy is not ready in {} yet", it.workload, share.name));
    }
    if binding.workload.kind.is("CronJob") {
        let runs =
            |old: &&Share| world.is_ready(&old.name) && world.work(binding, &old.name).is_some_and(|it| it.is_running);
        let busy = held.iter().filter(|old| !binding.is_in(&old.name)).find(runs)?;
        return Some(format!("one of its Jobs is still running in {}", busy.name));
    }
    let is_ready = |share: &Share| is_fully_ready(world, binding, share);
    // Karmada calls a copy healthy that is to run no Pod, as a DaemonSet that fits no node.
    let remaining = within(world, binding, &binding.clusters);
    let would_stop =
        serving > 0 && remaining == 0 && is_counted(world, binding) && binding.clusters.iter().all(is_ready);
    if would_stop || (binding.replicas == 0 && held.iter().any(is_ready) && !binding.clusters.iter().any(is_ready)) {
        return Some("it is ready in none of the clusters that it stays in".into());
    }
    // Someone asked for this placement, so it stands even if an override gives it fewer replicas than it had.
    let is_whole = Share::sum(&binding.clusters) >= binding.replicas;
    if (moving.by == Mover::Other || is_autoscaled(world, binding)) && is_whole && binding.clusters.iter().all(is_ready)
    {
        return None;
    }
    // A Duplicated workload has as many copies as its group has clusters, so only one copy's worth can be asked for.
    // Nor can more be asked of a guarded one, whose old clusters may have had a whole copy each.
    let largest = held.chunks(1).map(|copy| within(world, binding, copy)).max().unwrap_or(0);
    // The nodes of each cluster decide how many Pods a DaemonSet has there.
    let one_copy = if binding.workload.kind.is("DaemonSet") { 1 } else { largest.max(binding.replicas.into()) };
    let floor = if moving.is_divided() && moving.by != Mover::Other { serving } else { serving.min(one_copy) };
    (remaining < floor).then(|| format!("letting go would leave fewer than {floor} replicas ready"))
}

/// Why a move that looks ready cannot be trusted yet, and until when: it leads back to a copy that was just let go of.
pub(crate) fn doubt(binding: &Binding, moving: &Move, now: Timestamp) -> Option<(String, Timestamp)> {
    let until = later(moving.started, KARMADAS_LAG);
    let name = binding.notes().left.iter().find(|name| binding.is_in(name) && now < until)?;
    Some((format!("Karmada may yet delete the copy in {name} that the last move let go of"), until))
}
