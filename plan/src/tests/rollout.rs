//! What the gate of a deployment makes of one copy.

use super::fixtures::*;
use crate::manifest::overriders;
use crate::views::{currency, selection};

#[test]
fn a_work_must_be_what_renders_now() {
    let stale = |scene: &Scene| {
        let (mut inventory, mut work) = (scene.inventory(), scene.object("work web m1").clone());
        let mut manifest = scene.before().unwrap().inventory().render(&scene.in_focus().workload, &scene.view("cluster m1")).unwrap().copy.unwrap();
        manifest["metadata"]["labels"]["karmada.io/managed"] = "true".into();
        work["spec"]["workload"]["manifests"] = json!([manifest]);
        inventory.learn_work(work);
        currency::staleness(&inventory, &scene.in_focus(), "m1", now()).map(|it| format!("{}: {}", it.state.name(), it.reason)).into_iter().collect()
    };
    let web = || ordinary().template("spec", json!({"replicas": 2, "paused": false}));
    let rule = |target: Value| json!([{"targetCluster": target, "overriders": {"plaintext": [{"operator": "replace", "path": "/spec/paused", "value": true}]}}]);
    let by_label = || web().overriding("tweak").set("override tweak", "spec.overrideRules", rule(json!({"labelSelector": {"matchLabels": {"a": "b"}}})));
    check(stale, &[
        ("it is, but for Karmada's marks", web().then(), &[]),
        ("the template is edited", web().then().template("spec.paused", true), &["Waiting: Karmada has yet to render /spec/paused for m1"]),
        ("an override is", web().overriding("tweak").set("override tweak", "spec.overrideRules", json!([{}])).then().set("override tweak", "spec.overrideRules", rule(json!({}))), &["Waiting: * /spec/paused *"]),
        ("a gate holds it back", web().then().template("spec.paused", true).withheld(), &["Waiting: Moorline holds back *"]),
        ("its cluster is relabelled", by_label().then().set("cluster m1", "metadata.labels.a", "b"), &[]),
    ]);
}

#[test]
fn a_selection_takes_in_workloads_and_their_dependencies() {
    let chosen = |scene: &Scene, target: Target| {
        let (world, objects) = (scene.world(), [target].into());
        let names = selection::widened(&world, &objects).into_iter().map(|it| it.key().name.to_string());
        names.chain(selection::unshipped(&world, &objects, &objects).into_iter().map(|(_, it)| it.reason)).collect::<Vec<_>>().join(" ")
    };
    let scene = ordinary().workload("api").focus("web").dependency("Secret", "token").focus("web");
    let web = Target::Template(scene.in_focus().workload);
    assert_eq!(chosen(&scene, web.clone()), "web token");
    assert_eq!(chosen(&scene, Target::Policy(scene.key("policy place"))), "place api web token");
    assert_eq!(chosen(&lost("Keep"), web), "web it is sent to no member: no policy selects it");
}

#[test]
fn a_negative_index_counts_from_the_end() {
    for (operator, path, expected) in [("replace", "/l/-1", Some(json!([1, 0]))), ("remove", "/l/-2", Some(json!([2]))), ("add", "/l/-1", Some(json!([1, 2, 0]))), ("replace", "/l/-3", None)] {
        let mut copy = json!({"l": [1, 2]});
        let done = overriders::apply(&mut copy, &json!({"plaintext": [{"operator": operator, "path": path, "value": 0}]}));
        assert_eq!(done.ok().map(|()| copy["l"].clone()), expected, "{operator} {path}");
    }
}

#[test]
fn a_copy_is_undelivered_if_it_differs_and_is_older_than_its_work() {
    let written = |seconds| json!([{"time": at(seconds), "fieldsV1": {"f:spec": {"f:workload": {}}}}, {"time": at(0), "subresource": "status", "fieldsV1": {}}]);
    let work = |generation: u8, seconds| json!({"metadata": {"generation": generation, "managedFields": written(seconds)}, "spec": {"workload": {"manifests": [{"data": {"a": "2"}, "spec": {"replicas": 1}}]}}});
    for (case, copy, seconds, expected) in [
        ("the same, with defaults and an autoscaler", json!({"data": {"a": "2"}, "spec": {"replicas": 5, "paused": false}}), -60, false),
        ("an old value", json!({"data": {"a": "1"}}), -60, true),
        ("a key that has been removed", json!({"data": {"a": "2", "b": "1"}}), -60, true),
        ("changed by the member's admission", json!({"data": {"a": "3"}}), -5, false),
    ] {
        let mut copy = copy;
        copy["metadata"] = json!({"managedFields": written(seconds)});
        assert_eq!(currency::is_undelivered(&work(2, -5), &copy), expected, "{case}");
    }
    let asks = [work(2, -5), work(1, -5), work(2, -901)].map(|it| currency::may_be_undelivered(&it, now()));
    assert_eq!(asks, [true, false, false]);
}
