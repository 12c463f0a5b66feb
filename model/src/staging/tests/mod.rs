mod admission;
mod batches;
mod histories;
mod rules;
mod window;

use crate::tests::fixtures::*;

const CLUSTERS: [&str; 3] = ["m1", "m2", "m3"];

fn manifest(image: &str, replicas: i32) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "annotations": {}},
        "spec": {"replicas": replicas, "template": {"spec": {"containers": [{"image": image}]}}},
    })
}

/// What a member reports of a Deployment with two replicas, of which `updated` are at its revision.
fn reported(generation: i64, updated: i32, ready: i32) -> Value {
    let status = json!({"generation": generation, "observedGeneration": generation, "replicas": 2, "updatedReplicas": updated, "readyReplicas": ready, "availableReplicas": ready});
    json!([{"health": "Healthy", "status": status}])
}

fn with_mark(scene: Scene, cluster: &str, mut mark: Value) -> Scene {
    mark["v"] = 1.into();
    scene.annotated(&format!("work web {cluster}"), "staging", mark.to_string())
}

/// `web` runs `app:1` in three clusters, and nothing is left to do.
fn staged() -> Scene {
    let placement = json!({"clusterAffinity": {"clusterNames": CLUSTERS}});
    let scene = ordinary().placement(placement).placed(&CLUSTERS.map(|it| (it, 2))).setting("rollout", "Staged");
    CLUSTERS.iter().fold(scene.annotated("binding web", "rollout", r#"{"v":1}"#), |scene, name| {
        let spec = json!({"suspendDispatching": false, "workload": {"manifests": [manifest("app:1", 2)]}});
        with_mark(scene, name, json!({})).work(name, "spec", spec).work(name, "status.manifestStatuses", reported(1, 2, 2))
    })
}
