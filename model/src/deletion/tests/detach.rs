//! A template is deleted while its workload is still to be detached.

use crate::tests::fixtures::*;

const LEAVING: &str = "Leaving: its template is deleted, and it is being detached";
const PRESERVE: &[&str] = &["patch work web m1: preserveResourcesOnDeletion=true", LEAVING];

fn detaching() -> Scene {
    ordinary().setting("on-delete", "Detach")
}

fn gone(scene: Scene) -> Scene {
    let template = scene.id("template");
    scene.without(&template)
}

#[test]
fn its_works_are_preserved_before_its_binding_may_go() {
    let done: &[&str] = &["patch binding web: +course(mayGo=+2s)", "event Detached: *", LEAVING];
    let deleted = || gone(detaching().policy_deleted());
    let with_token = || detaching().policy_deleted().dependency("Secret", "token");
    decides(&[
        ("the policy is terminating", deleted(), PRESERVE),
        ("it has gone", deleted().without("policy place"), PRESERVE),
        ("the loss is recorded", gone(lost("Detach").loss(json!({"due": at(9)}))), PRESERVE),
        ("the template waits for its binding", lost("Detach").loss(json!({"due": at(9)})).deleted("template web", 0), &["patch binding web: preserveResourcesOnDeletion=true", LEAVING, "Waiting: *"]),
        ("a move holds it", gone(guarded().setting("on-delete", "Detach").policy_deleted()), &[PRESERVE[0], LEAVING, "Moving: *"]),
        ("an eviction does", deleted().scheduled(&[]).evicting("m1"), PRESERVE),
        ("the member refused its last edit", deleted().refused("m1", "invalid"), PRESERVE),
        ("or has an object of its own", deleted().refused("m1", "already exists"), done),
        ("a render has taken the flag off again", deleted().course(json!({"mayGo": at(1)})), PRESERVE),
        ("the Work has the flag", deleted().work("m1", "spec.preserveResourcesOnDeletion", true), done),
        ("it is suspended", deleted().work("m1", "spec.suspendDispatching", true), done),
        ("it was never applied", deleted().unapplied("m1"), done),
        ("only once", deleted().preserved().course(json!({"mayGo": at(1)})), &[]),
        ("a dependency goes with it", gone(with_token().focus("web")).work("m1", "spec.preserveResourcesOnDeletion", true), &["patch work token m1: *", LEAVING]),
        ("the dependency's template is deleted", gone(with_token()), &["patch work token m1: *", LEAVING]),
        ("the policy lives", gone(detaching()), &[]),
        ("it withdraws", gone(lost("Withdraw")), &[]),
        ("in Observe mode", deleted().observing(), &[]),
        ("its namespace is going", deleted().namespace_deleted(), &[]),
    ]);
}

fn is_early(scene: &Scene) -> Vec<String> {
    let (world, binding) = (scene.world(), scene.in_focus());
    let source = |it: &Binding| (it.clone(), world.rules.policy(&Key::new("team", "place")).cloned());
    let sources: Vec<_> = world.parents(&binding).chain([&binding]).map(source).collect();
    Vec::from_iter(crate::deletion::admission::is_early(&world.rules, &binding, &sources, now()).then(|| "waits".into()))
}

#[test]
fn the_garbage_collector_waits_for_that() {
    let deleted = || detaching().policy_deleted();
    check(is_early, &[
        ("the controller has yet to act", deleted(), &["waits"]),
        ("it has just done so", deleted().course(json!({"mayGo": at(1)})), &["waits"]),
        ("long enough ago", deleted().course(json!({"mayGo": at(0)})), &[]),
        ("a dependency", deleted().dependency("Secret", "token"), &["waits"]),
        ("the policy lives", detaching(), &[]),
        ("another of its name does", detaching().policy("metadata.uid", "new"), &["waits"]),
        ("it is detached already", lost("Detach").emptied(), &[]),
        ("it was lost in Observe mode", lost("Detach").loss(json!({"observed": true})), &[]),
        ("a record is damaged", deleted().damaged("holds"), &[]),
        ("in Observe mode", deleted().observing(), &[]),
        ("its namespace is going", deleted().namespace_deleted(), &[]),
    ]);
}
