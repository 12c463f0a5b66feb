//! Admission of a Work's delete, and the data that it would take along.

use serde_json::Value;

use crate::admission::cel;
use crate::data;
use crate::manifest::text;
use crate::names::{TEMPLATE_UID, WORK_FINALIZER};
use crate::objects::{Binding, Cluster, Key, Kind, Storage, Template, Work, Workload};
use crate::prune;

/// The `matchCondition` of the hook for deletes: Karmada would delete a copy that has data, or may have.
pub fn data_condition() -> String {
    let retention = "it.spec.persistentVolumeClaimRetentionPolicy";
    let deletes_claims = format!(
        "has(it.spec) && has({retention}) && has({retention}.whenDeleted) && {retention}.whenDeleted == 'Delete'"
    );
    format!(
        "!has(oldObject.metadata.deletionTimestamp) && has(oldObject.metadata.finalizers) \
         && '{WORK_FINALIZER}' in oldObject.metadata.finalizers \
         && has(oldObject.spec.workload) && has(oldObject.spec.workload.manifests) \
         && oldObject.spec.workload.manifests.exists(it, {} || ({deletes_claims}))",
        cel::may_store_data("it"),
    )
}

/// A Work that is being deleted, and whose copy may have data.
pub struct Deleted {
    pub work: Work,
    pub workload: Workload,
    storage: Storage,
    template_uid: String,
}

/// What becomes of the copy.
#[derive(Debug, PartialEq)]
pub enum OnDelete {
    Goes,
    /// The Work goes without it.
    Stays,
    /// It stays if it owns data in its member. If that cannot be read, it stays unless it is `movable`.
    Look,
}

impl Deleted {
    /// `None` if deleting the Work takes no data along.
    pub fn of(object: &Value) -> Option<Self> {
        let (work, manifest): (Work, _) =
            (serde_json::from_str(&object.to_string()).ok()?, &object["spec"]["workload"]["manifests"][0]);
        let (kind, metadata) =
            (Kind::new(text(&manifest["apiVersion"]), text(&manifest["kind"])), &manifest["metadata"]);
        let storage = data::of_work(&kind, &work).filter(|it| it.goes_with_the_copy())?;
        // Karmada's other Works without a binding are its own plumbing.
        (work.binding.is_some() || kind == Kind::namespace()).then(|| Self {
            workload: Workload { kind, key: Key::new(text(&metadata["namespace"]), text(&metadata["name"])) },
            template_uid: text(&metadata["annotations"][TEMPLATE_UID]).into(),
            work,
            storage,
        })
    }

    /// Someone has asked for the copy to go if its template is deleted, or its binding has let go of the cluster, as it
    /// does on a release. Anything else, such as an unjoin, takes the Work alone.
    pub fn on_delete(
        &self,
        template: Option<&Template>,
        binding: Option<&Binding>,
        cluster: Option<&Cluster>,
    ) -> OnDelete {
        let is_its = |it: &&Template| self.template_uid.is_empty() || *it.meta.uid == self.template_uid;
        let has_template = template.filter(is_its).is_some_and(|it| it.meta.deleted.is_none());
        let is_member = cluster.is_some_and(|it| it.meta.deleted.is_none());
        let has_let_go = |it: &Binding| it.meta.deleted.is_none() && !it.is_rendered_for(self.work.cluster());
        let is_held = binding.is_some_and(|it| it.meta.deleted.is_none() && prune::is_guarded(it));
        if !(has_template || is_held) || (is_member && binding.is_some_and(has_let_go)) {
            OnDelete::Goes
        } else if self.storage == Storage::Unchecked && cluster.is_some_and(|it| it.ready.is_some()) {
            OnDelete::Look
        } else {
            OnDelete::Stays
        }
    }
}
