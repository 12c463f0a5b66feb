//! An eviction with nowhere to go keeps its copy, under `keep-last-copy` or `Keep`.

use crate::tests::fixtures::*;

const SUPPRESS: &str = "patch binding web: +course(suppressed=[m1]) gracefulEvictionTasks=[{fromCluster:m1 producer:TaintManager replicas:2 suppressDeletion:true}]";
const LET_GO: &str =
    "patch binding web: -course gracefulEvictionTasks=[{fromCluster:m1 producer:TaintManager replicas:2}]";
const RESTORE: &str = "patch binding web: clusters=[m1:2] -course -gracefulEvictionTasks";
const RESTORED: &str = "event Restored: m1 has recovered, and the copy that was kept there is in use again";
const NOWHERE: &str = "NotMoving: no cluster fits: *";

/// m1 is tainted and evicts the workload, and the scheduler has found no other cluster.
fn evicted(scene: Scene) -> Scene {
    scene.tainted("m1").scheduled(&[]).evicting("m1").unschedulable()
}

fn keeping() -> Scene {
    ordinary()
}

fn task(scene: Scene, fields: Value) -> Scene {
    let mut task = json!({"fromCluster": "m1", "replicas": 2, "producer": "TaintManager", "suppressDeletion": true});
    json_patch::merge(&mut task, &fields);
    scene.binding("spec.gracefulEvictionTasks", json!([task]))
}

fn suppressed(scene: Scene) -> Scene {
    task(evicted(scene), json!({})).course(json!({"suppressed": ["m1"]}))
}

fn recovered(scene: Scene) -> Scene {
    suppressed(scene).set("cluster m1", "spec.taints", Null)
}

#[test]
fn under_a_policy_the_eviction_is_held_back() {
    let kept = "Kept: no other cluster fits, so keep-last-copy keeps it in m1";
    let with_token = || suppressed(keeping().dependency("Secret", "token").focus("web"));
    let replaced = || {
        suppressed(keeping())
            .binding("status.conditions", Null)
            .scheduled(&[("m2", 2)])
            .placement(json!({"clusterAffinity": {"clusterNames": ["m2"]}}))
    };
    decides(&[
        ("its deletion is suppressed", evicted(keeping()), &[SUPPRESS, kept, NOWHERE]),
        ("only once", suppressed(keeping()).unscheduled("m1"), &[kept, NOWHERE]),
        ("not without the setting", evicted(ordinary().unguarded()), &[NOWHERE]),
        ("not in Observe mode", evicted(keeping()).observing().stamp(json!({"observed": true})), &[NOWHERE]),
        ("not before the scheduler has failed", evicted(keeping()).binding("status.conditions", Null), &[]),
        ("not while it has another cluster", keeping().evicting("m2").unschedulable(), &[]),
        ("not without an eviction", keeping().tainted("m1").placed(&[]).unschedulable(), &[NOWHERE]),
        (
            "not against the user's own choice",
            task(evicted(keeping()), json!({"suppressDeletion": false})),
            &[kept, NOWHERE],
        ),
        ("not in a cluster that is being unjoined", evicted(keeping()).deleted("cluster m1", -1), &[kept, NOWHERE]),
        (
            "its dependency is held",
            with_token(),
            &["patch binding token: +holds(passing.web-deployment=[m1]) *", kept, NOWHERE],
        ),
        ("not where its own Work is gone", with_token().without("work web m1"), &[kept, NOWHERE]),
        (
            "nor ahead of a first dispatch that is paused",
            with_token().down("m1").unapplied("m1").work("m1", "spec.suspendDispatching", true),
            &[kept, NOWHERE],
        ),
        ("nor during an unjoin", with_token().deleted("cluster m1", -1), &[kept, NOWHERE]),
        (
            "a replacement is not ready yet",
            replaced(),
            &[
                "patch binding web: +holds(unscheduled=[m1:2]) requiredBy=[{clusters:[m1:2] name:web-deployment namespace:team}]",
                "Kept: it is not ready in m2 yet, so keep-last-copy keeps it in m1",
            ],
        ),
        ("a replacement is ready", replaced().running("m2", 2), &[LET_GO]),
        ("the scheduler is trying again", suppressed(keeping()).binding("status.conditions", Null), &[]),
        ("the setting is switched off", suppressed(ordinary().unguarded()), &[LET_GO, NOWHERE]),
        (
            "the eviction has gone",
            keeping().course(json!({"suppressed": ["m2"]})).unapplied("m1"),
            &["patch binding web: -course"],
        ),
        (
            "the user's own suppression stays",
            task(ordinary(), json!({"fromCluster": "m3"})).course(json!({"suppressed": ["m2"]})),
            &["patch binding web: -course"],
        ),
    ]);
}

#[test]
fn a_kept_copy_is_restored_once_its_cluster_recovers() {
    let stays: &[&str] = &["Kept: *", NOWHERE];
    decides(&[
        ("under a policy", recovered(keeping()), &[RESTORE, RESTORED, NOWHERE]),
        (
            "with the replicas that it had",
            task(recovered(keeping()), json!({"replicas": 1})),
            &["patch binding web: clusters=[m1:1] *", RESTORED, NOWHERE],
        ),
        (
            "or else with all of them",
            task(recovered(keeping()), json!({"replicas": null})),
            &[RESTORE, RESTORED, NOWHERE],
        ),
        ("not while the cluster is down", recovered(keeping()).down("m1"), stays),
        (
            "after a failure of the application, once it is healthy",
            task(recovered(keeping()), json!({"producer": "application"})),
            &[RESTORE, RESTORED, NOWHERE],
        ),
        (
            "and not before",
            task(recovered(keeping()), json!({"producer": "application"}))
                .work("m1", "status.manifestStatuses", Null)
                .unscheduled("m1"),
            stays,
        ),
        (
            "not to a taint that is tolerated only for a while",
            recovered(keeping()).tolerating("m1", Some(60)).unscheduled("m1"),
            stays,
        ),
        ("not if the user suppressed it", recovered(keeping()).no_record("course"), stays),
        ("without a policy", recovered(lost("Keep")), &[RESTORE, RESTORED]),
        (
            "during handover",
            recovered(lost("Withdraw")).loss(json!({"due": at(5)})),
            &[RESTORE, RESTORED, "Waiting: *"],
        ),
        (
            "not while it has another cluster",
            recovered(lost("Keep")).scheduled(&[("m2", 2)]).observing(),
            &["Kept: * it stays where it is"],
        ),
    ]);
}

#[test]
fn without_a_policy_only_a_kept_workload_is_held_back() {
    let unplaced = |scene: Scene| scene.binding("spec.placement", Null);
    decides(&[
        (
            "it is kept",
            evicted(lost("Keep")),
            &[SUPPRESS, "Kept: it has no policy to take it elsewhere, so it stays in m1"],
        ),
        ("it is about to be withdrawn", evicted(lost("Withdraw")).loss(json!({"due": at(5)})), &["Waiting: *"]),
        ("in Observe mode", evicted(lost("Keep")).observing(), &[]),
        ("it was lost in Observe mode", evicted(lost("Keep")).loss(json!({"observed": true})), &[]),
        ("it has another cluster", lost("Keep").evicting("m2"), &["Kept: * it stays where it is"]),
        ("the cluster is being unjoined", unplaced(evicted(lost("Keep"))).deleted("cluster m1", -1), &[]),
        (
            "a suppressed eviction goes with its cluster",
            unplaced(suppressed(lost("Keep"))).deleted("cluster m1", -1),
            &["patch binding web: -course -gracefulEvictionTasks"],
        ),
    ]);
}

#[test]
fn an_eviction_that_nothing_would_end_is_taken_back() {
    let barred = |action, effect: &str| suppressed(lost(action)).set("cluster m1", "spec.taints", json!([{"key": "a", "effect": effect}]));
    let beside = |action, replicas| barred(action, "NoSchedule").scheduled(&[("m2", 2)]).binding("spec.placement.clusterAffinity.clusterNames", json!(["m2"])).running("m2", replicas).ready("m2", 1);
    let divided = |scene: Scene| scene.binding("spec.placement.replicaScheduling", json!({"replicaSchedulingType": "Divided"})).gate("m2", json!({"withholds": true}));
    let both = "patch binding web: clusters=[m2:2 m1:2] -course -gracefulEvictionTasks placement.clusterAffinity.clusterNames=[m2 m1]";
    let first_write = |scene: &Scene| scene.clone().gated().decide(&scene.id("binding")).into_iter().filter(|it| it.starts_with("patch")).collect();
    check(first_write, &[
        ("a detachment waits for it", barred("Detach", "NoSchedule"), &[RESTORE]),
        ("Karmada would evict it again", barred("Detach", "NoExecute"), &[]),
        ("its cluster is down", barred("Detach", "NoSchedule").down("m1"), &[]),
        ("a kept workload can wait", barred("Keep", "NoSchedule"), &[]),
        ("the other copy is kept too small", beside("Keep", 1), &[both]),
        ("so is a Divided one that is to be detached", divided(beside("Detach", 1)), &[both]),
        ("a Divided one that is kept can wait", divided(beside("Keep", 1)), &[]),
        ("it is only starting", beside("Keep", 2), &[]),
    ]);
}

#[test]
fn a_copy_that_the_webhook_kept_is_reported() {
    let unfit = |scene: Scene| scene.placement(json!({"clusterAffinity": {"clusterNames": ["m9"]}}));
    decides(&[
        (
            "no cluster fits",
            unfit(keeping()).unschedulable(),
            &["Kept: no cluster fits (the affinity matches no cluster), so keep-last-copy keeps it in m1"],
        ),
        ("the scheduler has not failed", unfit(keeping()), &[]),
        ("the setting is off", unfit(ordinary().unguarded()).unschedulable(), &[]),
        (
            "an earlier group does not count",
            keeping().in_backup().setting("failback", "Off").unschedulable().deleted("cluster m2", -1),
            &["patch binding web: -clusters", "Kept: no cluster fits (m2 is being unjoined), * in m2"],
        ),
    ]);
}

#[test]
fn a_kept_copy_follows_edits_or_is_said_to_be_lost() {
    let kept = |fields| task(evicted(keeping()), fields).course(json!({"suppressed": ["m1"]}));
    let unexplained = || evicted(ordinary().without("policy place").unclaimed().no_record("stamp"));
    decides(&[
        (
            "it is held, so that Karmada renders it",
            kept(json!({})),
            &["patch binding web: +holds(unscheduled=[m1:2]) requiredBy=*", "Kept: *", NOWHERE],
        ),
        (
            "at its present scale",
            kept(json!({})).unscheduled("m1").binding("spec.replicas", 5),
            &["patch binding web: holds(unscheduled=[m1:5]) *", "Kept: *", NOWHERE],
        ),
        ("not while its cluster is down", kept(json!({})).down("m1"), &["Kept: *", NOWHERE]),
        (
            "the hold goes with the eviction",
            ordinary()
                .placed(&[("m2", 2)])
                .unscheduled("m1")
                .placement(json!({"clusterAffinity": {"clusterNames": ["m2"]}})),
            &["patch binding web: -holds -requiredBy"],
        ),
        (
            "a direct purge cannot be stopped",
            kept(json!({"purgeMode": "Directly"})),
            &["NotMoving: * by its purgeMode Karmada deletes the copy in m1", NOWHERE],
        ),
        (
            "under its old name either",
            kept(json!({"purgeMode": "Immediately"})),
            &["NotMoving: * purgeMode *", NOWHERE],
        ),
        ("an orphan from before Moorline is kept too", unexplained(), &[SUPPRESS, "Kept: it has no policy *"]),
        ("but not another controller's workload", unexplained().foreign(), &[]),
    ]);
}

#[test]
fn a_copy_that_no_cluster_replaces_stays_through_the_outage() {
    let names = |names: &[&str]| json!({"clusterAffinity": {"clusterNames": names}});
    let beside = |scene: Scene| {
        let scene =
            scene.placement(names(&["m1", "m2"])).placed(&[("m1", 2), ("m2", 2)]).scheduled(&[("m2", 2)]).tainted("m1");
        task(scene, json!({})).course(json!({"suppressed": ["m1"], "evictedAmong": ["m1", "m2"]}))
    };
    decides(&[
        (
            "the other copy does not replace it",
            beside(keeping()).down("m1"),
            &["Kept: no other cluster replaces it, so keep-last-copy keeps it in m1"],
        ),
        (
            "it follows edits while its cluster is ready",
            beside(keeping()),
            &["patch binding web: +holds(unscheduled=[m1:2]) *", "Kept: *"],
        ),
        ("its cluster is drained", beside(keeping()).draining("m1"), &[LET_GO]),
        (
            "it is replaced after its policy has gone",
            beside(keeping()).placed(&[("m3", 2)]).placement(names(&["m3"])).without("policy place").lost("Keep"),
            &[LET_GO, "Kept: *"],
        ),
        (
            "its cluster recovers",
            beside(keeping()).set("cluster m1", "spec.taints", Null),
            &["patch binding web: clusters=[m2:2 m1:2] -course -gracefulEvictionTasks", RESTORED],
        ),
        (
            "a new cluster does replace it",
            beside(keeping()).scheduled(&[("m2", 2), ("m3", 2)]).running("m3", 2),
            &[LET_GO],
        ),
        (
            "once it is ready",
            beside(keeping()).scheduled(&[("m2", 2), ("m3", 2)]),
            &[
                "patch binding web: +holds(unscheduled=[m1:2]) requiredBy=[{clusters:[m1:2] name:web-deployment namespace:team}]",
                "Kept: it is not ready in m3 yet, so keep-last-copy keeps it in m1",
            ],
        ),
        ("an edit rules its cluster out", beside(keeping()).placement(names(&["m2"])), &[LET_GO]),
        ("its cluster is unjoined", beside(keeping()).deleted("cluster m1", -1), &[LET_GO]),
        (
            "its policy is deleted",
            beside(keeping()).without("policy place").lost("Keep"),
            &["Kept: * it stays where it is"],
        ),
        (
            "and then its cluster recovers",
            beside(keeping()).without("policy place").lost("Keep").set("cluster m1", "spec.taints", Null),
            &["patch binding web: clusters=[m2:2 m1:2] *", RESTORED, "Kept: *"],
        ),
        ("the setting is switched off", beside(ordinary().unguarded()), &[LET_GO]),
    ]);
}

#[test]
fn an_eviction_never_takes_the_only_copy_that_serves() {
    let failing_over = || {
        in_backup()
            .placed(&[("m1", 2)])
            .scheduled(&[("m2", 2)])
            .running("m2", 2)
            .ready("m2", 0)
            .evicting("m1")
            .tainted("m1")
    };
    let held = || {
        let task = json!([{"fromCluster": "m1", "producer": "TaintManager", "suppressDeletion": true}]);
        failing_over()
            .binding("spec.gracefulEvictionTasks", task)
            .course(json!({"suppressed": ["m1"]}))
            .unscheduled("m1")
    };
    let recovered = || held().set("cluster m1", "spec.taints", Null);
    let (kept, stuck) =
        ("Kept: it is not ready in m2 yet, so keep-last-copy keeps it in m1", "NotMoving: it cannot fail back: *");
    decides(&[
        ("the backup is not ready", failing_over(), &["patch binding web: +course(suppressed=[m1]) *", kept]),
        ("it is in part", failing_over().ready("m2", 1), &[]),
        ("the old copy does not serve either", failing_over().ready("m1", 0), &[]),
        ("keep-last-copy is off", failing_over().setting("keep-last-copy", "false"), &[]),
        ("it is held back until the backup is fully ready", held().ready("m2", 1), &[kept]),
        ("whether or not the old copy serves meanwhile", held().ready("m1", 0), &[kept]),
        ("and no longer", held().ready("m2", 2), &["patch binding web: -course gracefulEvictionTasks=*"]),
        ("its cluster has recovered", recovered(), &[kept]),
        (
            "under failback: Auto it returns",
            recovered().setting("failback", "Auto"),
            &[
                "patch binding web: -course -gracefulEvictionTasks +move(*from=[m1:2] fromGroup=primary *goal.clusters=[m2] goal.group=backup phase=Undoing *",
                "event FailingBack: *",
                kept,
                stuck,
            ],
        ),
        ("but not while it is tainted", held().setting("failback", "Auto"), &[kept, stuck]),
    ]);
}

#[test]
fn an_eviction_that_an_earlier_installation_held_back_is_taken_over() {
    let held_back = || ordinary().scheduled(&[]).binding("spec.gracefulEvictionTasks", json!([{"fromCluster": "m1", "suppressDeletion": true}]));
    let first = |scene: &Scene| scene.decide("binding web").into_iter().filter(|it| it.starts_with("patch")).collect();
    check(first, &[
        ("it left a hold beside it", held_back().record("holds", json!({"inherited": shares(&[("m1", 2)])})).holding(&[("m1", 2)]), &["patch binding web: +course(suppressed=[m1]) -holds -requiredBy"]),
        ("someone else did", held_back(), &[]),
    ]);
}

#[test]
fn a_kept_workload_forgets_its_eviction_from_a_cluster_that_has_left() {
    let evicted = || lost("Keep").evicting("m1").scheduled(&[]).binding("spec.placement", Null).without("cluster m1").without("work web m1");
    decides_first(&[
        ("or it would return if that joined again", evicted(), &["patch binding web: -gracefulEvictionTasks"]),
        ("in Observe mode", evicted().observing(), &[]),
    ]);
}

#[test]
fn an_evicted_copy_is_held_at_its_own_share_only_beside_another() {
    let task = |cluster: &str| json!({"fromCluster": cluster, "replicas": 3, "producer": "TaintManager", "suppressDeletion": true});
    let evicted = |scene: Scene, from: &[&str]| {
        let scene = scene.binding("spec.replicas", 8).placed(&[("m1", 3), ("m2", 3)]).scheduled(&[]).tainted("m1").tainted("m2").unschedulable();
        scene.binding("spec.gracefulEvictionTasks", Vec::from_iter(from.iter().map(|it| task(it)))).course(json!({"suppressed": from}))
    };
    check(|scene| scene.clone().gated().decide("binding web").into_iter().take(1).collect(), &[
        ("it is all that is left", evicted(divided(), &["m1"]), &["patch binding web: +holds(unscheduled=[m1:8]) *"]),
        ("two are", evicted(divided(), &["m1", "m2"]), &["patch binding web: +holds(unscheduled=[m1:3 m2:3]) *"]),
        ("each is a whole copy", evicted(ordinary(), &["m1", "m2"]), &["patch binding web: +holds(unscheduled=[m1:8 m2:8]) *"]),
    ]);
}
