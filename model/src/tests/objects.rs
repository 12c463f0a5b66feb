//! What is read from Karmada's objects.

use super::fixtures::*;
use crate::objects::rollout::{self, Rollout};
use crate::manifest::references;

fn with(object: &Value, patch: Value) -> Value {
    let mut object = object.clone();
    json_patch::merge(&mut object, &patch);
    object
}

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
fn a_config_maps_words_do_not_depend_on_their_layout() {
    let words = |text: &str| crate::manifest::words(&json!({"data": {"app.yaml": text}}));
    assert_eq!(words("a: 1\nb: \"x\"\n"), words("{\"b\": x, \"a\": 1}"));
    assert_ne!(words("a: 1\n"), words("a: 2\n"));
}

#[test]
fn references_are_found_wherever_a_pod_can_have_them() {
    let container = json!({"envFrom": [{"configMapRef": {"name": "a"}}], "env": [{"valueFrom": {"secretKeyRef": {"name": "b"}}}]});
    let volumes = json!([{"projected": {"sources": [{"secret": {"name": "c"}}]}}, {"csi": {"nodePublishSecretRef": {"name": "d"}}}, {"persistentVolumeClaim": {"claimName": "e"}}]);
    let spec = json!({"initContainers": [container], "volumes": volumes, "serviceAccountName": "default", "imagePullSecrets": [{"name": "f"}]});
    let job = json!({"apiVersion": "batch/v1", "kind": "CronJob", "spec": {"jobTemplate": {"spec": {"template": {"spec": spec}}}}});
    let found = Vec::from_iter(references::references(&job));
    assert_eq!(found, [("ConfigMap", "a"), ("PersistentVolumeClaim", "e"), ("Secret", "b"), ("Secret", "c"), ("Secret", "d"), ("Secret", "f")]);
    assert!(references::references(&with(&job, json!({"apiVersion": "other.test/v1"}))).is_empty());
}

#[test]
fn a_fingerprint_leaves_out_what_karmada_prunes() {
    let token = json!({"type": "kubernetes.io/service-account-token"});
    for (api, kind, common, differs, is_same) in [
        ("batch/v1", "Job", json!({}), json!({"spec": {"selector": {"a": "b"}, "template": {"metadata": {"labels": {"a": "b"}}}}}), true),
        ("batch/v1", "Job", json!({}), json!({"spec": {"parallelism": 2}}), false),
        ("v1", "Service", json!({}), json!({"spec": {"clusterIP": "10.0.0.1"}}), true),
        ("v1", "ServiceAccount", json!({}), json!({"secrets": [{"name": "a"}]}), true),
        ("v1", "Secret", token, json!({"data": {"a": "b"}}), true),
        ("v1", "Secret", json!({}), json!({"data": {"a": "b"}}), false),
    ] {
        let one = with(&json!({"apiVersion": api, "kind": kind}), common);
        assert_eq!(crate::manifest::fingerprint(with(&one, differs.clone())) == crate::manifest::fingerprint(one), is_same, "{kind} {differs}");
    }
}

#[test]
fn a_pod_and_an_ingress_have_references_too() {
    let found = |api: &str, kind: &str| {
        let object = json!({"apiVersion": api, "kind": kind, "spec": {"tls": [{"secretName": "cert"}], "serviceAccountName": "me"}});
        references::references(&object).into_iter().map(|(_, name)| name).collect::<String>()
    };
    assert_eq!([found("networking.k8s.io/v1", "Ingress"), found("a.test/v1", "Ingress"), found("v1", "Pod")], ["cert", "", "me"]);
    assert_eq!(crate::manifest::texts(&json!({"a": ["x", {"b": "y"}, 1]})), ["x", "y"]);
}

#[test]
fn other_kinds_have_a_simpler_roll_out() {
    let of = |api, kind, status: Value| rollout::of(&Kind::new(api, kind), &json!({"spec": {"replicas": 2}, "status": status}));
    assert_eq!(of("apps/v1", "ReplicaSet", json!({"availableReplicas": 1})), Some(Rollout::Waiting("1 of 2 replicas are available".into())));
    assert_eq!(["Failed", "Running"].map(|phase| of("v1", "Pod", json!({"phase": phase}))), [Some(Rollout::Failed("its phase is Failed".into())), None]);
    assert_eq!(of("a.test/v1", "Deployment", json!({})), None);
    assert_eq!(["Deployment", "StatefulSet", "DaemonSet"].map(|kind| rollout::needs_the_member(&Kind::new("apps/v1", kind))), [true, true, false]);
}

#[test]
fn a_binding_finds_its_templates_uid_where_karmada_has_blanked_it() {
    let owner = |kind: &str, name: &str| json!({"kind": kind, "name": name, "uid": format!("{kind}/{name}")});
    let owners = json!([owner("Service", "web"), owner("Deployment", "api"), owner("Deployment", "web")]);
    assert_eq!(&*ordinary().binding("spec.resource.uid", "").binding("metadata.ownerReferences", owners).in_focus().template_uid, "Deployment/web");
    assert_eq!([1, 2].map(|count| ordinary().binding("spec.components", vec![json!({}); count]).in_focus().has_components), [false, true]);
}

#[test]
fn an_override_applies_to_namespaces_if_it_is_cluster_wide_and_selects_them() {
    let selecting = |namespace: &str, selectors: Value| {
        let scene = ordinary().overriding("tweak").set("override tweak", "metadata.namespace", namespace).set("override tweak", "spec.resourceSelectors", selectors);
        let mut world = scene.world();
        assert_eq!(world.rules.overrides_namespaces(), !world.drop_unused(&Kind::namespace()));
        assert!(world.drop_unused(&Kind::new("v1", "Secret")));
        world.rules.overrides_namespaces()
    };
    let of = |kind: &str| json!([{"apiVersion": "v1", "kind": kind}]);
    assert_eq!([selecting("", Null), selecting("", of("Namespace")), selecting("", of("Secret")), selecting("team", Null)], [true, true, false, false]);
}
