//! PropagationPolicy and ClusterPropagationPolicy.

use std::fmt;
use std::sync::Arc;

use serde::Deserialize;

use super::{Envelope, Labels, Match, Meta, Placement, Selector, Workload};
use crate::names;
use crate::settings::{Declared, Place};

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Envelope")]
pub struct Policy {
    pub meta: Meta,
    /// The permanent ID that its claims carry.
    pub id: Box<str>,
    pub finalizers: Vec<String>,
    pub settings: Declared,
    pub selectors: Vec<Selector>,
    pub placement: Arc<Placement>,
    pub priority: i32,
    pub preserves: bool,
    /// It may claim a template without touching its binding.
    pub lazy: bool,
    /// The user's own `suspension.dispatching`.
    pub suspends: bool,
    /// Why the spec did not decode. Such a policy might select anything within its reach.
    pub unreadable: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    resource_selectors: Vec<Selector>,
    placement: Placement,
    priority: i32,
    activation_preference: String,
    preserve_resources_on_deletion: bool,
    suspension: Suspension,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Suspension {
    dispatching: bool,
}

impl From<Envelope> for Policy {
    fn from(object: Envelope) -> Self {
        let spec = object.spec::<Spec>();
        let unreadable = spec.as_ref().err().cloned();
        let (spec, raw) = (spec.unwrap_or_default(), object.metadata);
        let id = if raw.namespace.is_empty() { names::CLUSTER_POLICY_ID } else { names::POLICY_ID };
        Self {
            meta: Meta::from(&raw),
            id: raw.labels.get(id).map_or("", String::as_str).into(),
            settings: Declared::from_annotations(Place::Policy, &raw.annotations),
            finalizers: raw.finalizers,
            selectors: spec.resource_selectors,
            placement: Arc::new(spec.placement),
            priority: spec.priority,
            lazy: spec.activation_preference == "Lazy",
            preserves: spec.preserve_resources_on_deletion,
            suspends: spec.suspension.dispatching,
            unreadable,
        }
    }
}

impl Policy {
    pub fn live(&self) -> bool {
        self.meta.deleted.is_none()
    }

    pub fn selects(&self, workload: &Workload, labels: Option<&Labels>) -> Match {
        match (self.meta.key.reaches(&workload.key.namespace), &self.unreadable) {
            (false, _) => Match::No,
            (true, Some(_)) => Match::Maybe,
            (true, None) => Selector::any(&self.selectors, workload, labels),
        }
    }

    /// Whether Karmada is still taking this deleted policy's claims off its templates.
    pub fn releasing_claims(&self) -> bool {
        !self.live() && self.finalizers.iter().any(|finalizer| names::POLICY_FINALIZERS.contains(&finalizer.as_str()))
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        crate::decision::Target::Policy(self.meta.key.clone()).fmt(f)
    }
}
