//! What the gate of a deployment makes of one copy.

use super::fixtures::*;
use crate::objects::rollout::{self, Rollout};

#[test]
fn ready_means_what_kubectl_rollout_status_means() {
    let deployment = |status: Value| json!({"metadata": {"generation": 2}, "spec": {"replicas": 1}, "status": status});
    let set = |strategy: Value, status: Value| json!({"spec": {"replicas": 3, "updateStrategy": strategy}, "status": status});
    let condition = |name: &str, status: &str, reason: &str| json!([{"type": name, "status": status, "reason": reason, "message": "why"}]);
    for (case, kind, copy, expected) in [
        ("rolled out", "Deployment", deployment(json!({"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1})), "done"),
        ("the change is unseen", "Deployment", deployment(json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1})), "waiting: its controller *"),
        ("the new Pod never starts", "Deployment", deployment(json!({"observedGeneration": 2, "replicas": 2, "updatedReplicas": 1, "availableReplicas": 1})), "waiting: 1 of its old replicas *"),
        ("it is not available", "Deployment", deployment(json!({"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1})), "waiting: 0 of 1 replicas are available"),
        ("its deadline has passed", "Deployment", deployment(json!({"observedGeneration": 2, "conditions": condition("Progressing", "False", "ProgressDeadlineExceeded")})), "failed: ProgressDeadlineExceeded: why"),
        ("for the last change", "Deployment", deployment(json!({"observedGeneration": 1, "conditions": condition("Progressing", "False", "ProgressDeadlineExceeded")})), "waiting: *"),
        ("two revisions", "StatefulSet", set(Null, json!({"readyReplicas": 3, "updatedReplicas": 3, "currentRevision": "a", "updateRevision": "b"})), "waiting: * old revision"),
        ("by its counts alone", "StatefulSet", set(Null, json!({"readyReplicas": 3, "updatedReplicas": 2})), "waiting: 2 of 3 replicas are updated"),
        ("a partition", "StatefulSet", set(json!({"rollingUpdate": {"partition": 2}}), json!({"readyReplicas": 3, "updatedReplicas": 1, "currentRevision": "a", "updateRevision": "b"})), "done"),
        ("OnDelete", "StatefulSet", set(json!({"type": "OnDelete"}), json!({"readyReplicas": 3, "currentRevision": "a", "updateRevision": "b"})), "done"),
        ("a node lacks the update", "DaemonSet", json!({"status": {"desiredNumberScheduled": 2, "updatedNumberScheduled": 1, "numberAvailable": 2}}), "waiting: 1 of 2 replicas are updated"),
        ("it has no status", "DaemonSet", json!({}), "waiting: *"),
        ("it runs", "Job", json!({"status": {"active": 1}}), "waiting: it has not completed"),
        ("it is complete", "Job", json!({"status": {"conditions": condition("Complete", "True", "")}}), "done"),
        ("it has failed", "Job", json!({"status": {"conditions": condition("Failed", "True", "BackoffLimitExceeded")}}), "failed: BackoffLimitExceeded: why"),
        ("it is suspended", "Job", json!({"spec": {"suspend": true}}), "done"),
        ("no roll-out", "ConfigMap", json!({}), "none"),
    ] {
        let answer = match rollout::of(&Kind::new("apps/v1", kind), &copy) {
            None => "none".into(),
            Some(Rollout::Done) => "done".into(),
            Some(Rollout::Waiting(why)) => format!("waiting: {why}"),
            Some(Rollout::Failed(why)) => format!("failed: {why}"),
        };
        assert_eq!(mismatch(case, &[answer], &[expected]), "");
    }
}

#[test]
fn a_work_must_be_what_renders_now() {
    let stale = |scene: &Scene| {
        let (mut estate, mut work) = (scene.estate(), scene.object("work web m1").clone());
        let mut manifest = scene.before().unwrap().estate().render(&scene.in_focus().workload, &scene.view("cluster m1")).unwrap().copy.unwrap();
        manifest["metadata"]["labels"]["karmada.io/managed"] = "true".into();
        work["spec"]["workload"]["manifests"] = json!([manifest]);
        estate.learn_work(work);
        commands::currency::staleness(&estate, &scene.in_focus(), "m1", now()).map(|it| format!("{}: {}", it.state.name(), it.reason)).into_iter().collect()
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
        let names = commands::selection::widened(&world, &objects).into_iter().map(|it| it.key().name.to_string());
        names.chain(commands::selection::unshipped(&world, &objects, &objects).into_iter().map(|(_, it)| it.reason)).collect::<Vec<_>>().join(" ")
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
        let done = manifest::overriders::apply(&mut copy, &json!({"plaintext": [{"operator": operator, "path": path, "value": 0}]}));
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
        assert_eq!(commands::currency::is_undelivered(&work(2, -5), &copy), expected, "{case}");
    }
    let asks = [work(2, -5), work(1, -5), work(2, -901)].map(|it| commands::currency::may_be_undelivered(&it, now()));
    assert_eq!(asks, [true, false, false]);
}

#[test]
fn a_config_maps_words_do_not_depend_on_their_layout() {
    let words = |text: &str| crate::manifest::words(&json!({"data": {"app.yaml": text}}));
    assert_eq!(words("a: 1\nb: \"x\"\n"), words("{\"b\": x, \"a\": 1}"));
    assert_ne!(words("a: 1\n"), words("a: 2\n"));
}
