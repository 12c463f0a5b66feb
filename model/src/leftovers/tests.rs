//! Which Works and copies are leftovers, and what `cleanup` does with them.

use crate::leftovers::{self, command::clean_up};
use crate::tests::fixtures::*;

/// `web` has a Work in m1 and one in m2, and is scheduled to m1.
fn with_ids(binding: &str, works: &str) -> Scene {
    let labels = |id: &str| json!({names::binding_id(false): id});
    let manifests = json!([{"apiVersion": "apps/v1", "kind": "Deployment"}]);
    let scene = ordinary().running("m2", 2).binding("metadata.labels", labels(binding));
    ["m1", "m2"].iter().fold(scene, |it, name| it.work(name, "metadata.labels", labels(works)).work(name, "spec.workload.manifests", manifests.clone()))
}

fn outlived() -> Scene {
    with_ids("a", "a").without("work web m2").without("binding web")
}

#[test]
fn a_work_is_a_leftover_once_its_binding_is_gone() {
    check(|scene| leftovers::all(&scene.world()).map(|it| format!("{} in {}", it.workload, it.cluster)).collect(), &[
        ("Karmada is about to delete it", with_ids("a", "a"), &[]),
        ("no binding", outlived(), &["Deployment team/web in m1"]),
        ("it is being deleted", outlived().deleted("work web m1", -1), &[]),
        ("a later binding, which takes over only where it is placed", with_ids("b", "a"), &["Deployment team/web in m2"]),
        ("which is yet to be scheduled", with_ids("b", "a").scheduler_behind(), &[]),
    ]);
}

#[test]
fn a_copy_with_nothing_to_account_for_it_is_suspect() {
    fn suspect(scene: &Scene) -> Vec<String> {
        let found = leftovers::unmanaged(&scene.world(), "m2", &Kind::new("apps/v1", "Deployment"), &scene.raw_meta("template copy"));
        Vec::from_iter(found.map(|it| format!("{}: {}", it.work, it.report().reason)))
    }
    let marks = json!({names::WORK_NAMESPACE: "karmada-es-m2", names::WORK_NAME: "w"});
    let copy = |scene: Scene| scene.add("template copy", "team", "web", json!({"apiVersion": "a/v1", "kind": "Copy", "metadata": {"annotations": marks}}));
    check(suspect, &[
        ("it is placed elsewhere", copy(ordinary()), &["karmada-es-m2/w: Karmada once placed it in m2, *"]),
        ("it is placed there", copy(in_backup()), &[]),
        ("it is being deleted", copy(ordinary()).deleted("template copy", -1), &[]),
        ("it has its owner's marks", copy(ordinary()).set("template copy", "metadata.ownerReferences", json!([{}])), &[]),
        ("it names no Work", copy(ordinary()).set("template copy", "metadata.annotations", Null), &[]),
        ("a withdrawal is looking after it", copy(lost("Withdraw").emptied().loss(json!({"unconfirmed": {"m2": {}}}))), &[]),
    ]);
}

#[test]
fn cleanup_removes_a_work_but_no_data() {
    fn cleaned(scene: &Scene, action: Action) -> Vec<String> {
        let world = scene.world();
        let it = leftovers::all(&world).next().unwrap();
        clean_up(&world, &it, action).map_or_else(|why| vec![why.into()], |step| scene.lines(&step.into()))
    }
    let of = |api: &str, kind: &str| outlived().work("m1", "spec.workload.manifests", json!([{"apiVersion": api, "kind": kind}]));
    let mounting = json!([{"apiVersion": "v1", "kind": "Pod", "spec": {"volumes": [{"configMap": {"name": "web-deployment"}}, {"configMap": {"name": "web"}}]}}]);
    let mounted = || of("v1", "ConfigMap").workload("api").work("m1", "spec.workload.manifests", mounting.clone());
    let deleted: &[&str] = &["delete work web m1", "confirm web-deployment at None"];
    check(|scene| cleaned(scene, Action::Withdraw), &[
        ("a Deployment", outlived(), deleted),
        ("a workload there mounts it", mounted(), &["a workload in that cluster refers to it"]),
        ("and is going", mounted().deleted("work api m1", 0), deleted),
        ("beside a later binding", with_ids("b", "a"), &["delete work web m2", "confirm web-deployment at Some(*"]),
        ("whose template is marked keep", with_ids("b", "a").marked_keep(), &["its template is marked moorline.dev/keep"]),
        ("a claim", of("v1", "PersistentVolumeClaim"), &["it may hold data*"]),
        ("a custom resource", of("a/v1", "B"), &["it may hold data*"]),
        ("a preserved one", outlived().work("m1", "spec.preserveResourcesOnDeletion", true), &["its Work has preserve*"]),
    ]);
    check(|scene| cleaned(scene, Action::Detach), &[
        ("first the flag", outlived(), &["patch work web m1: preserveResourcesOnDeletion=true", deleted[1]]),
        ("then the Work", outlived().work("m1", "spec.preserveResourcesOnDeletion", true), deleted),
    ]);
}
