//! Whom the change that follows `then()` wakes, and how the world is looked up.

use std::collections::BTreeSet;

use super::fixtures::*;

fn woken(scene: &Scene) -> Vec<String> {
    let (before, mut lines) = (scene.before().unwrap(), BTreeSet::new());
    let mut world = before.world();
    for id in scene.differences() {
        let wakes = if scene.has(id) { world.learn(scene.fact(id), now()) } else { world.forget(Gone(&before.source(id), &before.key(id))) };
        let name = |task: &Task| if scene.has(id) { scene } else { before }.name(&task.target());
        lines.extend(wakes.now.iter().map(name).chain(wakes.sweep.iter().map(|task| format!("later {}", name(task)))));
        lines.extend(wakes.fleet.then(|| "the fleet".into()));
    }
    lines.into_iter().collect()
}

#[test]
fn a_change_wakes_only_what_it_can_affect() {
    let two = || ordinary().workload("api").focus("web");
    let touched = |scene: Scene| scene.then().binding("spec.replicas", 9);
    let token = |scene: Scene| scene.dependency("Secret", "token");
    let all: &[&str] = &["later binding web", "later policy place", "the fleet"];
    let failure = json!({"involvedObject": {"uid": "binding-web"}, "lastTimestamp": at(0)});
    let failed = |scene: Scene| scene.add("failure web", "team", "web-deployment.1", failure.clone());
    check(woken, &[
        ("a binding", touched(two()), &["binding web"]),
        ("not its idle dependency", touched(token(ordinary()).focus("web")), &["binding web"]),
        ("but a held one", touched(token(ordinary()).held("passing", "m2").focus("web")), &["binding token", "binding web"]),
        ("and a busy parent", touched(token(ordinary().paused("NewPolicy"))), &["binding token", "binding web"]),
        ("and a deleted override", touched(token(ordinary().override_deleted()).focus("web")), &["binding token", "binding web", "override tweak"]),
        ("and its deleted policy", touched(ordinary().policy_deleted()), &["binding web", "policy place"]),
        ("and its pin", touched(rebalancing().pin()), &["binding web", "override pin"]),
        ("not the queue while it moves", touched(failing_back().queued("other", "next")), &["binding web"]),
        ("the end of a move", failing_back().queued("other", "next").then().no_record("move"), &["ResourceBinding other/next", "binding web"]),
        ("a Work", two().then().ready("m1", 0), &["binding web"]),
        ("that goes", two().then().without("work web m1"), &["binding web"]),
        ("that outlives its binding", ordinary().without("binding web").then().ready("m1", 0), &["ResourceBinding team/web-deployment"]),
        ("a template's labels", two().then().relabelled(), &["binding web"]),
        ("not its status", two().then().template("metadata.resourceVersion", "999"), &[]),
        ("a policy's finalizer", ordinary().then().policy("metadata.finalizers", json!([])), &["later binding web", "policy place"]),
        ("its settings", ordinary().then().annotated("policy place", "settle", "1s"), &["binding web", "policy place"]),
        ("its deletion", ordinary().then().deleted("policy place", 0), &["binding web", "policy place"]),
        ("another policy", ordinary().then().another_policy("next"), &["policy next"]),
        ("that may take over", lost("Keep").then().another_policy("next"), &["binding web", "policy next"]),
        ("a new override", ordinary().then().overriding("tweak"), &["override tweak"]),
        ("a deleted one", ordinary().then().override_deleted(), &["binding web", "override tweak"]),
        ("a failed render", failed(ordinary().override_deleted().then()), &["override tweak"]),
        ("whose Event is only touched", failed(ordinary().override_deleted()).then().set("failure web", "count", 2), &[]),
        ("a cluster", ordinary().then().tainted("m3"), all),
        ("that leaves", ordinary().then().without("cluster m3"), all),
        ("not its routine status", ordinary().then().set("cluster m3", "metadata.resourceVersion", "999"), &[]),
        ("the ConfigMap", ordinary().then().observing(), all),
        ("not its labels", ordinary().then().set("config", "metadata.labels.a", "b"), &[]),
        ("a namespace that starts to go", ordinary().then().namespace_deleted(), &["later binding web", "policy place"]),
        ("only once", ordinary().namespace_deleted().then().set("namespace team", "metadata.labels.a", "b"), &[]),
    ]);
}

#[test]
fn selectors_narrow_the_bindings_to_look_at() {
    let world = ordinary().dependency("Secret", "token").workload("api").world();
    let deployments = |namespace: &str, name: &str| json!([{"apiVersion": "apps/v1", "kind": "Deployment", "namespace": namespace, "name": name}]);
    let cases = [
        ("team", json!([]), "api token web"),
        ("other", json!([]), ""),
        ("", json!([]), "api token web"),
        ("team", deployments("", ""), "api web"),
        ("team", deployments("", "api"), "api"),
        ("other", deployments("", ""), ""),
        ("", deployments("", "web"), "web"),
        ("", deployments("team", ""), "api web"),
        ("", deployments("other", ""), ""),
    ];
    for (namespace, selectors, expected) in cases {
        let found = world.candidates(&Key::new(namespace, "by"), &serde_json::from_value::<Vec<_>>(selectors.clone()).unwrap());
        assert_eq!(found.iter().map(|it| &*it.workload.key.name).collect::<Vec<_>>().join(" "), expected, "{namespace:?} {selectors}");
    }
}

#[test]
fn the_reply_to_a_write_and_the_watch_are_put_in_order() {
    for id in ["binding web", "policy place", "override tweak"] {
        let at_version = |version: &str| ordinary().overriding("tweak").set(id, "metadata.resourceVersion", version);
        let order = |scene: Scene| (at_version("100").world().is_behind(&scene.fact(id)), at_version("100").world().is_ahead_of(&scene.fact(id)));
        assert_eq!(["99", "100", "101"].map(|it| order(at_version(it))), [(false, true), (false, false), (true, false)], "{id}");
        assert_eq!(order(at_version("101").set(id, "metadata.uid", "another")), (false, false), "{id}");
    }
}

#[test]
fn a_kind_is_followed_while_it_has_bindings() {
    let (scene, kind) = (ordinary().template_unread(), Kind::new("apps/v1", "Deployment"));
    let mut world = scene.world();
    assert_eq!(world.complete(&kind).sweep, [scene.task("binding web")]);
    assert!(world.complete(&kind).sweep.is_empty() && !world.drop_unused(&kind));
    let mut world = ordinary().without("binding web").world();
    assert_eq!(world.templates().count(), 1);
    assert!(world.drop_unused(&kind));
    assert_eq!(world.templates().count(), 0);
}

#[test]
fn leaving_the_queue_wakes_the_first_of_each_namespace() {
    let mut world = ordinary().queued("a", "1").queued("a", "2").queued("b", "1").queued("b", "2").world();
    assert_eq!(world.set_queued(&Key::new("a", "1"), false), [Key::new("a", "2"), Key::new("b", "1")].map(Task::Binding));
    assert_eq!(world.set_queued(&Key::new("a", "1"), false), []);
    world.clear_queue();
    assert_eq!(world.queue_heads().count(), 0);
}

#[test]
fn bad_settings_of_clusters_and_the_configmap_are_found() {
    let world = ordinary().config("mode", "x").annotated("cluster m2", "import-crds", "?").world();
    let named: Vec<String> = world.stray_problems("home").iter().map(|(kind, key, _)| format!("{} {key}", kind.name)).collect();
    assert_eq!(named, ["Cluster m2", "ConfigMap home/moorline"]);
}

#[test]
fn an_outage_excuses_the_lease_only_for_a_while() {
    let ago = |seconds: i64| now() - jiff::SignedDuration::from_secs(seconds);
    for (case, outage, cut_off, expected) in [
        ("no outage", None, None, 0),
        ("the API server is back, and the watch is not", Some(2), None, 300),
        ("it calls a moment before it can be called", Some(2), Some(1), 300),
        ("it was cut off in an earlier one", Some(2), Some(900), 300),
        ("the outage is long over", Some(31), None, 0),
        ("it has been calling a webhook that it shuts out", Some(2), Some(31), 0),
    ] {
        let mut rules = crate::World::default().rules;
        outage.into_iter().flat_map(|ended| (ended..=300).rev()).for_each(|it| rules.unreachable(ago(it)));
        assert_eq!(rules.lease_counts_at(cut_off.map(ago), now()), ago(expected), "{case}");
    }
}

#[test]
fn the_world_names_what_it_has_of_the_large_sources() {
    let scene = ordinary();
    for id in ["binding web", "work web m1", "template web"] {
        assert_eq!(scene.world().keys(&scene.source(id)), Some(vec![scene.key(id)]));
    }
}

#[test]
fn names_that_many_objects_have_are_stored_once() {
    let world = ordinary().workload("api").world();
    let [a, b] = ["web", "api"].map(|name| world.binding(&Key::new("team", &format!("{name}-deployment"))).unwrap());
    assert!(std::sync::Arc::ptr_eq(&a.workload.kind.name, &b.workload.kind.name));
    assert!(std::sync::Arc::ptr_eq(&a.claim.as_ref().unwrap().policy.name, &b.claim.as_ref().unwrap().policy.name));
}

#[test]
fn a_work_departs_once_and_only_if_its_copy_goes() {
    let departures = |scene: &Scene| vec![scene.before().unwrap().world().learn(scene.fact("work web m1"), now()).departures.len().to_string()];
    let deleted = |scene: Scene| scene.then().deleted("work web m1", 0);
    check(departures, &[
        ("it is deleted", deleted(ordinary()), &["1"]),
        ("it was already", deleted(ordinary().deleted("work web m1", 0)), &["0"]),
        ("it is preserved", deleted(ordinary().preserved()), &["0"]),
        ("Karmada's finalizer is off", deleted(ordinary().work("m1", "metadata.finalizers", Null)), &["0"]),
    ]);
}

#[test]
fn whoever_waits_for_an_object_is_woken() {
    let namespaces = || Scene::of("v1", "Namespace", "").without("binding web").override_deleted();
    let token = |scene: Scene| scene.dependency("Secret", "token").focus("web").then().binding("spec.replicas", 9);
    let both: &[&str] = &["binding token", "binding web"];
    check(woken, &[
        ("a deleted override, for a Namespace", namespaces().then().relabelled(), &["override tweak"]),
        ("a pause, for a new override", ordinary().paused("NewPolicy").then().overriding("tweak"), &["binding web", "override tweak"]),
        ("a dependency, for a parent without a claim", token(ordinary().unclaimed()), both),
        ("or with a guard", token(ordinary().stamp(json!({"onPrune": {"keep": true}}))), both),
    ]);
}
