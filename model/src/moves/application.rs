//! An application is what one policy ships in one namespace, with its cluster-scoped objects. Its workloads run
//! something, and its companions, such as Services, only go with them.

use crate::deletion::claim::{owner, successor};
use crate::holding::works::stands_in;
use crate::manifest::references;
use crate::objects::records::Move;
use crate::objects::{Binding, Kind, Policy, Share};
use crate::world::World;

/// Whether its template vouches that it may run twice and start afresh.
pub(crate) fn is_marked_movable(world: &World, binding: &Binding) -> bool {
    world.template(&binding.workload).is_some_and(|it| world.rules.config.of(it).movable())
}

/// A custom resource counts as one if it has no replicas and is marked `movable`.
pub fn is_companion(world: &World, binding: &Binding) -> bool {
    let kind = &binding.workload.kind;
    kind.is_inert() || (!kind.is_known() && binding.replicas == 0 && is_marked_movable(world, binding))
}

/// Karmada hands objects over one by one, so the policy that is about to claim one counts too.
fn policy<'a>(world: &'a World, binding: &'a Binding) -> Option<&'a Policy> {
    owner(world, binding).or_else(|| successor(world, binding))
}

/// Whether the two are parts of one application.
pub(crate) fn are_together(world: &World, one: &Binding, other: &Binding) -> bool {
    let (a, b) = (&one.meta.key, &other.meta.key);
    let name = |it| policy(world, it).map(|it| &it.meta.key).or(it.records.stamp.as_ref().map(|it| &it.policy));
    a != b
        && (a.reaches(&b.namespace) || b.cluster_wide())
        && other.meta.deleted.is_none()
        && name(one).is_some_and(|policy| Some(policy) == name(other))
}

/// The other workloads of the binding's application.
pub(crate) fn workloads<'a>(world: &'a World, of: &'a Binding) -> Vec<&'a Binding> {
    let mut found = match policy(world, of) {
        Some(policy) if policy.ships_application => world.near(policy, of, |kind| !kind.is_inert()),
        Some(_) => Vec::new(),
        None => of.records.stamp.iter().flat_map(|stamp| world.bindings_naming(&stamp.policy)).collect(),
    };
    found.retain(|it| !is_companion(world, it) && are_together(world, of, it));
    found
}

/// The other companions of the binding's application.
pub(crate) fn companions<'a>(world: &'a World, of: &'a Binding) -> Vec<&'a Binding> {
    let policy = policy(world, of).filter(|it| it.ships_application);
    let mut found = policy.map(|policy| world.near(policy, of, Kind::may_be_inert)).unwrap_or_default();
    found.retain(|it| is_companion(world, it) && are_together(world, of, it));
    found
}

/// The objects whose copies refer to this one, as a Pod template does to a ConfigMap, whichever policy ships them.
pub(crate) fn users<'a>(world: &'a World, of: &'a Binding) -> Vec<&'a Binding> {
    let (kind, key) = (&of.workload.kind, &of.meta.key);
    let refers = |it: &&Binding| world.works(&it.meta.key).iter().any(|work| work.refers_to(&of.workload));
    let can_be_named = kind.group().is_empty() && references::KINDS.contains(&&*kind.name);
    if can_be_named { world.bindings_in(&key.namespace).filter(refers).collect() } else { Vec::new() }
}

/// Whether the copy of `user` in this cluster refers to the object.
pub(crate) fn uses_in(world: &World, user: &Binding, object: &Binding, cluster: &str) -> bool {
    world.work(user, cluster).is_some_and(|work| work.refers_to(&object.workload))
}

/// Whether the workload is in this cluster, is due there, or has yet to be deleted there.
pub(crate) fn occupies(world: &World, workload: &Binding, cluster: &str) -> bool {
    world.work(workload, cluster).is_some() || workload.is_rendered_for(cluster)
}

/// Whether Moorline may send the companion to a cluster ahead of the scheduler. That must be harmless to take back.
pub(crate) fn can_be_brought(world: &World, companion: &Binding, cluster: &str) -> bool {
    let kind = &companion.workload.kind;
    !kind.stores_data()
        && !companion.preserves
        && companion.is_placed()
        && companion.records.unreadable.is_empty()
        && world.cluster(cluster).is_some_and(|it| it.serves(kind))
        && owner(world, companion).is_some()
}

/// A companion that is not ready yet in a cluster that the workload is moving to, and that cluster.
pub(crate) fn missing<'a>(world: &'a World, workload: &'a Binding, moving: &Move) -> Option<(&'a Binding, &'a Share)> {
    let lacks = |it: &Binding, cluster: &str| {
        (it.is_in(cluster) || can_be_brought(world, it, cluster)) && !stands_in(world, it, cluster, &moving.from)
    };
    // The old replicas did without one that their cluster refused.
    let was_refused =
        |it: &Binding| moving.from.iter().any(|old| world.work(it, &old.name).is_some_and(|work| work.refused));
    let arrivals = || workload.clusters.iter().filter(|share| !moving.started_in(&share.name));
    let needed = if is_companion(world, workload) { Vec::new() } else { companions(world, workload) };
    // Or that lost its policy before it was ever sent.
    let was_never_sent =
        |it: &Binding| policy(world, it).is_none() && !world.works(&it.meta.key).iter().any(|work| work.applied);
    let mut needed = needed.into_iter().filter(|it| !was_refused(it) && !was_never_sent(it));
    needed.find_map(|it| Some((it, arrivals().find(|share| lacks(it, &share.name))?)))
}
