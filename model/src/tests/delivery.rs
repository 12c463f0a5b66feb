//! What `status` says of a workload that Karmada has yet to deliver.

use super::fixtures::*;
use commands::delivery;

fn reported(scene: Scene, status: Value) -> Scene {
    let mut entry = json!({"clusterName": "m1", "applied": true, "health": "Healthy"});
    json_patch::merge(&mut entry, &status);
    scene.binding("status.aggregatedStatus", json!([entry]))
}

fn lines(scene: &Scene) -> Vec<String> {
    let world = scene.world();
    let bound = scene.has(&scene.id("binding")).then(|| delivery::of_binding(&world, &scene.in_focus(), true));
    let reports = bound.into_iter().flatten().chain(delivery::unbound(&world, now()).map(|it| it.1));
    reports.map(|it| format!("{}: {}", it.state.name(), it.reason)).collect()
}

#[test]
fn only_what_karmada_is_to_deliver_is_waited_for() {
    let applied = || reported(ordinary(), json!({}));
    let edited = || applied().policy("spec.placement.clusterAffinity.clusterNames", json!(["m2"]));
    let unassessed = |api, kind| reported(Scene::of(api, kind, "team"), json!({"health": "Unknown"}));
    let unready: &[&str] = &["Waiting: it is not ready in m1 yet"];
    check(lines, &[
        ("it is not applied", ordinary(), &["Waiting: it is not applied in m1 yet"]),
        ("its binding is going", ordinary().deleted("binding web", 0), &[]),
        ("it is paused", ordinary().paused("NewPolicy"), &[]),
        ("its namespace is going", ordinary().namespace_deleted(), &[]),
        ("it has no policy", lost("Keep"), &[]),
        ("the policy is edited", edited(), &["Waiting: Karmada has yet to give it its policy's placement"]),
        ("a Lazy one", edited().policy("spec.activationPreference", "Lazy"), &[]),
        ("the scheduler is behind", applied().scheduler_behind(), &["Waiting: the scheduler has yet to see its latest change"]),
        ("it is another's", applied().scheduler_behind().binding("spec.schedulerName", "other"), &["Suspended: its scheduling is suspended, or left to another scheduler"]),
        ("a dependency is never scheduled", reported(ordinary().dependency("Secret", "token"), json!({})), &[]),
        ("a Deployment has no health yet", unassessed("apps/v1", "Deployment"), unready),
        ("nor has a Service", unassessed("v1", "Service"), unready),
        ("a ConfigMap never has", unassessed("v1", "ConfigMap"), &[]),
        ("nor need a custom kind of the same name", unassessed("a.test/v1", "Service"), &[]),
    ]);
}

#[test]
fn a_template_without_a_binding_is_waited_for_if_karmada_will_make_one() {
    let unbound = |api, kind, namespace| Scene::of(api, kind, namespace).unclaimed().without("binding web").template("metadata.creationTimestamp", at(-1));
    let web = || unbound("apps/v1", "Deployment", "team");
    let due: &[&str] = &["Waiting: * selects it, and Karmada has yet to make its binding"];
    check(lines, &[
        ("it is new", web(), due),
        ("its policy is Lazy", web().policy("spec.activationPreference", "Lazy"), &["Suspended: * is Lazy, and ships it with the next edit of the template"]),
        ("a Lease", unbound("coordination.k8s.io/v1", "Lease", "team"), &[]),
        ("one of Karmada's own", unbound("policy.karmada.io/v1alpha1", "OverridePolicy", "team"), &[]),
        ("in Karmada's namespace", unbound("apps/v1", "Deployment", "karmada-system"), &[]),
        ("another controller has it", web().template("metadata.labels", json!({names::CLAIMED_BY: "mcs"})), &[]),
        ("that label is empty", web().template("metadata.labels", json!({names::CLAIMED_BY: ""})), due),
    ]);
}

#[test]
fn karmadas_word_on_health_is_enough_for_the_kinds_that_it_knows() {
    let kinds = [("apps/v1", "StatefulSet"), ("v1", "ConfigMap"), ("batch/v1", "Job"), ("a.test/v1", "Gadget")];
    assert_eq!(kinds.map(|(api, kind)| delivery::has_health(&Kind::new(api, kind))), [true, true, true, false]);
}

#[test]
fn a_members_refusal_has_its_remedy() {
    for (error, remedy) in [
        ("web already exists", "conflictResolution: Overwrite"),
        ("field is immutable", "that field cannot change"),
        ("clusterIP may not change once set", "that field cannot change"),
        ("namespaces \"team\" not found", "create the Namespace"),
        ("secret not found", "correct the template"),
        ("no matches for kind", "install that kind's CRD"),
        ("the server could not find the requested resource", "install that kind's CRD"),
        ("exceeded quota", "raise that quota"),
    ] {
        assert!(delivery::refusal(error).contains(remedy), "{error}");
    }
}
