//! The checks on policies and overrides that need nothing but the request.

use super::fixtures::*;
use admission::policies;

#[test]
fn the_finalizer_is_added_beforehand() {
    let bare = || ordinary().policy("metadata.finalizers", json!([]));
    check(|scene| vec![policies::needs_finalizer(&scene.world().rules, &scene.raw_meta("policy place")).to_string()], &[
        ("it lacks it", bare(), &["true"]),
        ("it has it", ordinary(), &["false"]),
        ("it is going", bare().deleted("policy place", 0), &["false"]),
        ("a replica pin", bare().policy("metadata.labels", json!({names::PIN_LABEL: "true"})), &["false"]),
        ("in Observe mode", bare().observing(), &["false"]),
        ("in a namespace that is going", bare().namespace_deleted(), &["false"]),
    ]);
}

#[test]
fn an_update_that_helps_a_deletion_along_is_no_edit() {
    let owned = || ordinary().policy("metadata.ownerReferences", json!([{"name": "owner"}])).then();
    check(|scene| vec![policies::lets_go(&scene.before().unwrap().raw_meta("policy place"), &scene.raw_meta("policy place")).to_string()], &[
        ("a finalizer goes", owned().policy("metadata.finalizers", json!([names::FINALIZER])), &["true"]),
        ("an owner goes", owned().policy("metadata.ownerReferences", Null), &["true"]),
        ("the spec changes", owned().policy("spec.priority", 1), &["false"]),
    ]);
}

#[test]
fn kinds_that_could_not_be_looked_up_are_named() {
    let said = [&[][..], &[Kind::new("a/v1", "B")]].map(|kinds| policies::unconfirmed(kinds.iter()));
    assert_eq!(said, [None, Some(r#"whether the API server serves "a/v1" "B" could not be checked now"#.into())]);
}

#[test]
fn a_selector_for_a_kind_that_is_not_served_is_named() {
    let selecting = |kinds: &[(&str, &str)]| {
        let selectors: Value = kinds.iter().map(|(api, kind)| json!({"apiVersion": api, "kind": kind})).collect();
        ordinary().then().policy("spec.resourceSelectors", selectors)
    };
    let warnings = |scene: &Scene| {
        let [old, new] = [scene.before().unwrap(), scene].map(|it| it.view::<Policy>("policy place").selectors);
        let served = [Kind::new("apps/v1", "Deployment")];
        policies::new_kinds(&old, &new).iter().map(|kind| policies::unserved(kind, served.iter())).collect()
    };
    check(warnings, &[
        ("a kind that it named before", selecting(&[("apps/v1", "Deployment")]), &[]),
        ("another version", selecting(&[("apps/v2", "Deployment")]), &["the selector for \"apps/v2\" \"Deployment\" matches nothing: that kind is served only as apps/v1 Deployment"]),
        ("letter case and a space", selecting(&[("apps/v1", "deployment ")]), &["* served only as apps/v1 Deployment"]),
        ("an unknown kind, twice", selecting(&[("a/v1", "B"), ("a/v1", "B")]), &["* not served under any version"]),
    ]);
}

#[test]
fn a_label_selector_becomes_a_query_only_if_it_parses() {
    let term = |operator: &str, values: &[&str]| json!({"matchExpressions": [{"key": "a", "operator": operator, "values": values}]});
    let cases = [
        (json!({}), Some("")),
        (json!({"matchLabels": {"a": "b", "x.io/c": "d"}}), Some("a in (b),x.io/c in (d)")),
        (term("NotIn", &["b", "c"]), Some("a notin (b,c)")),
        (term("Exists", &[]), Some("a")),
        (term("DoesNotExist", &[]), Some("!a")),
        (term("Near", &[]), None),
        (json!({"matchLabels": {"a": "b),c"}}), None),
    ];
    for (selector, query) in cases {
        assert_eq!(serde_json::from_value::<LabelSelector>(selector.clone()).unwrap().query().as_deref(), query, "{selector}");
    }
}
