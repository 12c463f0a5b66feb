//! What counts as down, and what the loss of a cluster would do.

use crate::outage;
use crate::tests::fixtures::*;

fn ready(replicas: i32) -> Value {
    json!([{"health": "Unhealthy", "status": {"readyReplicas": replicas}}])
}

/// The world sees its last replica in m1 fail.
fn crashed(scene: Scene) -> Scene {
    scene.changed(-5, "work web m1", "status.manifestStatuses", ready(0))
}

fn down_since(scene: Scene, cluster: &str, seconds: i64) -> Scene {
    scene.set(&format!("cluster {cluster}"), "status.conditions", json!([{"type": "Ready", "status": "False", "lastTransitionTime": at(seconds)}]))
}

fn both() -> Scene {
    ordinary().placement(json!({"clusterAffinity": {"clusterNames": ["m1", "m2"]}})).placed(&[("m1", 2), ("m2", 2)])
}

#[test]
fn a_workload_is_down_only_if_it_had_ready_replicas() {
    let (unready, recorded) = (|| ordinary().ready("m1", 0), || ordinary().course(json!({"down": at(-9)})));
    check(|scene| scene.lines(&outage::down(&scene.world(), &scene.in_focus()).into()), &[
        ("it serves", ordinary(), &[]),
        ("it never did", unready(), &[]),
        ("its cluster is down", down_since(ordinary(), "m1", -30), &["Down: no replica is ready anywhere: it ran in m1, which is down (since -30s)"]),
        ("with no policy too", down_since(lost("Keep"), "m1", -30), &["Down: *"]),
        ("it never served there", down_since(unready(), "m1", -30), &[]),
        ("another copy serves", down_since(both(), "m1", -30), &[]),
        ("both clusters are down", down_since(down_since(both(), "m1", -30), "m2", -20), &["Down: *in m1, m2, which are down (since -20s)"]),
        ("the other copy is not ready", down_since(both().ready("m2", 0), "m1", -30), &["Down: *"]),
        ("its failover is not ready yet", down_since(both().ready("m2", 0).scheduled(&[("m2", 2)]).deleted("work web m1", -1), "m1", -30), &["Down: *"]),
        ("its replicas crash", crashed(ordinary()), &["Down: *its copy in m1 has 0 ready"]),
        ("its member's autoscaler takes it to zero", ordinary().work("m1", "spec.workload.manifests", json!([{"metadata": {"labels": {names::RETAIN_REPLICAS: "true"}}, "spec": {"replicas": 2}}])).changed(-5, "work web m1", "status.manifestStatuses", json!([{"status": {"observedGeneration": 2}}])), &[]),
        ("those of one copy do", crashed(both()), &[]),
        ("an earlier controller saw that", recorded().ready("m1", 0), &["Down: * (since -9s)"]),
        ("they are back", recorded(), &[]),
        ("it is scaled to zero", crashed(ordinary().manifest("m1", json!({"replicas": 0}))), &[]),
        ("in a cluster that is down", down_since(ordinary().manifest("m1", json!({"replicas": 0})), "m1", -30), &[]),
        ("it is withdrawn from one", down_since(lost("Withdraw").emptied(), "m1", -30), &[]),
        ("it has lost its only cluster", recorded().placed(&[]), &["Down: *it has no cluster*"]),
        ("its template is deleted", crashed(ordinary().without("template web")), &[]),
        ("it runs nothing", down_since(Scene::of("v1", "Service", "team").binding("spec.replicas", 0).ready("m1", Null), "m1", -30), &[]),
    ]);
}

#[test]
fn the_loss_of_the_last_replica_is_recorded_until_one_is_back() {
    decides(&[
        ("it crashes", crashed(ordinary()), &["patch binding web: +course(down=now)"]),
        ("that is recorded", ordinary().ready("m1", 0).course(json!({"down": at(-9)})), &[]),
        ("it recovers", ordinary().course(json!({"down": at(-9)})), &["patch binding web: -course"]),
        ("the Works of a cluster that is down say enough", ordinary().down("m1"), &[]),
    ]);
}

#[test]
fn an_outage_counts_the_workloads_that_it_takes_down() {
    check(|scene| outage::outages(&scene.world(), |_| true).iter().map(ToString::to_string).collect(), &[
        ("none", ordinary(), &[]),
        ("an idle cluster", down_since(ordinary(), "m3", -1), &["m3 has been down since 2027-*. No workload is known *"]),
        ("two workloads", down_since(ordinary().workload("db"), "m1", -1), &["m1 *. 2 workloads have no copy left that serves."]),
    ]);
}

