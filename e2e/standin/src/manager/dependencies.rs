//! Attaches what a workload's Pods need to its binding, so that it follows the workload to its clusters.
//!
//! An attached binding has no claim, placement or suspension: only a `requiredBy` entry for each parent.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Plane, WORKERS, detector, kinds, templates::Template};
use crate::{
    kit::{Cache, Change, Json, Key, Queue},
    names,
};

pub fn start(plane: &Arc<Plane>) {
    let queue = Queue::new("dependencies");
    queue.serve(WORKERS, plane, reconcile);

    let parents = queue.clone();
    plane.bindings.namespaced.subscribe(move |change| {
        let unscheduled = matches!(change, Change::Added(binding) if binding["spec"]["clusters"].items().is_empty());
        let propagates = change.states().iter().any(|binding| binding["spec"]["propagateDeps"].flag());
        if propagates && change.touches_generation() && !unscheduled {
            parents.add(change.object().key());
        }
    });

    let shared = plane.clone();
    plane.templates.subscribe(move |change| {
        let object = change.object();
        if matches!(object.kind(), "ConfigMap" | "Secret" | "PersistentVolumeClaim" | "ServiceAccount") {
            let parents = shared.bindings.namespaced.all().into_iter().filter(|parent| needs(parent, object));
            parents.for_each(|parent| queue.add(parent.key()));
        }
    });
}

fn needs(parent: &Value, dependency: &Value) -> bool {
    let recorded = parent.annotation(names::DEPENDENCIES);
    // The search for the name spares most bindings the parsing.
    recorded.contains(dependency.name())
        && serde_json::from_str::<Vec<Value>>(recorded)
            .is_ok_and(|all| all.iter().any(|it| Template::referenced(it) == Template::of(dependency)))
}

async fn reconcile(plane: Arc<Plane>, key: Key) -> Result<()> {
    let bindings = &plane.bindings.namespaced;
    let Some(parent) = bindings.get(&key) else { return Ok(()) };
    if parent.is_terminating() || !parent["spec"]["propagateDeps"].flag() {
        detach_others(bindings, &parent, &[]).await?;
        return bindings.edit(&key, |parent| parent.remove_finalizer(names::DEPENDENCIES_FINALIZER)).await;
    }

    let workload = plane.templates.fetch(&Template::referenced(&parent["spec"]["resource"])).await?;
    let Some(references) = kinds::dependencies(&*workload.context("the template is gone")?) else { return Ok(()) };
    let record = |parent: &mut Value| {
        parent.add_finalizer(names::DEPENDENCIES_FINALIZER);
        parent.set_annotation(names::DEPENDENCIES, json!(references).to_string());
    };
    bindings.edit(&key, record).await?;

    let needed: Vec<_> = references.iter().map(Template::referenced).collect();
    detach_others(bindings, &parent, &needed).await?;
    let mut outcome = Ok(());
    for dependency in &needed {
        if let Some(template) = plane.templates.get(dependency) {
            outcome = outcome.and(attach(bindings, &parent, &template).await);
        }
    }
    outcome
}

/// The entry lists only `spec.clusters`, so a dependency leaves a cluster that its parent is still being evicted from.
async fn attach(bindings: &Cache, parent: &Value, template: &Value) -> Result<()> {
    let mut entry = json!({"namespace": parent.namespace(), "name": parent.name()});
    entry.put(&["clusters"], parent["spec"]["clusters"].clone());
    let edit = |attached: &mut Value| {
        detector::adopt(attached, template)?;
        attached.set_label(&names::depended_by(&parent.key()), parent.label(names::BINDING_ID));
        let mut entries = attached["spec"]["requiredBy"].items().to_vec();
        match entries.iter_mut().find(|present| Key::referenced(present) == parent.key()) {
            Some(present) => *present = entry.clone(),
            None => entries.push(entry.clone()),
        }
        require(bindings, attached, entries)
    };
    bindings.upsert(&Template::of(template).binding(), edit).await
}

/// An emptied binding stays until its template goes.
async fn detach_others(bindings: &Cache, parent: &Value, needed: &[Template]) -> Result<()> {
    let label = names::depended_by(&parent.key());
    for attached in bindings.labelled(&label, parent.label(names::BINDING_ID)) {
        if !needed.contains(&Template::referenced(&attached["spec"]["resource"])) {
            let mut detached = Value::clone(&attached);
            detached.set_label(&label, Value::Null);
            let mut entries = attached["spec"]["requiredBy"].items().to_vec();
            entries.retain(|entry| Key::referenced(entry) != parent.key());
            require(bindings, &mut detached, entries)?;
            bindings.replace(&detached).await?;
        }
    }
    Ok(())
}

/// Sets `requiredBy`, and what a binding without a placement inherits from it. An entry that names no binding stalls
/// the dependency.
fn require(bindings: &Cache, attached: &mut Value, entries: Vec<Value>) -> Result<()> {
    if attached["spec"]["placement"].is_null() {
        let parent = |key: Key| bindings.get(&key).with_context(|| format!("requiredBy names no binding: {key}"));
        let parents: Vec<_> = entries.iter().map(Key::referenced).map(parent).collect::<Result<_>>()?;
        let overwrite = parents.iter().any(|parent| parent["spec"]["conflictResolution"] == "Overwrite");
        let preserve = parents.iter().any(|parent| parent["spec"]["preserveResourcesOnDeletion"].flag());
        attached.put(&["spec", "conflictResolution"], if overwrite { "Overwrite" } else { "Abort" });
        attached.put(&["spec", "preserveResourcesOnDeletion"], (!parents.is_empty()).then_some(preserve));
    }
    attached.put(&["spec", "requiredBy"], entries);
    Ok(())
}
