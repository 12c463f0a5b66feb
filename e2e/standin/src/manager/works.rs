//! Writes a Work, and marks its manifest as Karmada's.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::kinds;
use crate::{
    kit::{Cache, Json, Key},
    names,
};

/// A Work to be, without its name.
pub struct Draft {
    /// The Work's own metadata and flags.
    pub work: Value,
    pub object: Value,
}

impl Draft {
    pub fn owned_by(owner: &Value, object: Value) -> Self {
        Self { work: json!({"metadata": {"ownerReferences": owner.as_owner()}, "spec": {}}), object }
    }
}

pub fn manifest(work: &Value) -> &Value {
    &work["spec"]["workload"]["manifests"][0]
}

/// The Work that a member's object came from.
pub fn source(object: &Value) -> Option<Key> {
    let key = Key::new(object.annotation(names::WORK_NAMESPACE), object.annotation(names::WORK_NAME));
    (!key.name.is_empty()).then_some(key)
}

/// Annotations are only ever merged, so a record of applied overrides outlives the last of them.
pub async fn write(works: &Cache, cluster: &str, draft: &Draft) -> Result<()> {
    let key = names::work(cluster, draft.object.kind(), &draft.object.key());
    let edit = |work: &mut Value| {
        ensure!(!work.is_terminating(), "work {key} is being deleted");
        if work.uid().is_empty() {
            work.set_label(names::WORK_ID, names::permanent_id());
            work.put(&["metadata", "ownerReferences"], draft.work["metadata"]["ownerReferences"].clone());
        }
        for map in ["labels", "annotations"] {
            for (name, value) in draft.work["metadata"][map].entries() {
                work.put(&["metadata", map, name], value.clone());
            }
        }
        work.add_finalizer(names::WORK_FINALIZER);
        work.put(&["spec"], draft.work["spec"].clone());
        work.put(&["spec", "workload", "manifests"], vec![marked(&draft.object, work)]);
        Ok(())
    };
    works.upsert(&key, edit).await
}

fn marked(object: &Value, work: &Value) -> Value {
    let mut manifest = object.clone();
    manifest.unset(&["status"]);
    manifest.unset(&["metadata"]);
    for field in ["namespace", "name", "labels", "annotations"] {
        manifest.put(&["metadata", field], object["metadata"][field].clone());
    }
    kinds::prune(&mut manifest);

    manifest.set_label(names::MANAGED, "true");
    manifest.set_label(names::WORK_ID, work.label(names::WORK_ID));
    manifest.set_annotation(names::TEMPLATE_UID, object.uid());
    manifest.set_annotation(names::WORK_NAMESPACE, work.namespace());
    manifest.set_annotation(names::WORK_NAME, work.name());
    let resolution = &work["metadata"]["annotations"][names::CONFLICT_RESOLUTION];
    manifest.set_annotation(names::CONFLICT_RESOLUTION, resolution.clone());

    // The list of annotations includes both lists, so that they too go when a manifest lacks them.
    manifest.set_annotation(names::MANAGED_ANNOTATIONS, "");
    for (list, map) in [(names::MANAGED_LABELS, "labels"), (names::MANAGED_ANNOTATIONS, "annotations")] {
        let mut keys: Vec<_> = manifest["metadata"][map].entries().map(|(key, _)| key.clone()).collect();
        keys.sort();
        manifest.set_annotation(list, keys.join(","));
    }
    manifest
}
