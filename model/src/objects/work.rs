//! One workload in one cluster. The view drops the manifest, which may be a Secret.

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::cluster::Condition;
use super::delivery::is_collision;
use super::meta::{Key, RawMeta};
use crate::names;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Raw")]
pub struct Work {
    pub key: Key,
    pub version: Box<str>,
    /// The Works of copied Namespaces have none.
    pub binding: Option<Key>,
    #[deprecated = "use the method of this name"]
    pub terminating: bool,
    pub deleted: Option<Timestamp>,
    pub suspended: bool,
    pub preserves: bool,
    /// The overrides that Karmada says it applied. It never removes these, so they may be stale.
    pub overrides: Box<[Box<str>]>,
    pub cluster_overrides: Box<[Box<str>]>,
    /// `spec.replicas` of the manifest, after overrides.
    pub replicas: Option<i32>,
    pub has_volumes: bool,
    /// Its volume claims are deleted with it, as a StatefulSet can ask.
    pub deletes_claims: bool,
    pub applied: bool,
    /// The member has such an object that Karmada does not manage.
    pub collides: bool,
    /// Karmada's last attempt to apply it failed.
    pub refused: bool,
    pub healthy: bool,
    pub ready_replicas: Option<i32>,
    pub retried: Option<Timestamp>,
    pub finalizers: u8,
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

/// A manifest or a Pod template.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    spec: ManifestSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ManifestSpec {
    replicas: Option<i32>,
    volume_claim_templates: Vec<IgnoredAny>,
    volumes: Vec<Volume>,
    template: Option<Box<Manifest>>,
    persistent_volume_claim_retention_policy: Retention,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Retention {
    when_deleted: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    persistent_volume_claim: Option<IgnoredAny>,
}

impl Manifest {
    fn has_volumes(&self) -> bool {
        !self.spec.volume_claim_templates.is_empty()
            || self.spec.volumes.iter().any(|volume| volume.persistent_volume_claim.is_some())
            || self.spec.template.as_ref().is_some_and(|template| template.has_volumes())
    }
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

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Readiness {
    ready_replicas: Option<i32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Applied {
    policy_name: Box<str>,
}

/// A custom resource may use any of these field names for something else.
fn or_default<'a, T: Deserialize<'a> + Default>(json: Option<&'a str>) -> T {
    json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

impl From<Raw> for Work {
    #[expect(deprecated, reason = "the public field stays filled")]
    fn from(Raw { metadata, spec, status }: Raw) -> Self {
        let applied = |annotation: &str| {
            or_default::<Vec<Applied>>(metadata.annotation(annotation)).into_iter().map(|a| a.policy_name).collect()
        };
        let namespaced = metadata.annotation(names::BINDING_NAMESPACE).zip(metadata.annotation(names::BINDING_NAME));
        let cluster_wide = metadata.annotation(names::CLUSTER_BINDING_NAME).map(|name| ("", name));
        let manifest: Manifest = or_default(spec.workload.manifests.first().map(|raw| raw.get()));
        let member = status.manifest_statuses.first();
        let readiness: Readiness = or_default(member.and_then(|member| member.status.as_deref()).map(RawValue::get));
        let failure = Condition::find(&status.conditions, "Applied", "False");
        Self {
            key: metadata.key(),
            version: metadata.resource_version.as_str().into(),
            binding: namespaced.or(cluster_wide).map(|(namespace, name)| Key::new(namespace, name)),
            terminating: metadata.deletion_timestamp.is_some(),
            deleted: metadata.deletion_timestamp,
            suspended: spec.suspend_dispatching,
            preserves: spec.preserve_resources_on_deletion,
            overrides: applied(names::APPLIED_OVERRIDES),
            cluster_overrides: applied(names::APPLIED_CLUSTER_OVERRIDES),
            replicas: manifest.spec.replicas,
            has_volumes: manifest.has_volumes(),
            deletes_claims: !manifest.spec.volume_claim_templates.is_empty()
                && manifest.spec.persistent_volume_claim_retention_policy.when_deleted == "Delete",
            applied: Condition::find(&status.conditions, "Applied", "True").is_some(),
            collides: failure.is_some_and(|failure| is_collision(&failure.message)),
            refused: failure.is_some(),
            healthy: member.is_some_and(|member| member.health == "Healthy"),
            ready_replicas: readiness.ready_replicas,
            retried: metadata.annotation(names::RETRIED).and_then(|at| at.parse().ok()),
            finalizers: metadata.finalizers.len().try_into().unwrap_or(u8::MAX),
        }
    }
}

impl Work {
    pub fn terminating(&self) -> bool {
        self.deleted.is_some()
    }

    pub fn cluster(&self) -> &str {
        self.key.namespace.strip_prefix(names::EXECUTION_SPACE_PREFIX).unwrap_or(&self.key.namespace)
    }

    pub fn names_override(&self, key: &Key) -> bool {
        let applied = if key.cluster_wide() { &self.cluster_overrides } else { &self.overrides };
        applied.iter().any(|name| **name == *key.name)
    }
}
