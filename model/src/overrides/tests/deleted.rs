//! A deleted override keeps the finalizer until no member can be shown a workload without it too early.

use crate::tests::fixtures::*;

fn answer(scene: &Scene) -> Vec<String> {
    scene.decide("override tweak")
}

const REMOVE: &str = "patch override tweak: finalizers=[]";
const GOES: &[&str] = &[REMOVE, "confirm reach [web-deployment]", "event Released: no member can be shown *"];

#[test]
fn a_live_override_gets_the_finalizer() {
    let bare = || ordinary().overriding("tweak").set("override tweak", "metadata.finalizers", Null);
    check(answer, &[
        ("it has it", ordinary().overriding("tweak"), &[]),
        ("it lacks it", bare(), &["patch override tweak: finalizers=[moorline.dev/hold]"]),
        ("not once it is deleted", bare().deleted("override tweak", -1), &[]),
        ("an unreadable spec is reported", ordinary().overriding("tweak").set("override tweak", "spec.overrideRules", 1), &["Invalid: its spec cannot be read*"]),
    ]);
}

#[test]
fn it_goes_once_every_work_shows_the_pause() {
    let deleted = || ordinary().override_deleted();
    let paused = || deleted().paused_for_override();
    let unpaused = "Held: Deployment team/web is not paused yet (since *)";
    let behind: &[&str] = &["Held: the Work of Deployment team/web for m1 does not show its pause yet (since -1s) (until +50s)"];
    check(answer, &[
        ("the binding is not paused", deleted(), &[unpaused, "also_wake binding web"]),
        ("it is paused for another reason", deleted().paused("NewPolicy"), &[unpaused, "also_wake binding web"]),
        ("its suspension was dropped", paused().binding("spec.suspension", Null), &[unpaused]),
        ("a Work does not show it", paused(), behind),
        ("a Work has yet to be made", paused().without("work web m1"), behind),
        ("the Work shows it", paused().work("m1", "spec.suspendDispatching", true), GOES),
        ("the Work is terminating", paused().deleted("work web m1", -1), GOES),
        ("the cluster is gone", paused().without("work web m1").without("cluster m1"), GOES),
        ("in Observe mode", deleted().observing(), &[REMOVE, GOES[1], "event Released: let go at once in Observe mode*"]),
        ("4 seconds into a namespace's deletion", paused().namespace_deleted().deleted("override tweak", -4), &["Held: *", "wake +1s"]),
        ("5 seconds into it", paused().namespace_deleted().deleted("override tweak", -5), &[REMOVE, GOES[2]]),
    ]);
}

#[test]
fn a_workload_that_fails_to_render_is_not_waited_for_long() {
    let failed = |paused, seconds| {
        let event = json!({"involvedObject": {"uid": "binding-web"}, "lastTimestamp": at(seconds)});
        let scene = ordinary().override_deleted().paused_for_override().record("pause", json!({"since": at(paused)}));
        scene.add("failure web", "team", "web-deployment.1", event)
    };
    check(answer, &[
        ("2 seconds after the pause, with a failure in its second", failed(-2, -3), GOES),
        ("not a second earlier", failed(-1, -1), &["Held: * (until +1s)"]),
        ("an older failure takes 30 seconds", failed(-2, -4), &["Held: * (until +28s)"]),
        ("the failure is an earlier binding's", failed(-2, -1).binding("metadata.uid", "new"), &["Held: * pause yet (since -1s) (until +58s)"]),
    ]);
}

#[test]
fn kubectl_is_made_to_send_the_next_apply() {
    let applied = |scene: Scene, id, text: &str| scene.set(id, "metadata.annotations", json!({names::LAST_APPLIED: text}));
    let held = |text| applied(ordinary().override_deleted().annotated("override tweak", "ordering", "Hold"), "override tweak", text);
    check(|scene| scene.decide("override tweak"), &[
        ("it is held", held("{}"), &["patch override tweak: annotations.kubectl.kubernetes.io/last-applied-configuration={} ", "Held: *"]),
        ("only once", held("{} "), &["Held: *"]),
        ("it goes at once", held("{}").without("binding web"), &["patch override tweak: finalizers=[]", "confirm *", "event Released: *"]),
    ]);
    let waiting = ordinary().setting("on-delete", "Withdraw").setting("wait-for-members", "true").policy_deleted().lost("Withdraw");
    check(|scene| scene.decide("policy place"), &[("a policy", applied(waiting, "policy place", "{}"), &["patch policy place: annotations.*={} ", "Held: *"])]);
}

#[test]
fn one_workload_does_not_keep_its_neighbours_paused() {
    let paused = |seconds| ordinary().override_deleted().paused_for_override().record("pause", json!({"since": at(seconds)}));
    let purging = |seconds| paused(seconds).running("m2", 2).binding("spec.gracefulEvictionTasks", json!([{"fromCluster": "m2", "purgeMode": "Directly"}]));
    let damaged = |scene: Scene, seconds| scene.overriding("tweak").deleted("override tweak", seconds).damaged("course");
    check(answer, &[
        ("its Work does not show the pause for a minute", paused(-60), GOES),
        ("but without a policy it is waited for", paused(-60).without("policy place").lost("Keep"), &["Held: * pause yet (since -1s)"]),
        ("a direct purge stops the render", purging(-2), GOES),
        ("Karmada's cache gets two seconds", purging(-1), &["Held: * (until +1s)"]),
        ("the purge is over", purging(-2).without("work web m2"), &["Held: * (until +58s)"]),
        ("a damaged record waits out settle", damaged(ordinary(), -5), &["Held: no pause can protect * (until +1s)"]),
        ("and then reverts", damaged(ordinary(), -6), GOES),
        ("unless it has no policy", damaged(lost("Keep"), -6), &["Held: Deployment team/web would revert: it cannot be paused, *"]),
        ("or it is suspended anyway", damaged(lost("Keep"), -1).suspended(), GOES),
    ]);
    let neighbour = damaged(ordinary().lost("Keep").relabelled().rendered_with("m1", "tweak"), -6).workload("api");
    decides(&[("the neighbour of one that keeps the override is not paused", neighbour, &[])]);
}

#[test]
fn an_override_of_namespaces_waits_by_itself() {
    let of = |name: &str, ordering, seconds| {
        let scene = Scene::of("v1", "Namespace", "").without("binding web").template("metadata.name", name);
        scene.overriding("tweak").annotated("override tweak", "ordering", ordering).deleted("override tweak", seconds)
    };
    let goes: &[&str] = &[REMOVE, "confirm reach []", "event Released: *"];
    check(answer, &[
        ("for settle", of("shop", "Settle", -5), &["Held: Namespace shop will lose it once settle is over (since -5s) (until +1s)"]),
        ("and no longer", of("shop", "Settle", -6), goes),
        ("under Hold, while they exist", of("shop", "Hold", -99), &["Held: it is still used by Namespace shop, *"]),
        ("one that is going does not count", of("shop", "Hold", -1).deleted("template web", 0), goes),
        ("nor one that it does not select", of("shop", "Hold", -1).relabelled(), goes),
        ("nor one that stays home", of("shop", "Hold", -1).template("metadata.labels", json!({names::SKIP_AUTO_PROPAGATION: "True"})), goes),
        ("nor one of Kubernetes'", of("kube-public", "Hold", -1), goes),
        ("nor default", of("default", "Hold", -1), goes),
        ("they cannot be read", of("shop", "Settle", -99).template_unread(), &["Held: it may apply to Namespaces, *"]),
        ("in Observe mode", of("shop", "Hold", -1).observing(), goes),
    ]);
}
