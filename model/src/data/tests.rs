//! Data leaves a member only when its template is deleted, or on `moorline release`.

use crate::tests::fixtures::*;

const CRD: (&str, &str) = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");

fn uncounted(scene: Scene) -> Scene {
    scene.binding("spec.replicas", 0).placed(&[("m1", 0)])
}

fn claim() -> Scene {
    uncounted(Scene::of("v1", "PersistentVolumeClaim", "team"))
}

fn database() -> Scene {
    uncounted(Scene::of("example.com/v1", "Database", "team"))
}

fn stateful(when_deleted: &str, when_scaled: &str) -> Scene {
    let policy = json!({"whenDeleted": when_deleted, "whenScaled": when_scaled});
    let spec = json!({"replicas": 2, "volumeClaimTemplates": [{}], "persistentVolumeClaimRetentionPolicy": policy});
    Scene::of("apps/v1", "StatefulSet", "team").manifest("m1", spec).course(json!({"unguarded": true}))
}

/// An edit has taken it from m1 to m2, and its gate is set.
fn left(scene: Scene, storage: impl Into<Value>, replicas: i32) -> Scene {
    let scene = scene.with_data("m1", storage, replicas).gate("m1", json!({"withholds": true}));
    scene.placement(json!({"clusterAffinity": {"clusterNames": ["m2"]}})).scheduled(&[("m2", replicas)])
}

#[test]
fn a_copy_with_data_is_held_as_soon_as_it_is_sent() {
    let held = |storage: &str| format!("patch binding web: +data(copies.m1.*storage={storage}) requiredBy=[{{clusters:[m1:?] name:web-*}}]");
    let [itself, unchecked, deleted, always] = ["Itself", "Unchecked", "ClaimsWhenDeleted", "ClaimsAlways"].map(held);
    let directly = json!({"cluster": {"purgeMode": "Directly"}});
    decides(&[
        ("a claim", claim(), &[&itself]),
        ("only once", claim().with_data("m1", "Itself", 0), &[]),
        ("not where it has left before its first dispatch", left(claim(), "Itself", 0).paused("NewPolicy").record("pause", json!({"until": at(3)})).unapplied("m1").work("m1", "spec.suspendDispatching", true), &["patch binding web: -data -requiredBy", "Paused: *"]),
        ("a CRD", uncounted(Scene::of(CRD.0, CRD.1, "")), &[&itself]),
        ("a claim that a workload brings", ordinary().dependency("PersistentVolumeClaim", "disk"), &["patch binding disk: +data(*) requiredBy=*"]),
        ("a custom resource", database(), &[&unchecked]),
        ("not one whose failover would wait for it", database().binding("spec.failover", directly.clone()), &[]),
        ("a StatefulSet that deletes its claims", stateful("Delete", "Retain"), &[&deleted]),
        ("whatever its failover", stateful("Delete", "Delete").binding("spec.failover", directly), &[&always]),
        ("one that does so only when scaled needs no hold", stateful("Retain", "Delete"), &["patch binding web: +data(copies.m1.replicas=2 copies.m1.storage=ClaimsWhenScaled)"]),
        ("one that retains them", stateful("Retain", "Retain"), &[]),
        ("it retains them now", stateful("Retain", "Retain").with_data("m1", "ClaimsWhenDeleted", 2), &["patch binding web: -data -requiredBy"]),
        ("the hold follows its scale", stateful("Delete", "Delete").with_data("m1", "ClaimsAlways", 5), &["patch binding web: data(copies.m1.replicas=2) *"]),
        ("a Deployment", ordinary(), &[]),
        ("its first dispatch is suspended", claim().unapplied("m1").work("m1", "spec.suspendDispatching", true), &[]),
        ("the member has its own of that name", claim().refused("m1", "it already exists"), &[]),
        ("a preserved copy is not deleted anyway", claim().with_data("m1", "Itself", 0).preserved(), &["patch binding web: -data -requiredBy"]),
        ("in Observe mode", claim().observing().stamp(json!({"observed": true})), &[]),
        ("someone has dropped the hold", claim().with_data("m1", "Itself", 0).binding("spec.requiredBy", Null), &["patch binding web: requiredBy=*"]),
    ]);
}

#[test]
fn one_that_is_left_behind_stays_until_it_is_released() {
    let stopped = || left(stateful("Delete", "Retain"), "ClaimsWhenDeleted", 2).gate("m1", json!({"withholds": true, "atMost": 0}));
    let zero = json!({"replicas": 0, "volumeClaimTemplates": [{}], "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}});
    let purged = json!([{"fromCluster": "m1", "purgeMode": "Directly"}]);
    decides(&[
        ("a claim", left(claim(), "Itself", 0), &["Kept: it stays in m1, because deleting it would take data along; `moorline release` deletes it there"]),
        ("a StatefulSet stops", stopped().manifest("m1", zero), &["Kept: it stays in m1 at zero replicas, because * persistentVolumeClaimRetentionPolicy; *"]),
        ("unless that deletes its claims", left(stateful("Delete", "Delete"), "ClaimsAlways", 2), &["Kept: it stays in m1 as it is, and so runs twice, because *"]),
        ("a scaling to zero does not reach it", left(stateful("Delete", "Delete"), "ClaimsAlways", 2).binding("spec.replicas", 0), &["Kept: it stays in m1 as it is, and so runs twice, because deleting it would take its volume claims along, by its persistentVolumeClaimRetentionPolicy; `moorline release` deletes it there"]),
        ("its dependency stays with it", left(stateful("Delete", "Delete").dependency("Secret", "token").focus("web"), "ClaimsAlways", 2), &["patch binding token: +holds(passing.web-statefulset=[m1]) *", "Kept: *"]),
        ("a failover does not wait for it to go", stopped().binding("spec.gracefulEvictionTasks", purged.clone()), &["patch binding web: gracefulEvictionTasks=[{fromCluster:m1 gracePeriodSeconds:1}]", "Kept: *"]),
        ("unless its cluster is down, where it may still run", stopped().binding("spec.gracefulEvictionTasks", purged).down("m1"), &["Kept: *"]),
        ("what has been released is not held again", left(claim(), "Itself", 0).no_record("data").binding("spec.requiredBy", Null).gate("m1", Null), &[]),
        ("it is held through an unjoin", left(claim(), "Itself", 0).deleted("cluster m1", -1), &[]),
        ("until its Work has gone", left(claim(), "Itself", 0).deleted("cluster m1", -1).without("work web m1"), &["patch binding web: -data -requiredBy"]),
        ("a Work that someone has deleted is made again", left(claim(), "Itself", 0).without("work web m1"), &["Kept: *"]),
    ]);
}

#[test]
fn a_share_that_a_move_has_cut_keeps_its_claims() {
    let cut = || {
        let scene = stateful("Retain", "Delete").scheduled(&[("m1", 1), ("m2", 1)]).floor("m1", 2);
        scene.record("data", json!({"copies": {"m1": {"storage": "ClaimsWhenScaled", "replicas": 2, "shrunk": true}}}))
    };
    let ends: &[&str] = &["patch binding web: data(*-copies.m1.shrunk)"];
    decides(&[
        ("it says so", cut(), &["Kept: it keeps 2 replicas in m1, since fewer would take volume claims along; `moorline release` scales it down"]),
        ("the share grows back", cut().scheduled(&[("m1", 2)]), ends),
        ("its user scales it down that far", cut().binding("spec.replicas", 1).scheduled(&[("m1", 1)]), ends),
    ]);
}

/// The answer once the member has been asked. `None` is a member that cannot be read.
fn looked(scene: &Scene, owns_data: Option<bool>) -> Vec<String> {
    let look = decide(&scene.world(), &scene.task("binding web"), now()).look.expect("a look");
    let object = RawMeta { labels: [(names::MANAGED.into(), "true".into())].into(), ..RawMeta::default() };
    scene.lines(&look.answer(owns_data.map(|owns_data| Seen { object: Some(object), owns_data, has_failed: false }).ok_or(())))
}

#[test]
fn a_custom_resource_leaves_if_its_member_shows_no_data() {
    let leaving = || left(database(), "Unchecked", 0);
    let unread = || left(database(), json!({"Unreadable": at(-20)}), 0);
    let movable = |scene: Scene| scene.annotated("template web", "movable", "true");
    let goes: &[&str] = &["patch binding web: -data -requiredBy"];
    decides(&[
        ("it is looked for", leaving(), &["look into m1", "Leaving: it leaves m1 if it owns no data there"]),
        ("a cluster that is down is not asked", leaving().down("m1"), &["patch binding web: data(copies.m1.storage.Unreadable=now)", "warning DataKept: *", "Leaving: *"]),
        ("one that could not be read is asked again", unread(), &["look into m1", "Kept: * because Moorline cannot read that member, *, as does moorline.dev/movable", "wake +20s"]),
        ("one that has shown data is not", left(database(), "Owned", 0), &["Kept: it stays in m1 as it is, and so runs twice, because it owns volume claims *"]),
    ]);
    check(|scene| looked(scene, Some(false)), &[("it owns none", leaving(), goes), ("as a later look shows", unread(), goes)]);
    let owns: &[&str] = &["patch binding web: data(copies.m1.storage=Owned)", "warning DataKept: it stays in m1, because it owns volume claims *"];
    check(|scene| looked(scene, Some(true)), &[("it owns some", leaving(), owns), ("whatever its mark says", movable(leaving()), owns)]);
    check(|scene| looked(scene, None), &[
        ("the member cannot be read", leaving(), &["patch binding web: data(copies.m1.storage.Unreadable=now)", "warning DataKept: *"]),
        ("nor the next time", unread(), &[]),
        ("but it is marked movable", movable(unread()), goes),
    ]);
}

#[test]
fn a_withdrawal_empties_the_binding_and_leaves_the_data() {
    let withdrawn = |scene: Scene| scene.without("policy place").lost("Withdraw");
    decides(&[
        ("a claim", withdrawn(claim()), &["patch binding web: * -clusters +data(*) * requiredBy=[{clusters:[m1:0] *", "confirm *", "event DataKept: * was deleted; it holds data, and stays in m1"]),
        ("it draws on no budget", withdrawn(claim()).config("withdraw-budget", "0"), &["patch binding web: * -clusters *", "confirm *", "exclusive", "event DataKept: *"]),
        ("a custom resource", withdrawn(database()), &["patch binding web: * +data(*Unchecked) *", "confirm *", "event Withdrawn: * from m1, but a Database stays in each member where it owns volume claims, or where Moorline cannot look"]),
        ("a claim that it brought is held first", withdrawn(ordinary().dependency("PersistentVolumeClaim", "disk").focus("web")), &["patch binding disk: +data(*) *"]),
    ]);
}

fn on_delete(scene: &Scene) -> Vec<String> {
    let (world, binding) = (scene.world(), scene.before().unwrap_or(scene).in_focus());
    let mut work = scene.object("work web m1").clone();
    let manifest = json!({"metadata": {"namespace": "team", "name": "web", "annotations": {names::TEMPLATE_UID: "template-web"}}});
    [manifest, json!(binding.workload.kind)].iter().for_each(|it| json_patch::merge(&mut work["spec"]["workload"]["manifests"][0], it));
    let deleted = crate::data::deletes::Deleted::of(&work);
    let on_delete = deleted.map(|it| it.on_delete(world.template(&binding.workload), world.binding(&binding.meta.key), world.cluster("m1")));
    Vec::from_iter(on_delete.map(|it| format!("{it:?}")))
}

#[test]
fn a_work_goes_without_its_copy_unless_someone_asked() {
    let unjoined = |scene: Scene| scene.deleted("cluster m1", -1);
    let unbound = |scene: Scene| scene.work("m1", "metadata.annotations", Null);
    check(on_delete, &[
        ("an unjoin", unjoined(claim()), &["Stays"]),
        ("the scheduler has dropped that cluster already", unjoined(claim()).scheduled(&[]), &["Stays"]),
        ("it is down", unjoined(claim()).down("m1"), &["Stays"]),
        ("an unregister, which deletes the Works first", claim(), &["Stays"]),
        ("someone deletes its binding", claim().then().without("binding web"), &["Stays"]),
        ("a release", claim().scheduled(&[("m2", 0)]), &["Goes"]),
        ("its template is deleted", claim().without("template web"), &["Goes"]),
        ("in the foreground", unjoined(claim()).deleted("template web", -1), &["Goes"]),
        ("and has been made anew", claim().template("metadata.uid", "new"), &["Goes"]),
        ("a Namespace that Karmada copied", unbound(unjoined(Scene::of("v1", "Namespace", ""))), &["Stays"]),
        ("Karmada's own plumbing", unbound(unjoined(database())), &[]),
        ("a custom resource", unjoined(database()), &["Look"]),
        ("in a cluster that is down", unjoined(database()).down("m1"), &["Stays"]),
        ("a StatefulSet that deletes its claims", unjoined(stateful("Delete", "Retain")), &["Stays"]),
        ("one that does not", unjoined(stateful("Retain", "Delete")), &[]),
        ("a Deployment", unjoined(ordinary()), &[]),
        ("a preserved claim", unjoined(claim()).preserved(), &[]),
    ]);
}
