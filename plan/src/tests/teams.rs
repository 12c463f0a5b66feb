//! What a team can tell from the summary of its namespace.

use moorline_model::summary::{self, Line};

use super::fixtures::*;
use crate::views::{currency, fleet::Row};

fn published(scene: &Scene) -> Vec<Line> {
    summary::pages(&scene.world(), "team", "home").iter().flat_map(|it| summary::lines(&it.text, "team", "home")).collect()
}

/// What a team reads: the scene without its Works, and the summary of `before`.
fn as_the_team(scene: &Scene, before: &Scene) -> (crate::Inventory, Vec<Workload>) {
    let mut inventory = scene.ids("work ").iter().fold(scene.clone(), |scene, id| scene.without(id)).inventory();
    inventory.world.kinds().iter().for_each(|kind| _ = inventory.world.complete(kind));
    let stale = summary::adopt(&mut inventory.world, &published(before));
    (inventory, stale)
}

#[test]
fn a_summary_leads_to_the_same_reports_as_the_works() {
    let stalled = guarded().record("move", json!({"deadline": at(-1)})).running("m2", 2).ready("m2", 0);
    for scene in [ordinary(), stalled, rebalancing(), rebalanced(), lost("Withdraw").emptied(), lost("Keep").down("m1"), ordinary().override_deleted()] {
        let (scene, task) = (scene.gated(), Task::Binding(Key::new("team", "web-deployment")));
        let (inventory, stale) = as_the_team(&scene, &scene);
        let [theirs, whole] = [&inventory.world, &scene.world()].map(|it| commands::status::reports(it, &task, Default::default(), now()));
        assert_eq!((theirs, stale), (whole, Vec::new()));
    }
}

#[test]
fn a_line_for_another_version_of_the_binding_is_stale() {
    check(|scene| as_the_team(scene, scene.before().unwrap()).1.iter().map(ToString::to_string).collect(), &[
        ("nothing has changed", ordinary().then(), &[]),
        ("the binding has", ordinary().then().binding("metadata.resourceVersion", "999"), &["Deployment team/web"]),
        ("a new one", ordinary().then().workload("db"), &["Deployment team/db"]),
    ]);
}

#[test]
fn a_team_can_tell_whether_a_work_is_current() {
    fn staleness(scene: &Scene) -> Vec<String> {
        scene.lines(&currency::staleness(&as_the_team(scene, scene).0, &scene.in_focus(), "m1", now()).into())
    }
    let rendered = |scene: Scene| {
        let mut copy = scene.object("template web").clone();
        copy["metadata"] = json!({"name": "web", "labels": {"app": "web", "karmada.io/managed": "true"}, "annotations": {"work.karmada.io/name": "w"}});
        scene.work("m1", "spec.workload.manifests", json!([copy]))
    };
    let web = || rendered(ordinary().template("spec", json!({"replicas": 2, "a": [1, 2]})));
    let overridden = |rule: Value| web().overriding("o").set("override o", "spec.overrideRules", json!([{"overriders": rule}]));
    let secret = |version: &str| rendered(Scene::of("v1", "Secret", "team").template("data.a", "b")).template("metadata.resourceVersion", version);
    let waiting: &[&str] = &["Waiting: Karmada has yet to render its latest edit for m1"];
    check(staleness, &[
        ("it is", web(), &[]),
        ("an edit", web().template("spec.a", json!([2, 1])), waiting),
        ("a label", web().template("metadata.labels.tier", "back"), waiting),
        ("a scaling", web().template("spec.replicas", 3), waiting),
        ("a new status", web().template("status.replicas", 3), &[]),
        ("an override", overridden(json!({"plaintext": [{"path": "/spec/b", "operator": "add", "value": 1}]})), waiting),
        ("a gate holds it", web().withheld().template("spec.a", 1), &["Waiting: Moorline holds back an edit in m1"]),
        ("a Secret that is older than its Work", secret("1"), &[]),
        ("a newer one", secret("999").template("metadata.creationTimestamp", at(-1)), waiting),
        ("for a long time", secret("999"), &["Unconfirmed: *"]),
    ]);
    assert!(published(&secret("1"))[0].works().all(|it| it.fingerprint == 0), "a viewer could test guesses against it");
}

#[test]
fn the_fleet_has_each_copys_counts_and_images() {
    fn row(scene: &Scene) -> Vec<String> {
        let row = Row::of(&scene.world(), &published(scene)[0]).unwrap();
        row.copies.iter().map(|it| show(&json!(it))).chain(row.down.then(|| "down".into())).collect()
    }
    let running = |kind: &str, spec: Value, status: Value| {
        let mut manifest = json!({"apiVersion": "apps/v1", "kind": kind, "spec": {"template": {"spec": {"containers": [{"image": "web:1"}]}}}});
        json_patch::merge(&mut manifest, &spec);
        Scene::of("apps/v1", kind, "team").work("m1", "spec.workload.manifests", json!([manifest])).work("m1", "status.manifestStatuses", json!([{"status": status}]))
    };
    let counts = |ready: Option<i32>, all: i32| json!({"replicas": all, "readyReplicas": ready, "availableReplicas": ready, "updatedReplicas": all});
    let web = |status| running("Deployment", json!({"spec": {"replicas": 2}}), status);
    check(row, &[
        ("ready", web(counts(Some(2), 2)), &["{cluster:m1 condition:Ready images:[web:1] ready:2 wanted:2}"]),
        ("a status leaves zero out", web(counts(None, 2)), &["*condition:NotReady * ready:0 wanted:2}"]),
        ("its cluster is down", web(counts(Some(2), 2)).down("m1"), &["*condition:Unreachable * ready:0 wanted:2}", "down"]),
        ("it is refused", web(Null).refused("m1", "no"), &["*condition:Refused *"]),
        ("an autoscaler decides", running("Deployment", json!({"metadata": {"labels": {names::RETAIN_REPLICAS: "true"}}, "spec": {"replicas": 2}}), counts(Some(5), 5)), &["*Ready * ready:5 wanted:5}"]),
        ("a DaemonSet", running("DaemonSet", json!({}), json!({"desiredNumberScheduled": 4, "numberReady": 3})), &["*NotReady * ready:3 wanted:4}"]),
        ("its binding is gone", web(counts(Some(2), 2)).without("binding web"), &["*condition:Leftover *"]),
    ]);
}
