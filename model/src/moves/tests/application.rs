//! What one policy ships moves as one.

use crate::tests::fixtures::*;

const KEPT: &str = "Kept: it stays in m1 for as long as Deployment team/web needs it there";

fn with_service(scene: Scene) -> Scene {
    scene.companion("Service", "door")
}

/// An edit has taken both to m2, where the Service is applied and the Deployment is starting.
fn edited() -> Scene {
    let scene = with_service(ordinary().setting("make-before-break", "true")).guarded_to(&[("m2", 0)]).running("m2", 0);
    scene.focus("web").guarded_to(&[("m2", 2)]).running("m2", 2).ready("m2", 0).focus("door")
}

fn unhealthy(scene: Scene, cluster: &str) -> Scene {
    scene.set(&format!("work door {cluster}"), "status.manifestStatuses", json!([{"health": "Unhealthy"}]))
}

#[test]
fn a_companion_stays_until_the_workloads_have_left() {
    let waiting = || edited().accompanying("m1");
    let moved = || waiting().focus("web").no_record("move").binding("spec.requiredBy", Null).focus("door");
    let dropped: &[&str] = &["patch binding door: -holds -requiredBy"];
    decides(&[
        ("before its own move ends", edited(), &["patch binding door: +holds(accompanying=[m1 m2]) requiredBy=*", KEPT]),
        ("and after it", waiting(), &[KEPT]),
        ("one that is new is brought to where the workload is held", waiting().no_record("holds").binding("spec.requiredBy", Null).without("work door m1"), &["patch binding door: +holds(accompanying=[m1]) *", KEPT]),
        ("under a Lazy policy it is brought along", with_service(ordinary()).policy("spec.activationPreference", "Lazy").focus("web").guarded_to(&[("m2", 2)]).focus("door").stamp(json!({"ifItSurges": null})), &["patch binding door: +holds(accompanying=[m2]) *", "Kept: it stays in m2 *"]),
        ("the workload's Work is on its way out", moved().deleted("work web m1", -1), &[KEPT]),
        ("it has gone", moved().without("work web m1"), dropped),
        ("the workload is deleted", moved().without("binding web"), dropped),
        ("the cluster is unjoined", waiting().deleted("cluster m1", -1), dropped),
        ("the scheduler has it there again", waiting().scheduled(&[("m1", 0), ("m2", 0)]), dropped),
        ("the workload has another policy", moved().another_policy("other").focus("web").claimed_by("other").focus("door"), dropped),
        ("the workload has yet to be claimed", moved().focus("web").unclaimed().no_record("stamp").focus("door"), &[KEPT]),
        ("their policy is gone", moved().without("policy place").lost("Keep"), &["Kept: * it stays where it is", KEPT]),
        ("it is withdrawn", moved().without("policy place").lost("Withdraw"), &["patch binding door: -clusters -holds loss(*) -placement -requiredBy", "confirm *", "event Withdrawn: *", KEPT]),
    ]);
}

#[test]
fn a_workload_waits_for_its_companions() {
    let ready = || edited().focus("web").ready("m2", 2);
    let (moved, waits): (&[&str], &[&str]) = (&["patch binding web: +course(left=[m1]) -move -requiredBy", "event Moved: *"], &["Moving: from m1 to m2; Service team/door of the same policy is not ready in m2 yet *"]);
    decides(&[
        ("it is there", ready(), moved),
        ("it has no Work", ready().without("work door m2"), waits),
        ("it has no address there yet", unhealthy(ready(), "m2"), waits),
        ("nor had it one before", unhealthy(unhealthy(ready(), "m2"), "m1"), moved),
        ("so its own move ends too", unhealthy(unhealthy(edited(), "m2"), "m1").record("holds", json!({"accompanying": ["m1", "m2"]})).holding(&[("m1", 0), ("m2", 0)]), &["patch binding door: +course(left=[m1]) -move", "event Moved: *", "Kept: it stays in m1 for as long as Deployment team/web needs it there"]),
        ("the member refuses it", ready().focus("door").refused("m2", "no").focus("web"), waits),
        ("as the old one did", ready().focus("door").refused("m2", "no").refused("m1", "no").focus("web"), moved),
        ("it cannot go there", ready().without("work door m2").focus("door").scheduled(&[("m3", 0)]).serving("m2", "apps/v1", "Deployment").focus("web"), moved),
    ]);
}

#[test]
fn the_parts_of_an_application_wake_each_other() {
    let woken = |scene: &Scene| {
        let (mut world, changed) = (scene.before().unwrap().world(), scene.differences());
        let wakes = world.learn(scene.fact(changed[0]), now());
        let names: std::collections::BTreeSet<String> = wakes.now.iter().map(|task| scene.name(&task.target())).collect();
        names.into_iter().collect()
    };
    let both: &[&str] = &["binding door", "binding web"];
    check(woken, &[
        ("a workload starts to move", with_service(ordinary()).focus("web").then().moving(json!({"goal": {"group": "", "clusters": []}, "fromGroup": "", "ready": 0})), both),
        ("a companion is applied", edited().then().work("m2", "spec.x", 1), both),
        ("a workload leaves", edited().accompanying("m1").focus("web").no_record("move").then().deleted("work web m1", 0), both),
        ("nothing is under way", with_service(ordinary()).focus("web").then().ready("m1", 1), &["binding web"]),
    ]);
}

#[test]
fn what_a_staying_workload_refers_to_stays_whichever_policy_ships_it() {
    let pod = json!({"template": {"spec": {"volumes": [{"configMap": {"name": "settings"}}]}}});
    let manifest = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "spec": pod}]);
    let mounting = |scene: Scene| scene.workload("db").work("m1", "spec.workload.manifests", manifest.clone()).another_policy("other").claimed_by("other");
    let moving = |name| mounting(ordinary()).focus("web").companion("ConfigMap", name).without("binding web").guarded_to(&[("m2", 0)]).running("m2", 0).binding("spec.replicas", 0);
    let stays = "Kept: it stays in m1 for as long as Deployment team/db needs it there";
    let left = || moving("settings").no_record("move").record("holds", json!({"accompanying": ["m1"]})).holding(&[("m1", 0)]);
    let brought = || mounting(ordinary()).focus("web").dependency("ConfigMap", "settings").held("passing", "m1");
    decides(&[
        ("its own policy moves it", moving("settings"), &["patch binding settings: +holds(accompanying=[m1])", stays]),
        ("nothing refers to it", moving("unused"), &["patch binding unused: +course(left=[m1]) -move -requiredBy", "event Moved: *"]),
        ("its move is over", left(), &[stays]),
        ("and stays noted, so that its departure is not taken for Karmada's doing", left().course(json!({"left": ["m1"]})), &[stays]),
        ("the workload has stopped referring to it", left().set("work db m1", "spec.workload.manifests", Null), &["patch binding settings: -holds -requiredBy"]),
        ("or has left", left().without("work db m1"), &["patch binding settings: -holds -requiredBy"]),
        ("another workload that brought it is moving", brought(), &["patch binding settings: holds(accompanying=[m1])", stays]),
    ]);
}

#[test]
fn a_custom_resource_is_a_companion_if_it_is_movable_and_runs_nothing() {
    let of = |api, kind, replicas: i32, movable: &str| Scene::of(api, kind, "team").binding("spec.replicas", replicas).annotated("template web", "movable", movable);
    check(|scene| vec![crate::moves::application::is_companion(&scene.world(), &scene.in_focus()).to_string()], &[
        ("it is", of("a.test/v1", "Route", 0, "true"), &["true"]),
        ("it has replicas", of("a.test/v1", "Route", 2, "true"), &["false"]),
        ("it is not marked", of("a.test/v1", "Route", 0, "false"), &["false"]),
        ("a DaemonSet runs something", of("apps/v1", "DaemonSet", 0, "true"), &["false"]),
    ]);
}

#[test]
fn a_policy_ships_an_application_if_it_may_have_both_workloads_and_companions() {
    let ships = |kinds: [(&str, &str); 2]| {
        let selectors = kinds.map(|(api, kind)| json!({"apiVersion": api, "kind": kind}));
        ordinary().policy("spec.resourceSelectors", json!(selectors)).view::<Policy>("policy place").ships_application
    };
    let (deployment, job, service, secret, custom) = (("apps/v1", "Deployment"), ("batch/v1", "Job"), ("v1", "Service"), ("v1", "Secret"), ("a.test/v1", "Route"));
    assert_eq!([[deployment, service], [deployment, custom], [deployment, job], [service, secret]].map(ships), [true, true, false, false]);
}

#[test]
fn a_companion_stays_in_an_evicting_cluster_only_beside_a_live_workload() {
    let evicted = |mode: &str| edited().accompanying("m1").binding("spec.gracefulEvictionTasks", json!([{"fromCluster": "m1", "purgeMode": mode}]));
    let dropped: &[&str] = &["patch binding door: -holds -requiredBy"];
    check(|scene| scene.lines(&crate::moves::rules::companion::decide(&scene.world(), &scene.in_focus())), &[
        ("the workload serves there", evicted("Gracefully"), &[KEPT]),
        ("it is going", evicted("Gracefully").deleted("work web m1", 0), dropped),
        ("the eviction purges", evicted("Directly"), dropped),
        ("another cluster's does", edited().accompanying("m1").binding("spec.gracefulEvictionTasks", json!([{"fromCluster": "m3", "purgeMode": "Directly"}])), &[KEPT]),
        ("its cluster is down, and the workload is going", edited().accompanying("m1").down("m1").deleted("work web m1", 0), dropped),
    ]);
}
