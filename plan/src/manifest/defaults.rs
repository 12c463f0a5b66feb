//! How the API server stores a built-in kind differently from how a file states it.
//!
//! Fields are known by name alone. That is enough to tell an unchanged file from a changed one, and needs no schema.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use moorline_model::manifest::{pod_spec, text};

/// For each field, the values that it gets when it is left out.
static DEFAULTS: LazyLock<Value> = LazyLock::new(|| {
    let mut workloads = json!({
        "replicas": [1], "revisionHistoryLimit": [10], "progressDeadlineSeconds": [600], "podManagementPolicy": ["OrderedReady"],
        "persistentVolumeClaimRetentionPolicy": [{"whenDeleted": "Retain", "whenScaled": "Retain"}],
        "whenDeleted": ["Retain"], "whenScaled": ["Retain"], "backoffLimit": [6], "completionMode": ["NonIndexed"],
        "completions": [1], "parallelism": [1], "suspend": [false], "manualSelector": [false], "minReplicas": [1],
        "podReplacementPolicy": ["TerminatingOrFailed"], "concurrencyPolicy": ["Allow"],
        "failedJobsHistoryLimit": [1], "successfulJobsHistoryLimit": [3],
    });
    let pods = json!({
        "dnsPolicy": ["ClusterFirst"], "schedulerName": ["default-scheduler"],
        "terminationGracePeriodSeconds": [30], "terminationMessagePath": ["/dev/termination-log"],
        "terminationMessagePolicy": ["File"], "defaultMode": [420], "periodSeconds": [10],
        "successThreshold": [1], "failureThreshold": [3], "scheme": ["HTTP"], "divisor": ["0"],
        "expirationSeconds": [3600], "enableServiceLinks": [true],
    });
    let others = json!({
        "type": ["RollingUpdate", "ClusterIP", "Opaque"], "protocol": ["TCP"], "sessionAffinity": ["None"],
        "internalTrafficPolicy": ["Cluster"], "externalTrafficPolicy": ["Cluster"], "allocateLoadBalancerNodePorts": [true],
        "volumeMode": ["Filesystem"], "apiVersion": ["v1"], "kind": ["PersistentVolumeClaim"], "status": [{"phase": "Pending"}],
        "apiGroup": ["rbac.authorization.k8s.io"], "finalizers": [["kubernetes"]], "spec": [{"finalizers": ["kubernetes"]}],
    });
    [pods, others].iter().for_each(|more| json_patch::merge(&mut workloads, more));
    workloads
});

pub(crate) fn is_default(kind: &str, parent: &str, field: &str, value: &Value) -> bool {
    let rolling = match kind {
        "Deployment" => json!({"maxSurge": "25%", "maxUnavailable": "25%"}),
        "DaemonSet" => json!({"maxSurge": 0, "maxUnavailable": 1}),
        _ => json!({"partition": 0}),
    };
    // These names have another default, or none, in other places.
    match (parent, field) {
        ("spec", "strategy" | "updateStrategy") => *value == json!({"type": "RollingUpdate", "rollingUpdate": rolling}),
        (_, "rollingUpdate") => *value == rolling,
        ("rollingUpdate", _) => *value == rolling[field],
        ("spec", "restartPolicy") => value == "Always",
        ("httpGet", "path") => value == "/",
        (_, "timeoutSeconds") => *value == if kind.ends_with("WebhookConfiguration") { 10 } else { 1 },
        _ => DEFAULTS[field].as_array().is_some_and(|values| values.contains(value)),
    }
}

/// Whether `{}` in this field means something other than no field at all.
pub(crate) fn counts_when_empty(field: &str) -> bool {
    ["emptyDir", "selector"].contains(&field) || (field.ends_with("Selector") && field != "objectSelector")
}

/// Whether the API server works the field out from others when it is left out.
pub(crate) fn is_derived(field: &str) -> bool {
    const OF_SERVICES: [&str; 7] =
        ["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "targetPort", "nodePort", "healthCheckNodePort"];
    OF_SERVICES.contains(&field) || ["imagePullPolicy", "serviceAccount", "policyTypes"].contains(&field)
}

/// Whether the keys of this map are the user's own words.
pub(crate) fn is_free_map(field: &str) -> bool {
    ["labels", "annotations", "data", "binaryData", "matchLabels", "nodeSelector"].contains(&field)
}

/// Whether the API server stores this value as no value at all.
pub(crate) fn is_dropped(field: &str, value: &Value) -> bool {
    const PLAIN: [&str; 15] = [
        "preserveUnknownFields",
        "globalDefault",
        "hostNetwork",
        "hostPID",
        "hostIPC",
        "readOnly",
        "stdin",
        "stdinOnce",
        "tty",
        "paused",
        "publishNotReadyAddresses",
        "minReadySeconds",
        "initialDelaySeconds",
        "hostPort",
        "nodePort",
    ];
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty() && (is_free_map(field) || is_quantities(field)),
        Value::String(text) => text.is_empty() && field != "storageClassName",
        Value::Bool(_) | Value::Number(_) => PLAIN.contains(&field) && (*value == false || *value == 0),
    }
}

fn is_quantities(field: &str) -> bool {
    ["limits", "requests", "hard", "capacity", "overhead", "max", "min", "default", "defaultRequest"].contains(&field)
}

/// Whether two scalars are one value to the API server, as `0.5` and `500m` are.
pub(crate) fn is_same(parent: &str, field: &str, stored: &Value, stated: &Value) -> bool {
    match stored {
        // kubectl reads YAML 1.1.
        Value::Bool(true) if stated.is_string() => ["yes", "on", "y"].contains(&&*text(stated).to_lowercase()),
        Value::Bool(false) if stated.is_string() => ["no", "off", "n"].contains(&&*text(stated).to_lowercase()),
        Value::Number(number) => number.as_f64() == stated.as_f64(),
        _ if is_quantities(parent) || ["sizeLimit", "divisor", "averageValue"].contains(&field) => {
            let close = |(a, b): (f64, f64)| (a - b).abs() <= a.abs() * 1e-14;
            stored == stated || quantity(stored).zip(quantity(stated)).is_some_and(close)
        }
        Value::Null | Value::Bool(_) | Value::String(_) | Value::Array(_) | Value::Object(_) => stored == stated,
    }
}

fn quantity(value: &Value) -> Option<f64> {
    let Value::String(text) = value else { return value.as_f64() };
    let number = text.trim_end_matches(char::is_alphabetic);
    let factor = match &text[number.len()..] {
        "" => 1.0,
        small @ ("m" | "u" | "n") => 1000_f64.powi(-1 - i32::try_from("mun".find(small)?).ok()?),
        large => match large.strip_suffix('i') {
            Some(letter) => 1024_f64.powi(1 + i32::try_from("KMGTPE".find(letter)?).ok()?),
            None => 1000_f64.powi(1 + i32::try_from("kMGTPE".find(large)?).ok()?),
        },
    };
    Some(number.parse::<f64>().ok()? * factor)
}

/// Moves a Secret's `stringData` into its `data`.
pub(crate) fn encode_secret(object: &mut Value) {
    if object["kind"] != "Secret" || !(object["data"].is_object() || object["data"].is_null()) {
        return;
    }
    if let Some(Value::Object(plain)) = object.as_object_mut().and_then(|it| it.remove("stringData")) {
        plain.into_iter().for_each(|(key, value)| object["data"][key] = BASE64_STANDARD.encode(text(&value)).into());
    }
}

/// Sets the defaults that overrides commonly rest on, and those that depend on other fields.
pub(crate) fn fill(object: &mut Value) {
    fn each(list: Option<&mut Value>) -> impl Iterator<Item = &mut serde_json::Map<String, Value>> {
        list.and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
    }
    if object["kind"] == "Service" {
        for port in each(object.pointer_mut("/spec/ports")) {
            let number = port.get("port").cloned().unwrap_or_default();
            port.entry("targetPort").or_insert(number);
        }
    }
    let Some(pod) = pod_spec(object) else { return };
    for container in each(object.pointer_mut(&format!("{pod}/containers"))) {
        let image = container.get("image").map_or("", text).rsplit('/').next().unwrap_or_default();
        let floats = image.ends_with(":latest") || !image.contains(':');
        container.entry("imagePullPolicy").or_insert(json!(if floats { "Always" } else { "IfNotPresent" }));
        container.entry("resources").or_insert(json!({}));
    }
    if ["Deployment", "StatefulSet", "ReplicaSet"].contains(&text(&object["kind"]))
        && let Some(spec) = object["spec"].as_object_mut()
    {
        spec.entry("replicas").or_insert(json!(1));
    }
}
