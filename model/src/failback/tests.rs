//! When a workload returns to an earlier group, and what has to return with it.

use crate::tests::fixtures::*;

const STARTS: &[&str] = &["patch binding web: +move(*", "exclusive", "event MoveStarted: *"];

/// The Deployment and the Service are in the backup, and have long wanted to fail back.
fn behind() -> Scene {
    let wanted = json!({"wanted": [{"group": "primary", "clusters": ["m1"]}, at(-3600)]});
    in_backup().setting("failback", "Auto").course(wanted.clone()).companion("Service", "door").course(wanted)
}

fn with_second(scene: Scene) -> Scene {
    let groups = scene.object("policy place")["spec"]["placement"].clone();
    scene.workload("api").binding("spec.placement", Null).binding("spec.placement", groups).group("backup").placed(&[("m2", 2)]).stamp(json!({"guarded": true}))
}

#[test]
fn failback_says_when_an_earlier_group_is_called_for() {
    let wish: &[&str] = &["patch binding web: +course(wanted=[{clusters:[m1] group:primary} -3600s])"];
    let unfit = || in_backup().placement(json!({"clusterAffinities": [{"affinityName": "primary", "clusterNames": ["m1"]}, {"affinityName": "backup", "clusterNames": ["gone"]}]}));
    let failures = |seconds| in_backup().course(json!({"failures": 2, "notBefore": at(seconds)}));
    decides(&[
        ("Auto", in_backup().setting("failback", "Auto"), wish),
        ("Auto, in the first group", in_backup().setting("failback", "Auto").group("primary").placed(&[("m1", 2)]), &[]),
        ("Auto, and the earlier group does not fit", in_backup().setting("failback", "Auto").tainted("m1"), &["NotMoving: it cannot fail back: m1 has a taint *"]),
        ("OnFailure, and all is well", in_backup(), &[]),
        ("OnFailure, and the group has failed", unfit().setting("keep-last-copy", "false").unschedulable(), wish),
        ("the scheduler has failed although the group fits", in_backup().unschedulable(), &[]),
        ("the scheduler has not failed yet", unfit(), &[]),
        ("Off", unfit().setting("keep-last-copy", "false").unschedulable().setting("failback", "Off"), &[]),
        ("failures count for an hour after the backoff", failures(-3600), &[]),
        ("and no longer", failures(-3601), &["patch binding web: -course"]),
    ]);
}

#[test]
fn a_rebalance_in_a_later_group_never_fails_back() {
    let groups = json!([{"affinityName": "first", "clusterNames": ["m3"]}, {"affinityName": "second", "clusterNames": ["m1", "m2"]}]);
    let wanted = json!({"dividedOver": ["m1"], "wanted": [{"group": "second", "clusters": ["m1", "m2"]}, at(-3600)]});
    let in_second = || divided().placement(json!({"clusterAffinity": null, "clusterAffinities": groups})).group("second").course(wanted.clone());
    let dynamic = || in_second().placement(json!({"replicaScheduling": {"replicaDivisionPreference": "Aggregated"}}));
    decides(&[
        ("static weights need no trigger", in_second(), STARTS),
        ("others do", dynamic(), &["NotMoving: * could take it to an earlier group, against failback"]),
        ("which is safe if no earlier group fits", dynamic().tainted("m3"), STARTS),
    ]);
}

#[test]
fn a_workload_that_runs_nowhere_fails_back_at_once() {
    let nowhere = || in_backup().placed(&[]).unschedulable().tainted("m2");
    let back: &[&str] = &["patch status of binding web: status.schedulerObservingAffinityName=primary", "event FailingBack: it runs nowhere, and returns to the group primary"];
    let stays: &[&str] = &["NotMoving: no cluster fits: m2 has a taint *"];
    let old_work = |cluster| nowhere().running(cluster, 2).deleted(&format!("work web {cluster}"), -60);
    decides(&[
        ("the earlier group is ready", nowhere(), back),
        ("failback is Off", nowhere().setting("failback", "Off"), stays),
        ("the earlier group is down", nowhere().down("m1"), stays),
        ("it is tainted too", nowhere().tainted("m1"), &["NotMoving: no cluster fits: m1 has a taint *, m2 has a taint *"]),
        ("the only cluster that fits is down", ordinary().placed(&[]).unschedulable().down("m1"), &[]),
        ("an old Work is in the way", old_work("m1"), &["patch work web m1: *", "Waiting: an old Work in m1 is still terminating"]),
        ("an old Work elsewhere is not", old_work("m3"), back),
        ("in Observe mode", nowhere().observed(), &["NotMoving: in Observe mode; it runs nowhere, and would fail back to primary"]),
    ]);
}

#[test]
fn a_failback_takes_all_of_an_application_or_none() {
    let starts: &[&str] = &["patch binding *: +move(*", "exclusive", "event MoveStarted: *"];
    let volumes = |scene: Scene| scene.manifest("m2", json!({"volumeClaimTemplates": [{}]}));
    let tied: &[&str] = &["NotMoving: it fails back to the group primary (m1) only with Deployment team/api of the same policy, which stays: its volumes would start empty"];
    let led = || Scene::failed_back(behind().focus("web")).ready("m1", 0).focus("door");
    let both = || Scene::failed_back(with_second(Scene::failed_back(behind().accompanying("m1").running("m1", 0).focus("web"))));
    let laggard: &[&str] = &["Moving: to *; Deployment team/api of the same policy is not ready there yet *"];
    decides(&[
        ("the workload goes first", behind().focus("web"), starts),
        ("the Service waits for it", behind(), &["NotMoving: to move to *, Deployment team/web of the same policy must go first *"]),
        ("and is brought to where it is going", led(), &["patch binding door: +holds(accompanying=[m1]) requiredBy=*", "Kept: it stays in m1 for as long as Deployment team/web needs it there", "Waiting: * must go first *"]),
        ("not data", Scene::failed_back(in_backup().companion("PersistentVolumeClaim", "data").focus("web")).focus("data").data_held(), &[]),
        ("not while it is being scheduled itself", led().scheduler_behind(), &["Waiting: * once the scheduler has caught up"]),
        ("it follows once the workload has left", behind().focus("web").group("primary").placed(&[("m1", 2)]).focus("door"), starts),
        ("one workload cannot move", volumes(with_second(behind())).focus("web"), tied),
        ("so the Service stays too", volumes(with_second(behind())).focus("door"), tied),
        ("the primary lacks the API of one part", behind().serving("m1", "apps/v1", "Deployment").focus("web"), &["NotMoving: * with Service team/door *: no cluster of that group fits it"]),
        ("that one is in the primary already", volumes(with_second(behind())).group("primary").focus("web"), starts),
        ("they share nothing", volumes(with_second(behind())).without("binding door").focus("web"), starts),
        ("one backs off", with_second(behind()).course(json!({"notBefore": at(9)})).focus("web"), &["NotMoving: * which stays: its last move was rolled back", "wake +9s"]),
        ("both are ready", both().focus("web"), &["patch binding web: course(left=[m2] -wanted) -move -requiredBy", "event Moved: *"]),
        ("the other is not", both().ready("m1", 0).focus("web"), laggard),
        ("it is being rolled back", both().phase("Undoing").focus("web"), laggard),
        ("it has been", with_second(both()).course(json!({"notBefore": at(9)})).focus("web"), &[laggard[0], "wake +9s"]),
    ]);
}
