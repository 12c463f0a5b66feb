//! When a deleted policy may go: as soon as its bindings can do without it, since a waiting finalizer blocks a
//! replacement of the same name.

use jiff::{SignedDuration, Timestamp};

use super::removal;
use super::standing::{self, History};
use crate::decision::{Decision, Report, State, Target};
use crate::objects::{Binding, Policy};
use crate::records::Stamp;
use crate::settings::catalog::WAIT_FOR_MEMBERS;
use crate::settings::{Action, later};
use crate::world::World;

const LONGEST_WAIT_FOR_MEMBERS: SignedDuration = SignedDuration::from_mins(10);

pub fn decide(world: &World, policy: &Policy, now: Timestamp) -> Decision {
    let target = Target::Policy(policy.meta.key.clone());
    let Some(deleted) = policy.meta.deleted else {
        let adoption = super::adopt(world, target, &policy.meta, &policy.finalizers);
        return adoption.then(super::problems(&policy.settings, policy.unreadable.as_deref()));
    };
    if !super::is_held(&policy.finalizers) {
        return Decision::default();
    }
    let unheld = world.rules.config.observing() || world.rules.is_closing(&policy.meta.key.namespace);
    match (!unheld).then(|| blocker(world, policy, deleted, now)).flatten() {
        Some(report) => report.since(deleted).into(),
        None => {
            let step = super::hold(target, &policy.meta, &policy.finalizers, false);
            step.saying("Released", "its bindings record what it wanted, so it may go").into()
        }
    }
}

fn blocker(world: &World, policy: &Policy, deleted: Timestamp, now: Timestamp) -> Option<Report> {
    let held = |reason: String| Report::new(State::Held, reason);
    if policy.releasing_claims() {
        return Some(held("Karmada has yet to take its claims off".into()));
    }
    if let Some((binding, _)) = unrecorded(world, policy).next() {
        return Some(held(format!("the binding of {} does not record its settings yet", binding.workload)));
    }
    let limit = later(deleted, LONGEST_WAIT_FOR_MEMBERS);
    if now >= limit || !world.rules.config.with(&policy.settings).is_on(&WAIT_FOR_MEMBERS) {
        return None;
    }
    let busy = orphans(world, policy).find(|binding| {
        let history = standing::history(world, binding);
        let loss = history.loss().filter(|loss| loss.policy_uid == policy.meta.uid);
        let removes = loss.filter(|_| standing::prospect(world, binding).is_some_and(|fate| fate != Action::Keep));
        removes.is_some_and(|loss| loss.removed.is_none() || !removal::remnants(world, binding).is_empty())
    })?;
    Some(held(format!("wait-for-members is set, and the members are not done with {}", busy.workload)).until(limit))
}

fn orphans<'a>(world: &'a World, policy: &Policy) -> impl Iterator<Item = &'a Binding> + use<'a> {
    world.bindings_naming(&policy.meta.key).filter(move |binding| {
        binding.meta.deleted.is_none()
            && binding.records.unreadable.is_empty()
            && !world.template_is_gone(&binding.workload)
            && !world.rules.is_closing(&binding.meta.key.namespace)
            && standing::owner(world, binding).is_none()
    })
}

/// The bindings that would meet another fate if the policy were gone, each with the stamp that it should have.
pub fn unrecorded<'a>(world: &'a World, policy: &'a Policy) -> impl Iterator<Item = (&'a Binding, Stamp)> {
    orphans(world, policy).filter_map(move |binding| match standing::history(world, binding) {
        History::Derived(_, intent) if intent.policy_uid == policy.meta.uid => {
            let agrees = binding.records.stamp.as_deref() == Some(&intent) && binding.records.loss.is_none();
            (!agrees).then_some((binding, intent))
        }
        _ => None,
    })
}
