//! Whether a running workload should move, and whether now is the time.

use crate::tests::fixtures::*;

const QUEUED: &str = "Queued: to move to *, it needs a place among max-moves (since *)";
const STARTS: &[&str] = &["patch binding web: +move(*", "exclusive", "event MoveStarted: *"];

/// [`divided`], with the move on record as called for since then.
fn wished(seconds: i64) -> Scene {
    divided().course(json!({"dividedOver": ["m1"], "wanted": [{"group": "", "clusters": ["m1", "m2"]}, at(seconds)]}))
}

fn due() -> Scene {
    wished(-3600)
}

/// The same for a return from the group `backup`.
fn returning(scene: Scene) -> Scene {
    let wanted = json!([{"group": "primary", "clusters": ["m1"]}, at(-3600)]);
    scene.in_backup().setting("failback", "Auto").course(json!({"wanted": wanted}))
}

#[test]
fn rebalancing_is_called_for_by_a_cluster_that_the_scheduler_did_not_have() {
    let uneven: &[&str] = &["patch binding web: +course(dividedOver=[m1] wanted=[{clusters:[m1 m2] group:} -3600s])"];
    let even: &[&str] = &["patch binding web: +course(dividedOver=[m1 m2])"];
    let strategy = |fields| divided().placement(json!({"replicaScheduling": fields}));
    let entry = |cluster, weight| json!({"targetCluster": {"clusterNames": [cluster]}, "weight": weight});
    let weights = |m1, m2| strategy(json!({"weightPreference": {"staticWeightList": [entry("m1", m1), entry("m2", m2)]}}));
    let dynamic = || strategy(json!({"weightPreference": {"dynamicWeight": "AvailableReplicas"}}));
    let recorded = |clusters| divided().course(json!({"dividedOver": clusters}));
    let strayed = || recorded(json!(["m1", "m2"])).placed(&[("m1", 3), ("m3", 3)]);
    decides(&[
        ("an equal weight and no replica", divided(), uneven),
        ("rebalance is Off", divided().setting("rebalance", "Off"), &[]),
        ("the replicas are not divided", ordinary().setting("rebalance", "Auto"), &[]),
        ("it has not been scheduled yet", divided().placed(&[]), &[]),
        ("every cluster has replicas", divided().placed(&[("m1", 3), ("m2", 3)]), even),
        ("a weight that is worth exactly one replica", weights(10, 2), uneven),
        ("a weight that is worth less", weights(11, 2), even),
        ("a cluster that the weights leave out", strategy(json!({"weightPreference": {"staticWeightList": [entry("m1", 1)]}})), even),
        ("Aggregated has no weights to go by", strategy(json!({"replicaDivisionPreference": "Aggregated"})), even),
        ("nor has a dynamic weight", dynamic(), even),
        ("but the cluster became ready after the last pass", dynamic().ready_since("m2", -3599), uneven),
        ("or is down", dynamic().down("m2"), &[uneven[0], "NotMoving: to move to m1, m2, m2 must be ready (since -3600s)"]),
        ("the record has the cluster", recorded(json!(["m1", "m2"])), &[]),
        ("the record lacks it", recorded(json!(["m1"])), &["patch binding web: course(wanted=*)"]),
        ("a cluster that no longer fits leaves the record", recorded(json!(["m1", "m2"])).tainted("m2"), &["patch binding web: course(dividedOver=[m1])"]),
        ("replicas sit outside the placement", strayed(), &["patch binding web: course(wanted=*)"]),
        ("they sit in its overflow", strayed().placement(json!({"clusterAffinity": {"overflowAffinities": [{"clusterNames": ["m3"]}]}})), &[]),
        ("Observe mode leaves nothing to do later", divided().observing().stamp(json!({"observed": true})), &[even[0], "NotMoving: in Observe mode; it would move to m1, m2"]),
        ("the record goes with the setting", due().setting("rebalance", "Off"), &["patch binding web: -course"]),
        ("a wish stands while the scheduler is behind", due().scheduler_behind(), &["Waiting: to move to m1, m2, once the scheduler has caught up"]),
    ]);
}

#[test]
fn a_gap_in_api_discovery_decides_nothing() {
    let even = || divided().course(json!({"dividedOver": ["m1", "m2"]}));
    let without_api = |cluster| even().serving(cluster, "v1", "Secret");
    let dropped: &[&str] = &["patch binding web: course(dividedOver=[m1])"];
    decides(&[
        ("in a cluster that it runs in", without_api("m1").partly_discovered("m1"), &["NotMoving: API discovery in m1 is incomplete"]),
        ("in a cluster on record", without_api("m2").partly_discovered("m2"), &["NotMoving: API discovery in m2 is incomplete"]),
        ("an empty list is a gap", even().set("cluster m2", "status.apiEnablements", Null), &["NotMoving: API discovery in m2 is incomplete"]),
        ("a gap elsewhere does not matter", without_api("m3").partly_discovered("m3"), &[]),
        ("nor does one that spares the kind", even().partly_discovered("m2"), &[]),
        ("a whole list proves the absence", without_api("m2"), dropped),
        ("a cluster that is down has no gap", without_api("m2").down("m2"), dropped),
    ]);
}

#[test]
fn some_workloads_are_never_moved() {
    let back = || returning(ordinary()).setting("make-before-break", "false");
    let of = |api_version, kind| returning(Scene::of(api_version, kind, "team")).data_held();
    let custom = || Scene::of("a.test/v1", "Gadget", "team").annotated("template web", "movable", "true").divided().setting("make-before-break", "false").course(json!({"dividedOver": ["m1"], "wanted": [{"group": "", "clusters": ["m1", "m2"]}, at(-3600)]})).data_held();
    let volumes: &[&str] = &["NotMoving: it is not moved to the group primary (m1), because its volumes would start empty"];
    let pod = |volume| back().manifest("m2", json!({"template": {"spec": {"volumes": [volume]}}}));
    let bad: &[&str] = &["NotMoving: * because stable-for or move-timeout has a bad value"];
    decides(&[
        ("a Job", of("batch/v1", "Job"), &["NotMoving: it is not moved to the group primary (m1), because a Job would run again; if it may, mark it moorline.dev/movable"]),
        ("volume claim templates", back().manifest("m2", json!({"volumeClaimTemplates": [{}]})), volumes),
        ("a volume claim in its Pod template", pod(json!({"persistentVolumeClaim": {}})), volumes),
        ("another kind of volume is fine", pod(json!({"emptyDir": {}})), STARTS),
        ("a volume claim as a dependency", back().dependency("PersistentVolumeClaim", "data").focus("web"), volumes),
        ("a volume claim itself", of("v1", "PersistentVolumeClaim"), &["NotMoving: * because its data would stay behind"]),
        ("it is preserved", back().preserved(), &["NotMoving: * because preserveResourcesOnDeletion would leave the old copy running"]),
        ("divided replicas that can have no floor", due().setting("make-before-break", "false").manifest("m1", json!({})), &["NotMoving: * because its replica count is not at /spec/replicas, *"]),
        ("divided replicas that cannot be counted", custom().ready("m1", Null), &["NotMoving: * because it reports no status.readyReplicas, *"]),
        ("a custom kind that counts them is fine", custom(), STARTS),
        ("so is a Deployment with none ready", due().ready("m1", Null), STARTS),
        ("and a duplicated kind without a count", of("a.test/v1", "Gadget").annotated("template web", "movable", "true").ready("m2", Null), STARTS),
        ("but neither without the mark", of("a.test/v1", "Gadget"), &["NotMoving: * mark it moorline.dev/movable"]),
        ("nor a kind that only looks like Kubernetes' own", of("snapshot.storage.k8s.io/v1", "VolumeSnapshot"), &["NotMoving: *movable"]),
        ("nor a Pod", of("v1", "Pod"), &["NotMoving: *movable"]),
        ("an Ingress needs no mark", of("networking.k8s.io/v1", "Ingress"), STARTS),
        ("the mark moves a Job", of("batch/v1", "Job").annotated("template web", "movable", "true"), &["patch binding web: +move(deadline=+600s from=[m2:2] fromGroup=backup fromPlacement=old goal.clusters=[m1] goal.group=primary phase=Holding ready=2 started=now) requiredBy=[{clusters:[m2:2] name:web-job namespace:team}]", "exclusive", "event MoveStarted: moving from m2 to the group primary (m1)"]),
        ("retained replicas are no bar", back().template("metadata.labels", json!({names::RETAIN_REPLICAS: "true"})), &["patch binding web: +move(deadline=+600s from=[m2:2] fromGroup=backup fromPlacement=old goal.clusters=[m1] goal.group=primary phase=Holding ready=2 started=now) requiredBy=[{clusters:[m2:2] name:web-deployment namespace:team}]", "exclusive", "event MoveStarted: moving from m2 to the group primary (m1)"]),
        ("more run than it is given", back().ready("m2", 3), &["NotMoving: * more replicas run than *"]),
        ("which says nothing of a Work that was not sent", back().ready("m2", 3).work("m2", "spec.suspendDispatching", true), &["patch binding web: *+move(*", "exclusive", "event MoveStarted: *"]),
        ("suspended where it runs", back().suspended_in("m2"), &["NotMoving: * its dispatching is suspended"]),
        ("or where it would go", back().suspended_in("m1"), &["NotMoving: * its dispatching is suspended"]),
        ("but not elsewhere", back().suspended_in("m3"), STARTS),
        ("workload affinity", back().placement(json!({"workloadAffinity": {"affinity": {}}})), &["NotMoving: * workload affinity *"]),
        ("another scheduler", back().binding("spec.schedulerName", "other"), &["NotMoving: its scheduling is suspended or left to another scheduler, *"]),
        ("suspended scheduling", due().binding("spec.suspension.scheduling", true), &["NotMoving: its scheduling is suspended *"]),
        ("a taint that is tolerated for a while", back().tolerating("m1", Some(300)), &["NotMoving: * m1 must lose the NoExecute taint *"]),
        ("but not one that is tolerated for good", back().tolerating("m1", None), STARTS),
        ("a custom kind without Works is not judged yet", custom().without("work web m1"), &["Waiting: * first dispatch must end *"]),
        ("it is suspended", back().suspended(), &["NotMoving: * because its dispatching is suspended"]),
        ("a bad stable-for", back().setting("stable-for", "soon"), bad),
        ("a bad move-timeout", back().setting("move-timeout", "soon"), bad),
    ]);
}

#[test]
fn a_move_waits_for_quiet() {
    let unstable = "Waiting: to move to m1, m2, the clusters must stay as they are for stable-for (since *) (until +1s)";
    let busy = "Waiting: to move to m1, m2, its pause, eviction or first dispatch must end (since -3600s)";
    let backoff = |seconds| due().course(json!({"failures": 2, "notBefore": at(seconds)}));
    let soft_taint = json!([{"key": "k", "effect": "PreferNoSchedule"}]);
    let other_goal = due().course(json!({"wanted": [{"group": "", "clusters": ["m3"]}, at(-99)]}));
    decides(&[
        ("a new wish dates from the last change of a cluster", divided().changed(-59, "cluster m3", "metadata.labels.a", json!("b")), &["patch binding web: +course(* -59s])", unstable]),
        ("so does another wish than before", other_goal, &["patch binding web: course(wanted=[{clusters:[m1 m2] group:} -3600s])"]),
        ("the wish is too young", wished(-59), &[unstable]),
        ("a cluster has not been ready for long", due().ready_since("m2", -59), &[unstable]),
        ("its taints have changed", due().changed(-59, "cluster m2", "spec.taints", soft_taint), &[unstable]),
        ("its labels do not count", due().changed(-59, "cluster m2", "metadata.labels.a", json!("b")), STARTS),
        ("those that fall due together gather first", wished(-60), &[QUEUED, "wake +0.3s"]),
        ("they have gathered", wished(-60).setting("stable-for", "59700ms"), STARTS),
        ("it backs off", backoff(1), &["NotMoving: to move to m1, m2, it backs off after failure 2 (since -3600s) (until +1s)"]),
        ("the backoff is over", backoff(0), STARTS),
        ("an old Work is in the way", due().running("m2", 0).deleted("work web m2", -9), &["patch work web m2: *", "Waiting: an old Work in m2 *"]),
        ("it is paused", due().paused("NewPolicy").record("pause", json!({"until": at(5)})), &["Paused: *", busy]),
        ("it is being evicted", due().evicting("m3"), &[busy]),
        ("it has no Work yet", due().without("work web m1"), &[busy]),
        ("a cluster that is gone needs none", returning(ordinary()).without("work web m2").without("cluster m2"), STARTS),
    ]);
}

#[test]
fn max_moves_is_shared_between_namespaces() {
    let goal = json!({"goal": {"group": "", "clusters": []}, "fromGroup": "", "ready": 0});
    let beside = |namespace: &str| due().workload("api").moving(goal.clone()).binding("metadata.namespace", namespace).focus("web");
    decides(&[
        ("no place is free", beside("team").config("max-moves", "1"), &[QUEUED]),
        ("one is free", beside("team").config("max-moves", "2"), STARTS),
        ("a namespace with fewer moves is waiting", beside("team").queued("other", "a"), &[QUEUED]),
        ("it is not the first in the queue", beside("team").queued("team", "a").queued("team", "b").queued("zoo", "a"), &[QUEUED]),
        ("a namespace with as many is waiting", due().queued("other", "a"), STARTS),
        ("a namespace with more is waiting", beside("other").queued("other", "a"), STARTS),
    ]);
}

#[test]
fn the_record_has_all_that_a_rollback_needs() {
    let hold = |share| format!("requiredBy=[{{clusters:[{share}] name:web-deployment namespace:team}}]");
    let rebalance = format!("patch binding web: +move(deadline=+600s divided=true from=[m1:6] fromGroup= fromPlacement=old goal.clusters=[m1 m2] goal.group= phase=Holding ready=5 started=now) {}", hold("m1:6"));
    let failback = format!("patch binding web: +move(deadline=+30s from=[m2:2] fromGroup=backup fromPlacement=old goal.clusters=[m1] goal.group=primary phase=Holding ready=2 started=now) {}", hold("m2:2"));
    decides(&[
        ("divided replicas", due().ready("m1", 5), &[&rebalance, "exclusive", "event MoveStarted: moving from m1 to m1, m2"]),
        ("duplicated ones do not", returning(ordinary()).setting("move-timeout", "30s"), &[&failback, "exclusive", "event MoveStarted: moving from m2 to the group primary (m1)"]),
    ]);
}

#[test]
fn a_slow_scheduler_clock_does_not_make_an_offered_cluster_look_new() {
    let offered = |until: Value| divided().ready_since("m2", -100).course(json!({"dividedOver": ["m1", "m2"], "offeredUntil": until}));
    decides(&[
        ("it was ready at the last move", offered(at(-100)), &[]),
        ("it became ready since", offered(at(-101)), &["patch binding web: course(dividedOver=[m1] wanted=*"]),
    ]);
}
