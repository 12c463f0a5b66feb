//! What a Work's manifest and Moorline's own render of it have in common, and a digest of that.

use serde_json::{Map, Value};

use crate::names::LAST_APPLIED;
use crate::text::digest;

/// The copy without the fields that Karmada adds or prunes as it renders.
pub fn without_karmadas(mut copy: Value) -> Value {
    let is_mark = |key: &str| {
        let prefixes = ["deployment.kubernetes.io/", "volume.kubernetes.io/", "kubernetes.io/service-account"];
        key == LAST_APPLIED || key.contains("karmada.io/") || prefixes.iter().any(|it| key.starts_with(it))
    };
    let pruned: &[(&str, &[&str])] = match (copy["apiVersion"].as_str(), copy["kind"].as_str()) {
        (Some("batch/v1"), Some("Job")) => {
            &[("/spec", &["selector", "ttlSecondsAfterFinished"]), ("/spec/template/metadata", &["labels"])]
        }
        (Some("v1"), Some("Service")) => &[("/spec", &["clusterIP", "clusterIPs"])],
        (Some("v1"), Some("ServiceAccount")) => &[("", &["secrets"])],
        (Some("v1"), Some("Secret")) if copy["type"] == "kubernetes.io/service-account-token" => &[("", &["data"])],
        _ => &[],
    };
    let mut retain = |pointer: &str, stays: &dyn Fn(&str) -> bool| {
        let map = copy.pointer_mut(pointer).and_then(Value::as_object_mut);
        map.into_iter().for_each(|map: &mut Map<String, Value>| map.retain(|key, _| stays(key)));
    };
    retain("", &|key| key != "status");
    retain("/metadata", &|key| ["labels", "annotations"].contains(&key));
    retain("/metadata/labels", &|key| !is_mark(key));
    retain("/metadata/annotations", &|key| !is_mark(key));
    pruned.iter().for_each(|(pointer, fields)| retain(pointer, &|key| !fields.contains(&key)));
    copy
}

/// Equal for two copies that differ only in such fields and in `spec.replicas`. It is published, so it must not change
/// between releases.
pub fn fingerprint(copy: Value) -> u32 {
    let mut copy = without_karmadas(copy);
    copy.pointer_mut("/spec/replicas").map(Value::take);
    sum(0, &copy)
}

/// Equal for two ConfigMaps whose values have the same words. A `fieldOverrider` writes text in a layout of Karmada's own.
pub fn words(config_map: &Value) -> u32 {
    let values = config_map["data"].as_object().into_iter().flatten().filter_map(|(_, it)| it.as_str());
    let words = values.flat_map(|it| it.split(|letter: char| !letter.is_alphanumeric()));
    words.filter(|it| !it.is_empty()).map(digest).fold(0, u32::wrapping_add)
}

/// Adds up a digest of each value with its path, so the order of fields does not count, and neither does an empty map.
fn sum(path: u32, value: &Value) -> u32 {
    let then = |part: u32| (path.rotate_left(13) ^ part).wrapping_mul(0x9e37_79b1);
    match value {
        Value::Null => 0,
        Value::Object(map) => map.iter().map(|(key, it)| sum(then(digest(key)), it)).fold(0, u32::wrapping_add),
        Value::Array(items) => items.iter().zip(1..).map(|(it, at)| sum(then(at), it)).fold(0, u32::wrapping_add),
        Value::String(text) => then(digest(text)).rotate_left(7),
        Value::Bool(_) | Value::Number(_) => then(digest(&value.to_string())).rotate_left(11),
    }
}
