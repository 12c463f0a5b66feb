//! Turns a template into what one cluster gets: replicas first, then cluster-wide overrides, then namespaced ones.

mod overriders;

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{kinds, works::Draft};
use crate::{
    kit::Json,
    names::{self, Scope},
    selectors::{self, Precision},
};

pub fn for_binding(
    binding: &Value,
    template: &Value,
    replicas: i64,
    cluster: &Value,
    overrides: &[Arc<Value>],
) -> Result<Draft> {
    let (spec, scope) = (&binding["spec"], Scope::of(binding.namespace()));
    let suspended = spec["suspension"]["dispatching"].flag()
        || spec["suspension"]["dispatchingOnClusters"]["clusterNames"].has(cluster.name());
    let flags = json!({"suspendDispatching": suspended,
        "preserveResourcesOnDeletion": spec["preserveResourcesOnDeletion"].flag()});
    let mut draft = Draft { work: json!({"spec": flags}), object: template.clone() };

    let is_workload = spec["replicas"].int() > 0 || !spec["replicaRequirements"].is_null();
    if let Some(field) = kinds::replica_field(template.kind()).filter(|_| is_workload) {
        draft.object.put(&["spec", field], replicas);
    }
    apply_overrides(&mut draft, cluster, overrides)?;

    for marked in [&mut draft.work, &mut draft.object] {
        marked.set_label(scope.binding_id(), binding.label(scope.binding_id()));
        marked.set_annotation(scope.pick(names::BINDING_NAME, names::CLUSTER_BINDING_NAME), binding.name());
        marked.set_annotation(names::BINDING_NAMESPACE, binding["metadata"]["namespace"].clone());
    }
    if template.generation() > 0 {
        draft.object.set_annotation(names::TEMPLATE_GENERATION, template.generation().to_string());
    }
    let resolution = match draft.object.annotation(names::CONFLICT_RESOLUTION) {
        own @ ("overwrite" | "abort") => own,
        _ if spec["conflictResolution"] == "Overwrite" => "overwrite",
        _ => "abort",
    };
    draft.work.set_annotation(names::CONFLICT_RESOLUTION, resolution);
    Ok(draft)
}

/// A terminating override still applies.
pub fn applies(policy: &Value, object: &Value) -> bool {
    precision(policy, object).is_some()
}

fn precision(policy: &Value, object: &Value) -> Option<Precision> {
    if !["", object.namespace()].contains(&policy.namespace()) {
        None
    } else if policy["spec"]["resourceSelectors"].items().is_empty() {
        Some(Precision::Kind)
    } else {
        selectors::precision(policy, object)
    }
}

/// Within a scope the closest selector goes last, and so wins.
pub fn apply_overrides(draft: &mut Draft, cluster: &Value, overrides: &[Arc<Value>]) -> Result<()> {
    for scope in [Scope::Cluster, Scope::Namespaced] {
        let in_scope = overrides.iter().filter(|policy| Scope::of(policy.namespace()) == scope);
        let mut matching: Vec<_> = in_scope.filter_map(|it| Some((precision(it, &draft.object)?, it))).collect();
        matching.sort_by_key(|(precision, policy)| (*precision, policy.name()));

        let mut applied = Vec::new();
        for (_, policy) in matching {
            for rule in rules(policy).iter().filter(|rule| selectors::admits(&rule["targetCluster"], cluster)) {
                overriders::apply(&mut draft.object, &rule["overriders"])
                    .with_context(|| format!("applying override {}", policy.name()))?;
                applied.push(json!({"policyName": policy.name(), "overriders": rule["overriders"]}));
            }
        }
        if !applied.is_empty() {
            applied.sort_by_key(|item| item["policyName"].text().to_owned());
            let annotation = scope.pick(names::APPLIED_OVERRIDES, names::APPLIED_CLUSTER_OVERRIDES);
            draft.work.set_annotation(annotation, Value::from(applied).to_string());
        }
    }
    Ok(())
}

/// In the deprecated form, the spec itself has the fields of a rule.
fn rules(policy: &Value) -> &[Value] {
    match policy["spec"]["overrideRules"].items() {
        [] => std::slice::from_ref(&policy["spec"]),
        rules => rules,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scale(namespace: &str, name: &str, replicas: i64) -> Arc<Value> {
        let plaintext = json!([{"path": "/spec/replicas", "operator": "replace", "value": replicas}]);
        Arc::new(json!({"metadata": {"namespace": namespace, "name": name},
            "spec": {"overriders": {"plaintext": plaintext}}}))
    }

    fn replicas_under(overrides: &[Arc<Value>]) -> i64 {
        let template = json!({"kind": "Deployment", "metadata": {"namespace": "shop"}, "spec": {"replicas": 6}});
        let draft = for_binding(&json!({"spec": {"replicas": 6}}), &template, 3, &json!({}), overrides).unwrap();
        draft.object["spec"]["replicas"].int()
    }

    #[test]
    fn overrides_beat_the_schedulers_count_and_the_last_one_wins() {
        assert_eq!(replicas_under(&[scale("bank", "a", 0)]), 3);
        assert_eq!(replicas_under(&[scale("", "b", 2), scale("", "a", 1)]), 2);
        assert_eq!(replicas_under(&[scale("shop", "a", 1), scale("", "z", 2)]), 1);
    }
}
