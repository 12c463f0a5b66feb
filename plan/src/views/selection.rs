//! What belongs to the objects that a pipeline has named, so that it gates its own change and not its neighbours'.

use std::collections::BTreeSet;

use moorline_model::answer::{Report, State};
use moorline_model::deletion::claim;
use moorline_model::objects::{Binding, Kind, Match, Target, Workload};
use moorline_model::world::World;

/// The same objects, with the workloads of each policy and override, and with each workload's dependencies.
pub fn widened(world: &World, objects: &BTreeSet<Target>) -> BTreeSet<Target> {
    let is_chosen = |workload: &Workload| {
        let (labels, binding) = (world.labels(workload), world.binding_of(workload));
        let policy = binding
            .and_then(|it| claim::owner(world, it))
            .or_else(|| claim::matching_policies(world, workload).first().copied());
        let policies =
            policy.map(|it| &it.meta.key).into_iter().chain(binding.into_iter().flat_map(Binding::policies_named));
        let mut overrides = world
            .rules
            .overrides_reaching(&workload.key.namespace)
            .filter(|it| it.selects(workload, labels) != Match::No);
        objects.contains(&Target::Template(workload.clone()))
            || policies.into_iter().any(|key| objects.contains(&Target::Policy(key.clone())))
            || overrides.any(|it| objects.contains(&Target::Override(it.meta.key.clone())))
    };
    let templates = world.templates().map(|(kind, it)| Workload { kind: kind.clone(), key: it.meta.key.clone() });
    let chosen: BTreeSet<Workload> =
        templates.chain(world.bindings().map(|it| it.workload.clone())).filter(is_chosen).collect();
    let brought = chosen.iter().filter_map(|it| world.binding_of(it)).flat_map(|it| world.dependencies(it));
    let workloads = chosen.iter().chain(brought.map(|it| &it.workload));
    workloads.cloned().map(Target::Template).chain(objects.iter().cloned()).collect()
}

/// The chosen templates that nothing ships. A folder may well have some, but one that is `named`, or that
/// runs Pods, is meant to ship.
pub fn unshipped(world: &World, objects: &BTreeSet<Target>, named: &BTreeSet<Target>) -> Vec<(Workload, Report)> {
    let report = |target: &Target| {
        let Target::Template(workload) = target else { return None };
        let is_tended = |it: &Binding| claim::effective_policy(world, it).is_some() || claim::is_foreign(world, it);
        let is_shipped =
            world.binding_of(workload).is_some_and(is_tended) || !claim::matching_policies(world, workload).is_empty();
        if workload.kind == Kind::namespace() || workload.kind.is_karmadas() {
            return None;
        }
        let why = claim::why_unclaimable(world, workload).or(Some("no policy selects it")).filter(|_| !is_shipped)?;
        let state =
            if named.contains(target) || !workload.kind.may_be_inert() { State::Unscheduled } else { State::NoPolicy };
        Some((workload.clone(), Report::new(state, format!("it is sent to no member: {why}"))))
    };
    objects.iter().filter_map(report).collect()
}
