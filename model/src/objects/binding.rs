//! ResourceBinding and ClusterResourceBinding, with the records that Moorline keeps on them.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::cluster::Condition;
use super::data::Data;
use super::delivery::{Delivery, Reported};
use super::meta::{Claim, Key, Meta, RawMeta};
use super::placement::{Affinity, Failover, Placement, is_direct_purge, is_other_scheduler};
use super::prune::Guard;
use super::records::{Goal, Holds, Move, Mover, Notes, Phase, Pinned, Records, Why};
use super::share::Share;
use super::staging::Run;
use super::template::{Kind, Workload};
use crate::names;

static BLANK: LazyLock<(Holds, Data, Notes)> = LazyLock::new(Default::default);

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Raw")]
pub struct Binding {
    pub meta: Meta,
    pub generation: i64,
    /// The permanent ID that labels its Works.
    pub id: Option<Box<str>>,
    pub claim: Option<Claim>,
    pub records: Records,
    pub workload: Workload,
    pub template_uid: Box<str>,
    pub replicas: i32,
    pub clusters: Vec<Share>,
    pub placement: Option<Arc<Placement>>,
    pub applied_placement: Option<Box<str>>,
    pub required_by: Vec<Requirer>,
    pub evictions: Vec<Eviction>,
    /// `suspension.dispatching`, whoever set it.
    pub suspended: bool,
    /// `suspension.dispatchingOnClusters`, which users set.
    pub suspended_in: Box<[String]>,
    pub preserves: bool,
    /// Its label says that some controller other than Karmada's detector places it.
    pub managed_elsewhere: bool,
    pub propagates_deps: bool,
    /// Its failover deletes the old copy before there is a new one.
    pub purges_directly: bool,
    /// It has several Pod templates, in `spec.components`.
    pub has_components: bool,
    /// Karmada moves it by itself when it is unhealthy.
    pub fails_over_alone: bool,
    pub scheduling: Scheduling,
    pub delivery: Delivery,
}

/// An entry of `requiredBy`. A patch replaces the whole list, so unknown fields are carried along.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Requirer {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<Share>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

impl Requirer {
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    pub fn is(&self, key: &Key) -> bool {
        self.name == *key.name && self.namespace == *key.namespace
    }
}

/// An entry of `gracefulEvictionTasks`, which keeps the Work in a cluster that the workload is leaving.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Eviction {
    pub from_cluster: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suppress_deletion: Option<bool>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

impl Eviction {
    /// Whether Karmada deletes the copy at once, instead of keeping it until it is replaced.
    pub(crate) fn purges_directly(&self) -> bool {
        self.rest.get("purgeMode").and_then(Value::as_str).is_some_and(is_direct_purge)
    }

    /// The same task for a copy that has to stay. Without a grace period that would count as wanted there, and run on.
    pub(crate) fn unpurged(&self) -> Self {
        let mut task = self.clone();
        task.rest.remove("purgeMode");
        task.rest.insert("gracePeriodSeconds".into(), 1.into());
        task
    }

    /// Whether a taint caused it, as opposed to the workload's own health.
    pub(crate) fn is_for_taint(&self) -> bool {
        self.rest.get("producer").is_some_and(|producer| producer == "TaintManager")
    }
}

/// How far the scheduler is with a binding.
#[derive(Clone, Debug, Default)]
pub struct Scheduling {
    /// The `clusterAffinities` group that it last used.
    pub group: String,
    pub last: Option<Timestamp>,
    pub triggered: Option<Timestamp>,
    /// It has seen this generation.
    pub current: bool,
    /// Its last pass failed.
    pub failed: bool,
    /// What it said of that.
    pub complaint: Option<Box<str>>,
    /// Scheduling is suspended, or left to another scheduler.
    pub elsewhere: bool,
}

/// What the scheduler has done with a binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheduled {
    /// It has yet to see this generation.
    Pending,
    Placed,
    /// Its last pass failed, and the workload is in the clusters that it had.
    Stuck,
    /// Its last pass failed, and the workload has no cluster.
    Nowhere,
}

#[derive(Deserialize)]
struct Raw {
    metadata: RawMeta,
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    resource: Resource,
    replicas: i32,
    clusters: Vec<Share>,
    placement: Option<Placement>,
    required_by: Vec<Requirer>,
    graceful_eviction_tasks: Vec<Eviction>,
    suspension: Suspension,
    preserve_resources_on_deletion: bool,
    reschedule_triggered_at: Option<Timestamp>,
    scheduler_name: String,
    propagate_deps: bool,
    failover: Failover,
    components: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    api_version: String,
    kind: String,
    namespace: String,
    name: String,
    uid: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Suspension {
    dispatching: bool,
    dispatching_on_clusters: Affinity,
    scheduling: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    scheduler_observed_generation: i64,
    scheduler_observing_affinity_name: String,
    last_scheduled_time: Option<Timestamp>,
    conditions: Vec<Condition>,
    aggregated_status: Vec<Reported>,
}

impl From<Raw> for Binding {
    fn from(Raw { metadata, mut spec, status }: Raw) -> Self {
        let resource = spec.resource;
        spec.clusters.shrink_to_fit();
        spec.required_by.shrink_to_fit();
        // Karmada 1.13 blanks the UID once another workload depends on this one. The template owns the binding too.
        let owner = metadata.owner_references.iter().find(|it| it.kind == resource.kind && it.name == resource.name);
        let template_uid = owner.filter(|_| resource.uid.is_empty()).map_or(&resource.uid, |owner| &owner.uid);
        let failure = Condition::find(&status.conditions, "Scheduled", "False");
        let targets = spec.clusters.iter().chain(spec.required_by.iter().flat_map(|entry| &entry.clusters));
        let own = spec.required_by.iter().find(|entry| entry.is(&metadata.key()));
        let mut binding = Self {
            delivery: Delivery::new(targets.map(|share| share.name.as_str()), &status.aggregated_status),
            propagates_deps: spec.propagate_deps,
            purges_directly: spec.failover.purges_directly(),
            has_components: spec.components.len() > 1,
            fails_over_alone: spec.failover.application.is_some(),
            meta: Meta::from(&metadata),
            generation: metadata.generation,
            id: metadata.labels.get(names::binding_id(metadata.namespace.is_empty())).map(|id| id.as_str().into()),
            claim: metadata.claim(),
            records: Records::read(&metadata).inheriting(own.map(|entry| &entry.clusters[..]).unwrap_or_default()),
            workload: Workload {
                kind: Kind::new(&resource.api_version, &resource.kind),
                key: Key::new(&resource.namespace, &resource.name),
            },
            template_uid: template_uid.as_str().into(),
            replicas: spec.replicas,
            clusters: spec.clusters,
            placement: spec.placement.map(Arc::new),
            applied_placement: metadata.annotation(names::APPLIED_PLACEMENT).map(Box::from),
            required_by: spec.required_by,
            evictions: spec.graceful_eviction_tasks,
            suspended: spec.suspension.dispatching,
            suspended_in: spec.suspension.dispatching_on_clusters.cluster_names.into(),
            managed_elsewhere: metadata.labels.get(names::MANAGED_BY).is_some_and(|by| !by.is_empty()),
            preserves: spec.preserve_resources_on_deletion,
            scheduling: Scheduling {
                current: status.scheduler_observed_generation == metadata.generation,
                failed: failure.is_some(),
                complaint: failure.map(|it| it.message.as_str().into()),
                group: status.scheduler_observing_affinity_name,
                last: status.last_scheduled_time,
                triggered: spec.reschedule_triggered_at,
                elsewhere: spec.suspension.scheduling || is_other_scheduler(&spec.scheduler_name),
            },
        };
        if let Some(mut holds) = binding.records.holds.take() {
            holds.name_own(|cluster| match binding.is_placed() {
                false => Why::Retry,
                true if binding.is_suppressed_in(cluster) && binding.is_evicted_from(cluster) => Why::Evicted,
                true => Why::Suspended,
            });
            binding.records.holds = Some(holds);
        }
        binding
    }
}

impl Move {
    /// A move of Moorline's own from where the workload is now, which has no goal yet.
    pub(crate) fn starting(binding: &Binding, now: Timestamp, deadline: Timestamp) -> Self {
        Self {
            goal: Goal::default(),
            started: now,
            deadline,
            from: binding.clusters.clone(),
            from_group: binding.scheduling.group.clone(),
            from_placement: binding.applied_placement.clone(),
            ready: 0,
            divided: binding.is_divided(),
            phase: Phase::Holding,
            by: Mover::Setting,
            scale: None,
            pinned: Pinned::default(),
        }
    }
}

impl Binding {
    /// The clusters that Karmada renders it for: those from the scheduler, and those of whatever requires it.
    pub fn targets(&self) -> BTreeSet<&str> {
        let required = self.required_by.iter().flat_map(|entry| &entry.clusters);
        self.clusters.iter().chain(required).map(|share| share.name.as_str()).collect()
    }

    /// The workloads that bring it into some cluster. An entry that names the binding itself is a hold.
    pub fn parents(&self) -> impl Iterator<Item = &Requirer> {
        self.required_by.iter().filter(|entry| !entry.clusters.is_empty() && !entry.is(&self.meta.key))
    }

    /// The clusters where `parent` requires it.
    pub fn required_for(&self, parent: &Key) -> &[Share] {
        self.required_by.iter().find(|entry| entry.is(parent)).map_or(&[], |entry| &entry.clusters)
    }

    /// The policies that its claim and records name.
    pub fn policies_named(&self) -> impl Iterator<Item = &Key> {
        let stamp = self.records.stamp.iter().map(|stamp| &stamp.policy);
        let loss = self.records.loss.iter().map(|loss| &loss.policy);
        self.claim.iter().map(|claim| &claim.policy).chain(stamp).chain(loss)
    }

    /// Whether it is one of its [`Self::targets`].
    pub fn is_rendered_for(&self, cluster: &str) -> bool {
        self.is_in(cluster) || self.required_by.iter().any(|entry| Share::of(&entry.clusters, cluster).is_some())
    }

    pub fn is_in(&self, cluster: &str) -> bool {
        Share::of(&self.clusters, cluster).is_some()
    }

    /// Whether it has, or may get, clusters from the scheduler.
    pub fn is_placed(&self) -> bool {
        self.placement.is_some() || !self.clusters.is_empty() || !self.evictions.is_empty()
    }

    pub fn is_divided(&self) -> bool {
        self.replicas > 0 && self.placement.as_ref().is_some_and(|placement| placement.divides())
    }

    pub fn is_paused(&self) -> bool {
        self.records.pause.is_some()
    }

    /// Whether dispatching is suspended in any cluster that it is rendered for, whoever did that.
    pub(crate) fn is_suspended_anywhere(&self) -> bool {
        self.suspended || self.suspended_in.iter().any(|cluster| self.targets().contains(cluster.as_str()))
    }

    /// Whether the user has suspended dispatching to this cluster, or to all.
    pub fn is_suspended_in(&self, cluster: &str) -> bool {
        (self.suspended && !self.records.has_pause()) || self.suspended_in.iter().any(|it| it == cluster)
    }

    /// The clusters in which the user has suspended dispatching.
    pub fn suspended_by_user(&self) -> impl Iterator<Item = &String> {
        self.suspended_in
            .iter()
            .filter(|name| self.records.moving.as_ref().is_none_or(|it| !it.pinned.braked.contains(*name)))
    }

    /// What a move keeps running in the clusters that it started from. The counts follow the workload's scale.
    pub(crate) fn held_by(&self, moving: &Move) -> Vec<Share> {
        if moving.is_divided() {
            // What was running is given up only as far as the workload has been scaled below it.
            let (had, wanted) = (Share::sum(&moving.from), self.replicas);
            let in_proportion = |scale: i32| {
                let total: i32 = (i64::from(had) * i64::from(wanted)).checked_div(scale.into())?.try_into().ok()?;
                Some(total.max(had.min(wanted)))
            };
            return Share::scaled(&moving.from, moving.scale.and_then(in_proportion).unwrap_or(self.replicas));
        }
        moving.from.iter().map(|share| Share { name: share.name.clone(), replicas: self.replicas }).collect()
    }

    pub(crate) fn scheduled(&self) -> Scheduled {
        match (self.scheduling.failed, self.scheduling.current) {
            (true, _) if self.clusters.is_empty() => Scheduled::Nowhere,
            (true, _) => Scheduled::Stuck,
            (false, true) => Scheduled::Placed,
            (false, false) => Scheduled::Pending,
        }
    }

    pub fn is_evicted_from(&self, cluster: &str) -> bool {
        self.evictions.iter().any(|task| task.from_cluster == cluster)
    }

    /// Whether Moorline suppresses its eviction from this cluster.
    pub(crate) fn is_suppressed_in(&self, cluster: &str) -> bool {
        self.notes().evictions.suppressed.contains(cluster)
    }

    /// Whether some other workload brings it into this cluster.
    pub(crate) fn is_brought_to(&self, cluster: &str) -> bool {
        self.parents().any(|entry| Share::of(&entry.clusters, cluster).is_some())
    }

    pub fn holds(&self) -> &Holds {
        self.records.holds.as_deref().unwrap_or_else(|| &BLANK.0)
    }

    pub(crate) fn data(&self) -> &Data {
        self.records.data.as_deref().unwrap_or_else(|| &BLANK.1)
    }

    /// Whether anything but its data keeps it in this cluster: the scheduler, an eviction, a parent, a move or a hold.
    pub fn is_wanted_in(&self, cluster: &str) -> bool {
        self.is_in(cluster)
            || self.evictions.iter().any(|task| task.from_cluster == cluster && !task.purges_directly())
            || self.is_brought_to(cluster)
            || self.records.moving.as_ref().is_some_and(|moving| moving.started_in(cluster))
            || self.holds().includes(cluster)
    }

    /// What holds its copies if its template is deleted.
    pub fn guard(&self) -> Guard {
        self.records.stamp.as_ref().map(|it| it.on_prune).unwrap_or_default().and(self.notes().on_prune)
    }

    /// Its part in a staged roll-out.
    pub fn run(&self) -> Option<&Run> {
        self.records.staged.as_ref()?.run.as_ref()
    }

    pub fn notes(&self) -> &Notes {
        self.records.notes.as_deref().unwrap_or_else(|| &BLANK.2)
    }
}
