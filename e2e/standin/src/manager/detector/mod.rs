//! Claims templates for policies, and writes their bindings.
//!
//! It does not watch bindings, and never deletes one: losing the policy only takes the claim off.

pub mod claim;
mod policies;

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{
    Plane, WORKERS, kinds,
    templates::{self, Template},
};
use crate::{
    kit::{Change, Json, Key, Queue},
    names::{self, Scope},
    selectors,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Pass {
    template: Template,
    /// Set when no user changed the template. A `Lazy` policy then claims it, and leaves the binding alone.
    by_karmada: bool,
}

struct Detector {
    plane: Arc<Plane>,
    passes: Queue<Pass>,
}

pub fn start(plane: &Arc<Plane>) {
    let detector = Arc::new(Detector { plane: plane.clone(), passes: Queue::new("detector") });
    let this = detector.clone();
    plane.templates.subscribe(move |change| this.template_changed(change));
    detector.passes.serve(WORKERS, &detector, Detector::reconcile);
    policies::start(&detector);
}

impl Detector {
    fn template_changed(&self, change: &Change) {
        let by_karmada = match change {
            Change::Added(_) => false,
            Change::Updated { old, new } => {
                let holder = claim::holder(new).and_then(|key| self.plane.policies.get(&key));
                holder.is_some_and(|policy| is_lazy(&policy)) && users_part(old) == users_part(new)
            }
            Change::Removed(_) => return,
        };
        self.enqueue(Template::of(change.object()), by_karmada);
    }

    fn enqueue(&self, template: Template, by_karmada: bool) {
        if !names::is_skipped(&template.key.namespace) {
            self.passes.add(Pass { template, by_karmada });
        }
    }

    async fn reconcile(self: Arc<Self>, pass: Pass) -> Result<()> {
        let template = self.plane.templates.get(&pass.template);
        let Some(template) = template.filter(|template| template.label(names::CLAIMED_BY).is_empty()) else {
            return Ok(());
        };
        let policy = match claim::holder(&template) {
            None => claim::best(self.plane.policies.all(), &template),
            Some(holder) => {
                let Some(policy) = self.plane.policies.get(&holder) else {
                    return self.release(&template, Scope::of(&holder.namespace)).await;
                };
                ensure!(!policy.is_terminating(), "policy {holder} is being deleted");
                // A relabelled template keeps its claim, and its binding freezes.
                Some(policy).filter(|policy| selectors::selects(policy, &template))
            }
        };
        match policy {
            Some(policy) => self.apply(&policy, &template, pass.by_karmada).await,
            None => Ok(()),
        }
    }

    async fn apply(&self, policy: &Value, template: &Value, by_karmada: bool) -> Result<()> {
        for name in policy["spec"]["dependentOverrides"].items() {
            let key = Key::new(policy.namespace(), name.text());
            ensure!(self.plane.overrides.get(&key).is_some(), "waiting for override {key}");
        }
        let id = Template::of(template);
        let mut claimed = template.clone();
        claim::write(&mut claimed, policy);
        if claimed != *template {
            claimed = self.plane.templates.cache(&id.kind)?.replace(&claimed).await?;
        }
        if by_karmada && is_lazy(policy) {
            return Ok(());
        }
        let key = id.binding();
        self.plane.bindings.of(&key).upsert(&key, |binding| bind(binding, policy, &claimed)).await
    }

    /// Takes the claim off the binding and then the template, unless another policy has them by now.
    async fn release(&self, template: &Value, scope: Scope) -> Result<()> {
        let strip = |object: &mut Value| {
            if object.label(scope.policy_id()) == template.label(scope.policy_id()) {
                claim::strip(object, scope);
            }
        };
        let id = Template::of(template);
        self.plane.bindings.edit(&id.binding(), strip).await?;
        self.plane.templates.cache(&id.kind)?.edit(&id.key, strip).await
    }
}

fn is_lazy(policy: &Value) -> bool {
    policy["spec"]["activationPreference"] == "Lazy"
}

fn users_part(template: &Value) -> Value {
    let mut part = templates::specification(template);
    part.unset(&["metadata", "generation"]);
    for map in ["labels", "annotations"] {
        let users = template["metadata"][map]
            .entries()
            .filter(|(key, _)| !key.contains(".karmada.io") || *key == names::SKIP_AUTO_PROPAGATION);
        part["metadata"][map] = users.map(|(key, value)| (key.clone(), value.clone())).collect();
    }
    part
}

/// Ties a binding to its template. One left by an earlier template of that name is the garbage collector's.
pub fn adopt(binding: &mut Value, template: &Value) -> Result<()> {
    let owner = binding["metadata"]["ownerReferences"][0]["uid"].text();
    ensure!(owner.is_empty() || owner == template.uid(), "the binding belongs to an earlier template");
    binding.put(&["metadata", "ownerReferences"], template.as_owner());
    binding.put(&["spec", "resource"], templates::reference(template));
    if !binding.is_terminating() {
        binding.add_finalizer(Scope::of(template.namespace()).binding_finalizer());
    }
    Ok(())
}

/// Overwrites every field that a policy decides, a suspension that someone else set included.
fn bind(binding: &mut Value, policy: &Value, template: &Value) -> Result<()> {
    adopt(binding, template)?;
    claim::write(binding, policy);
    let spec = &policy["spec"];
    for field in ["placement", "failover", "schedulerName", "conflictResolution", "preserveResourcesOnDeletion"] {
        binding.put(&["spec", field], spec[field].clone());
    }
    let propagate_deps = spec["propagateDeps"].flag() && !template.namespace().is_empty();
    binding.put(&["spec", "propagateDeps"], propagate_deps.then_some(true));
    binding.put(&["spec", "replicas"], Some(kinds::replicas(template)).filter(|&replicas| replicas > 0));
    binding.put(&["spec", "replicaRequirements"], kinds::replica_requirements(template));

    let mut suspension = spec["suspension"].clone();
    suspension.put(&["scheduling"], binding["spec"]["suspension"]["scheduling"].clone());
    binding.put(&["spec", "suspension"], suspension);
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pass_lifts_a_foreign_suspension_and_keeps_the_schedulers_result() {
        let mut binding = json!({"spec": {"suspension": {"dispatching": true}, "clusters": [{"name": "m1"}]}});
        bind(&mut binding, &json!({"metadata": {"name": "all"}}), &json!({"kind": "Secret"})).unwrap();
        assert_eq!(binding["spec"]["suspension"], Value::Null);
        assert_eq!(binding["spec"]["clusters"], json!([{"name": "m1"}]));
    }
}
