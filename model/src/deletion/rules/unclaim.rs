//! Takes off a claim that Karmada leaves behind: on a relabelled template, or on a binding whose template lacks it.

use crate::answer::{Change, Decision, Edit, Report, State, Step};
use crate::deletion::claim::evidence;
use crate::deletion::standing::Lost;
use crate::objects::{Binding, Policy, Target};
use crate::world::World;

pub fn decide(world: &World, binding: &Binding, Lost { template, policy, loss, .. }: &Lost) -> Option<Decision> {
    if policy.is_some_and(Policy::is_unclaiming) {
        return None;
    }
    let on_template = template.claim.as_ref().filter(|claim| {
        world.rules.claimant(claim).is_some_and(|claimant| claimant.live() && claimant.meta.uid == loss.policy_uid)
    });
    let step = if let Some(claim) = on_template {
        let edit = Edit::default().unclaim(&claim.policy);
        Step::new(Target::Template(binding.workload.clone()), &template.meta.version, Change::Patch(edit))
    } else {
        let claim = binding.claim.as_ref().filter(|claim| claim.policy == loss.policy)?;
        // A claim that the cache cannot explain may be that of a new policy of the same name.
        Step::on(binding, Edit::default().unclaim(&claim.policy)).confirming(evidence(world, binding, template))
    };
    let reason = "its claim must go first. If this lasts, let Moorline patch this kind (chart value rbac.templates)";
    Some(Decision::from(step.while_unchanged(*policy)).then(Report::after(loss, State::Waiting, reason)))
}
