//! A move that someone else started, from the moment that the webhook has caught it.

use crate::tests::fixtures::*;

const END: &str = "patch binding web: -move -requiredBy";
const MOVED: &[&str] = &["patch binding web: *course(left=[m1]) -move -requiredBy", "event Moved: it is ready in m2, and the old replicas may go"];
const WAITS: &str = "Moving: from m1 to m2; it is not ready in m2 yet (since -60s) (until +540s)";

#[test]
fn the_old_replicas_stay_until_the_new_ones_are_ready() {
    let both = || ordinary().placed(&[("m1", 2), ("m2", 2)]).guarded_to(&[("m2", 2)]);
    let no_replicas = || ordinary().binding("spec.replicas", 0).placed(&[("m1", 0), ("m2", 0)]).guarded_to(&[("m2", 0)]);
    decides(&[
        ("they have no Work yet", guarded(), &[WAITS]),
        ("they are starting", guarded().running("m2", 2).ready("m2", 1), &[WAITS]),
        ("they are ready", guarded().running("m2", 2), MOVED),
        ("the scheduler is not waited for", guarded().running("m2", 2).scheduler_behind(), MOVED),
        ("an override gives them fewer", guarded().setting_replicas("m2").running("m2", 1), MOVED),
        ("a cluster is only dropped, and the rest are ready", both(), MOVED),
        ("the rest are not", both().ready("m2", 1), &["Moving: from m1, m2 to m2; letting go would leave fewer than 2 replicas ready *"]),
        ("nor is a kind without replicas", no_replicas().unapplied("m2"), &["Moving: *; it is ready in none of the clusters that it stays in *"]),
        ("no cluster fits", guarded().scheduled(&[]), &["Moving: from m1; no cluster fits *"]),
        ("its dependency is held", ordinary().dependency("Secret", "token").focus("web").guarded_to(&[("m2", 2)]), &["patch binding token: +holds(passing.web-deployment=[m1]) *", WAITS]),
        ("not where it was never sent", ordinary().dependency("Secret", "token").focus("web").guarded_to(&[("m2", 2)]).unapplied("m1").work("m1", "spec.suspendDispatching", true), &[WAITS]),
        ("the hold follows its scale", guarded().binding("spec.replicas", 5), &["patch binding web: requiredBy=[{clusters:[m1:5] *", WAITS]),
        ("an old Work is in the way", guarded().running("m2", 2).deleted("work web m2", -9), &["patch work web m2: *", WAITS]),
        ("the edit is taken back", guarded().scheduled(&[("m1", 2)]).ready("m1", 0).placement(json!({"clusterAffinity": {"clusterNames": ["m1"]}})), &[END, "event Moved: nothing is taken from it any more"]),
        ("the old cluster is unjoined", guarded().deleted("cluster m1", -1), &[END, "event Moved: nothing is taken *"]),
        ("its first dispatch there is still paused", guarded().paused("NewPolicy").record("pause", json!({"until": at(3)})).unapplied("m1").work("m1", "spec.suspendDispatching", true), &["patch binding web: *-move*", "event Moved: nothing is taken *", "Paused: *"]),
        ("one of two is", ordinary().placed(&[("m1", 2), ("m3", 2)]).guarded_to(&[("m2", 2)]).deleted("cluster m3", -1), &["patch binding web: move(from=[m1:2] scale=4) requiredBy=[{clusters:[m1:2] *"]),
        ("it is scaled to zero", guarded().binding("spec.replicas", 0), &[END, "event Moved: it was scaled to zero, *"]),
        ("it turns out to have a volume", guarded().manifest("m1", json!({"volumeClaimTemplates": [{}]})), &[END, "warning NotHeld: it is not held in m1: its volumes would start empty"]),
        ("or never to surge, and the setting is the default", guarded().annotated("policy place", "make-before-break", Null).stamp(json!({"ifItSurges": true})).manifest("m1", json!({"strategy": {"type": "Recreate"}})), &[END, "warning NotHeld: * it never runs two Pods for one *"]),
        ("the old copy has no ready replica, and the new one is not applied", guarded().ready("m1", 0), &[WAITS]),
        ("it is applied", guarded().ready("m1", 0).running("m2", 2).ready("m2", 0), MOVED),
        ("the old cluster is down, so nobody knows", guarded().down("m1").running("m2", 2).ready("m2", 0), &[WAITS]),
        ("an override gives the new copy no replica at all", guarded().setting_replicas("m2").running("m2", 0), &["Moving: *; it is ready in none of the clusters that it stays in *"]),
        ("its template cannot be read", Scene::of("a/v1", "B", "team").guarded_to(&[("m2", 2)]).template_unread().data_held(), &[WAITS]),
        ("more replicas run than are asked for, as in a rolling update", guarded().ready("m1", 3), &[WAITS]),
    ]);
}

#[test]
fn a_stalled_one_is_reported_and_not_rolled_back() {
    let late = || guarded().record("move", json!({"deadline": at(0)}));
    let lost = |action| guarded().without("policy place").lost(action);
    let in_backup = || in_backup().placed(&[("m1", 2)]).setting("failback", "Auto").moving(json!({"goal": {"group": "", "clusters": []}, "fromGroup": "primary", "ready": 0, "by": "Other"})).scheduled(&[("m2", 2)]);
    decides(&[
        ("at move-timeout", late(), &["Stalled: from m1 to m2; it is not ready in m2 yet; the old replicas serve on until then, or `moorline release` (since -60s)"]),
        ("it still ends by itself", late().running("m2", 2), MOVED),
        ("its policy is deleted, and keeps it", lost("Keep"), &["Kept: *", WAITS]),
        ("and it is confined meanwhile", lost("Keep").binding("spec.placement.clusterAffinity", Null), &["patch binding web: placement.clusterAffinity.clusterNames=[m2]", "Kept: *", WAITS]),
        ("handover is running", lost("Detach").loss(json!({"due": at(5)})), &["Waiting: *", WAITS]),
        ("its removal is due", lost("Detach"), &["patch binding web: move(phase=Undoing)", "warning MoveRolledBack: it goes back to m1, since it has no policy and it is not ready in m2 yet"]),
        ("it is kept, and can never arrive", lost("Keep").scheduled(&[]), &["patch binding web: move(phase=Undoing)", "warning MoveRolledBack: * no cluster fits"]),
        ("nor go back yet", lost("Keep").scheduled(&[]).down("m1"), &["Moving: from m1; no cluster fits *"]),
        ("a successor must then place it anew", lost("Detach").phase("Undoing"), &["patch binding web: -applied-placement clusters=[m1:2] move(*) placement.clusterAffinity.clusterNames=[m1]", "Moving: back to m1 *"]),
        ("the group that it came from fits again", in_backup(), &["patch status of binding web: status.schedulerObservingAffinityName=primary", "event FailingBack: it returns to the group primary (m1)", WAITS]),
        ("not under another failback", in_backup().setting("failback", "OnFailure"), &[WAITS]),
        ("nor while it is tainted", in_backup().tainted("m1"), &[WAITS]),
    ]);
}

#[test]
fn one_that_lost_its_policy_during_a_scaling_goes_back_at_move_timeout() {
    let scaled = |share| guarded().without("policy place").lost("Keep").binding("spec.replicas", 3).scheduled(&[("m2", share)]).running("m2", 2).ready("m2", 1).holding(&[("m1", 3)]);
    let late = |scene: Scene| scene.record("move", json!({"deadline": at(0)}));
    let back: &[&str] = &["patch binding web: move(phase=Undoing)", "warning MoveRolledBack: it goes back to m1, since it has no policy *", "Kept: *"];
    decides(&[
        ("the scheduler has not seen the scaling", late(scaled(2)), back),
        ("the Work has not", late(scaled(3)), back),
        ("a successor may still come", scaled(3), &["Kept: *", WAITS]),
        ("both have", late(scaled(3).running("m2", 3).ready("m2", 1)), &["Kept: *", "Stalled: *"]),
        ("it has its policy", late(guarded().binding("spec.replicas", 3).running("m2", 2).ready("m2", 1).holding(&[("m1", 3)])), &["Stalled: *"]),
    ]);
}

#[test]
fn the_scheduler_is_asked_again_if_it_chose_a_cluster_that_nothing_can_reach() {
    let chosen = || divided().guarded_to(&[("m2", 6)]).running("m2", 3).binding("status.lastScheduledTime", at(-3600));
    let ruled_out = |scene: Scene| scene.placement(json!({"clusterAffinity": {"clusterNames": ["m3"]}}));
    let dead_end = || ruled_out(chosen()).gate("m2", json!({"suspends": true}));
    decides(&[
        ("it is ruled out, and stays suspended", dead_end(), &["patch binding web: -applied-placement rescheduleTriggeredAt=*", WAITS]),
        ("or keeps the manifest that has its overrides", ruled_out(chosen()).overriding("tweak").work("m2", "metadata.annotations", json!({names::APPLIED_OVERRIDES: r#"[{"policyName":"tweak"}]"#})), &["patch binding web: -applied-placement rescheduleTriggeredAt=*", WAITS]),
        ("it has no gate", ruled_out(chosen()), &[WAITS]),
        ("it has all its replicas", dead_end().running("m2", 6).gate("m2", json!({"suspends": true})), MOVED),
        ("the scheduler has chosen it since", dead_end().binding("status.lastScheduledTime", at(1)), &[WAITS]),
        ("the scheduler has yet to answer", dead_end().scheduler_behind(), &[WAITS]),
    ]);
}

#[test]
fn the_webhook_is_told_what_it_must_not_hold() {
    let on = || ordinary().setting("make-before-break", "true");
    let volumes = |scene: Scene| scene.manifest("m1", json!({"volumeClaimTemplates": [{}]}));
    let updating = |scene: Scene, field: &str, strategy: Value| scene.manifest("m1", json!({field: strategy}));
    let (daemons, never) = (|| Scene::of("apps/v1", "DaemonSet", "team"), &["patch binding web: +course(neverSurges=true)"][..]);
    decides(&[
        ("it has volumes", volumes(on()), &["patch binding web: +course(unguarded=true)"]),
        ("only once", volumes(on()).course(json!({"unguarded": true})), &[]),
        ("it has them no longer", on().course(json!({"unguarded": true})), &["patch binding web: -course"]),
        ("the setting is off", volumes(ordinary().unguarded()), &[]),
        ("a Job needs no mark", Scene::of("batch/v1", "Job", "team").setting("make-before-break", "true"), &[]),
        ("Recreate", updating(ordinary(), "strategy", json!({"type": "Recreate"})), never),
        ("no surge", updating(ordinary(), "strategy", json!({"rollingUpdate": {"maxSurge": 0}})), never),
        ("nor as a percentage", updating(ordinary(), "strategy", json!({"rollingUpdate": {"maxSurge": "0%"}})), never),
        ("a surge", updating(ordinary(), "strategy", json!({"rollingUpdate": {"maxSurge": "1%"}})), &[]),
        ("a DaemonSet has none by default", daemons(), never),
        ("but can ask for one", updating(daemons(), "updateStrategy", json!({"rollingUpdate": {"maxSurge": 1}})), &[]),
        ("which OnDelete never uses", updating(daemons(), "updateStrategy", json!({"type": "OnDelete", "rollingUpdate": {"maxSurge": 1}})), never),
        ("the kind of a StatefulSet says it all", Scene::of("apps/v1", "StatefulSet", "team"), &[]),
    ]);
}

#[test]
fn the_setting_follows_rebalance_and_failback_unless_it_is_stated() {
    let with = |key, value| ordinary().annotated("policy place", key, value);
    let on: &[&str] = &["patch binding web: stamp(-ifItSurges)"];
    decides(&[
        ("rebalance", with("rebalance", "Auto"), on),
        ("failback", with("failback", "Auto"), on),
        ("the default failback", with("failback", "OnFailure"), &[]),
        ("stated", with("make-before-break", " True"), on),
        ("stated against them", with("failback", "Auto").annotated("policy place", "make-before-break", "false"), &["patch binding web: stamp(-guarded -ifItSurges)"]),
        ("in the ConfigMap", ordinary().config("make-before-break", "true"), on),
        ("a bad value holds", with("make-before-break", "yes"), on),
    ]);
}

#[test]
fn it_takes_no_place_among_max_moves() {
    assert!(guarded().world().moves().is_empty());
    assert_eq!(rebalancing().world().moves().len(), 1);
}

#[test]
fn each_kind_is_ready_as_its_own_controller_has_it() {
    let moving = |api_version, kind| Scene::of(api_version, kind, "team").binding("spec.replicas", 0).placed(&[("m1", 0)]).guarded_to(&[("m2", 0)]).running("m2", 0);
    let status = |scene: Scene, cluster, health: &str, status: Value| {
        scene.manifest(cluster, json!({})).work(cluster, "status.manifestStatuses", json!([{"health": health, "status": status}]))
    };
    let daemons = |old: i32, health, new: i32| {
        let scene = status(moving("apps/v1", "DaemonSet").course(json!({"neverSurges": true})), "m1", "Healthy", json!({"numberReady": old}));
        status(scene, "m2", health, json!({"numberReady": new}))
    };
    let budget = status(moving("policy/v1", "PodDisruptionBudget"), "m2", "Unhealthy", json!({}));
    let replica_set = |ready| moving("apps/v1", "ReplicaSet").manifest("m1", json!({"replicas": 3})).ready("m1", 3).manifest("m2", json!({"replicas": 3})).ready("m2", ready);
    decides(&[
        ("a DaemonSet that fits no node of the new cluster", daemons(3, "Healthy", 0), &["Moving: *; it is ready in none of the clusters that it stays in *"]),
        ("its Pods are starting", daemons(3, "Unhealthy", 1), &[WAITS]),
        ("the new cluster has fewer nodes", daemons(3, "Healthy", 1), MOVED),
        ("it ran no Pod before either", daemons(0, "Healthy", 0), MOVED),
        ("a PodDisruptionBudget that the new cluster cannot meet", budget, MOVED),
        ("a ReplicaSet, which Karmada 1.13 gives no count", replica_set(2), &[WAITS]),
        ("all of whose Pods are ready", replica_set(3), MOVED),
    ]);
}

#[test]
fn what_serves_is_held_through_further_changes() {
    let twice = || ordinary().placed(&[("m1", 2), ("m2", 2)]).guarded_to(&[("m3", 2)]);
    let back = |seconds| guarded().running("m2", 2).course(json!({"left": ["m2"]})).record("move", json!({"started": at(seconds)}));
    let cron = || Scene::of("batch/v1", "CronJob", "team").setting("make-before-break", "true").guarded_to(&[("m2", 2)]).running("m2", 2).unapplied("m2").gate("m2", json!({"suspends": true}));
    let autoscaled = || guarded().template("metadata.labels", json!({names::RETAIN_REPLICAS: "true"})).ready("m1", 10);
    decides(&[
        ("both old copies serve", twice(), &["Moving: from m1, m2 to m3; *"]),
        ("one has no ready replica", twice().ready("m1", 0), &["patch binding web: move(from=[m2:2] *"]),
        ("neither has", twice().ready("m1", 0).ready("m2", 0), &["Moving: from m1, m2 to m3; *"]),
        ("one cannot be reached", twice().down("m1"), &["Moving: from m1, m2 to m3; *"]),
        ("it leads back to a copy that was just let go of", back(-1), &["Moving: * Karmada may yet delete the copy in m2 *(until +4s)"]),
        ("which has outlasted Karmada's lag", back(-5), MOVED),
        ("an autoscaler has settled on fewer in the new cluster", autoscaled().running("m2", 2).ready("m2", 1), MOVED),
        ("but not on none", autoscaled().running("m2", 2).ready("m2", 0), &["Moving: * not ready in m2 yet *"]),
        ("a CronJob goes before the new one is dispatched", cron(), MOVED),
        ("but not during a run", cron().work("m1", "status.manifestStatuses", json!([{"status": {"active": [{}]}}])), &["Moving: * one of its Jobs is still running in m1 *"]),
        ("by default, not for longer than move-timeout", cron().annotated("policy place", "make-before-break", Null).stamp(json!({"ifItSurges": true})).work("m1", "status.manifestStatuses", json!([{"status": {"active": [{}]}}])).record("move", json!({"deadline": at(-1)})), &["patch binding web: *-move*", "warning NotHeld: *between two runs*"]),
    ]);
}
