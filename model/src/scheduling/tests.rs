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

fn split() -> Scene {
    divided().placed(&[("m1", 3), ("m2", 3)])
}

fn weights(weights: &[(&str, i64)]) -> Value {
    let list = Vec::from_iter(weights.iter().map(|(name, weight)| json!({"targetCluster": {"clusterNames": [name]}, "weight": weight})));
    json!({"replicaScheduling": {"weightPreference": {"staticWeightList": list}}})
}

fn groups(first: &[&str], second: &[&str]) -> Value {
    json!({"clusterAffinity": null, "clusterAffinities": [{"affinityName": "a", "clusterNames": first}, {"affinityName": "b", "clusterNames": second}]})
}

const DYNAMIC: fn() -> Value = || json!({"replicaScheduling": {"replicaDivisionPreference": "Aggregated"}});

/// Where the scheduler would take the binding as it was, under the placement and the size that it has now.
fn destination(scene: &Scene) -> Vec<String> {
    use crate::scheduling::scheduler::{Size, schedule};
    let (before, after) = (scene.before().unwrap(), scene.in_focus());
    let size = if after.replicas == 0 && before.in_focus().replicas > 0 { Size::Replicas(0) } else { Size::of(&after) };
    let to = schedule(&scene.world(), &before.in_focus(), after.placement.as_ref().unwrap(), size);
    let clusters = to.clusters.iter().map(|(name, it)| format!("{name}{}{}", it.replicas.as_ref().filter(|it| *it.end() < i32::MAX).map(|it| format!(":{it:?}")).unwrap_or_default(), if it.is_sure { "" } else { "?" }));
    [format!("group {}: {}", to.group, clusters.collect::<Vec<_>>().join(" "))].into_iter().chain(to.doubt).chain(to.refused.map(String::from)).collect()
}

#[test]
fn the_scheduler_is_predicted_as_far_as_its_rules_go() {
    let second = |scene: Scene| scene.placement(groups(&["m3"], &["m1", "m2"])).group("b").then();
    let falls = |scene: Scene| scene.then().placement(groups(&["m9"], &["m1", "m2"]));
    let zone = |key: &str, operator: &str, values: &[&str]| {
        let term = json!({"fieldSelector": {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}});
        ordinary().set("cluster m1", "spec", json!({"zones": ["a", "b"], "region": "eu"})).then().placement(json!({"clusterAffinity": term}))
    };
    let spread = |fields: Value| json!({"spreadConstraints": [fields]});
    let all = || ordinary().then().placement(json!({"clusterAffinity": null}));
    let regions = |scene: Scene| ["m1", "m2", "m3"].iter().fold(scene, |it, name| it.set(&format!("cluster {name}"), "spec.region", "eu"));
    check(destination, &[
        ("nothing changes", second(split().placed(&[("m1", 6)])), &["group 1: m1:6..=6"]),
        ("an earlier group is edited", second(split().placed(&[("m1", 6)])).placement(groups(&["m9"], &["m1", "m2"])), &["group 1: m1:6..=6"]),
        ("its own is", second(split()).placement(groups(&["m3"], &["m2"])), &["group 1: m2:6..=6"]),
        ("whole copies follow the clusters", second(ordinary()), &["group 1: m1 m2"]),
        ("and are whole without replicas", falls(split().binding("spec.replicas", 0)), &["group 1: m1 m2"]),
        ("none fits", second(ordinary()).placement(groups(&["m3"], &["m9"])), &["group 1: "]),
        ("it is scaled to zero", falls(split()).binding("spec.replicas", 0), &["group 1: m1:0..=0? m2:0..=0?", "with no replicas, *"]),
        ("by weights", falls(split()).placement(weights(&[("m1", 2), ("m2", 1)])), &["group 1: m1:4..=4 m2:2..=2"]),
        ("too small for a replica", split().then().placement(weights(&[("m1", 100), ("m2", 1)])), &["group 0: m1:6..=6"]),
        ("none has a weight", split().then().placement(weights(&[("m3", 1)])), &["group 0: m1:3..=3 m2:3..=3"]),
        ("a tie", split().then().binding("spec.replicas", 1), &["group 0: m1:0..=1? m2:0..=1?", "1 replicas do not divide evenly, *"]),
        ("by capacity, what is there stays", falls(split()).placement(DYNAMIC()), &["group 1: m1:3..=3 m2:3..=3"]),
        ("unless it is spread", falls(split()).placement(DYNAMIC()).placement(spread(json!({"maxGroups": 2}))), &["group 1: m1? m2?", "its 6 replicas are divided by free capacity, *"]),
        ("one of its zones", zone("zone", "In", &["a"]), &["group 0: m1?", "whether `zone In` takes m1 depends on Karmada's release, *"]),
        ("all of them", zone("zone", "In", &["a", "b"]), &["group 0: m1"]),
        ("none of them", zone("zone", "NotIn", &["c"]), &["group 0: m1"]),
        ("its region", zone("region", "In", &["eu"]), &["group 0: m1"]),
        ("workload affinity", ordinary().then().placement(json!({"workloadAffinity": {"affinity": {"groupByLabelKey": "a"}}})), &["group 0: m1?", "its clusters depend on where other workloads are, *"]),
        ("an overflow tier", ordinary().then().placement(json!({"clusterAffinity": {"overflowAffinities": [{"clusterNames": ["m2"]}]}})), &["group 0: m1? m2?", "its overflow tiers *"]),
        ("fewer clusters than fit", all().placement(spread(json!({"maxGroups": 2}))), &["group 0: m1? m2? m3?", "the scheduler chooses *"]),
        ("as many", all().placement(spread(json!({"maxGroups": 3}))), &["group 0: m1 m2 m3"]),
        ("no most", all().placement(spread(json!({"minGroups": 2}))), &["group 0: m1? m2? m3?", "the scheduler chooses *"]),
        ("static weights ignore it", split().then().placement(spread(json!({"maxGroups": 1}))), &["group 0: m1:3..=3 m2:3..=3"]),
        ("too few regions", regions(second(ordinary())).placement(spread(json!({"spreadByField": "region", "minGroups": 2}))), &["group 1: m1", "too few clusters fit *"]),
    ]);
}

#[test]
fn a_cluster_without_a_copy_has_its_reason() {
    let why = |scene: &Scene| {
        let binding = scene.in_focus();
        vec![crate::scheduling::eligibility::why_out(&scene.world(), &binding, binding.placement.as_ref().unwrap(), 0, &scene.view("cluster m2"))]
    };
    let (both, spread) = (|| ordinary().placement(json!({"clusterAffinity": null})), || json!({"spreadConstraints": [{"maxGroups": 1}]}));
    let gets_none: &[&str] = &["is eligible, and gets none of the replicas as they are divided"];
    check(why, &[
        ("an overflow tier", ordinary().placement(json!({"clusterAffinity": {"overflowAffinities": [{"clusterNames": ["m2"]}]}})), &["is in an overflow tier, which is not needed"]),
        ("a later group", in_backup(), &["is in the group backup, and the scheduler uses primary"]),
        ("no weight", divided().placement(weights(&[("m1", 1)])), &["has no weight"]),
        ("nor has any other", divided().placement(weights(&[("m3", 1)])), gets_none),
        ("and nothing to weigh", divided().placement(weights(&[("m1", 1)])).binding("spec.replicas", 0), gets_none),
        ("a small weight", divided().placement(weights(&[("m1", 99), ("m2", 1)])), gets_none),
        ("spreadConstraints", both().placement(spread()), &["is eligible, and spreadConstraints let the scheduler choose others"]),
        ("which static weights ignore", divided().placement(spread()), gets_none),
        ("no reason", both(), &["is eligible, and the scheduler has not looked since it became so"]),
    ]);
}

#[test]
fn a_placement_is_compared_without_the_tolerations_that_karmada_adds() {
    let is_dropped = |key: &str, effect: &str, seconds: Option<i64>| {
        let scene = ordinary().placement(json!({"clusterTolerations": [{"key": key, "effect": effect, "tolerationSeconds": seconds}]}));
        scene.in_focus().placement.unwrap().canonical() == ordinary().in_focus().placement.unwrap().canonical()
    };
    let key = "cluster.karmada.io/not-ready";
    assert!(is_dropped(key, "NoExecute", Some(300)));
    assert_eq!([is_dropped("own", "NoExecute", Some(300)), is_dropped(key, "NoSchedule", Some(300)), is_dropped(key, "NoExecute", None)], [false; 3]);
}
