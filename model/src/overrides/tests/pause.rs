//! When a pause starts, how long it lasts, and what ends it.

use crate::tests::fixtures::*;

const PAUSE: &str = "patch binding web: +pause(overrides.override-tweak=PT5S since=now until=now why=DeletedOverride) suspension.dispatching=true";
const DELETING: &str = "Paused: OverridePolicy team/tweak is being deleted (since *)";
const LIFT: &str = "patch binding web: -pause -suspension.dispatching";
const RESUMED: &str = "event Resumed: the pause is over, and PropagationPolicy team/place dispatches it";

#[test]
fn a_deleted_override_pauses_its_workloads() {
    let (policy, event) = ("confirm policy place", "event Paused: paused while OverridePolicy team/tweak is being deleted");
    let paused = || ordinary().override_deleted().paused_for_override();
    decides(&[
        ("the pause starts", ordinary().override_deleted(), &[PAUSE, policy, event, DELETING]),
        ("the user's own suspension is noted", ordinary().override_deleted().suspended(), &["patch binding web: +pause(* own=true *)", policy, event, DELETING]),
        ("an earlier pause gets the new reason", ordinary().override_deleted().paused("NewPolicy").record("pause", json!({"until": at(3)})), &["patch binding web: pause(overrides.override-tweak=PT5S since=now why=DeletedOverride)", policy, event, DELETING]),
        ("it lasts while the override does", paused(), &["Paused: * is being deleted (since -10s)"]),
        ("a dropped suspension is put back", paused().binding("spec.suspension", Null), &["patch binding web: suspension.dispatching=true", DELETING]),
        ("settle counts from when the override is gone", paused().without("override tweak"), &["patch binding web: pause(-overrides until=+5s)", "Paused: an override of it was deleted, and * (since -10s) (until +5s)"]),
        ("a workload that may be detached is not paused yet", ordinary().setting("on-delete", "Detach").override_deleted(), &["wake +5s"]),
        ("a stamp shares the patch", ordinary().override_deleted().no_record("stamp"), &["patch binding web: +pause(*) +stamp() suspension.dispatching=true", policy, event, DELETING]),
    ]);
}

#[test]
fn a_pause_ends_under_a_live_policy() {
    let paused = || ordinary().paused("NewPolicy");
    let by_kind = json!([{"apiVersion": "apps/v1", "kind": "Deployment"}]);
    let whole_kind = ordinary().policy("spec.resourceSelectors", by_kind.clone()).stamp(json!({"selectors": by_kind}));
    let token = |why| ordinary().dependency("Secret", "token").paused(why);
    let lift_token = "patch binding token: -pause -suspension.dispatching";
    decides(&[
        ("exactly at its end", paused(), &[LIFT, "confirm policy place", RESUMED]),
        ("not a second earlier", ordinary().paused("NewWorkload").record("pause", json!({"until": at(1)})), &["Paused: it was new, and PropagationPolicy team/place dispatches it once * (since -10s) (until +1s)"]),
        ("not while the policy is new", paused().policy("metadata.creationTimestamp", at(-5)), &["Paused: its policy was new, * (until +1s)"]),
        ("the user's own suspension stays", paused().record("pause", json!({"own": true})), &["patch binding web: -pause", "confirm policy place", RESUMED]),
        ("so does the policy's", paused().policy("spec.suspension.dispatching", true), &["patch binding web: -pause", "confirm policy place", RESUMED]),
        ("after a lost override, the labels are read again", ordinary().paused("DeletedOverride"), &[LIFT, "confirm policy place, template web", RESUMED]),
        ("unless the policy does not go by labels", whole_kind.paused("DeletedOverride"), &[LIFT, "confirm policy place", RESUMED]),
        ("a dependency goes by its parent's policy", token("DeletedOverride"), &[lift_token, "confirm policy place, template web", RESUMED]),
        ("but not in clusters of its own", token("DeletedOverride").scheduled(&[("m2", 0)]), &["Frozen: *", "NoPolicy: *"]),
        ("unless it has lost no override", token("NewPolicy").scheduled(&[("m2", 0)]), &[lift_token, "confirm policy place", RESUMED, "NoPolicy: *"]),
        ("never in a namespace that is going", paused().namespace_deleted(), &["Paused: * until it goes with its namespace (since -10s)"]),
    ]);
}

#[test]
fn without_a_policy_a_pause_lasts() {
    let withdrawing = || lost("Withdraw").loss(json!({"due": at(9)}));
    let emptied = |seconds| lost("Withdraw").paused("DeletedOverride").emptied().loss(json!({"removed": at(seconds)}));
    let (frozen, until_withdrawn) = ("Frozen: *, and it has no policy now; * (since -10s)", "Paused: * until it is withdrawn (since -10s)");
    let unused = || ordinary().dependency("Secret", "token").required_by(&[]).without("work token m1").paused("NewPolicy");
    decides(&[
        ("a kept workload is frozen", lost("Keep").paused("UnmatchedOverride"), &["Frozen: an override stopped selecting it, and *"]),
        ("a successor has yet to claim it", lost("Keep").paused("NewPolicy").another_policy("next"), &["Paused: * team/next has yet to claim it (since -10s)", "Waiting: *"]),
        ("it is about to be withdrawn", withdrawing().paused("DeletedOverride"), &[until_withdrawn, "Waiting: *"]),
        ("so is its dependency", withdrawing().dependency("Secret", "token").paused("DeletedOverride"), &[until_withdrawn]),
        ("a dependency that is marked keep will stay", withdrawing().dependency("Secret", "data").marked_keep().paused("DeletedOverride"), &["patch binding data: +course(onPrune.keep=true)", "Frozen: *, and it has no policy now; * (since -10s)"]),
        ("a dependency whose parent is gone", withdrawing().dependency("Secret", "token").paused("NewPolicy").without("binding web"), &[frozen]),
        ("withdrawn, with a Work left", emptied(-5), &["Leaving: *"]),
        ("withdrawn 5 seconds ago", emptied(-5).deleted("work web m1", -4), &[LIFT, "Leaving: *"]),
        ("withdrawn 4 seconds ago", emptied(-4).without("work web m1"), &["wake +1s"]),
        ("a dependency that nothing requires", unused(), &["wake +5s"]),
    ]);
}

#[test]
fn a_pause_causes_no_outage() {
    let moved = || ordinary().scheduled(&[("m2", 2)]).placement(json!({"clusterAffinity": {"clusterNames": ["m2"]}}));
    let held = || moved().paused("NewPolicy").unscheduled("m1");
    let waits = || held().record("pause", json!({"until": at(1)}));
    decides(&[
        ("it waits for a workload that is on its way", moved().override_deleted(), &["wake +9s"]),
        ("but not for ever", moved().override_deleted().deleted("override tweak", -10), &[PAUSE, "confirm *", "event Paused: *", DELETING]),
        ("nor for a cluster that is down", moved().override_deleted().down("m2"), &[PAUSE, "confirm *", "event Paused: *", DELETING]),
        ("the old cluster is held meanwhile", waits(), &["Paused: *"]),
        ("unless it is unjoined", waits().deleted("cluster m1", 0), &["patch binding web: -holds -requiredBy", "Paused: *"]),
        ("and goes with the pause", held(), &["patch binding web: -holds -pause -requiredBy -suspension.dispatching", "confirm policy place", RESUMED]),
        ("or with a withdrawal", held().without("policy place").lost("Withdraw"), &["patch binding web: * -clusters -holds *-requiredBy", "confirm *", "event Withdrawn: *", "Paused: *"]),
    ]);
}

#[test]
fn a_batch_that_is_still_arriving_is_one_batch() {
    let other = |scene: Scene| scene.overriding("other").set("override other", "spec.resourceSelectors", json!([{"apiVersion": "v1", "kind": "Secret"}]));
    let deleted = |seconds| other(ordinary().paused("DeletedOverride")).deleted("override other", seconds);
    let created = |seconds| other(ordinary().paused("NewPolicy")).set("override other", "metadata.creationTimestamp", at(seconds));
    let elsewhere = |kind: &str| deleted(-1).set("override other", "metadata.namespace", "").set("override other", "spec.resourceSelectors", json!([{"apiVersion": "v0", "kind": kind}]));
    let lifted: &[&str] = &[LIFT, "confirm *", RESUMED];
    decides(&[
        ("another override has just been deleted", deleted(-5), &["Paused: * (until +1s)"]),
        ("its settle is over", deleted(-6), lifted),
        ("it is in another namespace", deleted(-1).set("override other", "metadata.namespace", "other"), lifted),
        ("a cluster-wide one counts for the kinds that it selects", elsewhere("Deployment"), &["Paused: * (until +5s)"]),
        ("and for no other", elsewhere("Secret"), lifted),
        ("no batch lasts over two minutes", deleted(-1).record("pause", json!({"since": at(-120)})), lifted),
        ("overrides still come after a new policy", created(-5), &["Paused: * (until +1s)"]),
        ("by that policy's settle", created(-5).setting("settle", "1s"), lifted),
    ]);
}

#[test]
fn a_pause_ends_on_evidence_that_the_render_is_current() {
    let young = |scene: Scene, seconds| scene.overriding("tweak").set("override tweak", "metadata.creationTimestamp", at(seconds));
    let first = |seconds| young(ordinary().paused("NewPolicy").unapplied("m1"), seconds);
    let again = || young(ordinary().paused("DeletedOverride"), -8);
    let asked = |seconds| again().record("pause", json!({"rechecked": ["override-tweak", at(seconds)]}));
    let relabelling = || first(-8).overriding("wide").set("override wide", "metadata.namespace", "").set("override wide", "spec.overrideRules", json!([{"overriders": {"labelsOverrider": []}}]));
    let lacks = "Paused: *, and Karmada has yet to render it with OverridePolicy team/tweak (since -10s) (until +112s)";
    let lifted: &[&str] = &[LIFT, "confirm *", RESUMED];
    decides(&[
        ("a Work lacks a new override", first(-8), &[lacks]),
        ("it shows it", first(-8).rendered_with("m1", "tweak"), lifted),
        ("there is no Work yet", first(-8).without("work web m1"), &[lacks]),
        ("nor a cluster", first(-8).placed(&[]).scheduler_behind(), &[lacks]),
        ("the override aims elsewhere", first(-8).set("override tweak", "spec.overrideRules", json!([{"targetCluster": {"clusterNames": ["m2"]}}])), lifted),
        ("the Work is going", first(-8).deleted("work web m1", 0), lifted),
        ("a cluster-wide override may change the labels", relabelling(), lifted),
        ("the render fails", first(-8).add("failure web", "team", "web-deployment.1", json!({"involvedObject": {"uid": "binding-web"}, "lastTimestamp": at(-1)})), lifted),
        ("the wait ends with a warning", first(-120), &[LIFT, "confirm *", "warning Resumed: * although its Works still do not show OverridePolicy team/tweak"]),
        ("an old override needs no evidence", first(-130), lifted),
        ("a name that may be stale is taken off", again().rendered_with("m1", "tweak"), &["patch work web m1: -annotations.policy.karmada.io/applied-overrides", lacks]),
        ("Karmada is then made to render", again(), &["patch binding web: pause(rechecked=[override-tweak now]) rescheduleTriggeredAt=-3600s", lacks]),
        ("and given time", asked(-2), &[lacks, "wake +1s"]),
        ("and asked again", asked(-3), &["patch binding web: pause(rechecked=[override-tweak now]) *", lacks]),
        ("until the name is back", asked(-1).rendered_with("m1", "tweak"), lifted),
    ]);
}

#[test]
fn a_new_workload_that_has_its_override_does_not_wait_for_those_of_others() {
    let other = json!([{"apiVersion": "v1", "kind": "Secret"}]);
    let busy = |scene: Scene| scene.overriding("other").set("override other", "spec.resourceSelectors", other.clone()).set("override other", "metadata.creationTimestamp", at(-1));
    let new = || ordinary().paused("NewWorkload");
    let resumes: &[&str] = &["patch binding web: -pause -suspension.dispatching", "confirm policy place", "event Resumed: *"];
    decides(&[
        ("it is alone in a quiet namespace", new(), resumes),
        ("overrides are still arriving", busy(new()), &["Paused: it was new, and * (until +5s)"]),
        ("but its own came before it", busy(new().overriding("own")), resumes),
    ]);
}
