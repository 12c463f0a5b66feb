//! Reads parts of an object that may be absent, or of another type.

use serde_json::Value;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The JSON pointer of the Pod spec, in the built-in kinds that have one.
pub fn pod_spec(object: &Value) -> Option<&'static str> {
    match (text(&object["apiVersion"]), text(&object["kind"])) {
        ("v1", "Pod") => Some("/spec"),
        ("apps/v1", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet") | ("batch/v1", "Job") => {
            Some("/spec/template/spec")
        }
        ("batch/v1", "CronJob") => Some("/spec/jobTemplate/spec/template/spec"),
        _ => None,
    }
}

/// The JSON pointer of the field `name` under `parent`.
pub fn child(parent: &str, name: &str) -> String {
    format!("{parent}/{}", name.replace('~', "~0").replace('/', "~1"))
}

/// Every text in it, at any depth.
pub fn texts(value: &Value) -> Vec<&str> {
    let inner = value.as_object().into_iter().flat_map(|it| it.values()).chain(items(value));
    value.as_str().into_iter().chain(inner.flat_map(texts)).collect()
}

/// Those of its containers, without the init containers.
pub(crate) fn images(object: &Value) -> impl Iterator<Item = &str> {
    let pod =
        pod_spec(object).and_then(|pointer| object.pointer(pointer)).unwrap_or(&object["spec"]["template"]["spec"]);
    items(&pod["containers"]).iter().filter_map(|it| it["image"].as_str())
}
