//! The user's object in the control plane, of which the servers read only metadata.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::meta::{Claim, Key, Labels, Meta, RawMeta};
use crate::settings::{Declared, Place};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kind {
    pub api_version: Arc<str>,
    #[serde(rename = "kind")]
    pub name: Arc<str>,
}

impl Kind {
    /// The API groups of Kubernetes itself.
    pub(crate) const KNOWN_GROUPS: [&str; 16] = [
        "",
        "apps",
        "autoscaling",
        "batch",
        "policy",
        "admissionregistration.k8s.io",
        "apiextensions.k8s.io",
        "apiregistration.k8s.io",
        "discovery.k8s.io",
        "flowcontrol.apiserver.k8s.io",
        "networking.k8s.io",
        "node.k8s.io",
        "rbac.authorization.k8s.io",
        "resource.k8s.io",
        "scheduling.k8s.io",
        "storage.k8s.io",
    ];
    /// Those of its kinds whose deletion takes data along.
    pub(crate) const WITH_DATA: [&str; 4] =
        ["PersistentVolume", "PersistentVolumeClaim", "CustomResourceDefinition", "Namespace"];

    pub fn new(api_version: &str, name: &str) -> Self {
        Self { api_version: api_version.into(), name: name.into() }
    }

    pub fn cluster() -> Self {
        Self::new("cluster.karmada.io/v1alpha1", "Cluster")
    }

    pub fn namespace() -> Self {
        Self::new("v1", "Namespace")
    }

    /// Whether it is one of Kubernetes' own kinds. Of any other, Moorline cannot tell what it runs or owns.
    pub fn is_known(&self) -> bool {
        Self::KNOWN_GROUPS.contains(&self.group())
    }

    /// Whether Moorline can judge when a new copy is ready, and knows that a second one does no harm.
    pub(crate) fn is_movable(&self) -> bool {
        self.is_known()
            && !matches!((self.group(), &*self.name), ("batch", "Job") | ("", "Pod" | "ReplicationController"))
    }

    /// Whether it is known to run nothing, as a Service or a ConfigMap.
    pub fn is_inert(&self) -> bool {
        self.is_movable() && !matches!(self.group(), "apps" | "batch")
    }

    pub fn may_be_inert(&self) -> bool {
        self.is_inert() || !self.is_known()
    }

    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// Whether deleting such an object takes data along.
    pub(crate) fn stores_data(&self) -> bool {
        self.is_known() && Self::WITH_DATA.contains(&&*self.name)
    }

    /// Whether it is this one of Kubernetes' own kinds.
    pub fn is(&self, name: &str) -> bool {
        *self.name == *name && self.is_known()
    }

    /// Whether it belongs to one of Karmada's own API groups.
    pub fn is_karmadas(&self) -> bool {
        self.group().ends_with(".karmada.io")
    }

    pub fn is_secret(&self) -> bool {
        (self.group(), &*self.name) == ("", "Secret")
    }

    pub fn is_volume(&self) -> bool {
        matches!((self.group(), &*self.name), ("", "PersistentVolume" | "PersistentVolumeClaim"))
    }

    pub fn is_crd(&self) -> bool {
        (self.group(), &*self.name) == ("apiextensions.k8s.io", "CustomResourceDefinition")
    }
}

/// Names any propagated object.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Workload {
    #[serde(flatten)]
    pub kind: Kind,
    #[serde(flatten)]
    pub key: Key,
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.name, self.key)
    }
}

#[derive(Clone, Debug)]
pub struct Template {
    pub meta: Meta,
    pub generation: i64,
    pub edited: Option<Timestamp>,
    pub labels: Labels,
    pub claim: Option<Claim>,
    pub settings: Declared,
}

impl Template {
    pub fn new(kind: &Kind, raw: RawMeta) -> Self {
        let place = if kind.is_crd() {
            Place::Crd
        } else if kind.is("Namespace") {
            Place::Namespace
        } else {
            Place::Template
        };
        Self {
            meta: Meta::from(&raw),
            generation: raw.generation,
            edited: raw.edited,
            claim: raw.claim(),
            settings: Declared::from_annotations(place, &raw.annotations),
            labels: raw.labels.into(),
        }
    }

    /// Equal in all that decisions read. A status update changes only the resource version.
    pub(crate) fn same_as(&self, other: &Self) -> bool {
        (&self.meta.uid, self.meta.deleted, &self.labels, &self.claim, &self.settings)
            == (&other.meta.uid, other.meta.deleted, &other.labels, &other.claim, &other.settings)
    }
}
