//! Where a policy wants its workloads.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::cluster::{Cluster, Taint};
use super::selector::{Expression, LabelSelector};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Placement {
    pub cluster_affinity: Affinity,
    pub cluster_affinities: Vec<Affinity>,
    cluster_tolerations: Vec<Toleration>,
    pub spread_constraints: Vec<Spread>,
    replica_scheduling: Option<ReplicaScheduling>,
    workload_affinity: Option<Box<Value>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    pub affinity_name: String,
    pub cluster_names: Vec<String>,
    pub exclude: Vec<String>,
    pub label_selector: Option<LabelSelector>,
    pub field_selector: Option<LabelSelector>,
    pub overflow_affinities: Vec<Affinity>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Toleration {
    toleration_seconds: Option<i64>,
    key: String,
    operator: String,
    value: String,
    effect: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spread {
    spread_by_field: String,
    min_groups: usize,
    max_groups: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ReplicaScheduling {
    replica_scheduling_type: String,
    replica_division_preference: String,
    weight_preference: Weights,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Weights {
    static_weight_list: Vec<Weight>,
    dynamic_weight: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Weight {
    target_cluster: Affinity,
    weight: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Failover {
    pub application: Option<Purge>,
    cluster: Option<Purge>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Purge {
    purge_mode: String,
}

impl Failover {
    pub(crate) fn purges_directly(&self) -> bool {
        self.application.iter().chain(&self.cluster).any(|it| is_direct_purge(&it.purge_mode))
    }
}

/// Karmada 1.15 renamed this `purgeMode`.
pub(super) fn is_direct_purge(mode: &str) -> bool {
    matches!(mode, "Directly" | "Immediately")
}

pub(super) fn is_other_scheduler(name: &str) -> bool {
    !matches!(name, "" | "default-scheduler")
}

impl Affinity {
    pub(crate) fn naming(clusters: Vec<String>) -> Self {
        Self { cluster_names: clusters, ..Self::default() }
    }

    pub fn matches(&self, cluster: &Cluster) -> bool {
        self.objection(cluster).is_none()
    }

    /// The first of its parts that leaves the cluster out.
    pub(crate) fn objection(&self, cluster: &Cluster) -> Option<&'static str> {
        let listed = |names: &[String]| names.iter().any(|name| name == cluster.name());
        let field = |term: &Expression| {
            // Karmada parses every term but those on zones.
            (term.key == "zone" || term.parses()) && term.accepts(&cluster.field(&term.key))
        };
        if listed(&self.exclude) {
            Some("is listed in exclude")
        } else if !self.cluster_names.is_empty() && !listed(&self.cluster_names) {
            Some("is not in clusterNames")
        } else if self.label_selector.as_ref().is_some_and(|selector| !selector.matches(&cluster.labels)) {
            Some("has labels that the labelSelector does not match")
        } else if self.field_selector.as_ref().is_some_and(|selector| !selector.match_expressions.iter().all(field)) {
            Some("has a provider, region or zone that the fieldSelector does not match")
        } else {
            None
        }
    }

    /// Whether the answer for this cluster differs by release. Before 1.18, `zone In` must list all of its zones.
    pub fn is_disputed(&self, cluster: &Cluster) -> bool {
        let mut terms = self.field_selector.iter().flat_map(|selector| &selector.match_expressions);
        let lists_some = |term: &Expression| !cluster.field("zone").iter().all(|zone| term.accepts(&[zone]));
        self.matches(cluster) && terms.any(|term| term.key == "zone" && term.operator == "In" && lists_some(term))
    }
}

impl Placement {
    /// From the annotation in which the scheduler keeps the placement that it last went by.
    pub(crate) fn applied(annotation: Option<&str>) -> Option<Self> {
        serde_json::from_str(annotation?).ok()
    }

    /// As Karmada's admission stores it, but without the tolerations that only some releases add.
    pub fn canonical(&self) -> Self {
        let mut it = self.clone();
        it.cluster_tolerations.retain(|it| {
            !(it.key.starts_with("cluster.karmada.io/") && it.effect == "NoExecute" && it.toleration_seconds.is_some())
        });
        let fill = |field: &mut String, default: &str| field.push_str(if field.is_empty() { default } else { "" });
        for spread in &mut it.spread_constraints {
            fill(&mut spread.spread_by_field, "cluster");
            spread.min_groups = spread.min_groups.max(1);
        }
        if let Some(strategy) = it.replica_scheduling.as_mut() {
            fill(&mut strategy.replica_scheduling_type, "Divided");
            fill(&mut strategy.replica_division_preference, "Weighted");
        }
        it
    }

    /// Whether the scheduler takes this for another placement than `old`. Of the groups, it compares only its current one.
    pub fn differs_for(&self, old: &Self, group: &str) -> bool {
        let seen = |it: &Self| {
            let mut it = it.canonical();
            it.cluster_affinities.retain(|it| it.affinity_name == group || group.is_empty());
            it
        };
        seen(self) != seen(old)
    }

    /// Whether the scheduler takes every one of these clusters, without choosing among them by `spreadConstraints`.
    pub(crate) fn takes_all_of(&self, clusters: usize) -> bool {
        let lets_all =
            |it: &Spread| it.spread_by_field == "cluster" && (it.min_groups..=it.max_groups).contains(&clusters);
        self.has_static_weights() || self.canonical().spread_constraints.iter().all(lets_all)
    }

    /// The groups that the scheduler tries, in order. A plain affinity is one group without a name.
    pub fn groups(&self) -> &[Affinity] {
        if self.cluster_affinities.is_empty() {
            std::slice::from_ref(&self.cluster_affinity)
        } else {
            &self.cluster_affinities
        }
    }

    /// The scheduler starts at the first group when it does not know the name.
    pub fn group_index(&self, name: &str) -> usize {
        self.groups().iter().position(|group| group.affinity_name == name).unwrap_or(0)
    }

    pub fn divides(&self) -> bool {
        self.replica_scheduling.as_ref().is_some_and(|strategy| strategy.replica_scheduling_type != "Duplicated")
    }

    /// The scheduler divides by these afresh on every pass. By any others, it moves only what it must.
    fn static_weights(&self) -> Option<&Weights> {
        let strategy = self.replica_scheduling.as_ref().filter(|_| self.divides())?;
        let weights = &strategy.weight_preference;
        (strategy.replica_division_preference != "Aggregated" && weights.dynamic_weight.is_empty()).then_some(weights)
    }

    pub fn has_static_weights(&self) -> bool {
        self.static_weights().is_some()
    }

    /// The cluster's weight, where replicas are divided by static weights.
    pub fn static_weight(&self, cluster: &Cluster) -> Option<i64> {
        let weights = self.static_weights()?;
        let listed = weights.static_weight_list.iter().filter(|entry| entry.target_cluster.matches(cluster));
        Some(listed.map(|entry| entry.weight).max().unwrap_or(i64::from(weights.static_weight_list.is_empty())))
    }

    /// Whether the scheduler lets the taint pass.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        !matches!(taint.effect.as_str(), "NoSchedule" | "NoExecute") || self.toleration(taint).is_some()
    }

    /// Whether Karmada evicts the workload from this cluster, at once or after `tolerationSeconds`.
    pub(crate) fn is_evicted_by(&self, cluster: &Cluster) -> bool {
        let mut evicting = cluster.taints.iter().filter(|taint| taint.effect == "NoExecute");
        evicting.any(|taint| !self.tolerates_for_good(taint))
    }

    pub fn tolerates_for_good(&self, taint: &Taint) -> bool {
        self.toleration(taint).is_some_and(|it| it.toleration_seconds.is_none())
    }

    /// Karmada goes by the first that matches.
    fn toleration(&self, taint: &Taint) -> Option<&Toleration> {
        self.cluster_tolerations.iter().find(|toleration| {
            (toleration.effect.is_empty() || toleration.effect == taint.effect)
                && (toleration.key.is_empty() || toleration.key == taint.key)
                && match toleration.operator.as_str() {
                    "" | "Equal" => toleration.value == taint.value,
                    operator => operator == "Exists",
                }
        })
    }

    /// Whether its clusters depend on where other workloads are.
    pub(crate) fn has_workload_affinity(&self) -> bool {
        self.workload_affinity.is_some()
    }

    /// Whether some group, or one of its overflow tiers, takes the cluster in.
    pub fn allows(&self, cluster: &Cluster) -> bool {
        self.groups().iter().flat_map(|it| it.overflow_affinities.iter().chain([it])).any(|it| it.matches(cluster))
    }

    /// The most clusters that the scheduler takes. It ignores `spreadConstraints` under static weights.
    pub fn most_clusters(&self) -> Option<usize> {
        let by_cluster = self.canonical().spread_constraints.into_iter().filter(|it| it.spread_by_field == "cluster");
        by_cluster.map(|it| it.max_groups).min().filter(|most| *most > 0 && !self.has_static_weights())
    }

    /// Whether these clusters are enough for every `minGroups`.
    pub(crate) fn can_spread_over(&self, clusters: &[&Cluster]) -> bool {
        self.spread_constraints.iter().all(|spread| {
            let groups: BTreeSet<&str> = match spread.spread_by_field.as_str() {
                field @ ("provider" | "region" | "zone") => clusters.iter().flat_map(|it| it.field(field)).collect(),
                _ => clusters.iter().map(|it| it.name()).collect(),
            };
            groups.len() >= spread.min_groups
        })
    }

    /// Whether the two divide replicas by the same rule.
    pub(crate) fn divides_as(&self, other: &Self) -> bool {
        self.replica_scheduling == other.replica_scheduling
    }

    /// Spreading by a field leaves out the clusters that lack it.
    pub(crate) fn can_spread_to(&self, cluster: &Cluster) -> bool {
        self.spread_constraints.iter().all(|spread| match spread.spread_by_field.as_str() {
            field @ ("provider" | "region" | "zone") => !cluster.field(field).is_empty(),
            _ => true,
        })
    }
}
