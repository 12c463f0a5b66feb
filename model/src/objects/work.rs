//! One workload in one cluster. The view drops the manifest, which may be a Secret.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::cluster::Condition;
use super::copy::{Counts, DeletesClaims, Manifest, digest};
use super::data::Storage;
use super::delivery::is_collision;
use super::gate::{Gate, Terms};
use super::meta::{Key, RawMeta};
use super::record::Record;
use super::staging::{Mark, Marked};
use super::template::Workload;
use crate::names;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Raw")]
pub struct Work {
    pub key: Key,
    pub version: Box<str>,
    /// The Works of copied Namespaces have none.
    pub binding: Option<Key>,
    pub deleted: Option<Timestamp>,
    pub suspended: bool,
    pub preserves: bool,
    /// The overrides that Karmada says it applied. It never removes these, so they may be stale.
    pub overrides: Box<[Box<str>]>,
    pub cluster_overrides: Box<[Box<str>]>,
    /// `spec.replicas` of the manifest, after overrides.
    pub replicas: Option<i32>,
    pub has_volumes: bool,
    deletes_claims: DeletesClaims,
    /// Whether it runs two Pods for one in its own updates, where its manifest says.
    pub surges: Option<bool>,
    references: Box<[u32]>,
    /// One that cannot be read has open terms.
    pub gate: Option<Box<Gate>>,
    pub marked: Option<Box<Marked>>,
    pub applied: bool,
    /// The member has such an object that Karmada does not manage.
    pub collides: bool,
    /// Karmada's last attempt to apply it failed.
    pub refused: bool,
    pub healthy: bool,
    pub ready_replicas: Option<i32>,
    /// It is a CronJob with a Job that has yet to end.
    pub is_running: bool,
    pub retried: Option<Box<Timestamp>>,
    /// It has Karmada's finalizer.
    pub is_executed: bool,
    /// Those of other parties.
    pub other_finalizers: Box<[Box<str>]>,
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
        let manifest: Manifest = or_default(json);
        let member = status.manifest_statuses.first();
        let reflected = member.and_then(|member| member.status.as_deref()).map(RawValue::get);
        let counts: Counts = or_default(reflected);
        let marked = metadata
            .annotation(Mark::ANNOTATION)
            .map(|mark| Box::new(Marked::read(mark, &or_default(json), &or_default(reflected))));
        let needs = marked.iter().flat_map(|it| &it.mark.needs).map(|(kind, name)| digest(kind, name));
        let references = manifest.references(json.unwrap_or_default()).into_iter().chain(needs).collect();
        let failure = Condition::find(&status.conditions, "Applied", "False");
        Self {
            key: metadata.key(),
            version: metadata.resource_version.as_str().into(),
            binding: namespaced.or(cluster_wide).map(|(namespace, name)| Key::new(namespace, name)),
            deleted: metadata.deletion_timestamp,
            suspended: spec.suspend_dispatching,
            preserves: spec.preserve_resources_on_deletion,
            overrides: applied(names::APPLIED_OVERRIDES),
            cluster_overrides: applied(names::APPLIED_CLUSTER_OVERRIDES),
            replicas: manifest.replicas(),
            has_volumes: manifest.has_volumes(),
            deletes_claims: manifest.deletes_claims(),
            surges: manifest.surges(),
            references,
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
            other_finalizers: metadata
                .finalizers
                .iter()
                .filter(|it| *it != names::WORK_FINALIZER)
                .map(|it| it.as_str().into())
                .collect(),
        }
    }
}

impl Work {
    pub fn terminating(&self) -> bool {
        self.deleted.is_some()
    }

    pub fn terms(&self) -> Terms {
        self.gate.as_ref().map(|gate| gate.terms).unwrap_or_default()
    }

    pub(crate) fn mark(&self) -> Option<&Mark> {
        self.marked.as_ref().map(|it| &it.mark)
    }

    /// Whether a staged roll-out keeps a newer revision out of it.
    pub(crate) fn holds_an_edit(&self) -> bool {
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
