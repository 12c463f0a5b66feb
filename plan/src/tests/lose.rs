//! `moorline plan --lose`.

use std::collections::BTreeSet;

use moorline_model::objects::Taint;

use super::fixtures::*;
use crate::lose::Loss;

fn both() -> Scene {
    ordinary().placement(json!({"clusterAffinity": {"clusterNames": ["m1", "m2"]}})).placed(&[("m1", 2), ("m2", 2)])
}

fn losing(scene: &Scene, taints: &[Taint]) -> Vec<String> {
    let (world, clusters) = (scene.world(), BTreeSet::from(["m1".to_owned()]));
    let plan = Loss { world: &world, clusters: &clusters, taints }.plan(world.bindings());
    let counts = |it: &crate::Change| it.replicas.map(|it| format!(" {}>{}", it.before, it.after)).unwrap_or_default();
    let changes = plan.changes.iter().map(|it| format!("{} {}{}: {}", it.action.verb(), it.clusters.join(","), counts(it), it.reason));
    changes.chain(plan.unjudged.iter().map(|it| format!("unjudged: {}", it.reason))).collect()
}

#[test]
fn losing_a_cluster_is_planned() {
    let primary = || in_backup().group("primary").placed(&[("m1", 2)]);
    let backup = || ordinary().placement(json!({"clusterAffinity": null, "clusterAffinities": [{"affinityName": "a", "clusterNames": ["m2"]}, {"affinityName": "b", "clusterNames": ["m1"]}]})).group("b");
    let volume = json!({"replicas": 2, "volumeClaimTemplates": [{}]});
    let nowhere: &[&str] = &["down m1 2>0: no ready replica would be left, and no other cluster fits its placement"];
    let fails_over: &[&str] = &["arrive m2 0>2: it fails over from m1, and nothing serves until it is ready there"];
    check(|scene| losing(scene, &[Taint { key: "a".into(), value: String::new(), effect: "NoExecute".into() }]), &[
        ("it runs elsewhere", in_backup(), &[]),
        ("it runs only there", ordinary(), nowhere),
        ("it is scaled to zero", ordinary().manifest("m1", json!({"replicas": 0})), &[]),
        ("it has a second copy", both(), &["keep m2 2>2: it keeps serving, with 2 of its 4 ready replicas left in all"]),
        ("which is not ready", both().ready("m2", 0), &["down m1 2>0: *no further cluster fits*"]),
        ("whose cluster is down", both().down("m2"), nowhere),
        ("it has a backup", primary(), fails_over),
        ("which is down", primary().down("m2"), nowhere),
        ("which is drained", primary().draining("m2"), nowhere),
        ("its volumes stay behind", primary().manifest("m1", volume), &["arrive m2 0>2: *; its volumes start empty"]),
        ("it tolerates the taint", primary().tolerating("m3", None), &["down m1 2>0: *tolerates*"]),
        ("for a while", primary().tolerating("m3", Some(60)), fails_over),
        ("it fails back", backup(), fails_over),
        ("unless that is off", backup().setting("failback", "Off"), nowhere),
        ("it has no policy", primary().without("policy place").lost("Keep"), &["down m1 2>0: *no policy*"]),
        ("its replicas are divided", divided().placed(&[("m1", 3), ("m2", 3)]), &["keep m2 3>3: *3 of its 6*", "rescale m2 3>6: it takes over from m1, and gets 6 replicas"]),
        ("a claim", Scene::of("v1", "PersistentVolumeClaim", "team").binding("spec.replicas", 0).ready("m1", Null), &["keep m1: its data is nowhere else*"]),
        ("a custom resource", Scene::of("a/v1", "B", "team").binding("spec.replicas", 0).ready("m1", Null), &["unjudged: *no replicas that Moorline can count; it has nowhere to go*"]),
    ]);
    check(|scene| losing(scene, &[]), &[("nothing is known to evict it", primary(), &[fails_over[0], "unjudged: it goes dark unless Karmada evicts it*"])]);
}
