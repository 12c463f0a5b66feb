//! OverridePolicy and ClusterOverridePolicy.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cluster::Cluster;
use super::envelope::Envelope;
use super::meta::{Key, Labels, Meta};
use super::placement::Affinity;
use super::selector::{Match, Selector};
use super::target::Target;
use super::template::Workload;
use crate::names;
use crate::settings::{Declared, Place};

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Envelope")]
pub struct Override {
    pub meta: Meta,
    pub finalizers: Vec<String>,
    /// kubectl's annotation, which is kept only once the object is deleted.
    pub last_applied: Option<Box<str>>,
    pub settings: Declared,
    pub selectors: Vec<Selector>,
    pub rules: Vec<Rule>,
    /// For a pin that release 0.1.0 made: the binding whose move it belongs to.
    pub pin_of: Option<Key>,
    /// It was applied again after its deletion.
    pub reapplied: bool,
    /// For one of Moorline's spares: the override that it is a copy of. `selectors` are then that one's too.
    pub spare_of: Option<Box<Original>>,
    /// The whole object, which is kept only for those two.
    pub whole: Option<Box<Value>>,
    /// Why the spec did not decode. Such an override counts as applying to everything within its reach.
    pub unreadable: Option<String>,
}

/// What a spare has to store of its original, beside the rules that they share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Original {
    pub name: String,
    pub uid: String,
    pub metadata: Value,
    pub selectors: Vec<Selector>,
}

/// A rule without its overriders, which may hold secrets.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rule {
    pub target: Affinity,
    pub sets_replicas: bool,
    /// It may change labels, and so which namespaced overrides apply after it.
    pub sets_labels: bool,
    /// Tells equal overriders from different ones, within one process.
    digest: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    resource_selectors: Vec<Selector>,
    override_rules: Vec<RawRule>,
    target_cluster: Affinity,
    overriders: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RawRule {
    target_cluster: Affinity,
    overriders: Value,
}

impl From<RawRule> for Rule {
    fn from(raw: RawRule) -> Self {
        let patches = || raw.overriders["plaintext"].as_array().into_iter().flatten();
        let sets_labels = !raw.overriders["labelsOverrider"].is_null()
            || patches().any(|patch| patch["path"].as_str().is_some_and(|path| path.starts_with("/metadata/labels")));
        let mut digest = DefaultHasher::new();
        raw.overriders.hash(&mut digest);
        Self {
            sets_replicas: patches().any(|patch| patch["path"] == "/spec/replicas"),
            sets_labels,
            target: raw.target_cluster,
            digest: digest.finish(),
        }
    }
}

impl From<Envelope> for Override {
    fn from(object: Envelope) -> Self {
        let spec = object.spec::<Spec>();
        let unreadable = spec.as_ref().err().cloned();
        let (mut spec, raw) = (spec.unwrap_or_default(), object.metadata);
        if spec.override_rules.is_empty() {
            // The deprecated form is one rule at the top level.
            spec.override_rules.push(RawRule { target_cluster: spec.target_cluster, overriders: spec.overriders });
        }
        let owner = raw.owner_references.first().filter(|_| raw.labels.contains_key(names::PIN_LABEL));
        let spare_of: Option<Box<Original>> =
            raw.annotation(names::SPARE_OF).and_then(|it| serde_json::from_str(it).ok());
        Self {
            meta: Meta::from(&raw),
            last_applied: raw.deletion_timestamp.and(raw.annotation(names::LAST_APPLIED)).map(Box::from),
            reapplied: raw.annotations.contains_key(names::REAPPLIED),
            whole: None,
            settings: Declared::from_annotations(Place::Override, &raw.annotations),
            pin_of: owner.map(|owner| Key::new(&raw.namespace, &owner.name)),
            finalizers: raw.finalizers,
            selectors: spare_of.as_ref().map_or(spec.resource_selectors, |original| original.selectors.clone()),
            spare_of,
            rules: spec.override_rules.into_iter().map(Rule::from).collect(),
            unreadable,
        }
    }
}

impl Override {
    pub(crate) fn decode(json: &str) -> serde_json::Result<Self> {
        let it: Self = serde_json::from_str(json)?;
        let whole = (it.reapplied || it.spare_of.is_some()).then(|| serde_json::from_str(json)).transpose()?;
        Ok(Self { whole, ..it })
    }

    /// Whether a user made it, as opposed to Moorline.
    pub fn is_users(&self) -> bool {
        self.pin_of.is_none() && self.spare_of.is_none()
    }

    /// For a spare, the key of its original.
    pub(crate) fn original(&self) -> Option<Key> {
        self.spare_of.as_ref().map(|original| Key::new(&self.meta.key.namespace, &original.name))
    }

    /// The selectors by which it can apply to Namespaces.
    pub fn namespace_selectors(&self) -> Vec<Selector> {
        let any = Selector { api_version: "v1".into(), kind: "Namespace".into(), ..Selector::default() };
        match &self.selectors[..] {
            _ if !self.meta.key.cluster_wide() => Vec::new(),
            [] => vec![any],
            all => all.iter().filter(|it| it.api_version == any.api_version && it.kind == any.kind).cloned().collect(),
        }
    }

    /// Without selectors, it selects everything within its reach.
    pub fn selects(&self, workload: &Workload, labels: Option<&Labels>) -> Match {
        match (self.meta.key.reaches(&workload.key.namespace), self.selectors.is_empty()) {
            (false, _) => Match::No,
            (true, true) => Match::Yes,
            (true, false) => Selector::any(&self.selectors, workload, labels),
        }
    }

    pub(crate) fn rules_for<'a>(&'a self, cluster: &'a Cluster) -> impl Iterator<Item = &'a Rule> {
        self.rules.iter().filter(|rule| rule.target.matches(cluster))
    }
}

impl fmt::Display for Override {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Target::Override(self.meta.key.clone()).fmt(f)
    }
}
