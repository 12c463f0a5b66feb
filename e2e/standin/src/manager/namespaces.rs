//! Copies each Namespace to every member, without a policy. The garbage collector removes the Works with it.

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::{
    Plane, WORKERS, cluster, render,
    works::{self, Draft},
};
use crate::{
    kit::{Json, Key, Queue},
    names,
};

pub fn start(plane: &Arc<Plane>) {
    let queue = Queue::new("namespaces");
    queue.serve(WORKERS, plane, reconcile);

    let changed = queue.clone();
    plane.namespaces.subscribe(move |change| changed.add(change.object().key()));

    let (shared, all) = (plane.clone(), queue.clone());
    plane.clusters.subscribe(move |change| {
        if cluster::has_joined(change) {
            shared.namespaces.all().iter().for_each(|namespace| all.add(namespace.key()));
        }
    });

    let shared = plane.clone();
    plane.overrides.global.subscribe(move |change| {
        for namespace in shared.namespaces.all() {
            if change.states().iter().any(|policy| render::applies(policy, &namespace)) {
                queue.add(namespace.key());
            }
        }
    });
}

fn is_copied(namespace: &Value) -> bool {
    namespace.name() != "default"
        && !names::is_skipped(namespace.name())
        && !namespace.is_terminating()
        && !namespace.label(names::SKIP_AUTO_PROPAGATION).eq_ignore_ascii_case("true")
}

async fn reconcile(plane: Arc<Plane>, key: Key) -> Result<()> {
    let Some(namespace) = plane.namespaces.get(&key).filter(|namespace| is_copied(namespace)) else { return Ok(()) };
    let mut outcome = Ok(());
    for cluster in plane.clusters.all().iter().filter(|it| cluster::takes_works(it)) {
        outcome = outcome.and(copy(&plane, &namespace, cluster).await);
    }
    outcome
}

async fn copy(plane: &Plane, namespace: &Value, cluster: &Value) -> Result<()> {
    let mut draft = Draft::owned_by(namespace, namespace.clone());
    render::apply_overrides(&mut draft, cluster, &plane.overrides.global.all())?;
    works::write(&plane.works, cluster.name(), &draft).await
}
