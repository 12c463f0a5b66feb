//! A Cluster's life: its execution namespace, its finalizer and its taints.

mod health;
mod taints;

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{Plane, WORKERS};
use crate::{
    kit::{Again, Cache, Change, Json, Key, Queue},
    names,
    resources::{NAMESPACES, TAINT_POLICIES},
};

const UNJOIN_CHECK: Duration = Duration::from_millis(250);

struct Clusters {
    plane: Arc<Plane>,
    taint_policies: Cache,
}

pub async fn start(plane: &Arc<Plane>) {
    let taint_policies = Cache::filled(&plane.client, TAINT_POLICIES).await;
    let clusters = Arc::new(Clusters { plane: plane.clone(), taint_policies });
    let queue = Queue::new("clusters");
    queue.serve(WORKERS, &clusters, Clusters::reconcile);

    let (shared, all) = (plane.clone(), queue.clone());
    clusters.taint_policies.subscribe(move |_| shared.clusters.all().iter().for_each(|it| all.add(it.key())));
    let shared = plane.clone();
    plane.clusters.subscribe(move |change| {
        queue.add(change.object().key());
        if has_joined(change) {
            tokio::spawn(health::monitor(shared.clone(), change.object().clone()));
        }
    });
}

/// Whether the cluster has just got its finalizer, and so has an execution namespace.
pub fn has_joined(change: &Change) -> bool {
    match change {
        Change::Added(cluster) => cluster.has_finalizer(names::CLUSTER_FINALIZER),
        Change::Updated { old, new } => {
            !old.has_finalizer(names::CLUSTER_FINALIZER) && new.has_finalizer(names::CLUSTER_FINALIZER)
        }
        Change::Removed(_) => false,
    }
}

pub fn takes_works(cluster: &Value) -> bool {
    cluster.has_finalizer(names::CLUSTER_FINALIZER) && !cluster.is_terminating()
}

impl Clusters {
    async fn reconcile(self: Arc<Self>, key: Key) -> Result<Again> {
        let Some(cluster) = self.plane.clusters.get(&key) else { return Ok(Again(None)) };
        let space = Key::global(&names::execution_namespace(&key.name));
        if cluster.is_terminating() {
            return self.unjoin(&cluster, &space).await;
        }
        match self.plane.namespaces.get(&space) {
            Some(namespace) => ensure!(!namespace.is_terminating(), "{} is still terminating", space.name),
            None => {
                let namespace = json!({"apiVersion": "v1", "kind": NAMESPACES.kind, "metadata": {"name": space.name}});
                self.plane.namespaces.create(&namespace).await?;
            }
        }
        // One write, so that no join goes without the not-ready taint: its removal is all that wakes the scheduler.
        let policies = self.taint_policies.all();
        let edit = |cluster: &mut Value| {
            cluster.add_finalizer(names::CLUSTER_FINALIZER);
            taints::update(cluster, &policies);
        };
        self.plane.clusters.edit(&key, edit).await.map(Again::from)
    }

    /// Deleting the namespace deletes the Works. One that is stuck holds the Cluster, as does a binding that lists it.
    async fn unjoin(&self, cluster: &Value, space: &Key) -> Result<Again> {
        let namespace = self.plane.namespaces.get(space);
        if namespace.as_ref().is_some_and(|namespace| !namespace.is_terminating()) {
            self.plane.namespaces.delete(space).await?;
        }
        let lists_it = |binding: &Arc<Value>| {
            binding["spec"]["clusters"].items().iter().any(|target| target["name"] == cluster.name())
        };
        if namespace.is_some() || self.plane.bindings.all().iter().any(lists_it) {
            return Ok(Again(Some(UNJOIN_CHECK)));
        }
        let let_go = |cluster: &mut Value| cluster.remove_finalizer(names::CLUSTER_FINALIZER);
        self.plane.clusters.edit(&cluster.key(), let_go).await.map(Again::from)
    }
}
