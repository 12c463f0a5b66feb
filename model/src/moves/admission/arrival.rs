//! Sets the gate of a Work that a move or a failover brings to a new cluster, as it is created.

use serde_json::Value;

use crate::admission::cel;
use crate::answer::Edit;
use crate::holding::admission::{replicas, with_manifest};
use crate::names::RETAIN_REPLICAS;
use crate::objects::{Binding, Gate, Share, Terms, Work};

/// The `matchCondition` of the hook for new Works: a CronJob, or a workload whose members decide its replica count.
pub fn condition() -> String {
    let retains = format!("has(it.metadata) && {}", cel::has_key("it", "labels", RETAIN_REPLICAS));
    format!(
        "has(object.spec.workload) && has(object.spec.workload.manifests) \
         && object.spec.workload.manifests.exists(it, (has(it.kind) && it.kind == 'CronJob') || ({retains}))"
    )
}

/// What to change in the new Work. `others` are the binding's Works.
pub fn mutate(new: &Value, cluster: &str, binding: &Binding, others: &[Work]) -> Edit {
    let terms = terms(new, cluster, binding, others);
    let gate = Gate { terms, ahead: None };
    match terms.at_least.filter(|size| replicas(new).is_some_and(|given| given < *size)) {
        _ if terms.suspends => Edit::default().spec("suspendDispatching", true).record(&gate),
        Some(size) => with_manifest(new, Some(size)).record(&gate),
        None => Edit::default(),
    }
}

/// The terms that such a Work starts with. `like` is any Work of the binding.
pub fn terms(like: &Value, cluster: &str, binding: &Binding, others: &[Work]) -> Terms {
    let moving = binding.records.moving.as_deref();
    let is_old = |name: &str| match moving {
        Some(moving) => moving.started_in(name),
        None => name != cluster && others.iter().any(|it| it.cluster() == name),
    };
    let is_leaving = |name: &str| !binding.is_in(name) && (moving.is_some() || binding.is_evicted_from(name));
    let leaving: Vec<&Work> = others.iter().filter(|it| is_old(it.cluster()) && is_leaving(it.cluster())).collect();
    if is_old(cluster) || leaving.is_empty() {
        return Terms::default();
    } else if binding.workload.kind.is("CronJob") && moving.is_some() {
        // An eviction ends only once the new copy is there, so that cannot wait for it.
        return Terms { suspends: true, ..Terms::default() };
    }
    // Karmada never changes the count of such a copy again, so it has to start at the size that it takes over.
    let ready = leaving.iter().filter_map(|work| work.ready_replicas);
    let size = if binding.is_divided() {
        let arrivals: Vec<Share> = binding.clusters.iter().filter(|it| !is_old(&it.name)).cloned().collect();
        Share::of(&Share::scaled(&arrivals, ready.fold(0, i32::saturating_add)), cluster)
    } else {
        ready.max()
    };
    let is_retained = like["spec"]["workload"]["manifests"][0]["metadata"]["labels"][RETAIN_REPLICAS] == "true";
    Terms { at_least: size.filter(|_| is_retained), ..Terms::default() }
}
