//! Keeps a Service, a ConfigMap or the like through a move: wherever the workloads of its policy are, and wherever a
//! workload of any policy refers to it.

use std::collections::BTreeSet;

use crate::answer::{Decision, Report, State};
use crate::deletion::claim::owner;
use crate::holding::Wishes;
use crate::moves::application::{are_together, can_be_brought, is_companion, occupies, users, uses_in, workloads};
use crate::objects::Binding;
use crate::objects::records::Why;
use crate::staging;
use crate::text::list;
use crate::world::World;

pub fn decide(world: &World, binding: &Binding) -> Decision {
    let before = binding.holds();
    let mut accompanying = before.of(Why::Application).cloned().collect::<BTreeSet<_>>();
    if is_companion(world, binding) && binding.is_placed() {
        // Its own move may yet be rolled back or led elsewhere, so that does not keep it in its present clusters.
        let own = binding.records.moving.iter().flat_map(|moving| moving.from.iter().chain(&binding.clusters));
        accompanying.extend(own.map(|share| share.name.clone()).chain(destinations(world, binding)));
    }
    let relied_on = staging::relied_on(world, binding);
    accompanying.extend(relied_on.iter().cloned());
    // A dependency is about to leave these with the workload that brought it.
    let for_parents = || before.iter().filter(|it| matches!(it.why, Why::Parent(_)));
    let passing: BTreeSet<&String> = for_parents().map(|it| &it.cluster).collect();
    if accompanying.is_empty() && passing.is_empty() {
        return Decision::default();
    }
    let (workloads, mut users) =
        (if binding.is_placed() { workloads(world, binding) } else { Vec::new() }, users(world, binding));
    users.retain(|user| !for_parents().any(|it| it.why.parent() == Some(&user.meta.key.name)));
    let is_used = |name: &&String| users.iter().any(|it| uses_in(world, it, binding, name));
    accompanying.extend(passing.iter().copied().filter(is_used).cloned());
    let served = |name: &str| -> Vec<&Binding> {
        let using = users.iter().filter(|it| uses_in(world, it, binding, name));
        workloads.iter().filter(|it| occupies(world, it, name)).chain(using).copied().collect()
    };
    let is_brought = |name: &String| !binding.is_placed() && !passing.contains(name) && binding.is_brought_to(name);
    let is_settled = |name: &String| (binding.is_in(name) && binding.records.moving.is_none()) || is_brought(name);
    // An eviction that purges waits for the Work to go, and a cluster that is down deletes nothing.
    let is_in_the_way = |name: &String| {
        let is_live = |it: &&Binding| world.work(it, name).is_some_and(|work| !work.terminating());
        binding.evictions.iter().any(|it| it.from_cluster == *name && it.purges_directly())
            || ((binding.is_evicted_from(name) || !world.is_ready(name)) && !served(name).iter().any(is_live))
    };
    accompanying.retain(|name| {
        (relied_on.contains(name) || !is_settled(name))
            && !is_in_the_way(name)
            && !world.has_departed(binding, name)
            && !served(name).is_empty()
    });
    let beyond: Vec<&String> = accompanying.iter().filter(|name| !binding.is_in(name) && !is_brought(name)).collect();
    let report = (!beyond.is_empty()).then(|| {
        let needing: BTreeSet<_> = beyond.iter().flat_map(|name| served(name)).map(|it| &it.workload).collect();
        Report::new(
            State::Kept,
            format!("it stays in {} for as long as {} needs it there", list(&beyond), list(needing)),
        )
    });
    let holds = before.retaining(|it| it.why != Why::Application).with(Why::Application, accompanying);
    Decision::from(Wishes { holds: &holds, ..Wishes::of(binding) }.step()).then(report)
}

/// Where its moving workloads are held, and where they are going. While it is about to be scheduled itself, it may be
/// going there anyway. A `Lazy` policy gives it a new placement only once it is edited.
fn destinations(world: &World, binding: &Binding) -> BTreeSet<String> {
    let is_at_rest = binding.scheduling.current || binding.scheduling.failed;
    let is_placed_as =
        |it: &Binding| it.placement == binding.placement || owner(world, binding).is_some_and(|it| it.lazy);
    let leads =
        |it: &&Binding| is_at_rest && is_placed_as(it) && !is_companion(world, it) && are_together(world, binding, it);
    // Karmada's failover of an application moves each of its objects by its own health.
    let failing_over = if binding.fails_over_alone { workloads(world, binding) } else { Vec::new() };
    let shares = world
        .moving()
        .chain(failing_over)
        .filter(leads)
        .flat_map(|it| it.records.moving.iter().flat_map(|it| &it.from).chain(&it.clusters));
    let clusters = shares.map(|share| share.name.clone());
    clusters.filter(|name| can_be_brought(world, binding, name)).collect()
}
