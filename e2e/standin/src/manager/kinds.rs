//! What Karmada knows about built-in kinds. Any other kind has no replicas or dependencies, and is always healthy.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{kit::Json, names};

/// The counters of a workload's status that travel from members to the control plane.
pub const REPLICA_COUNTS: [&str; 5] =
    ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas", "unavailableReplicas"];

/// The path of a kind's Pod spec, as a JSON pointer.
pub fn pod_spec_path(kind: &str) -> Option<&'static str> {
    match kind {
        "Deployment" | "StatefulSet" | "ReplicaSet" | "DaemonSet" | "Job" => Some("/spec/template/spec"),
        "CronJob" => Some("/spec/jobTemplate/spec/template/spec"),
        "Pod" => Some("/spec"),
        _ => None,
    }
}

fn pod_spec(object: &Value) -> Option<&Value> {
    object.pointer(pod_spec_path(object.kind())?)
}

/// The field of `spec` that holds a kind's replica count.
pub fn replica_field(kind: &str) -> Option<&'static str> {
    match kind {
        "Deployment" | "StatefulSet" | "ReplicaSet" => Some("replicas"),
        "Job" => Some("parallelism"),
        _ => None,
    }
}

pub fn replicas(object: &Value) -> i64 {
    replica_field(object.kind()).map_or(i64::from(object.kind() == "Pod"), |field| object["spec"][field].int())
}

/// The stand-in's scheduler reads only whether there are any: that makes a workload of zero replicas still one.
pub fn replica_requirements(object: &Value) -> Value {
    let mut requirements = Value::Null;
    if let Some(pod) = pod_spec(object).filter(|_| replica_field(object.kind()).is_some()) {
        requirements.put(&["nodeClaim", "nodeSelector"], pod["nodeSelector"].clone());
        requirements.put(&["nodeClaim", "tolerations"], pod["tolerations"].clone());
        requirements.put(&["resourceRequest"], pod["containers"][0]["resources"]["requests"].clone());
    }
    requirements
}

/// References to what a workload's Pods need, or `None` for a kind without Pods.
pub fn dependencies(object: &Value) -> Option<Vec<Value>> {
    let pod = pod_spec(object)?;
    let mut found = BTreeSet::new();
    for volume in pod["volumes"].items() {
        found.insert(("ConfigMap", volume["configMap"]["name"].text()));
        found.insert(("Secret", volume["secret"]["secretName"].text()));
        found.insert(("PersistentVolumeClaim", volume["persistentVolumeClaim"]["claimName"].text()));
        for source in volume["projected"]["sources"].items() {
            found.insert(("ConfigMap", source["configMap"]["name"].text()));
            found.insert(("Secret", source["secret"]["name"].text()));
        }
    }
    for container in pod["containers"].items().iter().chain(pod["initContainers"].items()) {
        for source in container["envFrom"].items() {
            found.insert(("ConfigMap", source["configMapRef"]["name"].text()));
            found.insert(("Secret", source["secretRef"]["name"].text()));
        }
        for variable in container["env"].items() {
            found.insert(("ConfigMap", variable["valueFrom"]["configMapKeyRef"]["name"].text()));
            found.insert(("Secret", variable["valueFrom"]["secretKeyRef"]["name"].text()));
        }
    }
    found.extend(pod["imagePullSecrets"].items().iter().map(|secret| ("Secret", secret["name"].text())));
    found.insert(("ServiceAccount", pod["serviceAccountName"].text()));
    found.retain(|&(kind, name)| !name.is_empty() && (kind, name) != ("ServiceAccount", "default"));

    let reference =
        |(kind, name)| json!({"apiVersion": "v1", "kind": kind, "namespace": object.namespace(), "name": name});
    Some(found.into_iter().map(reference).collect())
}

pub fn is_healthy(object: &Value) -> bool {
    let (spec, status) = (&object["spec"], &object["status"]);
    let count = |field: &str| status[field].int();
    let current = count("observedGeneration") == object.generation();
    let has_address = !status["loadBalancer"]["ingress"].items().is_empty();
    match object.kind() {
        "Deployment" | "StatefulSet" => {
            current && (spec["replicas"].int()..=count("availableReplicas")).contains(&count("updatedReplicas"))
        }
        "ReplicaSet" => current && count("availableReplicas") >= spec["replicas"].int(),
        "DaemonSet" => {
            let updated = count("updatedNumberScheduled");
            current && (count("desiredNumberScheduled")..=count("numberAvailable")).contains(&updated)
        }
        "Pod" => status["phase"] == "Succeeded" || (status["phase"] == "Running" && object.is("Ready")),
        "PersistentVolumeClaim" => status["phase"] == "Bound",
        "Service" => spec["type"] != "LoadBalancer" || has_address,
        "Ingress" => has_address,
        _ => true,
    }
}

/// The part of a member object's status that its Work shows.
pub fn reflected_status(object: &Value) -> Value {
    if !matches!(object.kind(), "Deployment" | "StatefulSet" | "ReplicaSet") {
        return object["status"].clone();
    }
    let mut status = json!({"generation": object.generation()});
    status.put(&["resourceTemplateGeneration"], object.annotation(names::TEMPLATE_GENERATION).parse::<i64>().ok());
    for field in REPLICA_COUNTS.into_iter().chain(["observedGeneration"]) {
        status.put(&[field], Some(object["status"][field].int()).filter(|&count| count != 0));
    }
    status
}

/// Drops what the control plane's API server filled in, and a member's would refuse.
pub fn prune(object: &mut Value) {
    if object.kind() == "Service" && object["spec"]["clusterIP"] != "None" {
        object.unset(&["spec", "clusterIP"]);
        object.unset(&["spec", "clusterIPs"]);
    }
    if object.kind() == "Job" && !object["spec"]["manualSelector"].flag() {
        object.unset(&["spec", "selector"]);
        for label in ["controller-uid", "batch.kubernetes.io/controller-uid"] {
            object.unset(&["spec", "template", "metadata", "labels", label]);
        }
    }
}

/// Copies what a member's API server filled in, and would not let an update drop, and a count that its autoscaler owns.
pub fn retain(desired: &mut Value, observed: &Value) {
    let paths: &[&[&str]] = match observed.kind() {
        "Deployment" if desired.label("resourcetemplate.karmada.io/retain-replicas") == "true" => {
            &[&["spec", "replicas"]]
        }
        "Service" => &[&["spec", "clusterIP"], &["spec", "clusterIPs"]],
        "Job" => &[&["spec", "selector"], &["spec", "template", "metadata", "labels"]],
        "PersistentVolumeClaim" => &[&["spec", "volumeName"]],
        _ => &[],
    };
    for path in paths {
        desired.put(path, path.iter().fold(observed, |parent, field| &parent[field]).clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_dependency_is_named_once_and_the_default_account_not_at_all() {
        let pod = json!({"kind": "Pod", "metadata": {"namespace": "shop"}, "spec": {
            "serviceAccountName": "default",
            "volumes": [{"configMap": {"name": "settings"}}, {"emptyDir": {}}],
            "containers": [{"envFrom": [{"configMapRef": {"name": "settings"}}]}],
        }});
        let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": "shop", "name": "settings"});
        assert_eq!(dependencies(&pod), Some(vec![settings]));
    }
}
