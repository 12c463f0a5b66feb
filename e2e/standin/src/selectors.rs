//! What resource selectors, cluster affinities and tolerations match.
//!
//! Written apart from Moorline's own matching on purpose: a shared mistake would pass every scenario.

use serde_json::Value;

use crate::kit::Json;

/// How closely a selector names an object. The order ranks policies and overrides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    Kind,
    Labels,
    Name,
}

/// The closest match among the resource selectors of a policy or override.
pub fn precision(policy: &Value, object: &Value) -> Option<Precision> {
    policy["spec"]["resourceSelectors"].items().iter().filter_map(|selector| precision_of(selector, object)).max()
}

pub fn selects(policy: &Value, object: &Value) -> bool {
    precision(policy, object).is_some()
}

fn precision_of(selector: &Value, object: &Value) -> Option<Precision> {
    let namespace = selector["namespace"].text();
    if selector["kind"] != object["kind"]
        || selector["apiVersion"] != object["apiVersion"]
        || !(namespace.is_empty() || namespace == object.namespace())
    {
        return None;
    }
    match (selector["name"].text(), &selector["labelSelector"]) {
        ("", Value::Null) => Some(Precision::Kind),
        ("", labels) => labels_match(labels, object).then_some(Precision::Labels),
        (name, _) => (name == object.name()).then_some(Precision::Name),
    }
}

fn labels_match(selector: &Value, object: &Value) -> bool {
    let labels = &object["metadata"]["labels"];
    selector["matchLabels"].entries().all(|(key, value)| labels[key] == *value)
        && selector["matchExpressions"].items().iter().all(|rule| satisfies(&labels[rule["key"].text()], rule))
}

fn satisfies(value: &Value, rule: &Value) -> bool {
    let values = rule["values"].items();
    match (rule["operator"].text(), values.is_empty()) {
        ("In", false) => values.contains(value),
        ("NotIn", false) => !values.contains(value),
        ("Exists", true) => !value.is_null(),
        ("DoesNotExist", true) => value.is_null(),
        _ => false,
    }
}

/// An absent affinity admits every cluster, and so does an empty list of names.
pub fn admits(affinity: &Value, cluster: &Value) -> bool {
    let name = &cluster["metadata"]["name"];
    let names = affinity["clusterNames"].items();
    !affinity["exclude"].items().contains(name)
        && (names.is_empty() || names.contains(name))
        && labels_match(&affinity["labelSelector"], cluster)
        && affinity["fieldSelector"]["matchExpressions"].items().iter().all(|rule| field_matches(rule, cluster))
}

fn field_matches(rule: &Value, cluster: &Value) -> bool {
    let zones = cluster["spec"]["zones"].items();
    match rule["key"].text() {
        "zone" if !zones.is_empty() => zones.iter().all(|zone| satisfies(zone, rule)),
        field => satisfies(&cluster["spec"][field], rule),
    }
}

/// The first of a placement's tolerations that covers the taint.
pub fn toleration<'a>(placement: &'a Value, taint: &Value) -> Option<&'a Value> {
    placement["clusterTolerations"].items().iter().find(|toleration| {
        let open_or_equal = |field| toleration[field].text().is_empty() || toleration[field] == taint[field];
        open_or_equal("effect")
            && open_or_equal("key")
            && (toleration["operator"] == "Exists" || toleration["value"].text() == taint["value"].text())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_selector_matches_as_closely_as_it_names_the_object() {
        let object = json!({"apiVersion": "v1", "kind": "Secret",
            "metadata": {"namespace": "shop", "name": "key", "labels": {"team": "a"}}});
        let other_team = json!({"matchLabels": {"team": "b"}});
        let unparsable = json!({"matchExpressions": [{"key": "team", "operator": "NotIn"}]});
        for (mut selector, expected) in [
            (json!({}), Some(Precision::Kind)),
            (json!({"namespace": "bank"}), None),
            (json!({"labelSelector": {}}), Some(Precision::Labels)),
            (json!({"labelSelector": other_team}), None),
            (json!({"labelSelector": unparsable}), None),
            (json!({"name": "key", "labelSelector": other_team}), Some(Precision::Name)),
        ] {
            (selector["apiVersion"], selector["kind"]) = (json!("v1"), json!("Secret"));
            assert_eq!(precision_of(&selector, &object), expected, "{selector}");
        }
    }

    #[test]
    fn an_empty_name_list_admits_every_cluster_but_the_excluded() {
        let cluster = json!({"metadata": {"name": "m1"}});
        assert!(admits(&json!({"clusterNames": []}), &cluster));
        assert!(!admits(&json!({"clusterNames": [], "exclude": ["m1"]}), &cluster));
    }
}
