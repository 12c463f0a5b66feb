//! What the detector does when a policy is created, edited or deleted.

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::{Detector, claim, is_lazy};
use crate::{
    kit::{Cache, Json, Key, Queue},
    manager::templates::{Kind, Template},
    names::Scope,
    selectors,
};

pub fn start(detector: &Arc<Detector>) {
    let queue = Queue::new("policies");
    queue.serve(1, detector, reconcile);
    detector.plane.policies.subscribe(move |change| {
        if change.touches_generation() {
            queue.add(change.object().key());
        }
    });
}

async fn reconcile(detector: Arc<Detector>, key: Key) -> Result<()> {
    match detector.plane.policies.get(&key) {
        Some(policy) if policy.is_terminating() => clean_up(&detector, &policy).await,
        Some(policy) => {
            revisit_claimed(&detector, &policy).await?;
            offer_unclaimed(&detector, &policy);
            Ok(())
        }
        None => Ok(()),
    }
}

/// Starts at the deletion timestamp, whatever other finalizers remain. It goes by the templates, so a binding whose
/// template lacks the claim is missed.
async fn clean_up(detector: &Detector, policy: &Value) -> Result<()> {
    let scope = Scope::of(policy.namespace());
    for cache in selected_kinds(detector, policy) {
        for template in cache.labelled(scope.policy_id(), policy.label(scope.policy_id())) {
            detector.release(&template, scope).await?;
        }
    }
    let let_go = |latest: &mut Value| {
        if latest.uid() == policy.uid() {
            latest.remove_finalizer(scope.policy_finalizer());
        }
    };
    detector.plane.policies.edit(&policy.key(), let_go).await
}

/// Goes by the bindings, so an edit of the policy does not bring back one that was deleted.
async fn revisit_claimed(detector: &Detector, policy: &Value) -> Result<()> {
    let (plane, scope) = (&detector.plane, Scope::of(policy.namespace()));
    let id = policy.label(scope.policy_id());
    let strip = |object: &mut Value| {
        if object.label(scope.policy_id()) == id {
            claim::strip(object, scope);
        }
    };
    for binding in plane.bindings.labelled(scope.policy_id(), id) {
        let template = Template::referenced(&binding["spec"]["resource"]);
        if plane.templates.get(&template).is_some_and(|object| !selectors::selects(policy, &object)) {
            plane.templates.cache(&template.kind)?.edit(&template.key, strip).await?;
            plane.bindings.edit(&binding.key(), strip).await?;
        } else {
            detector.enqueue(template, is_lazy(policy));
        }
    }
    Ok(())
}

/// Claims are sticky: a better policy that comes later takes nothing.
fn offer_unclaimed(detector: &Detector, policy: &Value) {
    for template in selected_kinds(detector, policy).iter().flat_map(|cache| cache.all()) {
        if selectors::selects(policy, &template) && claim::holder(&template).is_none() {
            detector.enqueue(Template::of(&template), is_lazy(policy));
        }
    }
}

fn selected_kinds(detector: &Detector, policy: &Value) -> Vec<Arc<Cache>> {
    let selectors = policy["spec"]["resourceSelectors"].items().iter();
    let mut caches: Vec<_> = selectors.filter_map(|it| detector.plane.templates.cache(&Kind::of(it)).ok()).collect();
    caches.dedup_by(|one, other| Arc::ptr_eq(one, other));
    caches
}
