//! What karmada-webhook does: permanent IDs, finalizers and defaults, and the refusals that clients run into.

use axum::{Json as Body, Router, routing::post};
use base64::prelude::*;
use serde_json::{Value, json};

use crate::{
    kit::Json,
    names::{self, Scope},
};

pub fn routes() -> Router {
    Router::new().route("/mutate", post(mutate)).route("/validate", post(validate))
}

async fn mutate(Body(review): Body<Value>) -> Body<Value> {
    let request = &review["request"];
    let patch = json!(json_patch::diff(&request["object"], &defaulted(request))).to_string();
    answer(request, json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch)}))
}

async fn validate(Body(review): Body<Value>) -> Body<Value> {
    let request = &review["request"];
    match objection(request) {
        Some(message) => answer(request, json!({"allowed": false, "status": {"code": 403, "message": message}})),
        None => answer(request, json!({"allowed": true})),
    }
}

fn answer(request: &Value, mut response: Value) -> Body<Value> {
    response["uid"] = request["uid"].clone();
    Body(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
}

fn defaulted(request: &Value) -> Value {
    let mut object = request["object"].clone();
    let namespace = request["namespace"].text();
    let scope = Scope::of(namespace);
    match request["object"].kind() {
        "PropagationPolicy" | "ClusterPropagationPolicy" => {
            default_selectors(&mut object, namespace);
            default_placement(&mut object);
            if request["operation"] == "CREATE" {
                object.set_label(scope.policy_id(), names::permanent_id());
                object.add_finalizer(scope.policy_finalizer());
            }
        }
        "OverridePolicy" => default_selectors(&mut object, namespace),
        "ResourceBinding" | "ClusterResourceBinding" => identify(&mut object, scope.binding_id()),
        "Work" => identify(&mut object, names::WORK_ID),
        _ => {}
    }
    object
}

fn identify(object: &mut Value, label: &str) {
    if object.label(label).is_empty() {
        object.set_label(label, names::permanent_id());
    }
}

fn default_selectors(policy: &mut Value, namespace: &str) {
    for selector in each(policy, "/spec/resourceSelectors") {
        if selector["namespace"].text().is_empty() && !namespace.is_empty() {
            selector.put(&["namespace"], namespace);
        }
    }
}

fn default_placement(policy: &mut Value) {
    if policy["spec"]["placement"].is_null() {
        policy.put(&["spec", "placement"], json!({}));
    }
    for constraint in each(policy, "/spec/placement/spreadConstraints") {
        if constraint["spreadByField"].is_null() && constraint["spreadByLabel"].is_null() {
            constraint.put(&["spreadByField"], "cluster");
        }
        constraint.put(&["minGroups"], constraint["minGroups"].int().max(1));
    }
    if let Some(scheduling) = policy.pointer_mut("/spec/placement/replicaScheduling")
        && scheduling["replicaSchedulingType"] == "Divided"
        && scheduling["replicaDivisionPreference"].is_null()
    {
        scheduling.put(&["replicaDivisionPreference"], "Weighted");
    }
}

fn each<'a>(object: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    object.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten()
}

fn objection(request: &Value) -> Option<&'static str> {
    if request["operation"] == "DELETE" {
        return Some("the object is labelled as protected from deletion");
    }
    let (new, old, namespace) = (&request["object"], &request["oldObject"], request["namespace"].text());
    let (spec, id) = (&new["spec"], Scope::of(namespace).policy_id());
    let (placement, suspension) = (&spec["placement"], &spec["suspension"]);
    let changed = |before: &str, after: &str| !old.is_null() && before != after;
    let reaches_out = |selector: &Value| !namespace.is_empty() && selector["namespace"] != namespace;
    let has_old_form = spec["overriders"].entries().next().is_some() || !spec["targetCluster"].is_null();
    [
        (changed(old.label(id), new.label(id)), "the permanent-id label is immutable"),
        (changed(old["spec"]["schedulerName"].text(), spec["schedulerName"].text()), "schedulerName is immutable"),
        (spec["resourceSelectors"].items().iter().any(reaches_out), "a selector names another namespace"),
        (
            !placement["clusterAffinity"].is_null() && !placement["clusterAffinities"].is_null(),
            "clusterAffinity and clusterAffinities exclude each other",
        ),
        (
            suspension["dispatching"].flag() && !suspension["dispatchingOnClusters"]["clusterNames"].items().is_empty(),
            "dispatching and dispatchingOnClusters exclude each other",
        ),
        (has_old_form && !spec["overrideRules"].items().is_empty(), "overrideRules rules out the deprecated fields"),
    ]
    .into_iter()
    .find_map(|(broken, message)| broken.then_some(message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_policy_gets_a_fresh_id_that_it_cannot_lose() {
        let given = json!({"kind": "PropagationPolicy", "metadata": {"labels": {names::POLICY_ID: "restored"}},
            "spec": {"resourceSelectors": [{"kind": "Secret"}]}});
        let stored = defaulted(&json!({"operation": "CREATE", "namespace": "shop", "object": given}));
        assert_ne!(stored.label(names::POLICY_ID), "restored");
        assert_eq!(stored["spec"]["resourceSelectors"][0]["namespace"], "shop");

        let update = |new| objection(&json!({"namespace": "shop", "object": new, "oldObject": stored}));
        assert_eq!(update(&stored), None);
        assert_eq!(update(&given), Some("the permanent-id label is immutable"));
    }
}
