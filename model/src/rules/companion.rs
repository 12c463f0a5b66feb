//! Keeps a Service, a ConfigMap or the like wherever the workloads of its policy are, through a move of either.

use std::collections::BTreeSet;

use crate::answer::{Decision, Report, State, holds};
use crate::facts::application::{are_together, can_be_brought, is_companion, occupies, workloads};
use crate::facts::claim::owner;
use crate::objects::Binding;
use crate::objects::records::Holds;
use crate::text::list;
use crate::world::World;

pub fn decide(world: &World, binding: &Binding) -> Decision {
    let before = binding.holds();
    let mut accompanying = before.accompanying.clone();
    if is_companion(world, binding) && binding.is_placed() {
        // Its own move may yet be rolled back or led elsewhere, so that does not keep it in its present clusters.
        let own = binding.records.moving.iter().flat_map(|moving| moving.from.iter().chain(&binding.clusters));
        accompanying.extend(own.map(|share| share.name.clone()).chain(destinations(world, binding)));
    }
    let is_settled = |name: &str| binding.is_in(name) && binding.records.moving.is_none();
    accompanying
        .retain(|name| !is_settled(name) && !binding.is_evicted_from(name) && !world.has_departed(binding, name));
    let workloads = if accompanying.is_empty() { Vec::new() } else { workloads(world, binding) };
    accompanying.retain(|name| workloads.iter().any(|it| occupies(world, it, name)));
    let beyond: Vec<&String> = accompanying.iter().filter(|name| !binding.is_in(name)).collect();
    let served = workloads.iter().filter(|it| beyond.iter().any(|name| occupies(world, it, name)));
    let report = (!beyond.is_empty()).then(|| {
        let (clusters, served) = (list(&beyond), list(served.map(|it| &it.workload)));
        Report::new(State::Kept, format!("it stays in {clusters} for as long as {served} of the same policy does"))
    });
    Decision::from(holds::change(binding, &Holds { accompanying, ..before })).then(report)
}

/// Where its moving workloads are held, and where they are going. While it is about to be scheduled itself, it may be
/// going there anyway. A `Lazy` policy gives it a new placement only once it is edited.
fn destinations(world: &World, binding: &Binding) -> BTreeSet<String> {
    let is_at_rest = binding.scheduling.current || binding.scheduling.failed;
    let is_placed_as =
        |it: &Binding| it.placement == binding.placement || owner(world, binding).is_some_and(|it| it.lazy);
    let leads =
        |it: &&Binding| is_at_rest && is_placed_as(it) && !is_companion(world, it) && are_together(world, binding, it);
    let shares = world
        .moving()
        .filter(leads)
        .flat_map(|it| it.records.moving.iter().flat_map(|it| &it.from).chain(&it.clusters));
    let clusters = shares.map(|share| share.name.clone());
    clusters.filter(|name| can_be_brought(world, binding, name)).collect()
}
