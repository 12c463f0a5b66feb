//! One workload in one cluster. The view drops the manifest, which may be a Secret.

use std::ops::Deref;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::cluster::Condition;
use super::copy::{Counts, DeletesClaims, Manifest, digest};
use super::data::Storage;
use super::delivery::is_collision;
use super::gate::{Gate, Terms};
use super::meta::{Key, RawMeta};
use super::record::{Record, is_default};
use super::rollout::{self, Rollout};
use super::staging::{Mark, Marked};
use super::template::{Kind, Workload};
use crate::manifest::references::references;
use crate::manifest::{fingerprint, images, text, words};
use crate::{names, text};

/// `Deserialize` reads Karmada's Work. The view's own form, for a summary, is `#[serde(with = "Work")]`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
pub struct Work {
    #[serde(skip)]
    pub key: Key,
    #[serde(skip_serializing_if = "is_default")]
    pub version: Box<str>,
    /// The Works of copied Namespaces have none. One that is still empty stands for itself.
    #[serde(skip)]
    pub binding: Option<Key>,
    /// A digest of its binding's permanent ID, which tells that from a later binding of the same name.
    #[serde(skip_serializing_if = "is_default")]
    binding_id: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub deleted: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub suspended: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub preserves: bool,
    #[serde(flatten)]
    pub shape: Arc<Shape>,
    /// Of its manifest, less the replica count. A Secret has none.
    #[serde(skip_serializing_if = "is_default")]
    pub fingerprint: u32,
    /// Of a ConfigMap: a digest of its data that ignores the layout.
    #[serde(default, skip_serializing_if = "is_default")]
    pub words: u32,
    /// `spec.replicas` of the manifest, after overrides.
    #[serde(skip_serializing_if = "is_default")]
    pub replicas: Option<i32>,
    /// The count that its member decides, for a DaemonSet or with an autoscaler.
    #[serde(skip_serializing_if = "is_default")]
    desired: Option<i32>,
    #[serde(skip_serializing_if = "is_default")]
    pub has_volumes: bool,
    #[serde(skip_serializing_if = "is_default")]
    deletes_claims: DeletesClaims,
    /// Whether it runs two Pods for one in its own updates, where its manifest says.
    #[serde(skip_serializing_if = "is_default")]
    pub surges: Option<bool>,
    /// One that cannot be read has open terms.
    #[serde(skip_serializing_if = "is_default")]
    pub gate: Option<Box<Gate>>,
    #[serde(skip_serializing_if = "is_default")]
    pub marked: Option<Box<Marked>>,
    #[serde(skip_serializing_if = "is_default")]
    pub applied: bool,
    /// The member has such an object that Karmada does not manage.
    #[serde(skip_serializing_if = "is_default")]
    pub collides: bool,
    /// Karmada's last attempt to apply it failed.
    #[serde(skip_serializing_if = "is_default")]
    pub refused: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub healthy: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub ready_replicas: Option<i32>,
    /// Why it has not rolled out, as far as the Work shows.
    #[serde(skip_serializing_if = "is_default")]
    pub unfinished: Option<Box<Rollout>>,
    /// It is a CronJob with a Job that has yet to end.
    #[serde(skip_serializing_if = "is_default")]
    pub is_running: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub retried: Option<Box<Timestamp>>,
    /// It has Karmada's finalizer.
    #[serde(skip_serializing_if = "is_default")]
    pub is_executed: bool,
}

/// The parts that many Works have alike, which are stored once.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Shape {
    /// Of its manifest.
    #[serde(skip)]
    pub kind: Kind,
    #[serde(skip_serializing_if = "is_default")]
    pub images: Box<[Box<str>]>,
    /// The overrides that Karmada says it applied. It never removes these, so they may be stale.
    #[serde(skip_serializing_if = "is_default")]
    pub overrides: Box<[Box<str>]>,
    #[serde(skip_serializing_if = "is_default")]
    pub cluster_overrides: Box<[Box<str>]>,
    #[serde(skip_serializing_if = "is_default")]
    references: Box<[u32]>,
    /// Those of other parties.
    #[serde(skip_serializing_if = "is_default")]
    pub other_finalizers: Box<[Box<str>]>,
}

impl Deref for Work {
    type Target = Shape;

    fn deref(&self) -> &Shape {
        &self.shape
    }
}

impl<'de> Deserialize<'de> for Work {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        Raw::deserialize(json).map(Self::from)
    }
}

#[derive(Deserialize)]
struct Raw {
    metadata: RawMeta,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    suspend_dispatching: bool,
    preserve_resources_on_deletion: bool,
    workload: Manifests,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifests {
    manifests: Vec<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    conditions: Vec<Condition>,
    manifest_statuses: Vec<ManifestStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ManifestStatus {
    health: String,
    status: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Applied {
    policy_name: Box<str>,
}

fn or_default<'a, T: Deserialize<'a> + Default>(json: Option<&'a str>) -> T {
    json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

impl From<Raw> for Work {
    fn from(Raw { metadata, spec, status }: Raw) -> Self {
        let applied = |annotation: &str| {
            or_default::<Vec<Applied>>(metadata.annotation(annotation)).into_iter().map(|a| a.policy_name).collect()
        };
        let namespaced = metadata.annotation(names::BINDING_NAMESPACE).zip(metadata.annotation(names::BINDING_NAME));
        let cluster_wide = metadata.annotation(names::CLUSTER_BINDING_NAME).map(|name| ("", name));
        let json = spec.workload.manifests.first().map(|raw| raw.get());
        let whole: Value = or_default(json);
        let manifest = Manifest::deserialize(&whole).unwrap_or_default();
        let member = status.manifest_statuses.first();
        let reflected: Value = or_default(member.and_then(|member| member.status.as_deref()).map(RawValue::get));
        let counts = Counts::deserialize(&reflected).unwrap_or_default();
        let kind = Kind::new(text(&whole["apiVersion"]), text(&whole["kind"]));
        let is_autoscaled = whole["metadata"]["labels"][names::RETAIN_REPLICAS] == "true";
        let rollout = rollout::of(&kind, &rollout::reflected(&whole, &reflected, is_autoscaled));
        let marked = metadata.annotation(Mark::ANNOTATION).map(|it| Box::new(Marked::read(it, &rollout, &reflected)));
        let needs = marked.iter().flat_map(|it| &it.mark.needs).map(|(kind, name)| digest(kind, name));
        // A count of 0 is left out of a status.
        let by_autoscaler =
            counts.replicas.or(reflected["observedGeneration"].as_i64().map(|_| 0)).filter(|_| is_autoscaled);
        let others = metadata.finalizers.iter().filter(|it| *it != names::WORK_FINALIZER);
        let shape = Shape {
            kind,
            images: images(&whole).map(Box::from).collect(),
            overrides: applied(names::APPLIED_OVERRIDES),
            cluster_overrides: applied(names::APPLIED_CLUSTER_OVERRIDES),
            references: references(&whole).into_iter().map(|(kind, name)| digest(kind, name)).chain(needs).collect(),
            other_finalizers: others.map(|it| it.as_str().into()).collect(),
        };
        let binding = namespaced.or(cluster_wide).map(|(namespace, name)| Key::new(namespace, name));
        let id = binding.as_ref().and_then(|key| metadata.labels.get(names::binding_id(key.cluster_wide())));
        let failure = Condition::find(&status.conditions, "Applied", "False");
        Self {
            key: metadata.key(),
            version: metadata.resource_version.as_str().into(),
            binding: binding.or_else(|| (marked.is_some() && json.is_none()).then(|| metadata.key())),
            binding_id: id.map_or(0, |id| text::digest(id)),
            deleted: metadata.deletion_timestamp,
            suspended: spec.suspend_dispatching,
            preserves: spec.preserve_resources_on_deletion,
            words: if shape.kind.is("ConfigMap") { words(&whole) } else { 0 },
            fingerprint: if shape.kind.is_secret() { 0 } else { fingerprint(whole) },
            shape: Arc::new(shape),
            desired: counts.desired_number_scheduled.or(by_autoscaler),
            unfinished: rollout.filter(|it| *it != Rollout::Done).map(Box::new),
            replicas: manifest.replicas(),
            has_volumes: manifest.has_volumes(),
            deletes_claims: manifest.deletes_claims(),
            surges: manifest.surges(),
            marked,
            gate: metadata.annotation(Gate::ANNOTATION).map(|text| Box::new(Gate::decode(text).unwrap_or_default())),
            applied: Condition::find(&status.conditions, "Applied", "True").is_some(),
            collides: failure.is_some_and(|failure| is_collision(&failure.message)),
            refused: failure.is_some(),
            healthy: member.is_some_and(|member| member.health == "Healthy"),
            ready_replicas: counts.ready(),
            is_running: counts.active.as_array().is_some_and(|jobs| !jobs.is_empty()),
            retried: metadata.annotation(names::RETRIED).and_then(|at| at.parse().ok()).map(Box::new),
            is_executed: metadata.finalizers.iter().any(|it| it == names::WORK_FINALIZER),
        }
    }
}

impl Work {
    pub fn terminating(&self) -> bool {
        self.deleted.is_some()
    }

    /// How many replicas should run there.
    pub fn wanted(&self) -> Option<i32> {
        self.desired.or(self.replicas)
    }

    /// Whether its last status has a ready replica that is meant to stay.
    pub(crate) fn serves(&self) -> bool {
        self.ready_replicas > Some(0) && self.wanted() != Some(0)
    }

    /// Whether it was made for an earlier binding than the one with this permanent ID.
    pub(crate) fn is_from_before(&self, binding_id: &str) -> bool {
        self.binding_id != 0 && self.binding_id != text::digest(binding_id)
    }

    pub fn terms(&self) -> Terms {
        self.gate.as_ref().map(|gate| gate.terms).unwrap_or_default()
    }

    pub(crate) fn mark(&self) -> Option<&Mark> {
        self.marked.as_ref().map(|it| &it.mark)
    }

    /// Whether a staged roll-out keeps a newer revision out of it.
    pub fn holds_an_edit(&self) -> bool {
        self.mark().is_some_and(|it| it.offered.is_some())
    }

    /// When its manifest has volume claims deleted, as a StatefulSet can ask.
    pub fn claims(&self) -> Option<Storage> {
        self.deletes_claims.storage()
    }

    /// Whether its manifest names this object of the same namespace, as a Pod template names a ConfigMap, or would
    /// after a rollback.
    pub(crate) fn refers_to(&self, other: &Workload) -> bool {
        !self.references.is_empty()
            && other.kind.group().is_empty()
            && self.references.contains(&digest(&other.kind.name, &other.key.name))
    }

    pub fn cluster(&self) -> &str {
        self.key.namespace.strip_prefix(names::EXECUTION_SPACE_PREFIX).unwrap_or(&self.key.namespace)
    }

    pub fn names_override(&self, key: &Key) -> bool {
        let applied = if key.cluster_wide() { &self.cluster_overrides } else { &self.overrides };
        applied.iter().any(|name| **name == *key.name)
    }
}
