//! The CRDs. Unknown fields are kept; a schema spells out only the defaults and limits that clients run into.

use serde_json::{Value, json};

use crate::{kit::Resource, resources::*};

pub fn all() -> Vec<Value> {
    let any = || object(json!({}), &[]);
    vec![
        crd(&POLICIES, "pp", policy_spec(), None),
        crd(&CLUSTER_POLICIES, "cpp", policy_spec(), None),
        crd(&OVERRIDES, "op", any(), None),
        crd(&CLUSTER_OVERRIDES, "cop", any(), None),
        crd(&TAINT_POLICIES, "ctp", any(), None),
        crd(&BINDINGS, "rb", binding_spec(), Some(any())),
        crd(&CLUSTER_BINDINGS, "crb", binding_spec(), Some(any())),
        crd(&WORKS, "wk", any(), Some(any())),
        crd(&STORED_CLUSTERS, "storedcluster", any(), Some(any())),
    ]
}

fn crd(resource: &Resource, short_name: &str, spec: Value, status: Option<Value>) -> Value {
    let (properties, subresources) = match status {
        Some(status) => (json!({"spec": spec, "status": status}), json!({"status": {}})),
        None => (json!({"spec": spec}), json!({})),
    };
    json!({
        "metadata": {"name": format!("{}.{}", resource.plural, resource.group())},
        "spec": {
            "group": resource.group(),
            "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
            "names": {"kind": resource.kind, "plural": resource.plural, "shortNames": [short_name]},
            "versions": [{
                "name": resource.version(), "served": true, "storage": true, "subresources": subresources,
                "schema": {"openAPIV3Schema": {"type": "object", "properties": properties}},
            }],
        },
    })
}

fn policy_spec() -> Value {
    let mut selectors = list(object(json!({}), &["apiVersion", "kind"]));
    selectors["minItems"] = 1.into();
    let properties = json!({
        "resourceSelectors": selectors,
        "placement": placement(),
        "priority": {"type": "integer", "default": 0},
        "preemption": defaulted("Never"),
        "schedulerName": defaulted("default-scheduler"),
        "conflictResolution": defaulted("Abort"),
    });
    object(properties, &["resourceSelectors"])
}

fn binding_spec() -> Value {
    let clusters = list(object(json!({"replicas": {"type": "integer"}}), &["name"]));
    let task = json!({"reason": {"type": "string", "maxLength": 32}});
    let properties = json!({
        "placement": placement(),
        "clusters": clusters,
        "requiredBy": list(object(json!({"clusters": clusters}), &["name"])),
        "gracefulEvictionTasks": list(object(task, &["fromCluster", "producer", "reason"])),
        "suspension": object(json!({"dispatching": {"type": "boolean"}, "scheduling": {"type": "boolean"}}), &[]),
        "rescheduleTriggeredAt": {"type": "string", "format": "date-time"},
        "conflictResolution": defaulted("Abort"),
    });
    object(properties, &["resource"])
}

fn placement() -> Value {
    object(json!({"replicaScheduling": object(json!({"replicaSchedulingType": defaulted("Divided")}), &[])}), &[])
}

fn object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true,
        "properties": properties, "required": required})
}

fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn defaulted(text: &str) -> Value {
    json!({"type": "string", "default": text})
}
