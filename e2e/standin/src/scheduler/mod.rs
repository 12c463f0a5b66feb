//! The `scheduler` program: which events queue a binding, and how a result is written.
//!
//! Being queued is not being rescheduled: `triggers` decides that. A Cluster's creation and its status queue
//! nothing, so a join or a recovery is noticed only because the not-ready taint comes and goes.

mod division;
mod placement;
mod triggers;

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use self::placement::{Failure, Placed};
use crate::{
    kit::{Cache, Change, Client, Json, Key, Pair, Queue, now},
    names,
    resources::{BINDINGS, CLUSTER_BINDINGS, CLUSTERS},
    selectors,
};

const OBSERVED_GENERATION: &str = "schedulerObservedGeneration";
const OBSERVED_AFFINITY: &str = "schedulerObservingAffinityName";

struct Scheduler {
    bindings: Pair,
    clusters: Cache,
    queue: Queue<Key>,
}

pub async fn start(client: Client) {
    let scheduler = Arc::new(Scheduler {
        bindings: Pair::filled(&client, BINDINGS, CLUSTER_BINDINGS).await,
        clusters: Cache::filled(&client, CLUSTERS).await,
        queue: Queue::new("scheduler"),
    });
    let this = scheduler.clone();
    scheduler.bindings.subscribe(move |change| this.binding_changed(change));
    let this = scheduler.clone();
    scheduler.clusters.subscribe(move |change| this.cluster_changed(change));
    scheduler.queue.serve(4, &scheduler, Scheduler::reconcile);
    tracing::info!("scheduling");
}

impl Scheduler {
    fn binding_changed(&self, change: &Change) {
        let admitted = |binding: &Value| {
            let labels = [names::POLICY_ID, names::CLUSTER_POLICY_ID, names::BINDING_MANAGED_BY];
            is_ours(binding) && labels.iter().any(|label| !binding.label(label).is_empty())
        };
        let newly_admitted = matches!(change, Change::Updated { old, .. } if !admitted(old));
        if admitted(change.object()) && (change.touches_generation() || newly_admitted) {
            self.queue.add(change.object().key());
        }
    }

    /// This path does not look at the claim, which is how a workload without a policy returns to a rejoined cluster.
    fn cluster_changed(&self, change: &Change) {
        let Change::Updated { old, new } = change else { return };
        if !change.touches_generation() && !change.touches(|cluster| &cluster["metadata"]["labels"]) {
            return;
        }
        for binding in self.bindings.all() {
            let placement = &binding["spec"]["placement"];
            let lagging = binding["status"][OBSERVED_GENERATION].int() != binding.generation();
            let current = &placement::remaining_affinities(&binding)[0];
            let affected = (lagging && !placement["clusterAffinities"].is_null())
                || selectors::admits(current, old)
                || selectors::admits(current, new);
            if !placement.is_null() && is_ours(&binding) && affected {
                self.queue.add(binding.key());
            }
        }
    }

    async fn reconcile(self: Arc<Self>, key: Key) -> Result<()> {
        let Some(binding) = self.bindings.get(&key).filter(|binding| !binding.is_terminating()) else { return Ok(()) };
        ensure!(!binding["spec"]["placement"].is_null(), "the binding has no placement");
        let clusters = self.clusters.all();
        if !triggers::needs_scheduling(&binding, &clusters) {
            let observe = |latest: &mut Value| latest.put(&["status", OBSERVED_GENERATION], binding.generation());
            return self.bindings.of(&key).edit_status(&key, observe).await;
        }

        let outcome = placement::place(&binding, &clusters);
        match &outcome {
            Ok(placed) => self.assign(&binding, placed.targets()).await?,
            Err(Failure::NoClusterFit) => self.assign(&binding, Vec::new()).await?,
            Err(_) => {}
        }
        self.bindings.of(&key).edit_status(&key, |latest| report(latest, &binding, &outcome)).await?;
        match outcome {
            Ok(_) | Err(Failure::NoClusterFit) => Ok(()),
            Err(failure) => Err(failure.into()),
        }
    }

    /// There is no precondition, so a pass in flight writes clusters back after someone cleared them.
    async fn assign(&self, binding: &Value, targets: Vec<Value>) -> Result<()> {
        let mut assigned = binding.clone();
        assigned.set_annotation(names::APPLIED_PLACEMENT, binding["spec"]["placement"].to_string());
        assigned.put(&["spec", "clusters"], targets);

        let mut patch = json!({});
        let applied = assigned.annotation(names::APPLIED_PLACEMENT);
        if applied != binding.annotation(names::APPLIED_PLACEMENT) {
            patch.set_annotation(names::APPLIED_PLACEMENT, applied);
        }
        if assigned["spec"]["clusters"] != binding["spec"]["clusters"] {
            patch["spec"] = json!({"clusters": assigned["spec"]["clusters"]});
        }
        if assigned != *binding {
            self.bindings.of(&binding.key()).merge(&binding.key(), &patch).await?;
        }
        Ok(())
    }
}

fn is_ours(binding: &Value) -> bool {
    matches!(binding["spec"]["schedulerName"].text(), "" | "default-scheduler")
        && !binding["spec"]["suspension"]["scheduling"].flag()
}

/// A failure leaves the observed generation behind, and an explicit trigger pending.
fn report(latest: &mut Value, scheduled: &Value, outcome: &Result<Placed, Failure>) {
    match outcome {
        Ok(placed) => {
            latest.set_condition("Scheduled", true, "Success", "The binding is scheduled.");
            latest.put(&["status", OBSERVED_GENERATION], scheduled.generation());
            latest.put(&["status", "lastScheduledTime"], now());
            if !placed.affinity.is_empty() && scheduled["status"][OBSERVED_AFFINITY] != placed.affinity {
                latest.put(&["status", OBSERVED_AFFINITY], placed.affinity.as_str());
            }
        }
        Err(failure) => latest.set_condition("Scheduled", false, failure.reason(), &failure.to_string()),
    }
}
