//! Keeps a workload without a policy out of every cluster that it is not in.
//!
//! Karmada goes on rescheduling an unclaimed binding on cluster events, by the placement that it last had.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::decision::Edit;
use crate::names::APPLIED_PLACEMENT;
use crate::objects::{Affinity, Binding, Share};
use crate::world::World;

/// Whether the cluster has been unjoined. One that is missing from the cache but has a Work may only just have joined.
pub fn departed(world: &World, binding: &Binding, cluster: &str) -> bool {
    match world.cluster(cluster) {
        Some(cluster) => cluster.meta.deleted.is_some(),
        None => world.work(binding, cluster).is_none_or(|work| work.terminating),
    }
}

/// Narrows the placement to the clusters that the workload is in. `replicaScheduling` stays, since without it every
/// cluster gets the template's full count, and so does the applied placement, so that a successor with the same
/// placement causes no scheduling pass.
pub fn pin(world: &World, binding: &Binding) -> Edit {
    let staying: Vec<Share> =
        binding.clusters.iter().filter(|share| !departed(world, binding, &share.name)).cloned().collect();
    let edit = if staying == binding.clusters { Edit::default() } else { Edit::default().list("clusters", &staying) };
    let Some(placement) = &binding.placement else { return edit };
    let mut names = Share::names(&staying);
    if names.is_empty() {
        // An evicted last copy is kept, and comes back into use when its cluster recovers.
        let evicted = binding.evictions.iter().map(|task| task.from_cluster.clone());
        names.extend(evicted.filter(|name| !departed(world, binding, name)));
    }
    if names.is_empty() {
        // An empty list of names would mean every cluster.
        return edit.spec("placement", Value::Null).annotate(APPLIED_PLACEMENT, None);
    }
    let named = &placement.cluster_affinity.cluster_names;
    let pinned = placement.cluster_affinity == Affinity::naming(named.clone())
        && BTreeSet::from_iter(named) == BTreeSet::from_iter(&names)
        && placement.cluster_affinities.is_empty()
        && placement.spread_constraints.is_empty();
    if pinned {
        return edit;
    }
    let affinity = json!({"clusterNames": names, "exclude": null, "labelSelector": null, "fieldSelector": null});
    edit.spec("placement", json!({"clusterAffinity": affinity, "clusterAffinities": null, "spreadConstraints": null}))
}
