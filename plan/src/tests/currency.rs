//! Whether a Work is what renders now, and whether its member has it.

use super::fixtures::*;
use super::plan::{halved, in_two, lines_of, mounting, tagged, upgraded, web};
use crate::Inventory;
use crate::views::currency;

fn written(seconds: i64, fields: Value) -> Value {
    json!([{"time": at(seconds), "fieldsV1": fields}])
}

/// The Work in m1 has what the scene renders there, since so many seconds from now.
fn rendered(scene: Scene, seconds: i64) -> Scene {
    let inventory = scene.inventory();
    let rendered = inventory.render(&scene.in_focus().workload, &scene.view("cluster m1")).unwrap();
    let scene = rendered.overrides.iter().fold(scene, |scene, it| scene.rendered_with("m1", &it.meta.key.name));
    scene.work("m1", "spec.workload.manifests", json!([rendered.copy.unwrap()])).work("m1", "metadata.managedFields", written(seconds, json!({"f:spec": {"f:workload": {}}})))
}

fn with_work(scene: &Scene) -> Inventory {
    let mut inventory = scene.inventory();
    inventory.learn_work(scene.object("work web m1").clone());
    inventory.has_works = true;
    inventory
}

fn staleness(scene: &Scene, inventory: &Inventory) -> Vec<String> {
    Vec::from_iter(currency::staleness(inventory, &scene.in_focus(), "m1", now()).map(|it| format!("{}: {}", it.state.name(), it.reason)))
}

/// The override `tweak` pins the image in the clusters with the label `a: b`.
fn by_label() -> Scene {
    let mut rules = tagged(web(), &[]).object("override tweak")["spec"]["overrideRules"].clone();
    rules[0]["targetCluster"] = json!({"labelSelector": {"matchLabels": {"a": "b"}}});
    web().overriding("tweak").set("override tweak", "spec.overrideRules", rules)
}

fn labelled(scene: Scene, value: &str) -> Scene {
    scene.set("cluster m1", "metadata.labels.a", value)
}

fn relabelled() -> Scene {
    labelled(rendered(by_label(), -2000), "b")
}

fn edited(scene: Scene, id: &str, seconds: i64) -> Scene {
    scene.set(id, "metadata.managedFields", written(seconds, json!({"f:spec": {}})))
}

/// An override rewrites the YAML in a ConfigMap, which Karmada lays out in its own way.
fn rewritten() -> Scene {
    let rules = json!([{"overriders": {"fieldOverrider": [{"fieldPath": "/data/y", "yaml": [{"subPath": "/a", "operator": "replace", "value": 2}]}]}}]);
    let scene = Scene::of("v1", "ConfigMap", "team").template("data.y", "a: 1\n").overriding("tweak").set("override tweak", "spec.overrideRules", rules);
    with_data(rendered(scene, -2000), "a:   2\n")
}

fn with_data(scene: Scene, text: &str) -> Scene {
    let mut manifests = scene.object("work web m1")["spec"]["workload"]["manifests"].clone();
    manifests[0]["data"]["y"] = text.into();
    scene.work("m1", "spec.workload.manifests", manifests)
}

fn divided_gadget() -> Scene {
    rendered(Scene::of("a.test/v1", "Gadget", "team").divided().template("spec.size", 3), -2000).template("spec.size", 6)
}

const WAITING: &[&str] = &["Waiting: Karmada has yet to render *"];

#[test]
fn a_work_is_compared_field_by_field() {
    let rescaled = || rendered(halved(), -2000).scheduled(&[("m1", 2), ("m2", 4)]);
    let unconfirmed: &[&str] = &["Unconfirmed: */image in m1 is not as OverridePolicy team/tweak would have it, *"];
    let split = |scene: Scene| {
        let mut rules = scene.object("override tweak")["spec"]["overrideRules"].clone();
        rules.as_array_mut().unwrap().push(json!({}));
        scene.set("override tweak", "spec.overrideRules", rules)
    };
    check(|scene| staleness(scene, &with_work(scene)), &[
        ("its cluster is relabelled", relabelled(), unconfirmed),
        ("and the override is edited", edited(relabelled(), "override tweak", -899), WAITING),
        ("long ago", edited(relabelled(), "override tweak", -900), unconfirmed),
        ("before the render", edited(labelled(rendered(by_label(), -5), "b"), "override tweak", -5), unconfirmed),
        ("one that selects something else is", edited(relabelled().overriding("o").set("override o", "spec.resourceSelectors", json!([{"apiVersion": "v1", "kind": "Secret"}])), "override o", -1), unconfirmed),
        ("another of its rules applies", labelled(rendered(split(by_label()), -2000), "b"), unconfirmed),
        ("it applies as it did", rendered(labelled(by_label(), "b"), -2000).template("spec.paused", true), WAITING),
        ("it never did", upgraded(rendered(by_label(), -2000)), WAITING),
        ("by field", rendered(by_label(), -2000).set("override tweak", "spec.overrideRules", json!([{"targetCluster": {"fieldSelector": {}}, "overriders": {"plaintext": [{"operator": "add", "path": "/a", "value": 1}]}}])), &["Unconfirmed: /a *"]),
        ("a new share", rescaled(), WAITING),
        ("that a gate holds", rescaled().floor("m1", 3), &[]),
        ("which holds no other number", rescaled().floor("m1", 3).template("spec.minReadySeconds", 1), WAITING),
        ("nor a whole copy's", rendered(web(), -2000).floor("m1", 2).template("spec.replicas", 3), WAITING),
        ("a count that Karmada divides", divided_gadget(), &[]),
        ("and a text beside it", divided_gadget().template("spec.a", "b"), WAITING),
        ("another layout", rewritten(), &[]),
        ("another document", with_data(rewritten(), "a: 3"), WAITING),
        ("another layout with no override", rewritten().without("override tweak").template("data.y", "a: 2"), WAITING),
    ]);
}

#[test]
fn a_summary_tells_less() {
    let secret = || rendered(Scene::of("v1", "Secret", "team").template("data.a", "b"), -2000);
    let (relabel, unsure): (&[&str], &[&str]) = (&["Unconfirmed: * since that cluster may have been relabelled"], &["Unconfirmed: * cannot be told without its Work"]);
    let behind = |scene: Scene| scene.binding("status.aggregatedStatus", json!([{"clusterName": "m1", "applied": true, "status": {"resourceTemplateGeneration": 1}}])).template("metadata.generation", 2);
    check(|scene| staleness(scene, &scene.inventory()), &[
        ("its template cannot be read", rendered(web(), -2000).without("template web"), &["Unconfirmed: * without the right to list its kind"]),
        ("its cluster is relabelled", relabelled(), relabel),
        ("and the override is edited", edited(relabelled(), "override tweak", -899), WAITING),
        ("long ago", edited(relabelled(), "override tweak", -900), relabel),
        ("an override applies as it did", rendered(labelled(by_label(), "b"), -2000).template("spec.paused", true), WAITING),
        ("one by name comes", tagged(rendered(web(), -2000), &["m1"]), WAITING),
        ("a new share", rendered(halved(), -2000).scheduled(&[("m1", 2), ("m2", 4)]), WAITING),
        ("that a gate holds", rendered(halved(), -2000).scheduled(&[("m1", 2), ("m2", 4)]).floor("m1", 3), &[]),
        ("no share", rendered(halved(), -2000).scheduled(&[("m2", 6)]), &[]),
        ("an edit of what is divided", upgraded(rendered(halved(), -2000)), WAITING),
        ("a count that Karmada divides", divided_gadget(), unsure),
        ("or may not", divided_gadget().binding("spec.replicas", 0), WAITING),
        ("and an edit that is not applied", behind(divided_gadget()), WAITING),
        ("another layout", rewritten(), unsure),
        ("just after an edit", edited(rewritten(), "override tweak", -1), unsure),
        ("other words", with_data(rewritten(), "a: 3"), unsure),
        ("just after an edit", edited(with_data(rewritten(), "a: 3"), "override tweak", -1), WAITING),
        ("a Secret with an override", secret().overriding("o").set("override o", "spec.overrideRules", json!([{}])).template("metadata.resourceVersion", "1"), &["Unconfirmed: * of a Secret with overrides, *"]),
    ]);
}

#[test]
fn a_plan_shows_what_a_render_would_catch_up_with() {
    let planned = |scene: &Scene| lines_of(&crate::plan(&with_work(scene.before().unwrap()), &scene.request()));
    let edit = |scene: Scene| scene.then().template("spec.paused", true);
    let paused = "change web in m1 [/spec/paused *";
    check(planned, &[
        ("nothing is due", edit(rendered(by_label(), -2000)), &[paused]),
        ("an override is", edit(relabelled()), &[paused, r#"change web in m1 [*image "app:1" "app:pinned"]: m1 was relabelled after its last render, and OverridePolicy team/tweak applies differently there now"#]),
        ("its loss is", edit(labelled(rendered(labelled(by_label(), "b"), -2000), "c")), &[paused, r#"revert web in m1 [*image "app:pinned" "app:1"]: m1 was relabelled *"#]),
        ("with no render", relabelled().then(), &[]),
        ("the change takes that back", relabelled().then().without("override tweak"), &["revert web in m1 *: OverridePolicy team/tweak is deleted"]),
    ]);
    check(super::plan::lines, &[
        ("without Works", edit(by_label()), &[paused, "warning: without the right to list Works, *"]),
        ("and without an edit", by_label().then(), &[]),
    ]);
}

#[test]
fn the_gate_waits_for_the_clusters_that_karmada_dispatches_to() {
    check(|scene| currency::awaited(&scene.inventory(), &scene.in_focus()).into_iter().map(String::from).collect(), &[
        ("both", in_two(), &["m1", "m2"]),
        ("of a dependency", mounting(in_two(), "Secret").focus("token"), &["m1", "m2"]),
        ("one is down", in_two().down("m1"), &["m2"]),
        ("one is suspended", in_two().suspended_in("m2"), &["m1"]),
        ("both are", in_two().suspended(), &[]),
        ("it is going", in_two().namespace_deleted(), &[]),
        ("it has no policy", lost("Keep"), &[]),
    ]);
}

#[test]
fn a_member_is_asked_while_an_edit_may_be_on_its_way() {
    let work = |generation: i64, seconds: i64| rendered(web().template("data.a", "b"), seconds).work("m1", "metadata.generation", generation).object("work web m1").clone();
    assert_eq!([work(2, -899), work(2, -900), work(1, -1)].map(|it| currency::may_be_undelivered(&it, now())), [true, false, false]);
    for (name, patch, seconds, is_undelivered) in [
        ("the same", json!({}), -9, false),
        ("older and different", json!({"spec": {"template": null}}), -9, true),
        ("changed by the member since", json!({"spec": {"template": null}}), -5, false),
        ("only its status is newer", json!({"spec": {"template": null}, "metadata": {"managedFields": [{"time": at(0), "subresource": "status", "fieldsV1": {}}]}}), -9, true),
        ("rescaled", json!({"spec": {"replicas": 9}}), -9, false),
        ("with a default", json!({"spec": {"a": 1}}), -9, false),
        ("with a key that has gone", json!({"data": {"c": "d"}}), -9, true),
    ] {
        let mut copy = work(2, -5)["spec"]["workload"]["manifests"][0].clone();
        copy["metadata"]["managedFields"] = written(seconds, json!({}));
        json_patch::merge(&mut copy, &patch);
        assert_eq!(currency::is_undelivered(&work(2, -5), &copy), is_undelivered, "{name}");
    }
}

#[test]
fn a_copy_that_does_not_render_is_refused_where_that_is_certain() {
    let reports = |overriders: Value, has_event: bool| {
        let scene = web().overriding("o").set("override o", "spec.overrideRules", json!([{"overriders": overriders}]));
        Vec::from_iter(currency::unrendered(&scene.inventory(), &scene.in_focus().workload, has_event).iter().map(|it| it.state))
    };
    assert_eq!(reports(json!({}), true), []);
    assert_eq!(reports(json!({"plaintext": [{"operator": "remove", "path": "/absent"}]}), false), [State::Refused]);
    assert_eq!([false, true].map(|has_event| reports(json!({"futureOverrider": []}), has_event)), [[State::Unconfirmed], [State::Refused]]);
}
