//! Keeps a claimed workload's placement true as clusters join, fail and return. Karmada's scheduler still chooses:
//! Moorline only says when it should look again, and keeps the old replicas up meanwhile.

pub mod eligibility;
mod last_copy;
pub mod moves;
mod pin;
mod readiness;
mod recovery;
pub(crate) mod stale;
mod wish;

use jiff::Timestamp;

use crate::decision::Decision;
use crate::objects::{Binding, Placement, Policy};
use crate::records::Course;
use crate::settings::Settings;
use crate::world::World;

/// A claimed binding with all that its placement decisions read.
#[derive(Clone, Copy)]
struct Case<'a> {
    world: &'a World,
    binding: &'a Binding,
    placement: &'a Placement,
    settings: Settings<'a>,
    now: Timestamp,
}

fn course(binding: &Binding) -> Course {
    binding.records.course.as_deref().cloned().unwrap_or_default()
}

pub fn decide(world: &World, binding: &Binding, owner: Option<&Policy>, now: Timestamp) -> Decision {
    if let Some(moving) = &binding.records.moving {
        return moves::advance(world, binding, moving, owner, now);
    }
    if owner.is_none() {
        return last_copy::without_policy(world, binding);
    }
    // The scheduler does not queue a binding that lacks the claim, as under a Lazy policy.
    let scheduled = binding.claim.is_some() && !binding.scheduling.elsewhere;
    let going = world.template_is_gone(&binding.workload) || world.rules.is_closing(&binding.meta.key.namespace);
    let (Some(policy), Some(placement), true) = (owner, &binding.placement, scheduled && !going) else {
        return Decision::default();
    };
    let case = Case { world, binding, placement, settings: world.rules.config.with(&policy.settings), now };
    if !binding.scheduling.current && !binding.scheduling.failed {
        return wish::unchanged(case);
    }
    last_copy::decide(case).then(recovery::decide(case)).then(wish::decide(case))
}
