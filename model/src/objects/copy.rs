//! What Moorline reads of a Work's manifest, and of the status that a member reports for it.
//!
//! A custom resource may use any of these field names for something else, and then reads as having none of them.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::data::Storage;
use crate::text;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Manifest {
    spec: Spec,
}

/// Of a manifest or its Pod template.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<i32>,
    volume_claim_templates: Vec<IgnoredAny>,
    volumes: Vec<Volume>,
    #[serde(alias = "jobTemplate")]
    template: Option<Box<Manifest>>,
    persistent_volume_claim_retention_policy: Retention,
    strategy: Value,
    update_strategy: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Retention {
    when_deleted: String,
    when_scaled: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    persistent_volume_claim: Option<IgnoredAny>,
}

impl Manifest {
    pub(crate) fn replicas(&self) -> Option<i32> {
        self.spec.replicas
    }

    pub(crate) fn has_volumes(&self) -> bool {
        !self.spec.volume_claim_templates.is_empty()
            || self.spec.volumes.iter().any(|volume| volume.persistent_volume_claim.is_some())
            || self.spec.template.as_ref().is_some_and(|template| template.has_volumes())
    }

    /// Whether its claims are deleted with it, and whether with each replica.
    pub(crate) fn deletes_claims(&self) -> DeletesClaims {
        let (policy, has_claims) =
            (&self.spec.persistent_volume_claim_retention_policy, !self.spec.volume_claim_templates.is_empty());
        DeletesClaims(has_claims && policy.when_deleted == "Delete", has_claims && policy.when_scaled == "Delete")
    }

    /// Whether its update strategy starts a Pod before it stops one. `None` if that is left to the kind's default.
    pub(crate) fn surges(&self) -> Option<bool> {
        let strategy = if self.spec.strategy.is_null() { &self.spec.update_strategy } else { &self.spec.strategy };
        let surge = &strategy["rollingUpdate"]["maxSurge"];
        let percent = || surge.as_str()?.trim_end_matches('%').parse().ok();
        match strategy["type"].as_str() {
            Some("Recreate" | "OnDelete") => Some(false),
            _ => surge.as_i64().or_else(percent).map(|surge| surge > 0),
        }
    }
}

/// Names would cost a large fleet megabytes. A collision only keeps an object for longer than it is needed.
pub(super) fn digest(kind: &str, name: &str) -> u32 {
    text::digest(&format!("{kind}/{name}"))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct DeletesClaims(bool, bool);

impl DeletesClaims {
    pub(crate) fn storage(self) -> Option<Storage> {
        match self {
            Self(true, true) => Some(Storage::ClaimsAlways),
            Self(true, false) => Some(Storage::ClaimsWhenDeleted),
            Self(false, true) => Some(Storage::ClaimsWhenScaled),
            Self(false, false) => None,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Counts {
    ready_replicas: Option<i32>,
    /// A DaemonSet's name for the same.
    number_ready: Option<i32>,
    pub replicas: Option<i32>,
    pub desired_number_scheduled: Option<i32>,
    /// A CronJob's running Jobs.
    pub active: Value,
}

impl Counts {
    pub(crate) fn ready(&self) -> Option<i32> {
        self.ready_replicas.or(self.number_ready)
    }
}
