//! Which clusters the scheduler would accept, as a workload that runs nowhere shows it.

use crate::tests::fixtures::*;

/// The clusters that can take it, or why none can.
fn answer(scene: &Scene) -> Vec<String> {
    let line = scene.decide("binding web").pop().unwrap();
    let line = line.trim_start_matches("event Rescheduling: ").trim_start_matches("NotMoving: no cluster fits: ");
    vec![line.trim_end_matches(" can take it now, so the scheduler looks again").into()]
}

fn nowhere() -> Scene {
    ordinary().placed(&[]).unschedulable()
}

const TAINTED: &[&str] = &["m1 has a taint that the policy does not tolerate"];
const NO_MATCH: &[&str] = &["the affinity matches no cluster"];

#[test]
fn each_filter_names_its_reason() {
    let spread = |field| nowhere().placement(json!({"spreadConstraints": [{"spreadByField": field}]}));
    let lacks: &[&str] = &["m1 lacks a field that the policy spreads by"];
    check(answer, &[
        ("nothing is wrong", nowhere(), &["m1"]),
        ("it is being unjoined", nowhere().deleted("cluster m1", -1), &["m1 is being unjoined"]),
        ("it is tainted", nowhere().tainted("m1"), TAINTED),
        ("it lacks the kind", nowhere().serving("m1", "apps/v1", "StatefulSet"), &["m1 does not list the workload's API"]),
        ("it lacks the version", nowhere().serving("m1", "apps/v2", "Deployment"), &["m1 does not list the workload's API"]),
        ("it is evicting the workload", nowhere().evicting("m1"), &["m1 is evicting it"]),
        ("another cluster is evicting it", nowhere().unguarded().evicting("m2"), &["m1"]),
        ("it is unknown", nowhere().without("cluster m1"), NO_MATCH),
        ("it has no region", spread("region"), lacks),
        ("it has no provider", spread("provider").set("cluster m1", "spec.region", "eu"), lacks),
        ("it has no zone", spread("zone"), lacks),
        ("it has a region", spread("region").set("cluster m1", "spec.region", "eu"), &["m1"]),
        ("it has a provider", spread("provider").set("cluster m1", "spec.provider", "metal"), &["m1"]),
        ("it has a zone", spread("zone").set("cluster m1", "spec.zones", json!(["a"])), &["m1"]),
        ("spreading by cluster needs no field", spread("cluster"), &["m1"]),
    ]);
}

#[test]
fn a_present_cluster_is_exempt_from_the_taint_and_api_filters() {
    let failed = || ordinary().setting("keep-last-copy", "true").unschedulable();
    decides(&[
        ("a taint", failed().tainted("m1"), &[]),
        ("a missing API", failed().serving("m1", "v1", "Secret"), &[]),
        ("but not an unjoin", failed().deleted("cluster m1", -1), &["patch binding web: -clusters", "Kept: no cluster fits (m1 is being unjoined), *"]),
    ]);
}

#[test]
fn tolerations_are_those_of_kubernetes() {
    let taint = |effect| nowhere().set("cluster m1", "spec.taints", json!([{"key": "k", "value": "v", "effect": effect}]));
    let with = |toleration| taint("NoSchedule").placement(json!({"clusterTolerations": [toleration]}));
    check(answer, &[
        ("NoExecute repels", taint("NoExecute"), TAINTED),
        ("PreferNoSchedule does not", taint("PreferNoSchedule"), &["m1"]),
        ("everything is tolerated", with(json!({"operator": "Exists"})), &["m1"]),
        ("the same key, value and effect", with(json!({"key": "k", "operator": "Equal", "value": "v", "effect": "NoSchedule"})), &["m1"]),
        ("Equal is the default", with(json!({"key": "k", "value": "v"})), &["m1"]),
        ("another value", with(json!({"key": "k", "value": "w"})), TAINTED),
        ("another key", with(json!({"key": "j", "operator": "Exists"})), TAINTED),
        ("another effect", with(json!({"operator": "Exists", "effect": "NoExecute"})), TAINTED),
        ("an unknown operator", with(json!({"operator": "Gt"})), TAINTED),
    ]);
}

#[test]
fn an_affinity_goes_by_names_labels_and_fields() {
    let marked = || nowhere().set("cluster m2", "", json!({"metadata": {"labels": {"tier": "gold"}}, "spec": {"region": "eu", "zones": ["a", "b c"]}}));
    let with = |fields| marked().placement(json!({"clusterAffinity": null})).placement(json!({"clusterAffinity": fields}));
    let field = |key, operator, values: &[&str]| with(json!({"fieldSelector": {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}}));
    let overflow = || with(json!({"clusterNames": ["m1"], "overflowAffinities": [{"clusterNames": ["m3"]}]}));
    check(answer, &[
        ("an empty one", with(json!({})), &["m1, m2, m3"]),
        ("exclude outranks a name", with(json!({"clusterNames": ["m1", "m2"], "exclude": ["m1"]})), &["m2"]),
        ("a label", with(json!({"labelSelector": {"matchLabels": {"tier": "gold"}}})), &["m2"]),
        ("a region", field("region", "In", &["eu"]), &["m2"]),
        ("not a region", field("region", "NotIn", &["eu"]), &["m1, m3"]),
        ("a term that Karmada cannot parse", field("region", "NotIn", &["b c"]), NO_MATCH),
        ("a term on zones is not parsed", field("zone", "In", &["b c"]), &["m2"]),
        ("an unknown field", field("rack", "In", &["eu"]), NO_MATCH),
        ("the overflow is not needed", overflow(), &["m1"]),
        ("the overflow is needed", overflow().tainted("m1"), &["m3"]),
    ]);
}

#[test]
fn static_weights_give_the_range_of_all_releases() {
    let divide = |replicas: i32, weights: &[i64]| {
        let parties: Vec<_> = weights.iter().map(|weight| crate::scheduling::division::Party { weight: *weight, has: 0 }).collect();
        crate::scheduling::division::divide(replicas, &parties)
    };
    assert_eq!(divide(9, &[1, 2]), [3..=3, 6..=6]);
    assert_eq!(divide(9, &[1, 3]), [2..=2, 7..=7]);
    assert_eq!(divide(5, &[1, 2]), [1..=2, 3..=4], "the two methods differ");
    assert_eq!(divide(1, &[1, 1]), [0..=1, 0..=1], "a tie");
    assert_eq!(divide(i32::MAX, &[i64::MAX, 1]), [i32::MAX..=i32::MAX, 0..=0]);
}
