//! Karmada's scheduler filters, to tell when its answer would differ from the one on the binding.

use std::collections::BTreeSet;

use crate::objects::records::Goal;
use crate::objects::{Affinity, Binding, Cluster, Placement};
use crate::text::list;
use crate::world::World;

/// Why the scheduler would pass over a cluster that an affinity matches, evictions aside.
pub(crate) fn flaw(binding: &Binding, placement: &Placement, cluster: &Cluster) -> Option<&'static str> {
    // Karmada exempts a workload's present clusters from its taint filter. From 1.15 it exempts them from its API filter
    // too, and before that only while discovery is incomplete. This follows 1.15, which asks for fewer moves.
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
    flaw(binding, placement, cluster).or(binding.is_evicted_from(cluster.name()).then_some("is evicting it"))
}

/// Whether a copy that is sent to this cluster would run, and not be evicted again.
pub(crate) fn is_lasting(world: &World, placement: &Placement, name: &str) -> bool {
    world.is_ready(name) && world.cluster(name).is_some_and(|cluster| !placement.is_evicted_by(cluster))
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

/// Why the scheduler gives a cluster nothing while it uses this group, as the end of a sentence about the cluster.
pub fn why_out(world: &World, binding: &Binding, placement: &Placement, group: usize, cluster: &Cluster) -> String {
    let groups = placement.groups();
    let home = groups.iter().position(|it| it.overflow_affinities.iter().chain([it]).any(|it| it.matches(cluster)));
    let has_weights = || {
        let mut rivals = eligible(world, binding, placement, &groups[group]).into_iter();
        rivals.any(|name| world.cluster(&name).and_then(|it| placement.static_weight(it)) > Some(0))
    };
    match (groups[group].objection(cluster), home, rejection(binding, placement, cluster)) {
        (Some(objection), None, _) => objection.into(),
        (_, _, Some(why)) => why.into(),
        (Some(_), Some(home), None) if home == group => "is in an overflow tier, which is not needed".into(),
        (Some(_), Some(home), None) => {
            format!(
                "is in the group {}, and the scheduler uses {}",
                groups[home].affinity_name, groups[group].affinity_name
            )
        }
        _ if binding.replicas > 0 && placement.static_weight(cluster) == Some(0) && has_weights() => {
            "has no weight".into()
        }
        _ if !placement.spread_constraints.is_empty() && !placement.has_static_weights() => {
            "is eligible, and spreadConstraints let the scheduler choose others".into()
        }
        _ if placement.divides() => String::from("is eligible, and gets none of the replicas as they are divided"),
        _ => "is eligible, and the scheduler has not looked since it became so".into(),
    }
}

/// Says why none of these groups has an eligible cluster.
pub fn why_none(world: &World, binding: &Binding, placement: &Placement, groups: &[Affinity]) -> String {
    let matching = world.clusters().filter(|cluster| groups.iter().any(|group| group.matches(cluster)));
    let reasons = list(matching.filter_map(|it| Some(format!("{} {}", it.name(), rejection(binding, placement, it)?))));
    if reasons.is_empty() { "the affinity matches no cluster".into() } else { reasons }
}
