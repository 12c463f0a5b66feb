//! Shares out replicas among the chosen clusters. Capacity is counted in Pods alone.

use std::{cmp::Reverse, collections::BTreeMap};

use serde_json::Value;

use super::{
    placement::Failure,
    triggers::{is_divided, is_triggered},
};
use crate::{kit::Json, names, selectors};

/// A number for each cluster: replicas, weight or room.
pub type Shares = BTreeMap<String, i64>;

pub fn divide(binding: &Value, clusters: &[&Value]) -> Result<Shares, Failure> {
    let replicas = binding["spec"]["replicas"].int();
    if !is_divided(binding) {
        Ok(each(clusters, |_| replicas))
    } else if has_static_weights(binding) {
        Ok(apportion(replicas, &static_weights(binding, clusters), binding))
    } else {
        by_capacity(binding, clusters)
    }
}

pub fn has_static_weights(binding: &Value) -> bool {
    is_divided(binding) && !is_aggregated(binding) && strategy(binding)["weightPreference"]["dynamicWeight"].is_null()
}

pub fn room(cluster: &Value) -> i64 {
    cluster["status"]["resourceSummary"]["allocatable"]["pods"].text().parse().unwrap_or_default()
}

fn strategy(binding: &Value) -> &Value {
    &binding["spec"]["placement"]["replicaScheduling"]
}

fn is_aggregated(binding: &Value) -> bool {
    strategy(binding)["replicaDivisionPreference"] == "Aggregated"
}

fn each(clusters: &[&Value], number: impl Fn(&Value) -> i64) -> Shares {
    clusters.iter().map(|cluster| (cluster.name().to_owned(), number(cluster))).collect()
}

fn static_weights(binding: &Value, clusters: &[&Value]) -> Shares {
    let rules = strategy(binding)["weightPreference"]["staticWeightList"].items();
    let weights = each(clusters, |cluster| {
        let matching = rules.iter().filter(|rule| selectors::admits(&rule["targetCluster"], cluster));
        matching.map(|rule| rule["weight"].int()).max().unwrap_or(0)
    });
    if weights.values().any(|&weight| weight > 0) { weights } else { each(clusters, |_| 1) }
}

/// Keeps what sits on eligible clusters and moves the difference. Only an explicit trigger starts afresh.
fn by_capacity(binding: &Value, clusters: &[&Value]) -> Result<Shares, Failure> {
    let held = each(clusters, |cluster| {
        let targets = binding["spec"]["clusters"].items();
        targets.iter().find(|target| target["name"] == cluster.name()).map_or(0, |target| target["replicas"].int())
    });
    let replicas = binding["spec"]["replicas"].int();
    let (mut shares, mut supply) = if is_triggered(binding) {
        (each(clusters, |_| 0), each(clusters, |cluster| room(cluster) + held[cluster.name()]))
    } else if held.values().sum::<i64>() > replicas {
        (each(clusters, |_| 0), held)
    } else {
        (held, each(clusters, room))
    };

    let missing = replicas - shares.values().sum::<i64>();
    if supply.values().sum::<i64>() < missing {
        return Err(Failure::Unschedulable);
    }
    if is_aggregated(binding) {
        supply = fewest_that_hold(missing, supply, &shares);
    }
    for (cluster, more) in apportion(missing, &supply, binding) {
        *shares.entry(cluster).or_default() += more;
    }
    Ok(shares)
}

/// Clusters in use come first, then the roomiest.
fn fewest_that_hold(mut replicas: i64, supply: Shares, kept: &Shares) -> Shares {
    let mut ranked: Vec<_> = supply.into_iter().collect();
    ranked.sort_by_key(|(cluster, room)| Reverse((kept[cluster] > 0, *room)));
    let still_needed = |(_, room): &(String, i64)| {
        replicas -= room;
        replicas + room > 0
    };
    ranked.into_iter().take_while(still_needed).collect()
}

/// Webster's method. The template's UID settles ties, so that odd replicas do not all land on one cluster.
fn apportion(replicas: i64, weights: &Shares, binding: &Value) -> Shares {
    let mut seats: Vec<_> = weights.iter().map(|(cluster, &weight)| (cluster, weight, 0)).collect();
    if names::hash(binding["spec"]["resource"]["uid"].text()) % 2 == 1 {
        seats.reverse();
    }
    for _ in 0..replicas {
        let next = seats.iter_mut().min_by(|(_, weight, won), (_, rival_weight, rival_won)| {
            (rival_weight * (2 * won + 1)).cmp(&(weight * (2 * rival_won + 1))).then(won.cmp(rival_won))
        });
        if let Some((_, _, won)) = next {
            *won += 1;
        }
    }
    seats.into_iter().map(|(cluster, _, won)| (cluster.clone(), won)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Divides among m1, with room for 10, and m2, with room for 20. All of `held` sits on m1.
    fn divided(mut strategy: Value, replicas: i64, held: i64, triggered: bool) -> Result<Vec<i64>, Failure> {
        let clusters = [("m1", "10"), ("m2", "20")].map(|(name, pods)| {
            json!({"metadata": {"name": name}, "status": {"resourceSummary": {"allocatable": {"pods": pods}}}})
        });
        strategy["replicaSchedulingType"] = "Divided".into();
        let binding = json!({
            "spec": {"replicas": replicas, "clusters": [{"name": "m1", "replicas": held}],
                "placement": {"replicaScheduling": strategy},
                "rescheduleTriggeredAt": triggered.then_some("2026-01-02T00:00:00Z")},
            "status": {"lastScheduledTime": "2026-01-01T00:00:00Z"},
        });
        divide(&binding, &clusters.each_ref()).map(|shares| shares.into_values().collect())
    }

    #[test]
    fn static_weights_start_afresh_and_skip_the_unweighted() {
        assert_eq!(divided(json!({}), 6, 6, false), Ok(vec![3, 3]));
        let only_m2 = json!([{"targetCluster": {"clusterNames": ["m2"]}, "weight": 1}]);
        assert_eq!(divided(json!({"weightPreference": {"staticWeightList": only_m2}}), 6, 6, false), Ok(vec![0, 6]));
    }

    #[test]
    fn dynamic_weights_move_only_the_difference_until_triggered() {
        let dynamic = || json!({"weightPreference": {"dynamicWeight": "AvailableReplicas"}});
        assert_eq!(divided(dynamic(), 9, 6, false), Ok(vec![7, 2]));
        assert_eq!(divided(dynamic(), 4, 6, false), Ok(vec![4, 0]));
        assert_eq!(divided(dynamic(), 9, 6, true), Ok(vec![4, 5]));
        assert_eq!(divided(dynamic(), 40, 6, false), Err(Failure::Unschedulable));
    }

    #[test]
    fn aggregated_replicas_stay_together() {
        let aggregated = || json!({"replicaDivisionPreference": "Aggregated"});
        assert_eq!(divided(aggregated(), 9, 6, false), Ok(vec![9, 0]));
        assert_eq!(divided(aggregated(), 9, 6, true), Ok(vec![0, 9]));
    }
}
