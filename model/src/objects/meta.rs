//! Object identity and metadata.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};

use crate::names;

/// A namespace and a name. An empty namespace means the cluster-scoped twin of a kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn cluster_wide(&self) -> bool {
        self.namespace.is_empty()
    }

    /// Whether a policy or override with this key can act on objects in `namespace`.
    pub fn reaches(&self, namespace: &str) -> bool {
        self.cluster_wide() || *self.namespace == *namespace
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.cluster_wide() { write!(f, "{}", self.name) } else { write!(f, "{}/{}", self.namespace, self.name) }
    }
}

/// Labels as a sorted slice: a map costs half a kilobyte for each of tens of thousands of objects.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels(Box<[(Box<str>, Box<str>)]>);

impl Labels {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.binary_search_by(|(k, _)| (**k).cmp(key)).ok().map(|at| &*self.0[at].1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }
}

impl From<BTreeMap<String, String>> for Labels {
    fn from(map: BTreeMap<String, String>) -> Self {
        Self(map.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

/// Metadata as the API server sends it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RawMeta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
    pub owner_references: Vec<Owner>,
    /// When anyone but Karmada last set a field outside its status, to the second.
    #[serde(rename = "managedFields", deserialize_with = "last_edit")]
    pub edited: Option<Timestamp>,
}

fn last_edit<'de, D: Deserializer<'de>>(entries: D) -> Result<Option<Timestamp>, D::Error> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Entry {
        manager: String,
        subresource: String,
        time: Option<Timestamp>,
    }
    let entries = Option::<Vec<Entry>>::deserialize(entries)?.into_iter().flatten();
    let is_users = |it: &Entry| it.subresource != "status" && !it.manager.ends_with("controller-manager");
    Ok(entries.filter(is_users).filter_map(|it| it.time).max())
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
}

/// Any object, read for its metadata alone.
#[derive(Clone, Debug, Deserialize)]
pub struct MetaOnly {
    pub metadata: RawMeta,
}

impl RawMeta {
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    /// Karmada's claim. A namespaced policy's goes first, as in its detector.
    pub(crate) fn claim(&self) -> Option<Claim> {
        let claim = |id: &str, namespace: &str, name: &str| {
            Some(Claim {
                id: self.labels.get(id)?.as_str().into(),
                policy: Key::new(namespace, self.annotation(name)?),
            })
        };
        self.annotation(names::POLICY_NAMESPACE)
            .and_then(|namespace| claim(names::POLICY_ID, namespace, names::POLICY_NAME))
            .or_else(|| claim(names::CLUSTER_POLICY_ID, "", names::CLUSTER_POLICY_NAME))
    }
}

/// What every view keeps of its metadata.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meta {
    pub key: Key,
    pub uid: Box<str>,
    pub version: Box<str>,
    pub created: Timestamp,
    pub deleted: Option<Timestamp>,
}

impl From<&RawMeta> for Meta {
    fn from(raw: &RawMeta) -> Self {
        Self {
            key: raw.key(),
            uid: raw.uid.as_str().into(),
            version: raw.resource_version.as_str().into(),
            created: raw.creation_timestamp.unwrap_or_default(),
            deleted: raw.deletion_timestamp,
        }
    }
}

impl Meta {
    /// Whether `other` is a later state of the same object. Resource versions are etcd's revisions.
    pub(crate) fn precedes(&self, other: &Self) -> bool {
        self.uid == other.uid && (self.version.len(), &self.version) < (other.version.len(), &other.version)
    }
}

/// Whether Moorline's finalizer is among these.
pub fn has_finalizer(finalizers: &[String]) -> bool {
    finalizers.iter().any(|finalizer| finalizer == names::FINALIZER)
}

/// The mark by which a policy owns a template and its binding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub policy: Key,
    /// The policy's permanent ID, which tells it from an earlier one of the same name.
    pub id: Box<str>,
}
