//! Whether a queued binding is scheduled again. A change among the clusters is no reason for Divided replicas.

use std::sync::Arc;

use serde_json::Value;

use super::OBSERVED_AFFINITY;
use crate::{kit::Json, names};

pub fn needs_scheduling(binding: &Value, clusters: &[Arc<Value>]) -> bool {
    let spec = &binding["spec"];
    let assigned: i64 = spec["clusters"].items().iter().map(|target| target["replicas"].int()).sum();
    !is_divided(binding)
        || assigned != spec["replicas"].int()
        || placement_changed(binding)
        || is_triggered(binding)
        || clusters.iter().any(|cluster| cluster.is_terminating() && is_target(binding, cluster.name()))
}

pub fn is_workload(binding: &Value) -> bool {
    binding["spec"]["replicas"].int() > 0 || !binding["spec"]["replicaRequirements"].is_null()
}

pub fn is_divided(binding: &Value) -> bool {
    is_workload(binding) && binding["spec"]["placement"]["replicaScheduling"]["replicaSchedulingType"] == "Divided"
}

pub fn is_target(binding: &Value, cluster: &str) -> bool {
    binding["spec"]["clusters"].items().iter().any(|target| target["name"] == cluster)
}

/// A trigger in the same second as the last pass is lost.
pub fn is_triggered(binding: &Value) -> bool {
    let triggered = binding["spec"]["rescheduleTriggeredAt"].time();
    triggered.zip(binding["status"]["lastScheduledTime"].time()).is_some_and(|(triggered, last)| triggered > last)
}

/// Of several affinities only the current one counts, so editing or prepending others moves nothing.
fn placement_changed(binding: &Value) -> bool {
    let (wanted, recorded) = (&binding["spec"]["placement"], binding.annotation(names::APPLIED_PLACEMENT));
    let Ok(applied) = serde_json::from_str::<Value>(recorded) else { return recorded.is_empty() };
    if *wanted == applied {
        return false;
    }
    let current = |placement: &Value| {
        let affinities = placement["clusterAffinities"].items();
        affinities.iter().find(|affinity| affinity["affinityName"] == binding["status"][OBSERVED_AFFINITY]).cloned()
    };
    let fields = ["clusterAffinity", "clusterTolerations", "spreadConstraints", "replicaScheduling"];
    fields.iter().any(|field| wanted[field] != applied[field])
        || current(wanted).is_none_or(|affinity| Some(affinity) != current(&applied))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn settled() -> Value {
        let placement = json!({"replicaScheduling": {"replicaSchedulingType": "Divided"},
            "clusterAffinities": [{"affinityName": "backup"}]});
        json!({
            "metadata": {"annotations": {names::APPLIED_PLACEMENT: placement.to_string()}},
            "spec": {"placement": placement, "replicas": 2, "clusters": [{"name": "m1", "replicas": 2}]},
            "status": {OBSERVED_AFFINITY: "backup", "lastScheduledTime": "2026-01-01T00:00:05Z"},
        })
    }

    #[test]
    fn divided_replicas_move_only_for_a_listed_reason() {
        let prepended = json!([{"affinityName": "primary"}, {"affinityName": "backup"}]);
        let edited = json!([{"affinityName": "backup", "clusterNames": ["m2"]}]);
        let cases: [(&[&str], Value, bool); 6] = [
            (&["spec", "replicas"], json!(3), true),
            (&["spec", "rescheduleTriggeredAt"], json!("2026-01-01T00:00:05Z"), false),
            (&["spec", "rescheduleTriggeredAt"], json!("2026-01-01T00:00:06Z"), true),
            (&["spec", "placement", "clusterAffinities"], prepended, false),
            (&["spec", "placement", "clusterAffinities"], edited, true),
            (&["metadata", "annotations"], Value::Null, true),
        ];
        for (path, value, expected) in cases {
            let mut binding = settled();
            binding.put(path, value);
            assert_eq!(needs_scheduling(&binding, &[]), expected, "{binding}");
        }
    }
}
