//! Where a policy wants its workloads.

use serde::Deserialize;

use super::selector::Expression;
use super::{Cluster, LabelSelector, Taint};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Placement {
    pub cluster_affinity: Affinity,
    pub cluster_affinities: Vec<Affinity>,
    cluster_tolerations: Vec<Toleration>,
    pub spread_constraints: Vec<Spread>,
    replica_scheduling: Option<ReplicaScheduling>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    pub affinity_name: String,
    pub cluster_names: Vec<String>,
    pub exclude: Vec<String>,
    label_selector: Option<LabelSelector>,
    field_selector: Option<LabelSelector>,
    pub overflow_affinities: Vec<Affinity>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Toleration {
    key: String,
    operator: String,
    value: String,
    effect: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spread {
    spread_by_field: String,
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

impl Affinity {
    pub fn naming(clusters: Vec<String>) -> Self {
        Self { cluster_names: clusters, ..Self::default() }
    }

    pub fn matches(&self, cluster: &Cluster) -> bool {
        let listed = |names: &[String]| names.iter().any(|name| name == cluster.name());
        let field = |term: &Expression| {
            // Karmada parses every term but those on zones.
            (term.key == "zone" || term.parses()) && term.accepts(&cluster.field(&term.key))
        };
        !listed(&self.exclude)
            && (self.cluster_names.is_empty() || listed(&self.cluster_names))
            && self.label_selector.as_ref().is_none_or(|selector| selector.matches(&cluster.labels))
            && self.field_selector.as_ref().is_none_or(|selector| selector.match_expressions.iter().all(field))
    }
}

impl Placement {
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

    /// The cluster's weight, where replicas are divided by static weights.
    pub fn static_weight(&self, cluster: &Cluster) -> Option<i64> {
        let strategy = self.replica_scheduling.as_ref().filter(|_| self.divides())?;
        let weights = &strategy.weight_preference;
        if strategy.replica_division_preference == "Aggregated" || !weights.dynamic_weight.is_empty() {
            return None;
        }
        let listed = weights.static_weight_list.iter().filter(|entry| entry.target_cluster.matches(cluster));
        Some(listed.map(|entry| entry.weight).max().unwrap_or(i64::from(weights.static_weight_list.is_empty())))
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        !matches!(taint.effect.as_str(), "NoSchedule" | "NoExecute")
            || self.cluster_tolerations.iter().any(|toleration| {
                (toleration.effect.is_empty() || toleration.effect == taint.effect)
                    && (toleration.key.is_empty() || toleration.key == taint.key)
                    && match toleration.operator.as_str() {
                        "" | "Equal" => toleration.value == taint.value,
                        operator => operator == "Exists",
                    }
            })
    }

    /// Spreading by a field leaves out the clusters that lack it.
    pub fn can_spread_to(&self, cluster: &Cluster) -> bool {
        self.spread_constraints.iter().all(|spread| match spread.spread_by_field.as_str() {
            field @ ("provider" | "region" | "zone") => !cluster.field(field).is_empty(),
            _ => true,
        })
    }
}
