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

fn accompanying(scene: Scene, cluster: &str) -> Scene {
    scene.no_record("move").record("holds", json!({"accompanying": [cluster]})).holding(&[(cluster, 0)])
}

#[test]
fn a_companion_stays_until_the_workloads_have_left() {
    let waiting = || accompanying(edited(), "m1");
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
        ("so its own move ends too", unhealthy(unhealthy(edited(), "m2"), "m1").record("holds", json!({"accompanying": ["m1", "m2"]})), &["patch binding door: +course(left=[m1]) -move requiredBy=[{clusters:[m1:0 m2:0] name:door-service namespace:team}]", "event Moved: *", "Kept: it stays in m1 for as long as Deployment team/web needs it there"]),
        ("the member refuses it", ready().focus("door").refused("m2", "no").focus("web"), waits),
        ("as the old one did", ready().focus("door").refused("m2", "no").refused("m1", "no").focus("web"), moved),
        ("it cannot go there", ready().without("work door m2").focus("door").scheduled(&[("m3", 0)]).serving("m2", "apps/v1", "Deployment").focus("web"), moved),
    ]);
}

/// The Deployment and the Service are in the backup, and have long wanted to fail back.
fn behind() -> Scene {
    let wanted = json!({"wanted": [{"group": "primary", "clusters": ["m1"]}, at(-3600)]});
    with_service(in_backup().setting("failback", "Auto").course(wanted.clone())).course(wanted)
}

fn with_second(scene: Scene) -> Scene {
    let groups = scene.object("policy place")["spec"]["placement"].clone();
    scene.workload("api").binding("spec.placement", Null).binding("spec.placement", groups).group("backup").placed(&[("m2", 2)]).stamp(json!({"guarded": true}))
}

#[test]
fn a_failback_takes_all_of_an_application_or_none() {
    let starts: &[&str] = &["patch binding *: +move(*", "exclusive", "event MoveStarted: *"];
    let volumes = |scene: Scene| scene.manifest("m2", json!({"volumeClaimTemplates": [{}]}));
    let tied: &[&str] = &["NotMoving: it fails back to the group primary (m1) only with Deployment team/api of the same policy, which stays: its volumes would start empty"];
    let led = || Scene::failed_back(behind().focus("web")).ready("m1", 0).focus("door");
    let both = || Scene::failed_back(with_second(Scene::failed_back(accompanying(behind(), "m1").running("m1", 0).focus("web"))));
    let laggard: &[&str] = &["Moving: to *; Deployment team/api of the same policy is not ready there yet *"];
    decides(&[
        ("the workload goes first", behind().focus("web"), starts),
        ("the Service waits for it", behind(), &["NotMoving: to move to *, Deployment team/web of the same policy must go first *"]),
        ("and is brought to where it is going", led(), &["patch binding door: +holds(accompanying=[m1]) requiredBy=*", KEPT, "Waiting: * must go first *"]),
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
        ("it has been", with_second(both()).course(json!({"notBefore": at(9)})).focus("web"), laggard),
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
        ("a workload leaves", accompanying(edited(), "m1").focus("web").no_record("move").then().deleted("work web m1", 0), both),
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
