//! How the API server stores what a file states.

use super::fixtures::*;
use crate::manifest::defaults;

#[test]
fn a_default_depends_on_its_place() {
    let rolling = json!({"maxSurge": "25%", "maxUnavailable": "25%"});
    for (kind, parent, field, default, other) in [
        ("Deployment", "spec", "strategy", json!({"type": "RollingUpdate", "rollingUpdate": rolling}), json!({"type": "Recreate"})),
        ("Deployment", "strategy", "rollingUpdate", rolling.clone(), json!({"partition": 0})),
        ("StatefulSet", "rollingUpdate", "partition", json!(0), json!(1)),
        ("Pod", "spec", "restartPolicy", json!("Always"), json!("Never")),
        ("Pod", "httpGet", "path", json!("/"), json!("/a")),
        ("Pod", "", "timeoutSeconds", json!(1), json!(10)),
        ("MutatingWebhookConfiguration", "", "timeoutSeconds", json!(10), json!(1)),
    ] {
        assert_eq!([default, other].map(|it| defaults::is_default(kind, parent, field, &it)), [true, false], "{kind} {field}");
    }
    assert_eq!(["emptyDir", "podSelector", "objectSelector", "resources"].map(defaults::counts_when_empty), [true, true, false, false]);
    assert_eq!(["nodePort", "imagePullPolicy", "image"].map(defaults::is_derived), [true, true, false]);
}

#[test]
fn some_empty_values_are_not_stored() {
    for (field, value, is_dropped) in [
        ("labels", json!({}), true), ("limits", json!({}), true), ("emptyDir", json!({}), false), ("labels", json!({"a": ""}), false),
        ("image", json!(""), true), ("storageClassName", json!(""), false), ("image", json!("a"), false),
        ("hostPort", json!(0), true), ("hostPort", json!(80), false), ("replicas", json!(0), false), ("tty", json!(true), false),
    ] {
        assert_eq!(defaults::is_dropped(field, &value), is_dropped, "{field}: {value}");
    }
}

#[test]
fn one_value_has_many_spellings() {
    for (parent, stored, stated, is_same) in [
        ("", json!(true), json!("Yes"), true), ("", json!(true), json!("off"), false), ("", json!(true), json!(true), true),
        ("", json!(false), json!("off"), true), ("", json!(false), json!("y"), false), ("", json!(false), json!(false), true),
        ("", json!(1), json!(1.0), true), ("", json!("1k"), json!("1000"), false),
        ("limits", json!("1k"), json!(1000), true), ("limits", json!("2M"), json!("2000k"), true), ("limits", json!("2Ki"), json!("2048"), true),
        ("limits", json!("1m"), json!("1000u"), true), ("limits", json!("1G"), json!("1Gi"), false), ("limits", json!("a"), json!("a"), true),
        ("limits", json!("1100Ti"), json!("1.07421875Pi"), true), ("limits", json!("700M"), json!("0.7G"), true),
    ] {
        assert_eq!(defaults::is_same(parent, "a", &stored, &stated), is_same, "{stored} {stated}");
    }
}

#[test]
fn fields_that_follow_from_others_are_filled_in() {
    let filled = |mut object: Value| {
        defaults::fill(&mut object);
        show(&object["spec"])
    };
    let of = |kind: &str, image: &str| filled(json!({"apiVersion": "apps/v1", "kind": kind, "spec": {"template": {"spec": {"containers": [{"image": image}]}}}}));
    assert_eq!(filled(json!({"kind": "Service", "spec": {"ports": [{"port": 80}]}})), "{ports:[{port:80 targetPort:80}]}");
    assert_eq!(["a:latest", "r:5000/a", "a:1"].map(|image| of("Deployment", image).contains("Always")), [true, true, false]);
    assert_eq!(["Deployment", "DaemonSet"].map(|kind| of(kind, "a").contains("replicas:1")), [true, false]);
}

#[test]
fn string_data_is_encoded_only_in_a_secret_that_can_take_it() {
    for (kind, data, is_moved) in [("Secret", Null, true), ("Secret", json!({}), true), ("Secret", json!("text"), false), ("ConfigMap", Null, false)] {
        let mut object = json!({"kind": kind, "data": data, "stringData": {"a": "b"}});
        defaults::encode_secret(&mut object);
        assert_eq!((object["data"]["a"] == "Yg==", object["stringData"].is_null()), (is_moved, is_moved), "{object}");
    }
}
