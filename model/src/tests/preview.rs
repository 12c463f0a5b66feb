//! What the change that follows `then()` would do to the members.

use super::fixtures::*;

fn outcomes(scene: &Scene) -> Vec<String> {
    let outcomes = scene.previewed(|preview| preview.outcomes());
    outcomes.iter().map(|it| format!("{} {} in {}: {}", it.action.verb(), it.workload.key.name, it.clusters.join(" "), it.reason)).collect()
}

fn on_delete(action: &str) -> Scene {
    ordinary().setting("on-delete", action)
}

fn deleted(scene: Scene) -> Scene {
    scene.then().without("policy place")
}

#[test]
fn a_workload_loses_its_policy_or_its_template() {
    check(outcomes, &[
        ("nothing changes", ordinary().then(), &[]),
        ("the same policy from a file", ordinary().then().policy("metadata", json!({"uid": null, "labels": null})), &[]),
        ("Keep", deleted(ordinary()), &["keep web in m1: PropagationPolicy team/place has on-delete: Keep"]),
        ("Withdraw", deleted(on_delete("Withdraw")), &["withdraw web in m1: * has on-delete: Withdraw"]),
        ("Detach", deleted(on_delete("Detach")), &["detach web in m1: * has on-delete: Detach"]),
        ("it is marked keep", deleted(on_delete("Withdraw").marked_keep()), &["keep web in m1: *: Withdraw, but its template is marked *"]),
        ("in Observe mode", deleted(on_delete("Withdraw").observing()), &["keep web in m1: mode is Observe, or else: * Withdraw"]),
        ("Observe mode comes with the change", deleted(on_delete("Withdraw")).observing(), &["keep web in m1: mode is Observe, *"]),
        ("a successor", deleted(on_delete("Withdraw")).another_policy("next"), &["hand over web in m1: from * team/place to * team/next"]),
        ("which Observe mode does not stop", deleted(ordinary().observing()).another_policy("next"), &["hand over web in m1: from *"]),
        ("its template was restored", deleted(on_delete("Withdraw").template("metadata.uid", "new")), &["keep web in m1: its old policy's settings no longer apply"]),
        ("it lost the policy before", ordinary().policy_deleted().then().without("policy place"), &[]),
        ("its binding is going", deleted(ordinary().deleted("binding web", 0)), &[]),
        ("it runs nowhere", deleted(on_delete("Withdraw").scheduled(&[])), &[]),
        ("it is being moved", deleted(failed_back().setting("on-delete", "Withdraw")), &["withdraw web in m1 m2: *"]),
        ("a relabelling", ordinary().setting("on-unmatch", "Withdraw").then().relabelled(), &["withdraw web in m1: * has on-unmatch: Withdraw"]),
        ("an unknown kind", deleted(Scene::of("a.test/v1", "Gadget", "team").setting("on-delete", "Withdraw")), &["withdraw web in m1: *; a Gadget stays in each member where it owns *"]),
        ("another controller's", deleted(on_delete("Withdraw").foreign()), &[]),
        ("a deleted template", ordinary().observing().then().without("template web"), &["withdraw web in m1: its template is deleted, *"]),
        ("that is preserved", ordinary().preserved().then().without("template web"), &["detach web in m1: its template is deleted, *"]),
    ]);
}

#[test]
fn dependencies_follow_as_the_controller_has_them() {
    let with = |action, kind| on_delete(action).dependency(kind, "token");
    let secrets = |scene: Scene| scene.another_policy("secrets").set("policy secrets", "spec.resourceSelectors", json!([{"apiVersion": "v1", "kind": "Secret"}]));
    let shared = |action| {
        let scene = with(action, "Secret").another_policy("other").workload("api").claimed_by("other");
        scene.set("policy other", "spec.resourceSelectors", json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "api"}]))
    };
    let (withdrawn, detached) = ("withdraw web in m1: *", "detach web in m1: *");
    check(outcomes, &[
        ("withdrawn", deleted(with("Withdraw", "Secret")), &["withdraw token in m1: it follows Deployment team/web", withdrawn]),
        ("detached", deleted(with("Detach", "Secret")), &["detach token in m1: it follows *", detached]),
        ("kept", deleted(with("Keep", "Secret")), &["keep web *"]),
        ("it stores data", deleted(with("Withdraw", "PersistentVolumeClaim")), &["keep token in m1: *, but deleting it would take data along, *", withdrawn]),
        ("also when its parent's template is deleted", with("Keep", "PersistentVolumeClaim").then().without("template web"), &["keep token in m1: it follows *", withdrawn]),
        ("another policy selects it", deleted(secrets(with("Withdraw", "Secret"))), &["keep token in m1: *, but another policy selects it", withdrawn]),
        ("it has that cluster of its own", deleted(with("Withdraw", "Secret").scheduled(&[("m1", 0)])), &[withdrawn]),
        ("it is held there", deleted(with("Withdraw", "Secret").held("lasting", "m1")), &[withdrawn]),
        ("another workload needs it there", deleted(shared("Withdraw").focus("token").required_by(&["web", "api"])), &[withdrawn]),
        ("or elsewhere", deleted(shared("Withdraw").placed(&[("m2", 2)]).focus("token").required_by(&["web", "api"])), &["withdraw token in m1: *", withdrawn]),
        ("a workload that another needs", deleted(shared("Withdraw").focus("web").required_by(&["api"])), &["withdraw token *", "keep web in m1: *, but another workload needs it"]),
    ]);
}

#[test]
fn a_workload_loses_an_override() {
    let gone = |scene: Scene| scene.then().without("override tweak");
    let tweak = || ordinary().overriding("tweak");
    let namespace = || Scene::of("v1", "Namespace", "").without("binding web").overriding("tweak");
    let relabelled_away = |action| tweak().setting("on-unmatch", action).rendered_with("m1", "tweak").then().relabelled();
    let aimed = |cluster| tweak().placed(&[("m1", 2), ("m2", 2)]).set("override tweak", "spec.overrideRules", json!([{"targetCluster": {"clusterNames": [cluster]}}]));
    check(outcomes, &[
        ("it is deleted", gone(tweak()), &["revert web in m1: OverridePolicy team/tweak is deleted"]),
        ("only where it applied", gone(aimed("m2")), &["revert web in m2: *"]),
        ("it applied nowhere", gone(aimed("m3")), &[]),
        ("it was deleted before", gone(ordinary().override_deleted()), &[]),
        ("it is edited", tweak().then().set("override tweak", "spec.overrideRules", json!([{}])), &[]),
        ("it is renamed", gone(tweak()).overriding("next").set("override next", "spec.overrideRules", json!([{"overriders": {"tag": "tweak"}}])), &[]),
        ("a different one comes", gone(tweak()).overriding("next"), &["revert web *"]),
        ("it is narrowed", tweak().then().set("override tweak", "spec.resourceSelectors", json!([{"apiVersion": "v1", "kind": "Secret"}])), &["revert web in m1: * no longer selects it"]),
        ("under Hold", gone(tweak().annotated("override tweak", "ordering", "Hold")), &["keep web in m1: * stays while PropagationPolicy team/place uses it"]),
        ("with its policy", gone(tweak()).without("policy place"), &["freeze web in m1: * is deleted, and it has no policy"]),
        ("in Observe mode", gone(tweak().observing()).without("policy place"), &["revert web in m1: mode is Observe, so it is not frozen: *"]),
        ("and a successor", gone(tweak()).without("policy place").another_policy("next"), &["hand over web *", "revert web *"]),
        ("that withdraws", gone(tweak().setting("on-delete", "Withdraw")).without("policy place"), &["withdraw web *"]),
        ("it is preserved", gone(lost("Keep").preserved().overriding("tweak")), &["keep web in m1: * stays while it is preserved"]),
        ("another controller's workload", gone(tweak().foreign()), &["revert web in m1: * is deleted"]),
        ("under Hold", gone(tweak().foreign().annotated("override tweak", "ordering", "Hold")), &["keep web in m1: * stays while it is used"]),
        ("a Namespace", gone(namespace()), &["revert web in m1 m2 m3: ClusterOverridePolicy tweak is deleted"]),
        ("that keeps it", gone(namespace().annotated("override tweak", "ordering", "Hold")), &["keep web in m1 m2 m3: * stays while it exists"]),
        ("that it no longer selects", namespace().then().relabelled(), &["revert web in m1 m2 m3: * no longer selects it"]),
        ("that it goes on selecting", namespace().then().set("override tweak", "spec.overrideRules", json!([{}])), &[]),
        ("a relabelling takes both", relabelled_away("Keep"), &["freeze web in m1: * no longer selects it, and it has no policy"]),
        ("which stops a detach", relabelled_away("Detach"), &["freeze web in m1: *"]),
    ]);
}
