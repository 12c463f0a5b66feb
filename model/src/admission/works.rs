//! Admission of Works: the gate on an update, and the data that a delete would take along.

use jiff::Timestamp;
use serde_json::Value;

use super::cel;
use crate::answer::{Edit, Step};
use crate::facts::{data, gate};
use crate::manifest::text;
use crate::names::{APPLIED_CLUSTER_OVERRIDES, APPLIED_OVERRIDES, TEMPLATE_UID, WORK_FINALIZER};
use crate::objects::records::Record;
use crate::objects::{Ahead, Binding, Cluster, Gate, Key, Kind, Storage, Template, Terms, Work, Workload};

/// The `matchCondition` of the hook for gates: a gated Work gets another manifest, or new bounds that are in force.
pub fn gate_condition() -> String {
    let workload = |it: &str| format!("(has({it}.spec.workload) ? [{it}.spec.workload] : [])");
    let is_gated = |it: &str| cel::has_key(it, "annotations", Gate::ANNOTATION);
    let gate = |it: &str| format!("{it}.metadata.annotations['{}']", Gate::ANNOTATION);
    let (new, old) = (gate("object"), gate("oldObject"));
    let has_new_bounds = format!(
        "({new}.contains('atLeast') || {new}.contains('atMost')) && !{new}.contains('ahead') && !({} && {old} == {new})",
        is_gated("oldObject"),
    );
    // What meets a floor needs no hook, so a failover can scale a moving workload up while the webhook is down.
    let meets_floor = format!(
        "!{new}.contains('withholds') && !{new}.contains('atMost') && {new}.matches('atLeast\":[0-9]{{1,9}}[,}}]') \
         && has(object.spec.workload) && has(object.spec.workload.manifests) \
         && object.spec.workload.manifests.all(it, has(it.spec) && has(it.spec.replicas) && type(it.spec.replicas) == int \
         && it.spec.replicas >= int({new}.find('atLeast\":[0-9]+').substring(9)))"
    );
    let is_changed = format!("{} != {}", workload("object"), workload("oldObject"));
    format!("{} && ({is_changed} || ({has_new_bounds})) && !({meets_floor})", is_gated("object"))
}

/// Holds an update of a Work to the terms of its gate.
pub fn gated(old: &Value, new: &Value) -> Edit {
    let terms = Gate::decode(text(&new["metadata"]["annotations"][Gate::ANNOTATION])).unwrap_or_default().terms;
    let (mut edit, source) = (Edit::default(), if terms.withholds { old } else { new });
    let mut manifests = source["spec"]["workload"]["manifests"].clone();
    if let Some(count) = manifests.pointer_mut("/0/spec/replicas")
        && let Some(replicas) = count.as_i64().and_then(|it| i32::try_from(it).ok())
    {
        *count = terms.bound(replicas).into();
    }
    for applied in [APPLIED_OVERRIDES, APPLIED_CLUSTER_OVERRIDES].into_iter().filter(|_| terms.withholds) {
        edit = edit.annotate(applied, old["metadata"]["annotations"][applied].as_str());
    }
    edit.set(&["spec", "workload", "manifests"], manifests)
}

/// The write that gives a Work these terms as well as its own, ahead of the write that follows `binding`.
pub fn ahead_of(binding: &Binding, work: &Work, terms: Terms, now: Timestamp) -> Step {
    // An override may have set a lower count, and only the controller can tell.
    let at_least = terms.at_least.min(work.replicas);
    let terms = gate::attainable(Terms { at_least, ..terms }, binding, work);
    let ahead = Some(Ahead { generation: binding.generation + 1, at: now });
    Step::on_work(work, Edit::default().record(&Gate { terms: terms.and(work.terms()), ahead }))
}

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
pub enum Parting {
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
    pub fn parting(
        &self,
        template: Option<&Template>,
        binding: Option<&Binding>,
        cluster: Option<&Cluster>,
    ) -> Parting {
        let is_its = |it: &&Template| self.template_uid.is_empty() || *it.meta.uid == self.template_uid;
        let has_template = template.filter(is_its).is_some_and(|it| it.meta.deleted.is_none());
        let is_member = cluster.is_some_and(|it| it.meta.deleted.is_none());
        let has_let_go = |it: &Binding| it.meta.deleted.is_none() && !it.targets().contains(self.work.cluster());
        if !has_template || (is_member && binding.is_some_and(has_let_go)) {
            Parting::Goes
        } else if self.storage == Storage::Unchecked && cluster.is_some_and(|it| it.ready.is_some()) {
            Parting::Look
        } else {
            Parting::Stays
        }
    }
}
