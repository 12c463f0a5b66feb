//! OverridePolicy and ClusterOverridePolicy.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Deserialize;
use serde_json::Value;

use super::{Affinity, Cluster, Envelope, Key, Labels, Match, Meta, Selector, Workload};
use crate::names;
use crate::settings::{Declared, Place};

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Envelope")]
pub struct Override {
    pub meta: Meta,
    pub finalizers: Vec<String>,
    pub settings: Declared,
    pub selectors: Vec<Selector>,
    pub rules: Vec<Rule>,
    /// For one of Moorline's own replica pins: the binding that it serves.
    pub pin_of: Option<Key>,
    /// Why the spec did not decode. Such an override counts as applying to everything within its reach.
    pub unreadable: Option<String>,
}

/// A rule without its overriders, which may hold secrets.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rule {
    pub target: Affinity,
    pub sets_replicas: bool,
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
        let mut patches = raw.overriders["plaintext"].as_array().into_iter().flatten();
        let sets_replicas = patches.any(|patch| patch["path"] == "/spec/replicas");
        let mut digest = DefaultHasher::new();
        raw.overriders.hash(&mut digest);
        Self { target: raw.target_cluster, sets_replicas, digest: digest.finish() }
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
        Self {
            meta: Meta::from(&raw),
            settings: Declared::from_annotations(Place::Override, &raw.annotations),
            pin_of: owner.map(|owner| Key::new(&raw.namespace, &owner.name)),
            finalizers: raw.finalizers,
            selectors: spec.resource_selectors,
            rules: spec.override_rules.into_iter().map(Rule::from).collect(),
            unreadable,
        }
    }
}

impl Override {
    /// Without selectors, it selects everything within its reach.
    pub fn selects(&self, workload: &Workload, labels: Option<&Labels>) -> Match {
        match (self.meta.key.reaches(&workload.key.namespace), self.selectors.is_empty()) {
            (false, _) => Match::No,
            (true, true) => Match::Yes,
            (true, false) => Selector::any(&self.selectors, workload, labels),
        }
    }

    pub fn rules_for<'a>(&'a self, cluster: &'a Cluster) -> impl Iterator<Item = &'a Rule> {
        self.rules.iter().filter(|rule| rule.target.matches(cluster))
    }
}

impl fmt::Display for Override {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        crate::decision::Target::Override(self.meta.key.clone()).fmt(f)
    }
}
