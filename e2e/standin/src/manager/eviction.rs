//! Evicts bindings from clusters with a NoExecute taint, and ends the eviction tasks that keep the old Works alive.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{Plane, WORKERS};
use crate::{
    kit::{Again, Json, Key, Queue, now},
    names, selectors,
};

const TASKS: &str = "gracefulEvictionTasks";
/// Karmada's default for `--graceful-eviction-timeout`.
const GRACE_SECONDS: i64 = 600;

pub fn start(plane: &Arc<Plane>) {
    let evictions = Queue::new("eviction");
    evictions.serve(WORKERS, plane, evict);
    let shared = plane.clone();
    plane.clusters.subscribe(move |change| {
        let cluster = change.object();
        if no_execute_taints(cluster).next().is_some() {
            for binding in shared.bindings.all().iter().filter(|binding| target(binding, cluster.name()).is_some()) {
                evictions.add((binding.key(), cluster.key()));
            }
        }
    });

    let tasks = Queue::new("eviction tasks");
    tasks.serve(WORKERS, plane, assess);
    plane.bindings.subscribe(move |change| {
        if !change.object()["spec"][TASKS].items().is_empty() {
            tasks.add(change.object().key());
        }
    });
}

fn no_execute_taints(cluster: &Value) -> impl Iterator<Item = &Value> {
    cluster["spec"]["taints"].items().iter().filter(|taint| taint["effect"] == "NoExecute")
}

fn target(binding: &Value, cluster: &str) -> Option<usize> {
    binding["spec"]["clusters"].items().iter().position(|target| target["name"] == cluster)
}

/// How much of `seconds` is left, counted from `since`.
fn left(since: &Value, seconds: i64, now: Timestamp) -> Duration {
    let passed = since.time().map_or(SignedDuration::ZERO, |since| now.duration_since(since));
    SignedDuration::from_secs(seconds).saturating_sub(passed).try_into().unwrap_or_default()
}

async fn evict(plane: Arc<Plane>, (key, cluster): (Key, Key)) -> Result<Again> {
    let (Some(binding), Some(cluster)) = (plane.bindings.get(&key), plane.clusters.get(&cluster)) else {
        return Ok(Again(None));
    };
    if binding.is_terminating() || target(&binding, cluster.name()).is_none() {
        return Ok(Again(None));
    }
    // Tolerations are read from the placement last scheduled, not from the spec.
    let placement = serde_json::from_str(binding.annotation(names::APPLIED_PLACEMENT)).context("applied placement")?;
    match tolerated_for(&placement, &cluster, Timestamp::now()) {
        Some(Duration::ZERO) => plane.bindings.edit(&key, |it| start_task(it, cluster.name())).await.map(Again::from),
        later => Ok(Again(later)),
    }
}

/// `None` means for ever.
fn tolerated_for(placement: &Value, cluster: &Value, now: Timestamp) -> Option<Duration> {
    let remaining = |taint: &Value| match selectors::toleration(placement, taint) {
        Some(toleration) => toleration["tolerationSeconds"].as_i64().map(|it| left(&taint["timeAdded"], it, now)),
        None => Some(Duration::ZERO),
    };
    no_execute_taints(cluster).filter_map(remaining).min()
}

fn start_task(binding: &mut Value, cluster: &str) {
    let Some(index) = target(binding, cluster) else { return };
    let spec = &binding["spec"];
    let (mut targets, mut tasks) = (spec["clusters"].items().to_vec(), spec[TASKS].items().to_vec());
    let mut task = json!({"fromCluster": cluster, "producer": "TaintManager", "reason": "TaintUntolerated",
        "purgeMode": spec["failover"]["cluster"]["purgeMode"].as_str().unwrap_or("Gracefully")});
    task.put(&["replicas"], targets.remove(index)["replicas"].clone());
    if !tasks.iter().any(|task| task["fromCluster"] == cluster) {
        tasks.push(task);
    }
    binding.put(&["spec", "clusters"], targets);
    binding.put(&["spec", TASKS], tasks);
}

async fn assess(plane: Arc<Plane>, key: Key) -> Result<Again> {
    plane.bindings.edit(&key, |binding| advance_tasks(binding, Timestamp::now())).await?;
    let Some(binding) = plane.bindings.get(&key) else { return Ok(Again(None)) };
    let timed = binding["spec"][TASKS].items().iter().filter(|task| task["suppressDeletion"].is_null());
    Ok(Again(timed.map(|task| grace_left(task, Timestamp::now())).min()))
}

fn grace_left(task: &Value, now: Timestamp) -> Duration {
    left(&task["creationTimestamp"], task["gracePeriodSeconds"].as_i64().unwrap_or(GRACE_SECONDS), now)
}

/// A task ends at its timeout even if nothing has replaced the old copy.
fn advance_tasks(binding: &mut Value, time: Timestamp) {
    let status = &binding["status"];
    let is_healthy = |target: &Value| {
        let items = status["aggregatedStatus"].items();
        items.iter().any(|item| item["clusterName"] == target["name"] && item["health"] == "Healthy")
    };
    let replaced = status["schedulerObservedGeneration"].int() == binding.generation()
        && binding["spec"]["clusters"].items().iter().all(is_healthy);

    let mut tasks = binding["spec"][TASKS].items().to_vec();
    tasks.retain_mut(|task| {
        if task["creationTimestamp"].is_null() {
            task.put(&["creationTimestamp"], now());
            return true;
        }
        task["suppressDeletion"].as_bool().unwrap_or(!replaced && !grace_left(task, time).is_zero())
    });
    binding.put(&["spec", TASKS], tasks);
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: &str = "2026-01-01T00:00:00Z";

    fn after(seconds: i64) -> Timestamp {
        START.parse::<Timestamp>().unwrap() + SignedDuration::from_secs(seconds)
    }

    #[test]
    fn a_toleration_delays_eviction_from_when_the_taint_was_added() {
        let cluster = json!({"spec": {"taints": [{"key": "down", "effect": "NoExecute", "timeAdded": START}]}});
        let under = |toleration| tolerated_for(&json!({"clusterTolerations": [toleration]}), &cluster, after(4));
        assert_eq!(under(json!({"key": "other"})), Some(Duration::ZERO));
        assert_eq!(under(json!({"key": "down", "tolerationSeconds": 10})), Some(Duration::from_secs(6)));
        assert_eq!(under(json!({"operator": "Exists"})), None);
    }

    #[test]
    fn only_a_suppressed_task_outlives_its_timeout() {
        let tasks = json!([{"creationTimestamp": START}, {"creationTimestamp": START, "suppressDeletion": true}]);
        let mut binding = json!({"metadata": {"generation": 2}, "spec": {TASKS: tasks}});
        advance_tasks(&mut binding, after(GRACE_SECONDS - 1));
        assert_eq!(binding["spec"][TASKS], tasks);
        advance_tasks(&mut binding, after(GRACE_SECONDS));
        assert_eq!(binding["spec"][TASKS], json!([tasks[1]]));
    }
}
