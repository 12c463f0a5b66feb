//! PropagationPolicy and ClusterPropagationPolicy.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;

use super::envelope::Envelope;
use super::meta::{Labels, Meta};
use super::placement::{Affinity, Failover, Placement, is_other_scheduler};
use super::selector::{Match, Selector};
use super::target::Target;
use super::template::Workload;
use crate::names;
use crate::settings::{Config, Declared, Place};

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Envelope")]
pub struct Policy {
    pub meta: Meta,
    pub generation: i64,
    pub edited: Option<Timestamp>,
    /// The permanent ID that its claims carry.
    pub id: Box<str>,
    pub finalizers: Vec<String>,
    /// kubectl's annotation, which is kept only once the object is deleted.
    pub last_applied: Option<Box<str>>,
    pub settings: Declared,
    pub selectors: Vec<Selector>,
    pub placement: Arc<Placement>,
    pub priority: i32,
    pub preserves: bool,
    /// It may claim a template without touching its binding.
    pub lazy: bool,
    /// It sets `suspension.dispatching`.
    pub suspends: bool,
    /// The clusters of `suspension.dispatchingOnClusters`.
    pub suspends_in: Vec<String>,
    pub propagates_deps: bool,
    /// It takes over an object of the same name that a member has already.
    pub overwrites: bool,
    /// It takes workloads from other policies, if Karmada's `PolicyPreemption` gate is on.
    pub preempts: bool,
    /// It claims nothing until these overrides exist.
    pub dependent_overrides: Vec<String>,
    /// Its failover deletes the old copy before there is a new one.
    pub purges_directly: bool,
    pub has_other_scheduler: bool,
    /// It has Karmada roll edits out in steps, which no release does yet.
    pub has_rollout_strategy: bool,
    /// It selects kinds that may run something, and kinds that may only go with those, such as Services.
    pub ships_application: bool,
    /// Why the spec did not decode. Such a policy might select anything within its reach.
    pub unreadable: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    resource_selectors: Vec<Selector>,
    placement: Placement,
    priority: i32,
    preemption: String,
    conflict_resolution: String,
    propagate_deps: bool,
    dependent_overrides: Vec<String>,
    activation_preference: String,
    preserve_resources_on_deletion: bool,
    suspension: Suspension,
    failover: Failover,
    scheduler_name: String,
    rollout_strategy: Option<serde::de::IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Suspension {
    dispatching: bool,
    dispatching_on_clusters: Affinity,
}

impl From<Envelope> for Policy {
    fn from(object: Envelope) -> Self {
        let spec = object.spec::<Spec>();
        let unreadable = spec.as_ref().err().cloned();
        let (spec, raw) = (spec.unwrap_or_default(), object.metadata);
        let id = if raw.namespace.is_empty() { names::CLUSTER_POLICY_ID } else { names::POLICY_ID };
        let kinds = || spec.resource_selectors.iter().map(Selector::selected_kind);
        Self {
            ships_application: kinds().nth(1).is_some()
                && kinds().any(|kind| !kind.is_inert())
                && kinds().any(|kind| kind.is_inert() || !kind.is_known()),
            meta: Meta::from(&raw),
            last_applied: raw.deletion_timestamp.and(raw.annotation(names::LAST_APPLIED)).map(Box::from),
            id: raw.labels.get(id).map_or("", String::as_str).into(),
            settings: Declared::from_annotations(Place::Policy, &raw.annotations),
            finalizers: raw.finalizers,
            selectors: spec.resource_selectors,
            placement: Arc::new(spec.placement),
            priority: spec.priority,
            has_rollout_strategy: spec.rollout_strategy.is_some(),
            lazy: spec.activation_preference == "Lazy",
            preserves: spec.preserve_resources_on_deletion,
            suspends: spec.suspension.dispatching,
            suspends_in: spec.suspension.dispatching_on_clusters.cluster_names,
            propagates_deps: spec.propagate_deps,
            overwrites: spec.conflict_resolution == "Overwrite",
            preempts: spec.preemption == "Always",
            dependent_overrides: spec.dependent_overrides,
            purges_directly: spec.failover.purges_directly(),
            has_other_scheduler: is_other_scheduler(&spec.scheduler_name),
            generation: raw.generation,
            edited: raw.edited,
            unreadable,
        }
    }
}

impl Policy {
    /// Whether Moorline stages its edits. It stands aside for Karmada.
    pub fn is_staged(&self, config: &Config) -> bool {
        config.of(self).stages() && !self.has_rollout_strategy
    }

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

    /// Whether the two would do the same to every workload, the defaults that Karmada fills in aside.
    pub fn acts_as(&self, other: &Self) -> bool {
        let switches = |it: &Self| {
            [it.preserves, it.lazy, it.suspends, it.propagates_deps, it.preempts, it.overwrites, it.has_other_scheduler]
        };
        (&self.selectors, &self.settings, self.priority, &self.suspends_in, &self.dependent_overrides)
            == (&other.selectors, &other.settings, other.priority, &other.suspends_in, &other.dependent_overrides)
            && switches(self) == switches(other)
            && self.placement.canonical() == other.placement.canonical()
    }

    /// Whether Karmada is still taking this deleted policy's claims off its templates.
    pub(crate) fn is_unclaiming(&self) -> bool {
        !self.live() && self.finalizers.iter().any(|finalizer| names::POLICY_FINALIZERS.contains(&finalizer.as_str()))
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Target::Policy(self.meta.key.clone()).fmt(f)
    }
}
