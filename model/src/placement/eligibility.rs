//! Karmada's scheduler filters, to tell when its answer would differ from the one on the binding.

use std::collections::BTreeSet;

use crate::objects::{Affinity, Binding, Cluster, Placement};
use crate::records::Goal;
use crate::text::list;
use crate::world::World;

/// Why the scheduler would pass over a cluster that an affinity matches, evictions aside.
pub fn flaw(binding: &Binding, placement: &Placement, cluster: &Cluster) -> Option<&'static str> {
    // Karmada exempts a workload's present clusters from its taint filter, and from its API filter unless the absence
    // is proven. From 1.15 it exempts them then too, and nothing is moved by choice where releases disagree.
    let present = binding.is_in(cluster.name());
    if cluster.meta.deleted.is_some() {
        Some("is being unjoined")
    } else if !present && !cluster.taints.iter().all(|taint| placement.tolerates(taint)) {
        Some("has a taint that the policy does not tolerate")
    } else if !present && !cluster.serves(&binding.workload.kind) {
        Some("does not list the workload's API")
    } else if !placement.can_spread_to(cluster) {
        Some("lacks a field that the policy spreads by")
    } else {
        None
    }
}

fn rejection(binding: &Binding, placement: &Placement, cluster: &Cluster) -> Option<&'static str> {
    let evicted = binding.evictions.iter().any(|task| task.from_cluster == cluster.name());
    flaw(binding, placement, cluster).or(evicted.then_some("is evicting it"))
}

/// The clusters that pass every filter within one group.
pub fn eligible(world: &World, binding: &Binding, placement: &Placement, group: &Affinity) -> BTreeSet<String> {
    let passing = world.clusters().filter(|it| group.matches(it) && rejection(binding, placement, it).is_none());
    passing.map(|cluster| cluster.name().to_owned()).collect()
}

/// The first of these groups in which some cluster is eligible.
pub fn first_fit(world: &World, binding: &Binding, placement: &Placement, groups: &[Affinity]) -> Option<Goal> {
    groups.iter().find_map(|group| {
        let mut tiers =
            [group].into_iter().chain(&group.overflow_affinities).map(|it| eligible(world, binding, placement, it));
        Some(Goal { group: group.affinity_name.clone(), clusters: tiers.find(|clusters| !clusters.is_empty())? })
    })
}

/// Says why none of these groups has an eligible cluster.
pub fn why_none(world: &World, binding: &Binding, placement: &Placement, groups: &[Affinity]) -> String {
    let matching = world.clusters().filter(|cluster| groups.iter().any(|group| group.matches(cluster)));
    let reasons = list(matching.filter_map(|it| Some(format!("{} {}", it.name(), rejection(binding, placement, it)?))));
    if reasons.is_empty() { "the affinity matches no cluster".into() } else { reasons }
}
