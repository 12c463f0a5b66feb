//! The taints that follow from a Cluster's conditions. Only a ClusterTaintPolicy ever adds NoExecute.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    kit::{Json, now},
    selectors,
};

pub fn update(cluster: &mut Value, policies: &[Arc<Value>]) {
    let mut taints = cluster["spec"]["taints"].items().to_vec();
    let not_ready = json!({"key": "cluster.karmada.io/not-ready", "effect": "NoSchedule"});
    set(&mut taints, &not_ready, !cluster.is("Ready"));

    let mut policies: Vec<_> = policies.iter().collect();
    policies.sort_by_key(|policy| policy["metadata"]["creationTimestamp"].time());
    for spec in policies.iter().map(|it| &it["spec"]).filter(|it| selectors::admits(&it["targetClusters"], cluster)) {
        for (rules, wanted) in [("addOnConditions", true), ("removeOnConditions", false)] {
            if meets(cluster, spec[rules].items()) {
                spec["taints"].items().iter().for_each(|taint| set(&mut taints, taint, wanted));
            }
        }
    }
    for taint in taints.iter_mut().filter(|taint| taint["timeAdded"].is_null()) {
        taint.put(&["timeAdded"], now());
    }
    cluster.put(&["spec", "taints"], taints);
}

fn set(taints: &mut Vec<Value>, taint: &Value, wanted: bool) {
    let is_same = |present: &Value| present["key"] == taint["key"] && present["effect"] == taint["effect"];
    if !wanted {
        taints.retain(|present| !is_same(present));
    } else if !taints.iter().any(is_same) {
        taints.push(taint.clone());
    }
}

/// A condition that the cluster lacks meets neither `In` nor `NotIn`.
fn meets(cluster: &Value, rules: &[Value]) -> bool {
    let holds = |rule: &Value| {
        let status = cluster.condition(rule["conditionType"].text())["status"].as_str();
        status.is_some_and(|status| rule["statusValues"].has(status) == (rule["operator"] == "In"))
    };
    !rules.is_empty() && rules.iter().all(holds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policys_taint_comes_with_an_outage_but_not_with_a_join() {
        let ready = |operator| json!([{"conditionType": "Ready", "operator": operator, "statusValues": ["True"]}]);
        let policies = [Arc::new(json!({"spec": {"taints": [{"key": "down", "effect": "NoExecute"}],
            "addOnConditions": ready("NotIn"), "removeOnConditions": ready("In")}}))];
        let mut cluster = json!({});
        for (ready, expected) in [(None, 1), (Some(false), 2), (Some(true), 0)] {
            ready.into_iter().for_each(|ready| cluster.set_condition("Ready", ready, "", ""));
            update(&mut cluster, &policies);
            assert_eq!(cluster["spec"]["taints"].items().len(), expected, "{cluster}");
        }
    }
}
