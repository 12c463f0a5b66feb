//! Builds the patches that decisions return.

use serde::Serialize;
use serde_json::{Value, json};

use crate::names;
use crate::objects::records::{Notes, Record};
use crate::objects::{Binding, Key};

/// A JSON merge patch.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit(pub Value);

impl Default for Edit {
    fn default() -> Self {
        Self(json!({}))
    }
}

impl Edit {
    /// `None` removes the field.
    pub fn set(mut self, path: &[&str], value: impl Serialize) -> Self {
        *path.iter().fold(&mut self.0, |at, name| &mut at[name]) = json!(value);
        self
    }

    pub(crate) fn spec(self, field: &str, value: impl Serialize) -> Self {
        self.set(&["spec", field], value)
    }

    /// A list in the spec, which is removed when empty.
    pub(crate) fn list<T: Serialize>(self, field: &str, items: &[T]) -> Self {
        self.spec(field, Some(items).filter(|items| !items.is_empty()))
    }

    pub fn annotate(self, key: &str, value: Option<&str>) -> Self {
        self.set(&["metadata", "annotations", key], value)
    }

    pub(crate) fn record<R: Record>(self, record: &R) -> Self {
        self.annotate(R::ANNOTATION, Some(&record.encode()))
    }

    pub(crate) fn forget<R: Record>(self) -> Self {
        self.annotate(R::ANNOTATION, None)
    }

    /// Writes a record, or removes it once it says nothing.
    pub(crate) fn update<R: Record + Default + PartialEq>(self, record: &R) -> Self {
        if *record == R::default() { self.forget::<R>() } else { self.record(record) }
    }

    /// Changes the binding's notes.
    pub(crate) fn noting(self, binding: &Binding, change: impl FnOnce(&mut Notes)) -> Self {
        let mut notes = binding.notes().clone();
        change(&mut notes);
        if notes == *binding.notes() { self } else { self.update(&notes) }
    }

    /// Narrows the placement to these clusters, of which there must be some: an empty list would mean every cluster.
    pub(crate) fn confine(self, clusters: &[String]) -> Self {
        let affinity = json!({"clusterNames": clusters, "exclude": null, "labelSelector": null, "fieldSelector": null});
        self.spec(
            "placement",
            json!({"clusterAffinity": affinity, "clusterAffinities": null, "spreadConstraints": null}),
        )
    }

    pub(crate) fn preserve(self, preserved: bool) -> Self {
        self.spec("preserveResourcesOnDeletion", preserved.then_some(true))
    }

    /// Removes the claim of the policy with this key.
    pub(crate) fn unclaim(self, policy: &Key) -> Self {
        let unlabel = |edit: Self, label: &str| edit.set(&["metadata", "labels", label], Value::Null);
        if policy.cluster_wide() {
            unlabel(self, names::CLUSTER_POLICY_ID).annotate(names::CLUSTER_POLICY_NAME, None)
        } else {
            unlabel(self, names::POLICY_ID).annotate(names::POLICY_NAME, None).annotate(names::POLICY_NAMESPACE, None)
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.as_object().is_some_and(|fields| fields.is_empty())
    }
}
