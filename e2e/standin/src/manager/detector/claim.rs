//! A policy's claim on a template and its binding: reading, writing, and who gets it.

use std::{cmp::Reverse, sync::Arc};

use serde_json::Value;

use crate::{
    kit::{Json, Key},
    names::{self, Scope},
    selectors,
};

/// The key of the policy that claims the object.
pub fn holder(object: &Value) -> Option<Key> {
    let namespaced = Key::new(object.annotation(names::POLICY_NAMESPACE), object.annotation(names::POLICY_NAME));
    let global = Key::global(object.annotation(names::CLUSTER_POLICY_NAME));
    [(names::POLICY_ID, namespaced), (names::CLUSTER_POLICY_ID, global)]
        .into_iter()
        .find_map(|(id, key)| (!object.label(id).is_empty() && !key.name.is_empty()).then_some(key))
}

pub fn write(object: &mut Value, policy: &Value) {
    let scope = Scope::of(policy.namespace());
    object.set_label(scope.policy_id(), policy.label(scope.policy_id()));
    object.set_annotation(scope.pick(names::POLICY_NAME, names::CLUSTER_POLICY_NAME), policy.name());
    if scope == Scope::Namespaced {
        object.set_annotation(names::POLICY_NAMESPACE, policy.namespace());
        strip(object, Scope::Cluster);
    }
}

pub fn strip(object: &mut Value, scope: Scope) {
    object.set_label(scope.policy_id(), Value::Null);
    let annotations: &[&str] =
        scope.pick(&[names::POLICY_NAMESPACE, names::POLICY_NAME], &[names::CLUSTER_POLICY_NAME]);
    annotations.iter().for_each(|annotation| object.set_annotation(annotation, Value::Null));
}

/// The policy that gets an unclaimed template.
pub fn best(policies: Vec<Arc<Value>>, template: &Value) -> Option<Arc<Value>> {
    let in_reach = |policy: &Arc<Value>| ["", template.namespace()].contains(&policy.namespace());
    let ranked =
        policies.into_iter().filter(|policy| in_reach(policy) && !policy.is_terminating()).filter_map(|policy| {
            let precision = selectors::precision(&policy, template)?;
            let namespaced = !policy.namespace().is_empty();
            Some(((namespaced, policy["spec"]["priority"].int(), precision, Reverse(policy.key())), policy))
        });
    ranked.max_by(|(rank, _), (rival, _)| rank.cmp(rival)).map(|(_, policy)| policy)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn scope_outranks_priority_then_precision_then_name() {
        let template = json!({"kind": "Secret", "metadata": {"namespace": "shop", "name": "key"}});
        let mut policies = [
            ("shop", "e", 1, ""),
            ("shop", "d", 0, "key"),
            ("shop", "b", 0, ""),
            ("shop", "c", 0, ""),
            ("", "a", 9, "key"),
            ("bank", "unreachable", 9, "key"),
        ]
        .map(|(namespace, name, priority, selected)| {
            Arc::new(json!({"metadata": {"namespace": namespace, "name": name},
                "spec": {"priority": priority, "resourceSelectors": [{"kind": "Secret", "name": selected}]}}))
        })
        .to_vec();
        while policies.len() > 1 {
            assert_eq!(best(policies.clone(), &template), Some(policies.remove(0)));
        }
        assert_eq!(best(policies, &template), None);
    }
}
