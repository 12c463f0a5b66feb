//! When the API server calls the hook for bindings, and what the review reads. The write is all that follows `then()`.

use super::fixtures::*;

fn reads(scene: &Scene) -> Vec<String> {
    let (old, new, world) = (scene.before().map(Scene::in_focus), scene.in_focus(), scene.world());
    let write = Write { old: old.as_ref(), new: &new };
    let policy = write.claim().and_then(|claim| world.rules.claimant(claim));
    let called = write.is_reviewed().then(|| "called".into());
    let claim = write.policy_to_read(policy).map(|claim| format!("policy {}", claim.policy));
    let template = write.reads_template(policy).then(|| "template".into());
    let members = write.empties().then(|| "members".into());
    let parents = write.parents_to_read().map(|key| format!("parent {key}"));
    [called, claim, template, members].into_iter().flatten().chain(parents).collect()
}

#[test]
fn only_writes_that_matter_are_reviewed() {
    let (policy, parent) = ("policy team/place", "parent team/web-deployment");
    let token = || ordinary().dependency("Secret", "token");
    let by_name = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}]);
    let guards = || ordinary().setting("make-before-break", "true");
    let edited = |scene: Scene| scene.scheduled(&[("m2", 2)]).binding("metadata.annotations", json!({names::APPLIED_PLACEMENT: "new"}));
    check(reads, &[
        ("a create", ordinary(), &["called"]),
        ("a create whose policy is not cached yet", ordinary().without("policy place"), &["called", policy]),
        ("a binding that is going", ordinary().deleted("binding web", 0), &[]),
        ("scaling", ordinary().then().binding("spec.replicas", 3).scheduled(&[("m1", 3)]), &[]),
        ("a new cluster", ordinary().unguarded().then().scheduled(&[("m2", 2)]), &[]),
        ("by default", ordinary().then().scheduled(&[("m2", 2)]), &["called"]),
        ("for data", Scene::of("v1", "PersistentVolumeClaim", "team").unguarded().then().scheduled(&[("m2", 2)]), &["called"]),
        ("which is only added to", Scene::of("v1", "PersistentVolumeClaim", "team").then().scheduled(&[("m1", 2), ("m2", 2)]), &[]),
        ("or is scaled down", ordinary().unguarded().with_data("m1", "ClaimsAlways", 2).then().scheduled(&[("m1", 1)]), &["called"]),
        ("a claim", ordinary().unclaimed().then().claimed_by("place"), &["called"]),
        ("a live policy's claim goes", ordinary().then().unclaimed(), &["called", policy]),
        ("a deleted policy's claim goes", ordinary().then().policy_deleted(), &["called", "template"]),
        ("and it selects by name", ordinary().policy("spec.resourceSelectors", by_name).then().policy_deleted(), &["called"]),
        ("a deleted policy's claim stays", ordinary().then().deleted("policy place", 0), &[]),
        ("a pause loses its suspension", ordinary().paused("NewPolicy").then().binding("spec.suspension", Null), &["called"]),
        ("so does a damaged pause", ordinary().suspended().damaged("pause").then().binding("spec.suspension", Null), &["called"]),
        ("a pause keeps it", ordinary().paused("NewPolicy").then().binding("spec.replicas", 3), &[]),
        ("a paused workload loses a cluster", ordinary().paused("NewPolicy").then().scheduled(&[("m2", 2)]), &["called"]),
        ("or only gains one", ordinary().paused("NewPolicy").then().scheduled(&[("m1", 2), ("m2", 2)]), &[]),
        ("the scheduler empties it", ordinary().then().scheduled(&[]), &["called", policy, "members"]),
        ("a scale to zero does", divided().then().scheduled(&[]).binding("spec.replicas", 0), &[]),
        ("it never had replicas", ordinary().scheduled(&[("m1", 0)]).binding("spec.replicas", 0).then().scheduled(&[]), &["called", policy, "members"]),
        ("an eviction does", ordinary().then().scheduled(&[]).evicting("m1"), &["called"]),
        ("its placement goes too", ordinary().then().scheduled(&[]).binding("spec.placement", Null), &["called"]),
        ("it never had a policy", ordinary().unclaimed().no_record("stamp").then().scheduled(&[]), &[]),
        ("it was empty before", ordinary().scheduled(&[]).then(), &[]),
        ("a guarded workload loses its cluster", guards().then().scheduled(&[("m2", 2)]), &["called"]),
        ("or only gains one", guards().then().scheduled(&[("m1", 2), ("m2", 2)]), &[]),
        ("or is scaled down", guards().binding("spec.replicas", 1).then().scheduled(&[("m1", 1)]), &[]),
        ("out of a cluster", divided().scheduled(&[("m1", 1), ("m2", 1)]).binding("spec.replicas", 1).then().scheduled(&[("m1", 1)]), &[]),
        ("its count is lowered with no scaling", divided().then().scheduled(&[("m1", 3)]), &["called"]),
        ("an edit moves one whose stamp may be behind", edited(ordinary().then()), &["called"]),
        ("the cached policy is behind too", edited(ordinary().then()).binding("spec.placement.clusterAffinity", Null), &["called", policy]),
        ("an unknown kind may be marked movable", edited(Scene::of("a/v1", "B", "team").then()), &["called", "template"]),
        ("a moving one is scheduled", guarded().then().scheduled(&[("m3", 2)]), &["called"]),
        ("its suspension changes", guarded().then().suspended_in("m1"), &[]),
        ("its template is edited", guarded().then().binding("spec.replicas", 3), &[]),
        ("one of two clusters evicts it", ordinary().placed(&[("m1", 2), ("m2", 2)]).then().scheduled(&[("m2", 2)]).evicting("m1"), &["called"]),
        ("a dependency is created", token(), &["called", parent]),
        ("its parent moves", token().then().focus("web").scheduled(&[("m2", 2)]).focus("token").required_by(&["web"]), &["called", parent]),
        ("its parent is scaled", token().then().focus("web").scheduled(&[("m1", 9)]).focus("token").required_by(&["web"]), &[]),
        ("it is held", token().then().held("passing", "m2"), &[]),
    ]);
}

fn refusal(scene: &Scene) -> Vec<String> {
    let (old, new) = (scene.before().map(Scene::in_focus), scene.in_focus());
    Vec::from_iter(admission::bindings::refusal(Write { old: old.as_ref(), new: &new }).map(String::from))
}

#[test]
fn a_pause_cannot_be_dropped_past_the_hook() {
    let dropped = || ordinary().paused("NewPolicy").then().binding("spec.suspension", Null);
    check(refusal, &[
        ("the suspension goes and the record stays", dropped(), &["Moorline has paused this workload; *"]),
        ("a cluster goes, and nothing holds it", dropped().suspended().scheduled(&[("m2", 2)]), &["Moorline has paused this workload; *"]),
        ("the hook has held it", dropped().suspended().scheduled(&[("m2", 2)]).unscheduled("m1"), &[]),
        ("the hook would leave it alone", dropped().suspended().scheduled(&[("m2", 2)]).damaged("holds"), &[]),
        ("both go", dropped().no_record("pause"), &[]),
        ("both stay", dropped().suspended(), &[]),
        ("the binding is going", dropped().deleted("binding web", 0), &[]),
        ("a restore creates it so", ordinary().paused("NewPolicy").binding("spec.suspension", Null), &[]),
    ]);
}

/// The scenarios have a real API server evaluate these. This only holds their parts together.
#[test]
fn a_hung_webhook_is_taken_out_but_for_the_guard() {
    let hooks = json!({"webhooks": [{"failurePolicy": "Ignore", "timeoutSeconds": 5}, {"failurePolicy": "Fail", "matchConditions": ["kept"]}]});
    let out = admission::hung::taken_out(&hooks).unwrap();
    assert_eq!(out[0]["matchConditions"], json!([{"name": "the-webhook-hangs", "expression": "false"}]));
    assert_eq!(out[1], json!({"failurePolicy": "Fail", "matchConditions": ["kept"], "timeoutSeconds": 1}));
    assert_eq!(admission::hung::taken_out(&json!({"webhooks": out})), None);
}
