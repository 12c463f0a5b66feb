//! Carries Works out in their members, repairs drift, and copies the members' status into the Works.
//!
//! A cluster's recovery queues nothing here. What failed during an outage waits out its backoff, and meanwhile a
//! terminating Work keeps the health that it last had.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Plane, WORKERS, detector::claim, kinds, templates::Kind, works};
use crate::{
    kit::{Cache, Json, Key, Queue},
    names::{self, Scope},
};

struct Execution {
    plane: Arc<Plane>,
    dispatches: Queue<Key>,
    reports: Queue<Key>,
    /// For each Work, the fingerprint that its object had after the last write.
    written: Mutex<HashMap<Key, Value>>,
}

pub fn start(plane: &Arc<Plane>) {
    let execution = Arc::new(Execution {
        plane: plane.clone(),
        dispatches: Queue::new("execution"),
        reports: Queue::new("work status"),
        written: Mutex::default(),
    });
    // More than elsewhere, because a frozen member holds a worker until the deadline.
    execution.dispatches.serve(4 * WORKERS, &execution, Execution::dispatch);
    execution.reports.serve(WORKERS, &execution, Execution::report);
    plane.works.subscribe(move |change| {
        if change.touches_generation() {
            execution.dispatches.add(change.object().key());
        }
    });
}

impl Execution {
    async fn dispatch(self: Arc<Self>, key: Key) -> Result<()> {
        let Some(work) = self.plane.works.get(&key) else {
            self.written.lock().remove(&key);
            return Ok(());
        };
        let cluster = self.cluster_of(&work)?;
        if work.is_terminating() {
            self.withdraw(&work, &cluster).await?;
            return self.plane.works.edit(&key, |work| work.remove_finalizer(names::WORK_FINALIZER)).await;
        }

        let suspended = is_suspended(&work);
        let applied = if suspended || !cluster.is("Ready") { None } else { Some(self.apply(&work, &cluster).await) };
        self.plane.works.edit_status(&key, |work| set_conditions(work, suspended, applied.as_ref())).await?;
        if work.is("Applied") || matches!(applied, Some(Ok(()))) {
            self.reports.add(key);
        }
        ensure!(suspended || cluster.is("Ready"), "cluster {} is not ready", cluster.name());
        applied.unwrap_or(Ok(()))
    }

    async fn apply(&self, work: &Value, cluster: &Value) -> Result<()> {
        let (objects, manifest) = (self.objects(work, cluster).await?, works::manifest(work));
        let stored = match objects.lookup(&manifest.key()).await? {
            Some(observed) => objects.replace(&updated(manifest.clone(), &observed, cluster)?).await?,
            None => objects.create(manifest).await?,
        };
        self.written.lock().insert(work.key(), fingerprint(&stored));
        Ok(())
    }

    /// Suspension does not stop this. A preserved object gets the Work's manifest one last time, and the Work is
    /// stuck if the object is missing or not Karmada's.
    async fn withdraw(&self, work: &Value, cluster: &Value) -> Result<()> {
        let preserve = work["spec"]["preserveResourcesOnDeletion"].flag();
        if !preserve && !cluster.is("Ready") {
            ensure!(cluster.is_terminating(), "cluster {} is not ready", cluster.name());
            return Ok(());
        }
        let (objects, manifest) = (self.objects(work, cluster).await?, works::manifest(work));
        let observed = objects.lookup(&manifest.key()).await?;
        if preserve {
            let observed = observed.context("the object to preserve is missing")?;
            objects.replace(&updated(unmarked(manifest), &observed, cluster)?).await?;
        } else if observed.is_some_and(|observed| is_managed(&observed)) {
            objects.delete(&manifest.key()).await?;
        }
        Ok(())
    }

    async fn report(self: Arc<Self>, key: Key) -> Result<()> {
        let Some(work) = self.plane.works.get(&key).filter(|work| !work.is_terminating()) else { return Ok(()) };
        let objects = self.objects(&work, &*self.cluster_of(&work)?).await?;
        let observed = objects.lookup(&works::manifest(&work).key()).await?;
        let now = observed.as_deref().map(fingerprint);
        if !is_suspended(&work) && self.written.lock().get(&key).is_some_and(|last| Some(last) != now.as_ref()) {
            self.dispatches.add(key.clone());
        }
        let Some(observed) = observed.filter(|observed| works::source(observed).is_some()) else { return Ok(()) };
        let statuses = json!([manifest_status(&observed, &objects)]);
        self.plane.works.edit_status(&key, |work| work.put(&["status", "manifestStatuses"], statuses.clone())).await
    }

    fn cluster_of(&self, work: &Value) -> Result<Arc<Value>> {
        self.plane.clusters.get(&Key::global(names::cluster_of(work.namespace()))).context("the cluster is gone")
    }

    async fn objects(&self, work: &Value, cluster: &Value) -> Result<Arc<Cache>> {
        let resource = self.plane.templates.resource(&Kind::of(works::manifest(work)))?;
        let member = self.plane.members.connect(&self.plane.client, cluster).await?;
        let reports = self.reports.clone();
        Ok(member.objects(resource, move |change| {
            works::source(change.object()).into_iter().for_each(|work| reports.add(work));
        }))
    }
}

fn is_suspended(work: &Value) -> bool {
    work["spec"]["suspendDispatching"].flag()
}

fn is_managed(object: &Value) -> bool {
    object.label(names::MANAGED) == "true"
}

/// Changes with anything but the status, for kinds that count generations.
fn fingerprint(object: &Value) -> Value {
    let metadata = &object["metadata"];
    let version = if object.generation() > 0 { "generation" } else { "resourceVersion" };
    json!([metadata["uid"], metadata[version], metadata["labels"], metadata["annotations"]])
}

fn set_conditions(work: &mut Value, suspended: bool, applied: Option<&Result<()>>) {
    if suspended {
        work.set_condition("Dispatching", false, "SuspendDispatching", "Dispatching is suspended.");
    } else {
        work.set_condition("Dispatching", true, "Dispatching", "The Work is dispatched.");
    }
    match applied {
        Some(Ok(())) => work.set_condition("Applied", true, "AppliedSuccessful", "The manifest is applied."),
        Some(Err(error)) => work.set_condition("Applied", false, "AppliedFailed", &format!("{error:#}")),
        None => {}
    }
}

fn manifest_status(object: &Value, objects: &Cache) -> Value {
    let resource = objects.resource();
    let mut status = json!({
        "identifier": {"ordinal": 0, "group": resource.group(), "version": resource.version(), "kind": resource.kind,
            "resource": resource.plural, "namespace": object.namespace(), "name": object.name()},
        "health": if kinds::is_healthy(object) { "Healthy" } else { "Unhealthy" },
    });
    status.put(&["status"], kinds::reflected_status(object));
    status
}

/// The update to send: the manifest, plus what the member added to the object.
fn updated(mut desired: Value, observed: &Value, cluster: &Value) -> Result<Value> {
    // Karmada has no reason code for this, so clients go by the words "already exists in the cluster".
    ensure!(
        is_managed(observed) || desired.annotation(names::CONFLICT_RESOLUTION) == "overwrite",
        "resource(kind={}, {}) already exists in the cluster {} and is not Karmada's to manage",
        observed.kind(),
        observed.key(),
        cluster.name(),
    );
    for field in ["resourceVersion", "finalizers", "ownerReferences"] {
        desired.put(&["metadata", field], observed["metadata"][field].clone());
    }
    for (list, map) in [(names::MANAGED_LABELS, "labels"), (names::MANAGED_ANNOTATIONS, "annotations")] {
        for (key, value) in observed["metadata"][map].entries() {
            let was_ours = observed.annotation(list).split(',').any(|managed| managed == key);
            if !was_ours && desired["metadata"][map][key].is_null() {
                desired.put(&["metadata", map, key], value.clone());
            }
        }
    }
    kinds::retain(&mut desired, observed);
    Ok(desired)
}

/// Like Karmada, this overlooks a cluster-wide claim on a namespaced object, and a cluster binding's marks.
fn unmarked(manifest: &Value) -> Value {
    let mut object = manifest.clone();
    claim::strip(&mut object, Scope::of(manifest.namespace()));
    for label in [names::MANAGED, names::WORK_ID, names::BINDING_ID] {
        object.set_label(label, Value::Null);
    }
    for annotation in [
        names::MANAGED_LABELS,
        names::MANAGED_ANNOTATIONS,
        names::BINDING_NAMESPACE,
        names::BINDING_NAME,
        names::TEMPLATE_UID,
        names::TEMPLATE_GENERATION,
        names::WORK_NAMESPACE,
        names::WORK_NAME,
    ] {
        object.set_annotation(annotation, Value::Null);
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_preserved_object_keeps_the_members_labels_and_is_then_foreign() {
        let mut manifest = json!({"metadata": {"labels": {names::MANAGED: "true"}}});
        manifest.set_annotation(names::MANAGED_LABELS, names::MANAGED);
        let mut observed = manifest.clone();
        observed.set_label("local", "yes");

        let preserved = updated(unmarked(&manifest), &observed, &Value::Null).unwrap();
        assert_eq!(preserved["metadata"]["labels"], json!({"local": "yes"}));
        let refusal = updated(manifest, &preserved, &Value::Null).unwrap_err();
        assert!(refusal.to_string().contains("already exists in the cluster"));
    }
}
