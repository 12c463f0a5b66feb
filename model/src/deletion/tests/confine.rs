//! A workload without a policy is confined to the clusters that it is in.

use crate::tests::fixtures::*;

#[test]
fn the_placement_is_narrowed_to_the_present_clusters() {
    let placed = |fields| lost("Keep").binding("spec.placement", fields);
    let wide = || placed(json!({"clusterAffinity": {"clusterNames": ["m1", "m2"]}}));
    let two = || wide().placed(&[("m1", 2), ("m2", 2)]);
    let to_m1: &[&str] = &["patch binding web: placement.clusterAffinity.clusterNames=[m1]", "Kept: *"];
    let m2_dropped: &[&str] = &["patch binding web: clusters=[m1:2] placement.clusterAffinity.clusterNames=[m1]", "Kept: *"];
    decides(&[
        ("other names go", wide(), to_m1),
        ("the order of names does not matter", wide().placed(&[("m2", 2), ("m1", 2)]), &["Kept: *"]),
        ("a label selector goes", placed(json!({"clusterAffinity": {"labelSelector": {}}})), &["patch binding web: -placement.clusterAffinity.labelSelector", "Kept: *"]),
        ("groups go", placed(json!({"clusterAffinities": [{"affinityName": "a"}]})), &["patch binding web: -placement.clusterAffinities", "Kept: *"]),
        ("spread constraints go", placed(json!({"spreadConstraints": [{}]})), &["patch binding web: -placement.spreadConstraints", "Kept: *"]),
        ("replica scheduling stays", wide().binding("spec.placement.replicaScheduling", json!({})), to_m1),
        ("a cluster that is being unjoined is dropped", two().deleted("cluster m2", -1), m2_dropped),
        ("so is one that is gone with its Work", two().without("cluster m2").without("work web m2"), m2_dropped),
        ("or whose Work is terminating", two().without("cluster m2").deleted("work web m2", -1), m2_dropped),
        ("an unknown cluster with a Work may have just joined", two().without("cluster m2"), &["Kept: *"]),
        ("in no cluster, it loses its placement", wide().placed(&[]), &["patch binding web: -applied-placement -placement"]),
        ("an evicted last copy keeps its cluster", wide().scheduled(&[]).evicting("m1"), &[to_m1[0], "Kept: * so it stays in m1"]),
        ("not in Observe mode", wide().observing(), &["Kept: *"]),
        ("not after a loss in Observe mode", wide().loss(json!({"observed": true})), &["Kept: *"]),
        ("not with a successor", wide().another_policy("next"), &["Waiting: * has yet to claim it"]),
    ]);
}

#[test]
fn so_is_that_of_an_orphan_from_before_moorline() {
    let orphan = || ordinary().placement(json!({"clusterAffinity": {"clusterNames": null}})).without("policy place").unclaimed().no_record("stamp");
    decides(&[
        ("it could spread", orphan(), &["patch binding web: placement.clusterAffinity.clusterNames=[m1]", "NoPolicy: *"]),
        ("in Observe mode", orphan().observing(), &["NoPolicy: *"]),
        ("a policy is about to claim it", orphan().another_policy("next"), &["Waiting: *"]),
        ("another controller places it", orphan().foreign(), &[]),
    ]);
}
