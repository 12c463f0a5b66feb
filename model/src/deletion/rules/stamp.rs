//! Keeps the stamp of a claimed binding true, and calls off whatever its earlier policy had started.

use crate::answer::Reason;
use crate::answer::{Confirm, Decision, Edit, Step};
use crate::deletion::{claim, loss};
use crate::objects::records::{Loss, Stamp};
use crate::objects::{Binding, Policy};
use crate::world::World;

pub fn decide(world: &World, binding: &Binding, policy: &Policy) -> Decision {
    let (wanted, records) = (loss::stamp(&world.rules.config, policy, binding), &binding.records);
    // When a cluster-wide policy takes a template over, Karmada leaves a namespaced one's claim on the binding.
    let leftover =
        binding.claim.as_ref().filter(|claim| !claim.policy.cluster_wide() && policy.meta.key.cluster_wide());
    if let Some((claim, template)) = leftover.zip(world.template(&binding.workload)) {
        let seen = claim::evidence(world, binding, template);
        return Step::on(binding, Edit::default().unclaim(&claim.policy)).confirming(seen).into();
    }
    if records.stamp.as_deref() == Some(&wanted) && records.loss.is_none() {
        return Decision::default();
    }
    let mut edit = Edit::default().record(&wanted).forget::<Loss>();
    if records.loss.as_ref().is_some_and(|loss| loss.preserving) {
        edit = edit.preserve(policy.preserves);
    }
    let mut step = Step::on(binding, edit);
    if records.loss.is_some() {
        step = step.saying(Reason::Claimed, format!("{policy} has taken over"));
    }
    // A loss or a sealed stamp says that the claim was removed. If the cache still shows an owner, it may be behind,
    // so the policy and the template are read again before the records are overwritten.
    let doubted = records.loss.is_some() || records.stamp.as_deref().is_some_and(|stamp: &Stamp| stamp.sealed);
    let template = world.template(&binding.workload).filter(|_| doubted);
    let template = template.map(|it| Confirm::template(&binding.workload, it));
    step.while_unchanged(doubted.then_some(policy)).confirming(template).into()
}
