//! The objects that `propagateDeps` brings along with a built-in kind.

use std::collections::BTreeSet;

use serde_json::Value;

use super::shape::{items, pod_spec, text};

/// The core kinds that can be such dependencies.
pub const KINDS: [&str; 4] = ["ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim"];

/// Each as its kind and name, in the object's own namespace.
pub fn references(object: &Value) -> BTreeSet<(&'static str, &str)> {
    let [map, secret, account, claim] = KINDS;
    let mut found = Vec::new();
    if object["kind"] == "Ingress" && object["apiVersion"] == "networking.k8s.io/v1" {
        found.extend(items(&object["spec"]["tls"]).iter().map(|it| (secret, &it["secretName"])));
    }
    let pod = pod_spec(object).and_then(|pointer| object.pointer(pointer)).unwrap_or(&Value::Null);
    found.extend(
        pod.get("serviceAccountName")
            .or(pod.get("serviceAccount"))
            .filter(|it| *it != "default")
            .map(|it| (account, it)),
    );
    found.extend(items(&pod["imagePullSecrets"]).iter().map(|it| (secret, &it["name"])));
    for container in ["containers", "initContainers", "ephemeralContainers"].iter().flat_map(|it| items(&pod[it])) {
        for source in items(&container["envFrom"]) {
            found.extend([(map, &source["configMapRef"]["name"]), (secret, &source["secretRef"]["name"])]);
        }
        for source in items(&container["env"]).iter().map(|it| &it["valueFrom"]) {
            found.extend([(map, &source["configMapKeyRef"]["name"]), (secret, &source["secretKeyRef"]["name"])]);
        }
    }
    for volume in items(&pod["volumes"]) {
        found.extend([(map, &volume["configMap"]["name"]), (claim, &volume["persistentVolumeClaim"]["claimName"])]);
        for source in volume.as_object().into_iter().flat_map(|it| it.values()) {
            let names = [&source["secretName"], &source["secretRef"]["name"], &source["nodePublishSecretRef"]["name"]];
            found.extend(names.map(|name| (secret, name)));
        }
        for source in items(&volume["projected"]["sources"]) {
            found.extend([(map, &source["configMap"]["name"]), (secret, &source["secret"]["name"])]);
        }
    }
    found.into_iter().map(|(kind, name)| (kind, text(name))).filter(|(_, name)| !name.is_empty()).collect()
}
