//! The warnings for an edit of a placement, which is all that follows `then()`.

use crate::tests::fixtures::*;

fn warnings(scene: &Scene, partial: bool) -> Vec<String> {
    let (world, new, mut unguarded) = (scene.before().unwrap().world(), scene.view("policy place"), crate::moves::admission::edits::Unguarded::default());
    unguarded.add(&world, &new);
    unguarded.partial = partial;
    unguarded.warnings(&new)
}

fn edited(scene: Scene, placement: Value) -> Scene {
    scene.then().policy("spec.placement", placement)
}

fn to(scene: Scene, names: &[&str]) -> Scene {
    edited(scene, json!({"clusterAffinity": {"clusterNames": names}}))
}

#[test]
fn an_edit_that_moves_what_is_not_held_gets_a_warning() {
    let leaves: &[&str] = &["moorline.dev/make-before-break is false, so what this edit may take out of m1 goes before its new replicas are ready: Deployment team/web"];
    let off = || ordinary().unguarded();
    let on = || ordinary().setting("make-before-break", "true");
    let split = || divided().setting("rebalance", "Off").unguarded().placed(&[("m1", 3), ("m2", 3)]);
    let weight = |name, weight| json!({"targetCluster": {"clusterNames": [name]}, "weight": weight});
    let weights = |list: Value| json!({"replicaScheduling": {"weightPreference": {"staticWeightList": list}}});
    let volumes = |scene: Scene| scene.manifest("m1", json!({"replicas": 3, "volumeClaimTemplates": [{}]}));
    let unheld: &[&str] = &["this edit moves what make-before-break does not hold, because its volumes would start empty: Deployment team/web"];
    check(|scene| warnings(scene, false), &[
        ("another cluster", to(off(), &["m2"]), leaves),
        ("a mistyped one", to(off(), &["m22"]), leaves),
        ("one more", to(off(), &["m1", "m2"]), &[]),
        ("a toleration", edited(off(), json!({"clusterTolerations": [{"key": "a"}]})), &[]),
        ("it runs nowhere", to(off().placed(&[]), &["m2"]), &[]),
        ("it is no longer selected", to(off(), &["m2"]).policy("spec.resourceSelectors", json!([])), &[]),
        ("the workload is named before its Service", to(off().companion("Service", "door"), &["m2"]), &["*: Deployment team/web, Service team/door"]),
        ("a cluster loses its weight", edited(split(), weights(json!([weight("m2", 1)]))), leaves),
        ("or only some of it", edited(split(), weights(json!([weight("m1", 1), weight("m2", 5)]))), &[]),
        ("or so much that it is worth no replica", edited(split(), weights(json!([weight("m1", 1), weight("m2", 100)]))), leaves),
        ("a spread placement gains a cluster", to(off().placement(json!({"spreadConstraints": [{"maxGroups": 1}]})), &["m1", "m2"]), &[]),
        ("it is spread anew", edited(to(off(), &["m1", "m2"]).binding("spec.placement.clusterAffinity.clusterNames", json!(["m1", "m2"])).placed(&[("m1", 2), ("m2", 2)]), json!({"spreadConstraints": [{"maxGroups": 1}]})), &["* out of m1, m2 *"]),
        ("static weights ignore that", edited(split(), json!({"spreadConstraints": [{"maxGroups": 1}]})), &[]),
        ("an earlier group is edited", edited(in_backup(), json!({"clusterAffinities": [{"affinityName": "primary", "clusterNames": ["m3"]}, {"affinityName": "backup", "clusterNames": ["m2"]}]})), &[]),
        ("under the setting", to(on(), &["m2"]), &[]),
        ("which the same edit sets", to(ordinary(), &["m2"]).setting("make-before-break", "true"), &[]),
        ("it may not run twice", to(volumes(on()), &["m2"]), unheld),
        ("so that the setting would not help", to(volumes(off()), &["m2"]), unheld),
        ("and may lose some replicas", edited(volumes(split()).setting("make-before-break", "true"), weights(json!([weight("m1", 1), weight("m2", 5)]))), unheld),
        ("or stays where it is", to(volumes(on()), &["m1", "m2"]), &[]),
        ("by default", to(ordinary(), &["m2"]), &[]),
        ("which leaves out what never surges", to(ordinary().manifest("m1", json!({"strategy": {"type": "Recreate"}})), &["m2"]), &["this edit moves * because it never runs two Pods for one in its own updates; *: Deployment team/web"]),
        ("a mistyped name by default", to(ordinary(), &["m22"]), &["no cluster fits this placement, so keep-last-copy keeps these in m1: Deployment team/web"]),
        ("data", to(Scene::of("v1", "PersistentVolumeClaim", "team"), &["m2"]), &["data does not move, so these also stay in m1 until `moorline release`: PersistentVolumeClaim team/web"]),
    ]);
    check(|scene| warnings(scene, true), &[
        ("not all were checked", to(ordinary(), &["m1", "m2"]), &["not all workloads of * could be checked in time; `moorline plan` says *"]),
    ]);
}

#[test]
fn a_warning_goes_by_the_policy_as_it_will_be() {
    let preserving = |scene: Scene| scene.policy("spec.preserveResourcesOnDeletion", true);
    let volumes = |scene: Scene| scene.manifest("m1", json!({"replicas": 6, "volumeClaimTemplates": [{}]}));
    check(|scene| warnings(scene, false), &[
        ("it preserves from now on", preserving(to(ordinary(), &["m2"])), &["* because preserveResourcesOnDeletion would leave the old copy running: *"]),
        ("it gets workload affinity", to(ordinary(), &["m2"]).policy("spec.placement.workloadAffinity", json!({"affinity": {"groupByLabelKey": "a"}})), &["* its workload affinity could be broken: *"]),
        ("a whole copy gains a cluster", to(volumes(ordinary()), &["m1", "m2"]), &[]),
        ("data is not said to stay in Observe mode", to(Scene::of("v1", "PersistentVolumeClaim", "team").observing(), &["m2"]), &["this edit moves what make-before-break does not hold, *"]),
    ]);
}
