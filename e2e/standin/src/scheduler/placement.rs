//! Chooses a binding's clusters: the affinity to use, the filters, and spreading by cluster.

use std::{cmp::Reverse, sync::Arc};

use serde_json::{Value, json};

use super::{
    OBSERVED_AFFINITY,
    division::{self, Shares},
    triggers::{is_target, is_workload},
};
use crate::{kit::Json, selectors};

#[derive(Debug, PartialEq)]
pub struct Placed {
    /// Empty unless the placement has `clusterAffinities`.
    pub affinity: String,
    shares: Shares,
}

impl Placed {
    pub fn targets(&self) -> Vec<Value> {
        let target = |(name, &replicas)| match replicas {
            0 => json!({"name": name}),
            _ => json!({"name": name, "replicas": replicas}),
        };
        self.shares.iter().map(target).collect()
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    /// Empties `spec.clusters` and is not retried. The others keep the last result, and are.
    #[error("no cluster passes the filters")]
    NoClusterFit,
    #[error("the clusters have too little room")]
    Unschedulable,
    #[error("fewer clusters fit than minGroups asks for")]
    TooFewClusters,
}

impl Failure {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NoClusterFit => "NoClusterFit",
            Self::Unschedulable => "Unschedulable",
            Self::TooFewClusters => "SchedulerError",
        }
    }
}

/// The affinities to try, never none. The search starts at the current one and does not wrap, even on an explicit
/// trigger, so a workload that failed over never fails back.
pub fn remaining_affinities(binding: &Value) -> &[Value] {
    let placement = &binding["spec"]["placement"];
    let is_current = |affinity: &Value| affinity["affinityName"] == binding["status"][OBSERVED_AFFINITY];
    match placement["clusterAffinities"].items() {
        [] => std::slice::from_ref(&placement["clusterAffinity"]),
        all => &all[all.iter().position(is_current).unwrap_or(0)..],
    }
}

pub fn place(binding: &Value, clusters: &[Arc<Value>]) -> Result<Placed, Failure> {
    let mut first_failure = None;
    for affinity in remaining_affinities(binding) {
        match place_within(binding, affinity, clusters) {
            Ok(shares) => return Ok(Placed { affinity: affinity["affinityName"].text().into(), shares }),
            Err(failure) => first_failure = first_failure.or(Some(failure)),
        }
    }
    Err(first_failure.unwrap_or(Failure::NoClusterFit))
}

fn place_within(binding: &Value, affinity: &Value, clusters: &[Arc<Value>]) -> Result<Shares, Failure> {
    let mut candidates: Vec<&Value> = clusters.iter().map(Arc::as_ref).collect();
    candidates.retain(|cluster| selectors::admits(affinity, cluster) && fits(binding, cluster));
    if candidates.is_empty() {
        return Err(Failure::NoClusterFit);
    }
    spread(binding, &mut candidates)?;
    let mut shares = division::divide(binding, &candidates)?;
    shares.retain(|_, replicas| *replicas > 0 || !is_workload(binding));
    Ok(shares)
}

/// Readiness is never read, and a cluster that has the workload is excused from the taint and API filters.
fn fits(binding: &Value, cluster: &Value) -> bool {
    let (spec, placement) = (&binding["spec"], &binding["spec"]["placement"]);
    let evicting = spec["gracefulEvictionTasks"].items().iter().any(|task| task["fromCluster"] == cluster.name());
    let has_spread_field = |constraint: &Value| match constraint["spreadByField"].text() {
        field @ ("provider" | "region") => !cluster["spec"][field].is_null(),
        "zone" => !cluster["spec"]["zones"].is_null(),
        _ => true,
    };
    let tolerated =
        |taint: &Value| taint["effect"] == "PreferNoSchedule" || selectors::toleration(placement, taint).is_some();
    let welcoming = cluster["spec"]["taints"].items().iter().all(tolerated) && serves(cluster, &spec["resource"]);
    !cluster.is_terminating()
        && !evicting
        && placement["spreadConstraints"].items().iter().all(has_spread_field)
        && (welcoming || is_target(binding, cluster.name()))
}

fn serves(cluster: &Value, resource: &Value) -> bool {
    cluster["status"]["apiEnablements"].items().iter().any(|api| {
        api["groupVersion"] == resource["apiVersion"]
            && api["resources"].items().iter().any(|served| served.kind() == resource.kind())
    })
}

/// Keeps to `minGroups` and `maxGroups` of a constraint by cluster, preferring where the workload already is.
fn spread(binding: &Value, candidates: &mut Vec<&Value>) -> Result<(), Failure> {
    let constraints = binding["spec"]["placement"]["spreadConstraints"].items();
    let by_cluster = constraints.iter().find(|constraint| constraint["spreadByField"] == "cluster");
    let Some(constraint) = by_cluster.filter(|_| !division::has_static_weights(binding)) else { return Ok(()) };
    let groups = |field: &str| usize::try_from(constraint[field].int()).unwrap_or_default();
    if candidates.len() < groups("minGroups") {
        return Err(Failure::TooFewClusters);
    }
    candidates.sort_by_key(|cluster| Reverse((is_target(binding, cluster.name()), division::room(cluster))));
    if groups("maxGroups") > 0 {
        candidates.truncate(groups("maxGroups"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cluster(name: &str, tainted: bool) -> Arc<Value> {
        let taints = if tainted { json!([{"key": "down", "effect": "NoSchedule"}]) } else { json!([]) };
        Arc::new(json!({"metadata": {"name": name}, "spec": {"taints": taints},
            "status": {"apiEnablements": [{"groupVersion": "v1", "resources": [{"kind": "Secret"}]}]}}))
    }

    fn primary_and_backup() -> Value {
        json!({"spec": {"resource": {"apiVersion": "v1", "kind": "Secret"}, "placement": {"clusterAffinities": [
            {"affinityName": "primary", "clusterNames": ["m1"]}, {"affinityName": "backup", "clusterNames": ["m2"]},
        ]}}})
    }

    #[test]
    fn a_taint_turns_away_only_newcomers() {
        let (mut binding, clusters) = (primary_and_backup(), [cluster("m1", true), cluster("m2", false)]);
        assert_eq!(place(&binding, &clusters).unwrap().affinity, "backup");
        binding.put(&["spec", "clusters"], json!([{"name": "m1"}]));
        assert_eq!(place(&binding, &clusters).unwrap().affinity, "primary");
    }

    #[test]
    fn the_search_never_returns_to_an_earlier_affinity() {
        let mut binding = primary_and_backup();
        binding.put(&["status", OBSERVED_AFFINITY], "backup");
        assert_eq!(place(&binding, &[cluster("m1", false), cluster("m2", true)]), Err(Failure::NoClusterFit));
    }
}
