//! What an apply, an overrider and `propagateDeps` make of whole objects.

use super::fixtures::names::LAST_APPLIED;
use super::fixtures::*;
use crate::manifest::apply::{Schema, applied};
use crate::manifest::{diff, overriders};

fn changes(before: &Value, after: &Value) -> String {
    diff::differences(before, after).iter().map(|it| format!("{} {} {}", it.path, it.before, it.after)).collect::<Vec<_>>().join(", ")
}

fn with(object: &Value, patch: Value) -> Value {
    let mut object = object.clone();
    json_patch::merge(&mut object, &patch);
    object
}

fn pod(container: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [with(&json!({"name": "app", "image": "app:1"}), container)]}})
}

#[test]
fn an_apply_changes_what_the_file_changes() {
    let probe = json!({"livenessProbe": {"exec": {"command": ["true"]}}});
    let file = pod(with(&probe, json!({"args": [], "tty": false, "ports": [{"containerPort": 80}], "resources": {"limits": {"cpu": 0.5, "memory": "1024Mi"}}})));
    let stored = json!({
        "livenessProbe": {"exec": {"command": ["true"]}, "periodSeconds": 10}, "imagePullPolicy": "IfNotPresent", "terminationMessagePolicy": "File",
        "ports": [{"containerPort": 80, "protocol": "TCP"}], "resources": {"limits": {"cpu": "500m", "memory": "1Gi"}},
    });
    let created = with(&pod(stored), json!({"spec": {"dnsPolicy": "ClusterFirst", "securityContext": {}}, "metadata": {"labels": {"app.kubernetes.io/managed-by": "Helm"}}}));
    let by_hand = with(&created, json!({"spec": {"priorityClassName": "high"}, "metadata": {"labels": {"hand": "x"}}}));
    let client_side = with(&by_hand, json!({"metadata": {"annotations": {LAST_APPLIED: file.to_string()}}}));
    let owned = json!({"f:spec": {"f:containers": {r#"k:{"name":"app"}"#: {".": {}, "f:image": {}, "f:livenessProbe": {"f:exec": {"f:command": {}}}}}}});
    let server_side = with(&by_hand, json!({"metadata": {"managedFields": [{"operation": "Apply", "fieldsV1": owned}]}}));
    let edited = |patch: Value| pod(with(&file["spec"]["containers"][0], patch));
    let (no_probe, gone) = (edited(json!({"livenessProbe": null})), "/spec/containers/0/livenessProbe/exec/command [\"true\"] null, *");
    let mut failures = String::new();
    for (name, live, base, file, expected) in [
        ("unchanged, after kubectl apply", &client_side, None, &file, ""),
        ("after a server-side apply", &server_side, None, &file, ""),
        ("after Helm", &created, None, &file, ""),
        ("a quantity", &client_side, None, &edited(json!({"resources": {"limits": {"cpu": "501m"}}})), r#"/spec/containers/0/resources/limits/cpu "500m" "501m""#),
        ("a false that counts", &client_side, None, &with(&file, json!({"spec": {"automountServiceAccountToken": false}})), "/spec/automountServiceAccountToken null false"),
        ("a field goes, by kubectl's record", &client_side, None, &no_probe, gone),
        ("by the managed fields", &server_side, None, &no_probe, gone),
        ("by the base", &created, Some(&file), &no_probe, gone),
        ("with no record", &created, None, &no_probe, " unsure /spec/containers/0/livenessProbe"),
        ("drift is undone", &with(&client_side, pod(json!({"image": "app:9"}))), Some(&file), &file, r#"*image "app:9" "app:1"*"#),
    ] {
        let after = applied(Schema::BuiltIn, Some(live), base, file);
        let unsure: String = after.unsure.iter().map(|it| format!(" unsure {it}")).collect();
        failures += &mismatch(name, &[changes(live, &after.object) + &unsure], &[expected]);
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn what_goes_from_a_file_goes_unless_it_is_a_default_or_a_tools() {
    let (instance, by) = (json!({"metadata": {"labels": {"app.kubernetes.io/instance": "a"}}}), |manager: &str| json!([{"manager": manager}]));
    let listeners = |https: Value| json!({"spec": {"listeners": [with(&json!({"name": "https"}), https), {"name": "http"}]}});
    let owned = json!({"f:spec": {"f:listeners": {r#"k:{"name":"http"}"#: {".": {}}, r#"k:{"name":"https"}"#: {".": {}, "f:hostname": {}}}}});
    for (kind, stated, managers, file, goes) in [
        ("Deployment", json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0}}}}), by("kubectl"), json!({"spec": {"strategy": {"rollingUpdate": {}}}}), true),
        ("DaemonSet", json!({"spec": {"updateStrategy": {"rollingUpdate": {"maxSurge": 0}}}}), by("kubectl"), json!({"spec": {"updateStrategy": {"rollingUpdate": {}}}}), false),
        ("NetworkPolicy", json!({"spec": {"from": [{"namespaceSelector": {}, "podSelector": {}}]}}), by("kubectl"), json!({"spec": {"from": [{"podSelector": {}}]}}), true),
        ("ConfigMap", instance.clone(), by("kubectl"), json!({}), true),
        ("ConfigMap", instance, by("argocd-controller"), json!({}), false),
        ("Gateway", listeners(json!({"hostname": "a"})), json!([{"operation": "Apply", "fieldsV1": owned}]), listeners(json!({})), true),
    ] {
        let (head, schema) = (json!({"kind": kind, "metadata": {}}), if kind == "Gateway" { Schema::Custom } else { Schema::BuiltIn });
        let record = json!({"managedFields": managers, "annotations": {LAST_APPLIED: (kind != "Gateway").then(|| stated.to_string())}});
        let live = with(&with(&head, stated), json!({"metadata": record}));
        let after = applied(schema, Some(&live), None, &with(&head, file)).object;
        assert_eq!(!changes(&live, &after).is_empty(), goes, "{live}");
    }
}

#[test]
fn lists_merge_by_key_or_are_replaced() {
    let env = |names: &[&str]| pod(json!({"imagePullPolicy": "Never", "resources": {}, "env": names.iter().map(|it| json!({"name": it})).collect::<Vec<_>>()}));
    let after = applied(Schema::BuiltIn, Some(&env(&["A", "HAND", "B"])), Some(&env(&["A", "B"])), &env(&["B", "C"])).object;
    assert_eq!(after["spec"], env(&["B", "HAND", "C"])["spec"]);
    let rules = |rules: Value| json!({"metadata": {}, "spec": {"rules": rules}});
    let (live, base) = (rules(json!([{"a": 1, "defaulted": true}, {"a": 2, "b": 2}])), rules(json!([{"a": 1}, {"a": 2, "b": 2}])));
    let after = applied(Schema::Custom, Some(&live), Some(&base), &rules(json!([{"a": 1}, {"c": 3}]))).object;
    assert_eq!(after["spec"]["rules"], json!([{"a": 1, "defaulted": true}, {"c": 3}]));
}

#[test]
fn an_element_put_in_is_one_difference() {
    assert_eq!(changes(&json!({"a/b": [1, 2, 3]}), &json!({"a/b": [1, 9, 2, 3], "status": 1})), "/a~1b/1 null 9");
}

#[test]
fn images_are_edited_by_component() {
    let digest = format!("sha256:{}", "0".repeat(64));
    for (image, component, operator, value, expected) in [
        ("app", "Registry", "replace", "r.test:5000", "r.test:5000/app"),
        ("team/app:1", "Registry", "remove", "", "team/app:1"),
        ("localhost/app:1", "Registry", "add", ":80", "localhost:80/app:1"),
        ("r.test:5000/team/app", "Repository", "replace", "b", "r.test:5000/b"),
        ("app:1", "Tag", "add", "-rc", "app:1-rc"),
        ("app:1", "Tag", "replace", "not a tag", "app:1"),
        ("app:1", "Tag", "replace", &digest, &format!("app@{digest}")),
        (&format!("app:1@{digest}"), "Repository", "add", "s", "apps:1"),
        (&format!("app@{digest}"), "Tag", "remove", "", "app"),
        ("App", "Tag", "remove", "", "its imageOverrider meets an image reference that does not parse"),
    ] {
        let mut copy = pod(json!({"image": image}));
        let done = overriders::apply(&mut copy, &json!({"imageOverrider": [{"component": component, "operator": operator, "value": value}]}));
        assert_eq!(done.err().map_or(copy["spec"]["containers"][0]["image"].clone(), Value::from), *expected, "{image} {component} {operator}");
    }
}

#[test]
fn overriders_apply_in_karmadas_order() {
    let template = with(&pod(json!({"args": ["a", "b"]})), json!({"metadata": {"labels": {"x": "1"}}, "data": {"j": r#"{"a":1}"#, "y": "a: 1\n", "bad": "{secret"}}));
    let words = |operator: &str| json!([{"containerName": "app", "operator": operator, "value": ["a"]}]);
    let field = |path: &str, format: &str| json!({"fieldOverrider": [{"fieldPath": path, format: [{"subPath": "/a", "operator": "replace", "value": 2}]}]});
    for (overriders, expected) in [
        (json!({"commandOverrider": words("add"), "argsOverrider": words("remove")}), r#"/spec/containers/0/args/0 "a" null, /spec/containers/0/command null ["a"]"#),
        (json!({"labelsOverrider": [{"operator": "replace", "value": {"x": "2", "absent": "2"}}]}), r#"/metadata/labels/x "1" "2""#),
        (json!({"annotationsOverrider": [{"operator": "add", "value": {"a/b": "1"}}], "plaintext": [{"operator": "replace", "path": "/metadata/annotations/a~1b", "value": "2"}]}), r#"/metadata/annotations/a~1b null "2""#),
        (field("/data/j", "json"), r#"/data/j "{\"a\":1}" "{\"a\":2}""#),
        (field("/data/y", "yaml"), r#"/data/y "a: 1\n" "a: 2\n""#),
        (field("/data/bad", "json"), "its fieldOverrider cannot parse the text at /data/bad"),
        (json!({"plaintext": [{"operator": "remove", "path": "/absent"}]}), "its plaintext cannot remove /absent"),
        (json!({"futureOverrider": []}), "Moorline does not know the overrider futureOverrider"),
    ] {
        let mut copy = template.clone();
        assert_eq!(overriders::apply(&mut copy, &overriders).err().unwrap_or_else(|| changes(&template, &copy)), expected);
    }
}
