//! Which writes the API server sends to each hook. Where a condition stands in Rust too, the two must agree.

use super::cel::compiled;
use super::fixtures::*;
use crate::admission::review::{self, TRIGGERS};
use crate::admission::policies;
use crate::{deletion, holding, moves, prune, staging};

type Rust = fn(&Value, &Value) -> bool;

/// Each case is the change of one object since `then()`, or its creation. The answer names the conditions that hold.
#[track_caller]
fn calls(id: &str, conditions: &[(&str, String, Option<Rust>)], cases: &[(&str, Scene, &str)]) {
    let in_cel = compiled(&Vec::from_iter(conditions.iter().map(|it| it.1.clone())));
    let mut failures = String::new();
    for (case, scene, expected) in cases {
        let [old, new] = [scene.before(), Some(scene)].map(|it| it.filter(|it| it.has(id)).map_or(&Null, |it| it.object(id)));
        let (old, new) = (&stored(old), &stored(new));
        let answers = conditions.iter().zip(in_cel(old, new));
        answers.clone().for_each(|((name, _, rust), answer)| assert!(rust.is_none_or(|it| it(old, new) == answer), "{name}: {case}"));
        let names: Vec<&str> = answers.filter(|(_, holds)| *holds).map(|(it, _)| it.0).collect();
        failures += &mismatch(case, &[names.join(" ")], &[expected]);
    }
    assert!(failures.is_empty(), "{failures}");
}

/// Karmada leaves an empty list out of a spec.
fn stored(object: &Value) -> Value {
    let mut object = object.clone();
    object.get_mut("spec").and_then(Value::as_object_mut).into_iter().for_each(|spec| spec.retain(|_, it| *it != json!([])));
    object
}

fn binding(object: &Value) -> Binding {
    serde_json::from_str(&object.to_string()).unwrap()
}

fn deleting(scene: Scene, id: &str) -> Scene {
    scene.then().without(id)
}

#[test]
fn an_update_of_a_binding_has_its_triggers() {
    fn trigger<const INDEX: usize>(name: &str) -> (&str, String, Option<Rust>) {
        (name, (TRIGGERS[INDEX].cel)(), Some(|old, new| (TRIGGERS[INDEX].rust)(&binding(old), &binding(new))))
    }
    let conditions = [
        trigger::<0>("staged"), trigger::<1>("suspended"), trigger::<2>("data"), trigger::<3>("moves"), trigger::<4>("disturbs"), trigger::<5>("evicts"),
        trigger::<6>("vacates"), trigger::<7>("claim"), trigger::<8>("unpauses"), trigger::<9>("empties"), trigger::<10>("parents"),
        ("=> called", review::condition(), Some(|old, new| Write { old: Some(&binding(old)), new: &binding(new) }.is_reviewed())),
        ("=> refused", review::guard_condition(), Some(|old, new| admission::bindings::refusal(Write { old: Some(&binding(old)), new: &binding(new) }).is_some())),
    ];
    assert_eq!(conditions.len(), TRIGGERS.len() + 2);
    let moved = |scene: Scene| scene.then().scheduled(&[("m2", 2)]);
    let off = || ordinary().unguarded();
    let split = || divided().placed(&[("m1", 3), ("m2", 3)]);
    let scaled = |scene: Scene, total: i32, to: &[(&str, i32)]| scene.binding("spec.replicas", total).then().scheduled(to);
    let edited = |scene: Scene| scene.binding("metadata.annotations", json!({names::APPLIED_PLACEMENT: "new"}));
    let parent = |clusters: &[(&str, i32)]| json!([{"namespace": "team", "name": "api-deployment", "clusters": shares(clusters)}]);
    let brought = || ordinary().binding("spec.requiredBy", parent(&[("m1", 2)])).then();
    calls("binding web", &conditions, &[
        ("a status update", ordinary().then().unschedulable(), ""),
        ("a further cluster", ordinary().then().scheduled(&[("m1", 2), ("m2", 2)]), ""),
        ("of a staged workload", ordinary().record("rollout", json!({})).then().scheduled(&[("m1", 2), ("m2", 2)]), "staged => called"),
        ("another cluster", moved(ordinary()), "moves => called"),
        ("while the binding is going", moved(ordinary().deleted("binding web", 0)), "moves"),
        ("with no guard", moved(off()), ""),
        ("which the same edit may have set", edited(moved(off())), "moves => called"),
        ("from a suspended one", moved(off().suspended_in("m1")), "suspended => called"),
        ("beside a suspended one", moved(off().suspended_in("m3")), ""),
        ("of a suspended workload", moved(off().suspended()), "suspended => called"),
        ("of a paused one", moved(off().paused("NewPolicy")), "vacates => called => refused"),
        ("with data", moved(off().with_data("m1", "Itself", 2)), "data => called"),
        ("of a kind that may have some", moved(Scene::of("a.test/v1", "Gadget", "team").unguarded()), "data => called"),
        ("in mid-move", guarded().then().scheduled(&[("m2", 2), ("m3", 2)]), "disturbs => called"),
        ("no change in mid-move", guarded().then().unschedulable(), ""),
        ("an eviction", moved(ordinary()).evicting("m1"), "evicts => called"),
        ("that goes on", ordinary().scheduled(&[("m2", 2)]).evicting("m1").then().unschedulable(), ""),
        ("the claim goes", ordinary().then().unclaimed(), "claim => called"),
        ("the suspension of a pause goes", ordinary().paused("NewPolicy").then().binding("spec.suspension", Null), "unpauses => called => refused"),
        ("no cluster is left", off().then().scheduled(&[]), "empties => called"),
        ("after its policy has gone", off().unclaimed().then().scheduled(&[]), "empties => called"),
        ("and it never had a stamp", off().unclaimed().no_record("stamp").then().scheduled(&[]), ""),
        ("it is scaled to zero", scaled(split(), 0, &[]), ""),
        ("even beside an edit", edited(scaled(split(), 0, &[])), ""),
        ("it is scaled down", scaled(split(), 4, &[("m1", 2), ("m2", 2)]), ""),
        ("and one cluster gains", scaled(split(), 5, &[("m1", 1), ("m2", 4)]), "moves => called"),
        ("it is divided anew", scaled(split(), 6, &[("m1", 2), ("m2", 4)]), "moves => called"),
        ("its parent is scaled", brought().binding("spec.requiredBy", parent(&[("m1", 5)])), ""),
        ("its parent moves", brought().binding("spec.requiredBy", parent(&[("m2", 2)])), "parents => called"),
        ("a hold is no parent", ordinary().then().holding(&[("m2", 2)]), ""),
    ]);
}

#[test]
fn a_delete_of_a_binding_is_reviewed_for_a_detach_or_a_prune() {
    let conditions = [("detach", deletion::admission::condition(), None), ("prune", prune::admission::condition(), Some((|old, _| prune::is_guarded(&binding(old))) as Rust))];
    let (gone, kept) = (|scene| deleting(scene, "binding web"), || ordinary().stamp(json!({"onPrune": {"keep": true}})));
    let held = |removed: Value| ordinary().record("prune", json!({"since": at(-9), "guard": {}, "removed": removed}));
    calls("binding web", &conditions, &[
        ("no setting", gone(ordinary()), ""),
        ("on-delete: Detach", gone(ordinary().setting("on-delete", "Detach")), "detach"),
        ("it is being detached", gone(lost("Detach")), "detach"),
        ("a dependency", gone(ordinary().workload("api").focus("web").required_by(&["api"])), "detach"),
        ("a guard", gone(kept()), "prune"),
        ("it runs nowhere", gone(kept().scheduled(&[])), ""),
        ("its copies are preserved", gone(kept().preserved()), ""),
        ("it is going already", gone(kept().setting("on-delete", "Detach").deleted("binding web", 0)), ""),
        ("it is held", gone(held(Null)), "prune"),
        ("and let go", gone(held(at(0))), ""),
    ]);
}

#[test]
fn an_update_of_a_work_is_reviewed_unless_its_gate_is_met() {
    let gated = |gate: Value| ordinary().gate("m1", gate).then();
    let rendered = |scene: Scene, replicas: i32| scene.manifest("m1", json!({"replicas": replicas}));
    let listing = |list: &str| gated(json!({"keepsOverrides": "Name"})).work("m1", "metadata.annotations", json!({names::APPLIED_OVERRIDES: list}));
    let set = |gate: Value| ordinary().then().gate("m1", gate);
    calls("work web m1", &[("called", holding::admission::condition(), Some(holding::admission::is_reviewed))], &[
        ("no gate", rendered(gated(Null), 1), ""),
        ("a status update", gated(json!({"withholds": true})).ready("m1", 0), ""),
        ("a new manifest", rendered(gated(json!({"withholds": true})), 1), "called"),
        ("while the Work is going", rendered(gated(json!({"withholds": true})), 1).deleted("work web m1", 0), ""),
        ("it is under the floor", rendered(gated(json!({"atLeast": 12})), 11), "called"),
        ("it meets it", rendered(gated(json!({"atLeast": 12})), 12), ""),
        ("and the gate has more to say", rendered(gated(json!({"atLeast": 12, "withholds": true})), 12), "called"),
        ("a floor is set", set(json!({"atLeast": 3})), "called"),
        ("a ceiling is set", set(json!({"atMost": 0})), "called"),
        ("it was there before", gated(json!({"atMost": 0})).ready("m1", 0), ""),
        ("it is set ahead of a write", set(json!({"atLeast": 3, "ahead": {"until": at(9)}})), ""),
        ("other terms are set", set(json!({"withholds": true})), ""),
        ("a list of overrides that is new", listing("[]"), "called"),
        ("one that the webhook has seen", listing("[] "), ""),
        ("none", listing(""), ""),
        ("no term is about it", gated(json!({"withholds": true})).rendered_with("m1", "tweak"), ""),
        ("it would be resumed", gated(json!({"suspends": true})), "called"),
        ("it stays suspended", gated(json!({"suspends": true})).work("m1", "spec.suspendDispatching", true), ""),
    ]);
}

#[test]
fn a_staged_work_is_reviewed_for_a_new_revision() {
    let manifest = |patch: Value| {
        let mut it = json!({"metadata": {"name": "web"}, "spec": {"replicas": 2, "image": "a"}});
        json_patch::merge(&mut it, &patch);
        json!([it])
    };
    let rendered = |mark: Value, patch| ordinary().annotated("work web m1", "staging", mark).work("m1", "spec.workload.manifests", manifest(json!({}))).then().work("m1", "spec.workload.manifests", manifest(patch));
    let marked = |patch| rendered(json!(r#"{"v":1}"#), patch);
    calls("work web m1", &[("called", staging::admission::condition(), None)], &[
        ("an edit", marked(json!({"spec": {"image": "b"}})), "called"),
        ("of a label", marked(json!({"metadata": {"labels": {"a": "b"}}})), "called"),
        ("it has no mark", rendered(Null, json!({"spec": {"image": "b"}})), ""),
        ("a scaling", marked(json!({"spec": {"replicas": 5}})), ""),
        ("one of Karmada's own marks", marked(json!({"metadata": {"labels": {"karmada.io/a": "b"}}})), ""),
    ]);
}

#[test]
fn a_work_is_reviewed_as_it_comes_or_goes_by_its_kind() {
    let of = |api: &str, kind: &str, more: Value| {
        let mut it = json!({"apiVersion": api, "kind": kind});
        json_patch::merge(&mut it, &more);
        ordinary().work("m1", "spec.workload.manifests", json!([it]))
    };
    calls("work web m1", &[("called", moves::admission::arrival::condition(), None)], &[
        ("a Deployment", of("apps/v1", "Deployment", json!({})), ""),
        ("whose member decides its count", of("apps/v1", "Deployment", json!({"metadata": {"labels": {names::RETAIN_REPLICAS: "true"}}})), "called"),
        ("a CronJob", of("batch/v1", "CronJob", json!({})), "called"),
    ]);
    let gone = |api, kind, more| deleting(of(api, kind, more), "work web m1");
    let claims = |when: &str| json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": when}}});
    calls("work web m1", &[("called", data::deletes::data_condition(), None)], &[
        ("a ConfigMap", gone("v1", "ConfigMap", json!({})), ""),
        ("a claim", gone("v1", "PersistentVolumeClaim", json!({})), "called"),
        ("a custom resource", gone("a.test/v1", "Gadget", json!({})), "called"),
        ("a StatefulSet that takes its claims along", gone("apps/v1", "StatefulSet", claims("Delete")), "called"),
        ("one that does not", gone("apps/v1", "StatefulSet", claims("Retain")), ""),
    ]);
}

#[test]
fn a_policy_is_reviewed_unless_the_controller_writes_it() {
    let conditions = [("mutated", policies::mutating_condition(), None), ("validated", policies::validating_condition(), None)];
    let (id, applied) = ("override tweak", |scene: Scene, text: &str| scene.set("override tweak", "metadata.annotations", json!({names::LAST_APPLIED: text})));
    let of_kind = |kind: &str| ordinary().overriding("tweak").set(id, "kind", kind);
    let deleted = |kind| applied(of_kind(kind), "{}").deleted(id, -1).then();
    calls(id, &conditions, &[
        ("it lacks the finalizer", of_kind("OverridePolicy").set(id, "metadata.finalizers", Null), "mutated validated"),
        ("it has it", of_kind("OverridePolicy"), "validated"),
        ("a deleted override is applied again", deleted("OverridePolicy"), "mutated validated"),
        ("a deleted policy is", deleted("PropagationPolicy"), "validated"),
        ("the controller outdates what kubectl applied", applied(deleted("OverridePolicy"), "{} "), ""),
    ]);
}

#[test]
fn a_namespace_is_reviewed_unless_it_is_karmadas_or_going() {
    let named = |name: &str| ordinary().add("namespace it", "", name, json!({}));
    calls("namespace it", &[("called", prune::admission::namespace_condition(), None)], &[
        ("a team's", deleting(named("team"), "namespace it"), "called"),
        ("a cluster's", deleting(named("karmada-es-m1"), "namespace it"), ""),
        ("it is going", deleting(named("team").deleted("namespace it", 0), "namespace it"), ""),
    ]);
}
