//! Whether the API server, as it is after `then()`, bears out what the cache said before.

use super::fixtures::*;

fn is_true(scene: &Scene, prefix: &str, fact: impl Fn(&World, &Binding) -> Confirm) -> Vec<String> {
    let live: Vec<RawMeta> = scene.ids(prefix).iter().map(|id| scene.raw_meta(id)).collect();
    let cached = scene.before().unwrap();
    vec![fact(&cached.world(), &cached.in_focus()).is_true_of(&live).to_string()]
}

fn evidence(world: &World, binding: &Binding) -> [Confirm; 2] {
    claim::evidence(world, binding, world.template(&binding.workload).unwrap())
}

#[test]
fn policies_must_be_known_and_unchanged() {
    let edited = || ordinary().then().policy("metadata.resourceVersion", "999");
    check(|scene| is_true(scene, "policy", |world, _| Confirm::Policy(world.rules.policies().next().unwrap().meta.clone())), &[
        ("one policy", ordinary().then(), &["true"]),
        ("that was edited", edited(), &["false"]),
        ("that is gone", ordinary().then().without("policy place"), &["false"]),
    ]);
    check(|scene| is_true(scene, "policy", |world, binding| evidence(world, binding)[0].clone()), &[
        ("all policies", ordinary().then(), &["true"]),
        ("one was edited", edited(), &["false"]),
        ("one was deleted", edited().deleted("policy place", 0), &["true"]),
        ("one is new", ordinary().then().another_policy("next"), &["false"]),
        ("and deleted already", ordinary().then().another_policy("next").deleted("policy next", 0), &["false"]),
    ]);
}

#[test]
fn a_template_must_be_the_same_in_all_that_is_read() {
    check(|scene| is_true(scene, "template", |world, binding| evidence(world, binding)[1].clone()), &[
        ("a status update", ordinary().then().template("metadata.resourceVersion", "999"), &["true"]),
        ("a relabelling", ordinary().then().relabelled(), &["false"]),
        ("a new setting", ordinary().then().marked_keep(), &["false"]),
        ("it is gone", ordinary().then().without("template web"), &["false"]),
    ]);
}

fn reach(world: &World, it: &Binding) -> Confirm {
    Confirm::Reach(Box::new(world.rules.overrides().next().unwrap().clone()), [(it.meta.key.clone(), it.generation)].into())
}

#[test]
fn every_binding_within_an_overrides_reach_must_be_known() {
    let owned = |scene: Scene, kind| scene.binding("metadata.ownerReferences", json!([{"apiVersion": "apps/v1", "kind": kind, "name": "x"}]));
    let before = || owned(ordinary().override_deleted(), "Deployment").then();
    check(|scene| is_true(scene, "binding", reach), &[
        ("nothing new", before(), &["true"]),
        ("a new generation", before().scheduler_behind(), &["false"]),
        ("a new binding", owned(before().workload("api"), "Deployment"), &["false"]),
        ("that is going", owned(before().workload("api"), "Deployment").deleted("binding api", 0), &["true"]),
        ("of another kind", owned(before().workload("api"), "StatefulSet"), &["true"]),
    ]);
}

#[test]
fn a_binding_must_be_as_it_was_and_a_template_still_gone() {
    check(|scene| is_true(scene, "binding", |_, it| Confirm::Binding(it.meta.key.clone(), Some(it.meta.version.clone()))), &[
        ("it is", ordinary().then(), &["true"]),
        ("it was written", ordinary().then().binding("metadata.resourceVersion", "999"), &["false"]),
    ]);
    check(|scene| is_true(scene, "template", |_, it| Confirm::Deleted(it.workload.clone(), it.template_uid.clone())), &[
        ("it is there", ordinary().then(), &["false"]),
        ("it is going", ordinary().then().deleted("template web", 0), &["true"]),
        ("another has its name", ordinary().then().template("metadata.uid", "new"), &["true"]),
    ]);
}
