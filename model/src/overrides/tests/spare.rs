//! An override that is applied again while it is being deleted is made anew, with no member reverting.

use crate::tests::fixtures::*;
use admission::policies;

const SPARE: &str = "override spare";

fn held() -> Scene {
    ordinary().reapplied().annotated("override tweak", "ordering", "Hold").set("override tweak", "metadata.managedFields", json!([{"manager": "flux"}]))
}

/// With the spare that Moorline makes.
fn spared(scene: Scene) -> Scene {
    let step = decide(&scene.world(), &scene.task("override tweak"), now()).step.unwrap();
    let Change::Create(spare) = step.change else { panic!("{step:?}") };
    scene.add(SPARE, "", "", spare)
}

fn made_anew(scene: Scene) -> Scene {
    scene.set("override tweak", "metadata", json!({"uid": "new", "deletionTimestamp": null, "managedFields": null}))
}

#[test]
fn it_gets_a_spare_and_a_pause_before_it_goes() {
    let (unpaused, also_wake) = ("Held: Deployment team/web is not paused yet *", "also_wake binding web");
    let paused = || spared(held()).paused_for_override().work("m1", "spec.suspendDispatching", true);
    let of_namespaces = Scene::of("v1", "Namespace", "").without("binding web").reapplied().set("override tweak", "spec.resourceSelectors", Null);
    check(|scene| scene.decide("override tweak"), &[
        ("the spare selects nothing", held(), &["create OverridePolicy team/moorline-spare-override-tweak: * spec:{overrideRules:[{overriders:{tag:tweak}}] resourceSelectors:[{apiVersion:moorline.dev/v1 kind:Nothing}]}}", unpaused, also_wake]),
        ("but for Namespaces", of_namespaces, &["create ClusterOverridePolicy * resourceSelectors:[{apiVersion:v1 kind:Namespace}]}}"]),
        ("it waits for a pause, and not for its policy", spared(held()), &[unpaused, also_wake]),
        ("even with settle off", spared(held().annotated("override tweak", "settle", "0s")), &[unpaused, also_wake]),
        ("and then goes", paused(), &["patch override tweak: finalizers=[]", "confirm reach *", "event Released: *"]),
        ("unless its rules have changed again", paused().set("override tweak", "spec.overrideRules", json!([{}])), &["delete override spare"]),
        ("or its labels", paused().set("override tweak", "metadata.labels.a", "b"), &["delete override spare"]),
        ("a workload that cannot be paused keeps it", spared(held()).damaged("loss"), &["Held: * it cannot be paused, *"]),
    ]);
}

#[test]
fn the_spare_brings_it_back() {
    let anew = "create OverridePolicy team/tweak: {*metadata:{annotations:{moorline.dev/ordering:Hold moorline.dev/reapplied:true} finalizers:[moorline.dev/hold] *name:tweak namespace:team*} spec:{overrideRules:[{overriders:{tag:tweak}}] resourceSelectors:[{apiVersion:apps/v1 kind:Deployment labelSelector:*";
    check(|scene| scene.decide(SPARE), &[
        ("not while it is there", spared(held()), &[]),
        ("once it has gone", spared(held()).without("override tweak"), &[anew, "event Restored: *"]),
        ("not into a namespace that is going", spared(held()).without("override tweak").namespace_deleted(), &["delete override spare"]),
        ("its fields go back to their managers", made_anew(spared(held())), &["patch override tweak: -annotations.moorline.dev/reapplied managedFields=[{manager:flux}]"]),
        ("and then the spare goes", made_anew(spared(held())).annotated("override tweak", "reapplied", Null), &["delete override spare"]),
    ]);
    let between = || spared(held()).without("override tweak");
    decides(&[("a pause lasts until then", between().paused("DeletedOverride"), &["Paused: *, and OverridePolicy team/tweak is being made anew *"])]);
    let uninstalling = |scene: &Scene| commands::uninstall::steps(&scene.world()).iter().flat_map(|step| scene.step_lines(step)).collect();
    check(uninstalling, &[
        ("an uninstall makes the spare first", held(), &["create *spare*"]),
        ("then lets it go", spared(held()), &["patch override tweak: finalizers=[]"]),
        ("and brings it back before any pause ends", between().paused("DeletedOverride"), &[anew, "event *"]),
    ]);
}

fn admitted(scene: &Scene) -> Vec<String> {
    let (rules, old) = (scene.world().rules, scene.before().unwrap().raw_meta("override tweak"));
    let mut new = scene.has("override tweak").then(|| scene.raw_meta("override tweak"));
    let marked = new.as_mut().filter(|new| policies::is_applied_again(&rules, &old, new)).map(|new| new.annotations.insert(names::REAPPLIED.into(), "true".into()));
    let verdict = policies::while_override_terminates(&rules, &old, new.as_ref());
    marked.map(|_| "marked".into()).into_iter().chain([verdict.map_or("checked".into(), |it| it.refusal.unwrap_or("allowed".into()))]).collect()
}

#[test]
fn admission_takes_any_update_for_an_apply() {
    let finalizers = |scene: Scene, all: &[&str]| scene.set("override tweak", "metadata.finalizers", json!(all));
    check(admitted, &[
        ("a live override", ordinary().overriding("tweak").then(), &["checked"]),
        ("a deleted one", ordinary().override_deleted().then(), &["marked", "checked"]),
        ("another finalizer goes", finalizers(finalizers(ordinary().override_deleted(), &[names::FINALIZER, "other"]).then(), &[names::FINALIZER]), &["allowed"]),
        ("it waits only for someone else", finalizers(ordinary().override_deleted(), &["other"]).then(), &["it is being deleted, *"]),
        ("its namespace is going", ordinary().override_deleted().namespace_deleted().then(), &["allowed"]),
        ("a second delete", ordinary().override_deleted().then().without("override tweak"), &["allowed"]),
        ("which would be lost", held().then().without("override tweak"), &["* is being made anew; try again *"]),
    ]);
}
