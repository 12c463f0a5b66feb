//! A move under way: hold, trigger the scheduler, let go, or roll back.

use crate::tests::fixtures::*;

const TRIGGERING: &str = "Moving: to *; the scheduler is being triggered (since -60s) (until +540s)";
const BACK: &str = "Moving: back to m* (since -60s)";
const ROLLED_BACK: &str = "patch binding web: +course(*) move(phase=Undoing)";
const END: &str = "patch binding web: -move -requiredBy";

/// [`rebalancing`] within the second of two groups.
fn in_second() -> Scene {
    let groups = json!([{"affinityName": "first", "clusterNames": ["m3"]}, {"affinityName": "second", "clusterNames": ["m1", "m2"]}]);
    let moving = json!({"goal": {"group": "second"}, "fromGroup": "second"});
    rebalancing().placement(json!({"clusterAffinity": null, "clusterAffinities": groups})).group("second").record("move", moving)
}

fn edited(scene: Scene, clusters: &[&str]) -> Scene {
    scene.placement(json!({"clusterAffinity": {"clusterNames": clusters}})).binding("metadata.annotations", json!({names::APPLIED_PLACEMENT: "new"}))
}

#[test]
fn the_scheduler_is_triggered_once_all_is_held() {
    let trigger: &[&str] = &["patch binding web: move(phase.Triggered=now) rescheduleTriggeredAt=-3599s", TRIGGERING];
    let with_token = || rebalancing().dependency("Secret", "token");
    let last_pass = |seconds| rebalancing().binding("status.lastScheduledTime", at(seconds));
    let old_work = |scene: Scene, cluster| scene.running(cluster, 0).deleted(&format!("work web {cluster}"), -9);
    decides(&[
        ("in the same group", rebalancing(), trigger),
        ("another group is set first", failing_back(), &["patch status of binding web: status.schedulerObservingAffinityName=primary", TRIGGERING]),
        ("a group is taken away first", rebalancing().group("old"), &["patch status of binding web: -status.schedulerObservingAffinityName", TRIGGERING]),
        ("a dependency is held first", with_token().focus("web"), &["patch binding token: +holds(passing.web-deployment=[m1]) *", "Moving: to m1, m2; its dependencies are being held *"]),
        ("it is held already", with_token().held("passing", "m1").focus("web"), trigger),
        ("its binding is going", with_token().deleted("binding token", -1).focus("web"), trigger),
        ("the scheduler is behind", rebalancing().scheduler_behind(), &["Moving: *; the scheduler has not caught up *"]),
        ("the scheduler has failed", rebalancing().scheduler_behind().unschedulable(), trigger),
        ("the trigger goes by the scheduler's clock, even if that is ahead", last_pass(90), &["patch * rescheduleTriggeredAt=+91s", TRIGGERING]),
        ("and differs from an earlier trigger", rebalancing().binding("spec.rescheduleTriggeredAt", at(-9)), &["patch * rescheduleTriggeredAt=-8s", TRIGGERING]),
        ("in a later group, static weights get no trigger", in_second(), &["patch binding web: -applied-placement move(phase.Triggered=now) rescheduleTriggeredAt=-3600s", TRIGGERING]),
        ("an old Work where it is not scheduled yet", old_work(rebalancing(), "m2"), trigger),
        ("an old Work where it is", old_work(failed_back(), "m1"), &["patch work web m1: *", "Moving: *; an old Work is still terminating *"]),
    ]);
}

#[test]
fn it_ends_once_the_scheduler_has_answered() {
    let unplaced: &[&str] = &["Moving: to the group primary (m1); the scheduler has not placed it (since -60s) (until +540s)"];
    let moved = "event Moved: it is ready in m1, and the old replicas may go";
    let declined = "patch binding web: +course(failures=1 notBefore=+300s) -move -requiredBy";
    let wanted = json!([{"group": "", "clusters": []}, at(-99)]);
    decides(&[
        ("the new copy is ready", failed_back(), &["patch binding web: +course(left=[m2]) -move -requiredBy", moved]),
        ("the scheduler's clock is behind", failed_back().binding("status.lastScheduledTime", at(-99)), &["patch binding web: +course(left=[m2]) -move -requiredBy", moved]),
        ("so far that the trigger stays pending", failed_back().binding("spec.rescheduleTriggeredAt", at(-29)), &["patch binding web: +course(left=[m2]) -move -requiredBy -rescheduleTriggeredAt", moved]),
        ("a cluster got ready after the pass, by its own clock", rebalanced().ready_since("m2", -20).course(json!({"dividedOver": ["m1"]})), &["patch binding web: course(dividedOver=[m1 m2] offeredUntil=-20s) *", "event Moved: *"]),
        ("the scheduler is behind", failed_back().scheduler_behind(), unplaced),
        ("it found no cluster", failed_back().scheduled(&[]), unplaced),
        ("success clears the course", failed_back().course(json!({"failures": 3, "wanted": wanted})), &["patch binding web: course(-failures left=[m2] -wanted) -move -requiredBy", moved]),
        ("but for the clusters that it was divided over", rebalanced().course(json!({"dividedOver": ["m1"], "failures": 1})), &["patch binding web: course(dividedOver=[m1 m2] -failures) -move -requiredBy", "event Moved: it is ready in m1, m2, *"]),
        ("the scheduler chose another group", failed_back().group("backup"), &[declined, "warning MoveDeclined: the scheduler chose m1 over the group primary (m1)"]),
        ("or another cluster", failed_back().placed(&[("m3", 2)]), &[declined, "warning MoveDeclined: the scheduler chose m3 over *"]),
        ("a declined wish is dropped", rebalanced().placed(&[("m1", 3), ("m3", 3)]).course(json!({"dividedOver": ["m1"], "wanted": wanted})), &["patch binding web: course(dividedOver=[m1 m2] failures=1 notBefore=+300s -wanted) -move -requiredBy", "warning MoveDeclined: *"]),
        ("it is paused", failed_back().paused("NewPolicy").record("pause", json!({"until": at(1)})), &["patch binding web: +course(left=[m2]) +holds(unscheduled=[m2:2]) -move", moved, "Paused: *"]),
        ("it was scaled to zero", rebalancing().binding("spec.replicas", 0), &[END, "event Moved: it was scaled to zero, *"]),
        ("it never had replicas", failed_back().binding("spec.replicas", 0).record("move", json!({"from": shares(&[("m2", 0)])})).holding(&[("m2", 0)]), &["patch binding web: +course(left=[m2]) -move -requiredBy", moved]),
    ]);
}

#[test]
fn it_is_rolled_back_with_a_growing_backoff() {
    let late = |timeout: i64| failed_back().unapplied("m1").record("move", json!({"started": at(-timeout), "deadline": at(0)}));
    let after = |timeout, failures| late(timeout).course(json!({"failures": failures}));
    let why = "warning MoveRolledBack: the move to the group primary (m1) is rolled back: move-timeout has passed, and it is not ready in m1 yet";
    decides(&[
        ("exactly at the deadline", late(60), &["patch binding web: +course(failures=1 notBefore=+60s) move(phase=Undoing)", why]),
        ("not a second earlier", late(60).record("move", json!({"deadline": at(1)})), &["Moving: * (until +1s)"]),
        ("not if it is done by then", late(60).running("m1", 2), &["patch binding web: +course(left=[m2]) -move -requiredBy", "event Moved: *"]),
        ("the first backoff is 15 seconds at least", late(1), &["patch * notBefore=+15s) *", why]),
        ("and 5 minutes at most", late(600), &["patch * notBefore=+300s) *", why]),
        ("each failure doubles it", after(60, 2), &["patch binding web: course(failures=3 notBefore=+240s) *", why]),
        ("up to an hour", after(1, 40), &["patch * notBefore=+3600s) *", why]),
        ("it is suspended where it came from", rebalanced().suspended_in("m1"), &[ROLLED_BACK, "warning MoveRolledBack: * was suspended in a cluster that it would leave"]),
        ("the scheduler went to an earlier group", in_second().group("first"), &[ROLLED_BACK, "warning MoveRolledBack: * against failback"]),
        ("which failback allows", in_second().group("first").setting("failback", "Auto"), &["patch status of *", TRIGGERING]),
        ("an earlier group fits before the trigger", in_second().placement(json!({"replicaScheduling": {"replicaDivisionPreference": "Aggregated"}})), &[ROLLED_BACK, "warning * against failback"]),
        ("not to a cluster that an edit has ruled out", edited(rebalanced(), &["m2"]).unapplied("m2").record("move", json!({"deadline": at(0)})), &["Stalled: *; its placement no longer allows a rollback, * (since -60s)"]),
        ("it has lost its policy", failing_back().without("policy place").lost("Keep"), &["patch binding web: move(phase=Undoing)", "warning MoveRolledBack: * the workload has lost its policy", "Kept: *"]),
    ]);
}

#[test]
fn a_rollback_restores_the_old_clusters() {
    let undoing = || failed_back().phase("Undoing");
    let same_group = || undoing().group("backup").binding("spec.rescheduleTriggeredAt", at(-30)).binding("metadata.annotations", json!({names::APPLIED_PLACEMENT: "new"}));
    decides(&[
        ("the group goes back first", undoing(), &["patch status of binding web: status.schedulerObservingAffinityName=backup", BACK]),
        ("then the clusters", same_group(), &["patch binding web: clusters=[m2:2] move(phase.Restored=now) -rescheduleTriggeredAt", BACK]),
        ("at the present scale", rebalanced().phase("Undoing").binding("spec.replicas", 7), &["patch binding web: clusters=[m1:7] move(*) requiredBy=[{clusters:[m1:7] *", BACK]),
        ("duplicated replicas too", same_group().binding("spec.replicas", 5), &["patch binding web: clusters=[m2:5] *", BACK]),
        ("an edited placement counts as applied", edited(rebalanced(), &["m1", "m2", "m3"]).phase("Undoing"), &["patch binding web: clusters=[m1:6] move(phase.Restored=now)", BACK]),
        ("one that was made to look new does again", in_second().phase("Undoing").binding("metadata.annotations", json!({names::APPLIED_PLACEMENT: null})), &["patch binding web: applied-placement=old move(*)", BACK]),
        ("the old cluster was ruled out before the edit", edited(rebalanced(), &["m2"]).record("move", json!({"fromPlacement": r#"{"clusterAffinity":{"clusterNames":["m2","m3"]}}"#})).phase("Undoing"), &["patch binding web: clusters=[m1:6] move(phase.Restored=now)", BACK]),
        ("an edit has ruled the old cluster out", edited(rebalanced(), &["m2"]).phase("Undoing"), &[END, BACK]),
        ("one of two old clusters is down", rebalancing().record("move", json!({"from": shares(&[("m1", 3), ("m3", 3)])})).holding(&[("m1", 3), ("m3", 3)]).down("m3").scheduled(&[("m1", 3)]).phase("Undoing"), &["patch binding web: clusters=[m1:6] move(*)", BACK]),
        ("the old cluster is down", undoing().down("m2").ready("m1", 0), &[END, BACK]),
        ("the old cluster is evicting it", undoing().evicting("m2"), &[END, BACK]),
        ("fewer replicas are ready in the old cluster", undoing().ready("m2", 1), &[END, BACK]),
        ("fewer are ready in the new one", undoing().ready("m1", 1), &["patch status of *", BACK]),
    ]);
}

#[test]
fn the_holds_outlast_the_restore_by_a_second() {
    let restored = |scene: Scene, seconds| scene.phase(json!({"Restored": at(seconds)}));
    let overwritten = || restored(rebalanced(), -1);
    let again = "patch binding web: move(phase=Undoing)";
    decides(&[
        ("just restored", restored(rebalancing(), 0), &[BACK, "wake +1s"]),
        ("a second later", restored(rebalancing(), -1), &[END, BACK]),
        ("a late pass has divided the replicas again", overwritten(), &[again, BACK]),
        ("the placement was edited meanwhile", edited(overwritten(), &["m1", "m2", "m3"]), &[again, BACK]),
        ("it was scaled meanwhile", overwritten().binding("spec.replicas", 8), &["patch binding web: move(phase=Undoing) requiredBy=[{clusters:[m1:8] *", BACK]),
        ("the scheduler has yet to see it", restored(rebalancing(), -9).scheduler_behind(), &[BACK, "wake +1s"]),
        ("and is waited for no longer", restored(rebalancing(), -10).scheduler_behind(), &[END, BACK]),
        ("duplicated replicas follow the scheduler", restored(failed_back(), -1), &[END, BACK]),
        ("unless they have no policy", restored(failed_back(), -1).without("policy place").lost("Keep"), &[again, "Kept: *", BACK]),
    ]);
}
