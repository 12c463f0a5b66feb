//! Keeps one Work for each of a binding's clusters.
//!
//! The claim is never checked, and a render reads the live template. So deleting an override reverts a workload that
//! has no policy any more.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Plane, WORKERS, render, templates::Template, works};
use crate::{
    kit::{Again, Json, Key, Queue, now},
    names::{self, Scope},
    resources::{BINDINGS, CLUSTER_BINDINGS, EVENTS},
};

const PURGE_CHECK: Duration = Duration::from_secs(1);

pub fn start(plane: &Arc<Plane>) {
    let queue = Queue::new("bindings");
    queue.serve(WORKERS, plane, reconcile);

    let changed = queue.clone();
    plane.bindings.subscribe(move |change| {
        if change.touches_generation() {
            changed.add(change.object().key());
        }
    });

    let shared = plane.clone();
    plane.overrides.subscribe(move |change| {
        if !change.touches_generation() {
            return;
        }
        for binding in shared.bindings.all() {
            let template = shared.templates.get(&Template::referenced(&binding["spec"]["resource"]));
            if template.is_some_and(|it| change.states().iter().any(|policy| render::applies(policy, &it))) {
                queue.add(binding.key());
            }
        }
    });
}

/// The scheduled clusters, then those that only `requiredBy` adds.
fn targets(binding: &Value) -> Vec<&Value> {
    let required = binding["spec"]["requiredBy"].items().iter().flat_map(|entry| entry["clusters"].items());
    let mut seen = BTreeSet::new();
    let all = binding["spec"]["clusters"].items().iter().chain(required);
    all.filter(|target| seen.insert(target["name"].text())).collect()
}

fn evicted(binding: &Value, directly: bool) -> impl Iterator<Item = &str> {
    let tasks = binding["spec"]["gracefulEvictionTasks"].items().iter();
    tasks
        .filter(move |task| matches!(task["purgeMode"].text(), "Directly" | "Immediately") == directly)
        .map(|task| task["fromCluster"].text())
}

/// Where Works may exist. One that only an eviction task holds is kept, but not rendered.
pub fn occupied_clusters(binding: &Value) -> BTreeSet<&str> {
    targets(binding).into_iter().map(|target| target["name"].text()).chain(evicted(binding, false)).collect()
}

async fn reconcile(plane: Arc<Plane>, key: Key) -> Result<Again> {
    let Some(binding) = plane.bindings.get(&key) else { return Ok(Again(None)) };
    let occupied = if binding.is_terminating() { BTreeSet::new() } else { occupied_clusters(&binding) };
    let works = plane.works_of(&binding);
    // Orphans go before anything is rendered, so they never see the binding's latest flags.
    for work in works.iter().filter(|work| !work.is_terminating()) {
        if !occupied.contains(names::cluster_of(work.namespace())) {
            plane.works.delete(&work.key()).await?;
        }
    }
    if binding.is_terminating() {
        let finalizer = Scope::of(&key.namespace).binding_finalizer();
        return plane.bindings.edit(&key, |binding| binding.remove_finalizer(finalizer)).await.map(Again::from);
    }
    if evicted(&binding, true).any(|cluster| works.iter().any(|work| names::cluster_of(work.namespace()) == cluster)) {
        return Ok(Again(Some(PURGE_CHECK)));
    }

    let template = plane.templates.fetch(&Template::referenced(&binding["spec"]["resource"])).await?;
    let Some(template) = template else { return Ok(Again(None)) };
    let mut outcome = Ok(());
    for target in targets(&binding) {
        outcome = outcome.and(dispatch(&plane, &binding, &template, target).await);
    }
    if let Err(error) = &outcome {
        report_failure(&plane, &binding, error).await?;
    }
    outcome.map(Again::from)
}

/// The only trace that a failed render leaves in the API. As with client-go's recorder, the Event is named after
/// its object, and repeats update it.
async fn report_failure(plane: &Plane, binding: &Value, error: &anyhow::Error) -> Result<()> {
    let (namespace, uid) = (binding.namespace(), binding["metadata"]["uid"].text());
    let (home, kind) =
        if namespace.is_empty() { ("default", CLUSTER_BINDINGS.kind) } else { (namespace, BINDINGS.kind) };
    let event = json!({
        "metadata": {"namespace": home, "name": format!("{}.{uid}", binding.name())},
        "involvedObject": {"kind": kind, "namespace": namespace, "name": binding.name(), "uid": uid},
        "type": "Warning", "reason": "SyncWorkFailed", "message": format!("{error:#}"), "lastTimestamp": now(),
    });
    plane.client.apply(&EVENTS, event).await.map(drop)
}

async fn dispatch(plane: &Plane, binding: &Value, template: &Value, target: &Value) -> Result<()> {
    let name = target["name"].text();
    let cluster = plane.clusters.get(&Key::global(name)).with_context(|| format!("cluster {name} does not exist"))?;
    let draft = render::for_binding(binding, template, target["replicas"].int(), &cluster, &plane.overrides.all())?;
    works::write(&plane.works, name, &draft).await
}
