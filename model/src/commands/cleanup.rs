//! `moorline cleanup`: withdraws or detaches a workload that runs without a policy.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use crate::answer::{Edit, Step};
use crate::deletion::loss::known_loss;
use crate::deletion::removal::obstacle;
use crate::objects::Binding;
use crate::objects::records::{Budget, Cause, Loss};
use crate::settings::Action;
use crate::world::World;

/// Records the user's choice for an orphan, which the usual decisions then carry out. Fails with what protects it.
pub fn clean_up(world: &World, binding: &Binding, action: Action, now: Timestamp) -> Result<Step, &'static str> {
    let (policy, policy_uid) = match known_loss(world, binding).loss() {
        Some(loss) => (loss.policy.clone(), loss.policy_uid.clone()),
        None => (binding.claim.as_ref().map(|claim| claim.policy.clone()).unwrap_or_default(), Box::default()),
    };
    let loss = Loss {
        cause: Cause::Cleanup,
        action,
        policy,
        policy_uid,
        template_uid: world.template(&binding.workload).map(|it| it.meta.uid.clone()).unwrap_or_default(),
        handover: SignedDuration::ZERO,
        observed: world.rules.config.observing(),
        spared: false,
        due: Some(now),
        budget: Budget::Released,
        preserving: false,
        removed: None,
        limit: None,
        unconfirmed: BTreeMap::new(),
        detached_in: BTreeSet::new(),
    };
    obstacle(world, binding, &loss).map_or_else(|| Ok(Step::on(binding, Edit::default().record(&loss))), Err)
}
