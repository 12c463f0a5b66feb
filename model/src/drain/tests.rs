//! The drain taint: the moves that it starts, and what `moorline drain` says of them.

use crate::tests::fixtures::*;

const STARTED: &str = "event MoveStarted: moving from * for a drain";

/// It is in the group `primary` (m1), which is being drained. `backup` (m2) comes after that.
fn in_primary() -> Scene {
    in_backup().group("primary").placed(&[("m1", 2)]).draining("m1")
}

fn on(names: &[&str]) -> Scene {
    let placed: Vec<_> = names.iter().map(|name| (*name, 2)).collect();
    ordinary().placement(json!({"clusterAffinity": {"clusterNames": names}})).placed(&placed).draining("m1")
}

fn leaving() -> Scene {
    in_primary().moving(json!({"goal": {"group": "backup", "clusters": ["m2"]}, "fromGroup": "primary", "ready": 2, "by": "Drain"}))
}

fn volumes(scene: Scene) -> Scene {
    scene.manifest("m1", json!({"volumeClaimTemplates": [{}]}))
}

fn spread(scene: Scene, least: u32) -> Scene {
    scene.placement(json!({"spreadConstraints": [{"spreadByField": "cluster", "minGroups": least}]}))
}

#[test]
fn the_taint_starts_a_move_whatever_the_settings() {
    let at_once: &[&str] = &["patch binding web: -clusters +move(by=Drain * goal.group=backup phase.Triggered=now *) requiredBy=[{clusters:[m1:2] *", "exclusive", STARTED];
    let holding: &[&str] = &["patch binding web: +move(by=Drain * phase=Holding *) requiredBy=*", "exclusive", STARTED];
    let thirds = || divided().placement(json!({"clusterAffinity": null})).placed(&[("m1", 3), ("m2", 3)]).draining("m1");
    let grows: &[&str] = &["patch binding web: clusters=[m2:3] +move(*", "exclusive", STARTED];
    let one_copy: &[&str] = &["patch binding web: clusters=[m2:2*] +move(*", "exclusive", STARTED];
    decides(&[
        ("to the next group, in one write", in_primary(), at_once),
        ("stable-for does not count", in_primary().setting("stable-for", "1h").ready_since("m2", -1), at_once),
        ("nor the backoff of a failback", in_primary().course(json!({"notBefore": at(9)})), at_once),
        ("its own does", in_primary().course(json!({"notBefore": at(9), "drainFailed": true, "failures": 1})), &["NotMoving: * backs off after failure 1 *"]),
        ("and ends with the drain", ordinary().course(json!({"notBefore": at(9), "drainFailed": true, "failures": 1})), &["patch binding web: -course"]),
        ("dependencies are held first", in_primary().dependency("Secret", "token").focus("web"), holding),
        ("the counts of other clusters are pinned first", thirds(), holding),
        ("not where they can only grow", thirds().placement(json!({"replicaScheduling": {"replicaDivisionPreference": "Aggregated"}})), grows),
        ("as the last one does", thirds().tainted("m3"), grows),
        ("an earlier group is set first, against failback", in_backup().setting("failback", "Off").draining("m2"), holding),
        ("one of two whole copies", on(&["m1", "m2"]), one_copy),
        ("a third that is down does not matter", on(&["m1", "m2", "m3"]).down("m3"), one_copy),
        ("nor does one whose eviction is held back", on(&["m1", "m2"]).placement(json!({"clusterAffinity": {"clusterNames": ["m1", "m2", "m3"]}})).setting("keep-last-copy", "true").down("m3").suppressing("m3").course(json!({"suppressed": ["m3"], "evictedAmong": ["m1", "m2", "m3"]})), &[one_copy[0], "exclusive", STARTED, "Kept: *"]),
        ("within max-moves", in_primary().config("max-moves", "0"), &["Queued: *"]),
        ("in Observe mode", in_primary().observing().stamp(json!({"observed": true})), &["NotMoving: in Observe mode; the drain of m1 would move it to the group backup (m2)"]),
        ("another effect is no drain", in_primary().set("cluster m1", "spec.taints", json!([{"key": names::DRAIN, "effect": "PreferNoSchedule"}])), &[]),
        ("another cluster is drained", ordinary().draining("m2"), &[]),
    ]);
}

#[test]
fn what_cannot_leave_stays_and_says_why() {
    decides(&[
        ("it has nowhere to go", on(&["m1"]), &["NotMoving: it stays in m1 in spite of the drain, because no other cluster fits: m1 has a taint *"]),
        ("the other cluster is drained too", on(&["m1", "m2"]).draining("m2"), &["NotMoving: it stays in m1, m2 in spite of *"]),
        ("the other cluster is down", on(&["m1", "m2"]).down("m2"), &["NotMoving: to move to m2, m2 must be ready *"]),
        ("it tolerates the taint", in_primary().placement(json!({"clusterTolerations": [{"operator": "Exists"}]})), &["NotMoving: * its policy tolerates the drain taint, *"]),
        ("too few clusters are left", spread(on(&["m1", "m2"]), 2), &["NotMoving: * too few for its spreadConstraints"]),
        ("enough are", spread(on(&["m1", "m2", "m3"]), 2), &["patch *", "exclusive", STARTED]),
        ("it has volumes", volumes(in_primary()).course(json!({"unguarded": true})), &["NotMoving: it is not moved to *, because its volumes would start empty"]),
        ("its Service waits for it", in_primary().companion("Service", "door"), &["NotMoving: * Deployment team/web of the same policy must go first *", "wake +10s"]),
    ]);
}

#[test]
fn its_move_ends_or_is_rolled_back() {
    let vacated = |seconds| leaving().phase(json!({"Triggered": at(seconds)})).scheduled(&[]);
    let placed = || vacated(-9).group("backup").scheduled(&[("m2", 2)]).running("m2", 2);
    let rolled_back = "patch binding web: +course(drainFailed=true *) move(phase=Undoing)";
    decides(&[
        ("once all is held, the cluster is taken away", leaving().group("backup"), &["patch binding web: -clusters move(phase.Triggered=now)", "Moving: *"]),
        ("but none that it is not held in", leaving().group("backup").scheduled(&[("m1", 2), ("m3", 2)]).draining("m3"), &["patch binding web: clusters=[m3:2] move(*)", "Moving: *"]),
        ("the new copy is ready", placed(), &["patch binding web: +course(left=[m1]) -move -requiredBy", "event Moved: *"]),
        ("in some other cluster than was foreseen", placed().placed(&[("m3", 2)]), &["patch binding web: +course(left=[m1]) -move -requiredBy", "event Moved: *"]),
        ("nothing was ready before either", placed().ready("m1", 0).ready("m2", 0).record("move", json!({"ready": 0})), &["patch binding web: +course(left=[m1]) -move -requiredBy", "event Moved: *"]),
        ("because its cluster is down", placed().down("m1").ready("m2", 0).record("move", json!({"ready": 0})), &["Moving: *; it is not ready in m2 yet *"]),
        ("a rollback returns to that cluster too", vacated(-9).phase("Undoing").down("m1"), &["patch binding web: clusters=[m1:2] move(*)", "Moving: back to m1 *"]),
        ("the scheduler has put it back", placed().scheduled(&[("m1", 2)]), &["patch binding web: +course(drainFailed=true *", "warning MoveDeclined: *"]),
        ("the scheduler has failed", vacated(-5).unschedulable(), &[rolled_back, "warning MoveRolledBack: * the scheduler finds no room for it"]),
        ("that may be an older failure", vacated(-4).unschedulable(), &["Moving: *", "wake +1s"]),
        ("the taint is taken away", placed().ready("m2", 0).set("cluster m1", "spec.taints", Null), &[rolled_back, "warning MoveRolledBack: * the drain has ended"]),
    ]);
}

fn fates(scene: &Scene) -> Vec<String> {
    let items = crate::drain::command::items(&crate::drain::command::supposing(&scene.world(), "m1"), "m1", now());
    let line = |it: crate::drain::command::Item| match it.fate {
        crate::drain::command::Fate::Leave { to } => format!("{} leaves for {}{}", it.workload.key.name, to.join(" "), it.ready.map(|it| format!(", {} to {}", it.before, it.after)).unwrap_or_default()),
        crate::drain::command::Fate::Stay { reason, to } => format!("{} stays{}: {reason}", it.workload.key.name, to.iter().map(|it| format!(" and goes to {it}")).collect::<String>()),
    };
    items.into_iter().map(line).collect()
}

#[test]
fn the_command_says_what_goes_where() {
    let untainted = || in_primary().set("cluster m1", "spec.taints", Null);
    let leaves = "web leaves for m2";
    check(fates, &[
        ("before the taint is set", untainted(), &[leaves]),
        ("it is not there", in_backup(), &[]),
        ("it is on its way", leaving().scheduled(&[]), &[leaves]),
        ("only its Work is left", in_backup().running("m1", 2).deleted("work web m1", -1), &[leaves]),
        ("which a cluster that is down cannot delete", in_backup().running("m1", 2).deleted("work web m1", -1).down("m1"), &["web stays: m1 is not ready, *"]),
        ("what it needs goes with it", untainted().dependency("Secret", "token").focus("web").companion("Service", "door"), &["door leaves for m2", "token leaves for m2", leaves]),
        ("or stays with it", volumes(untainted()).dependency("Secret", "token").focus("web").companion("Service", "door"), &["door stays: it goes with Deployment team/web of the same policy, which stays", "token stays: Deployment team/web needs it, *", "web stays: its volumes *"]),
        ("no cluster replaces one of two whole copies", untainted().placement(json!({"clusterAffinities": null})).without("cluster m3").group("").placed(&[("m1", 2), ("m2", 2)]), &["web leaves for m2, 4 to 2"]),
        ("only an override gives it its replicas", untainted().setting_replicas("m1").manifest("m1", json!({"replicas": 6})).ready("m1", 6), &["web stays: an override gives it more replicas *"]),
        ("and so does what its Service needs", volumes(untainted()).companion("Service", "door").dependency("Secret", "token"), &["door stays: *", "token stays: Service team/door needs it, *", "web stays: *"]),
        ("nowhere to go", ordinary(), &["web stays: no other cluster fits: *"]),
        ("the other cluster is down", untainted().down("m2"), &["web stays: m2 is not ready"]),
        ("no policy", lost("Keep"), &["web stays: it has no policy"]),
        ("another controller", ordinary().foreign(), &["web stays: another controller places it"]),
        ("another scheduler", untainted().binding("spec.schedulerName", "other"), &["web stays: Karmada's scheduler does not act on it*"]),
        ("a damaged record", untainted().damaged("holds"), &["web stays: one of Moorline's annotations *"]),
        ("a kept dependency", in_backup().dependency("Secret", "token").held("lasting", "m1"), &["token stays: it is kept without *"]),
        ("a stalled edit", guarded().record("move", json!({"deadline": at(0)})), &["web stays: an earlier move of it has stalled*"]),
        ("a drain that was rolled back", untainted().course(json!({"notBefore": at(9), "drainFailed": true})), &["web stays: its move was rolled back*"]),
        ("Observe mode", untainted().observing(), &["web stays: mode is Observe"]),
        ("no moves are allowed", untainted().config("max-moves", "0"), &["web stays: max-moves is 0"]),
    ]);
}

#[test]
fn the_command_says_what_an_unjoin_would_take() {
    let lost_there = |scene: &Scene| {
        let all = crate::drain::command::at_risk(&scene.world(), "m1").into_iter();
        all.map(|it| format!("{} {:?}: {}", it.workload.key.name, it.stake, it.reason)).collect()
    };
    let detached = |clusters: Value| lost("Detach").emptied().without("work web m1").loss(json!({"detachedIn": clusters}));
    check(lost_there, &[
        ("its only copy", ordinary(), &["web LastCopy: it is deleted there, and no other cluster has a copy"]),
        ("another cluster has one", on(&["m1", "m2"]), &[]),
        ("the other is not applied", on(&["m1", "m2"]).unapplied("m2"), &["web LastCopy: *"]),
        ("volumes are each cluster's own", volumes(on(&["m1", "m2"])), &["web Data: *"]),
        ("so is a claim", on(&["m1", "m2"]).dependency("PersistentVolumeClaim", "data"), &["data Data: *"]),
        ("it was detached there", detached(json!(["m1"])), &["web Detached: it stays in that cluster, *"]),
        ("with a dependency", detached(json!(["m1"])).scheduled(&[]).dependency("Secret", "token"), &["token Detached: *", "web Detached: *"]),
        ("elsewhere", detached(json!(["m2"])), &[]),
        ("by a release that did not record where", detached(Null), &["web Detached: it may be there, *"]),
        ("it was withdrawn", lost("Withdraw").emptied().without("work web m1"), &[]),
    ]);
}

#[test]
fn the_command_counts_the_replicas_that_nothing_makes_up_for() {
    let weight = |name: &str| json!({"targetCluster": {"clusterNames": [name]}, "weight": 1});
    let split = || divided().placement(json!({"clusterAffinity": null})).placed(&[("m1", 3), ("m2", 3)]).draining("m1");
    let autoscaled = || split().template("metadata.labels", json!({names::RETAIN_REPLICAS: "true"}));
    let weighing = |names: &[&str]| autoscaled().placement(json!({"replicaScheduling": {"weightPreference": {"staticWeightList": Vec::from_iter(names.iter().map(|it| weight(it)))}}}));
    let dynamic = || autoscaled().placement(json!({"replicaScheduling": {"replicaDivisionPreference": "Aggregated"}}));
    check(fates, &[
        ("the scheduler divides them", split(), &["web leaves for m2 m3"]),
        ("a new cluster is sure of a share", weighing(&["m1", "m2", "m3"]), &["web leaves for m2 m3"]),
        ("it has no weight", weighing(&["m1", "m2"]), &["web leaves for *, 6 to 3"]),
        ("it may get none", dynamic(), &["web leaves for m2 m3, 6 to 3"]),
        ("some cluster must", dynamic().placed(&[("m1", 6)]), &["web leaves for m2 m3"]),
    ]);
}

#[test]
fn the_command_names_what_is_held_there() {
    let away = || in_backup().running("m1", 2).draining("m1");
    check(fates, &[
        ("an uninstall left it", away().holding(&[("m1", 2)]), &["web stays: an earlier installation left it there; *"]),
        ("in another cluster", away().holding(&[("m3", 2)]), &["web leaves for m2"]),
        ("it has yet to be replaced", away().suppressing("m1").ready("m2", 0), &["web stays: its eviction is held back, *"]),
        ("it has been", away().suppressing("m1"), &["web leaves for m2"]),
        ("nothing holds its eviction back", away().evicting("m1").ready("m2", 0), &["web leaves for m2"]),
        ("a guarded move is under way", guarded().draining("m1"), &["web leaves for m2"]),
    ]);
}
