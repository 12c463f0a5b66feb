//! When a deleted policy may go: as soon as its bindings can do without it, since a waiting finalizer blocks a
//! replacement of the same name.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use crate::answer::Reason;
use crate::answer::{Change, Confirm, Decision, Edit, Report, State, Step, writes};
use crate::deletion::loss::{KnownLoss, known_loss};
use crate::deletion::{claim, removal};
use crate::names::POLICY_FINALIZERS;
use crate::objects::records::Stamp;
use crate::objects::{Binding, Kind, Policy, Target, has_finalizer};
use crate::settings::later;
use crate::world::World;

const LONGEST_WAIT_FOR_MEMBERS: SignedDuration = SignedDuration::from_mins(10);

/// Far longer than Karmada takes to finish with a policy that has no claims left.
const KARMADA_IS_STUCK: SignedDuration = SignedDuration::from_secs(5);

pub fn decide(world: &World, policy: &Policy, now: Timestamp) -> Decision {
    let Some(deleted) = policy.meta.deleted.filter(|_| has_finalizer(&policy.finalizers)) else {
        return Decision::default();
    };
    let may_wait = world.rules.guards(&policy.meta.key.namespace);
    match may_wait.then(|| blocker(world, policy, deleted, now)).flatten() {
        Some(report) => {
            // An apply must be refused, and not be taken for done. Karmada's own write would meet a conflict.
            let last_applied = policy.last_applied.as_deref().filter(|_| !policy.is_unclaiming());
            let outdate =
                writes::outdate_last_applied(Target::Policy(policy.meta.key.clone()), &policy.meta, last_applied);
            unstick(world, policy, deleted, now).then(outdate).then(report.since(deleted))
        }
        None => {
            let step =
                writes::set_finalizer(Target::Policy(policy.meta.key.clone()), &policy.meta, &policy.finalizers, false);
            step.saying(Reason::Released, "its settings are saved on its bindings, so it may go").into()
        }
    }
}

/// Karmada 1.13 never takes its finalizer off a policy that selects a kind which is not served, although it removes
/// every other claim. `handover` would never start.
fn unstick(world: &World, policy: &Policy, deleted: Timestamp, now: Timestamp) -> Decision {
    if !policy.is_unclaiming() {
        return Decision::default();
    }
    let kinds = policy.selectors.iter().map(|it| Kind::new(&it.api_version, &it.kind));
    let doubtful: BTreeSet<Kind> = kinds.filter(|kind| !world.has_bindings_of(kind)).collect();
    let is_claimed = |it: &Binding| {
        world.template(&it.workload).and_then(|it| it.claim.as_ref()).is_some_and(|claim| claim.id == policy.id)
    };
    let due = later(deleted, KARMADA_IS_STUCK);
    if doubtful.is_empty() || world.candidates(&policy.meta.key, &policy.selectors).into_iter().any(is_claimed) {
        return Decision::default();
    } else if now < due {
        return Decision::at(due);
    }
    let others: Vec<&String> =
        policy.finalizers.iter().filter(|it| !POLICY_FINALIZERS.contains(&it.as_str())).collect();
    let change = Change::Patch(Edit::default().set(&["metadata", "finalizers"], others));
    Step::new(Target::Policy(policy.meta.key.clone()), &policy.meta.version, change)
        .confirming([Confirm::Unserved(doubtful.into_iter().collect())])
        .saying(
            Reason::Unblocked,
            "it selects a kind that is not served and has no claims left, so Karmada's finalizer is removed",
        )
        .into()
}

fn blocker(world: &World, policy: &Policy, deleted: Timestamp, now: Timestamp) -> Option<Report> {
    let waiting = |reason: String| Report::new(State::Held, reason);
    if policy.is_unclaiming() {
        return Some(waiting("Karmada has yet to take its claims off".into()));
    }
    if let Some((binding, _)) = unrecorded(world, policy).next() {
        return Some(waiting(format!("the binding of {} does not record its settings yet", binding.workload)));
    }
    let limit = later(deleted, LONGEST_WAIT_FOR_MEMBERS);
    if now >= limit || !world.rules.config.of(policy).wait_for_members() {
        return None;
    }
    let unfinished = left_behind(world, policy).find(|binding| {
        let known = known_loss(world, binding);
        let loss = known.loss().filter(|loss| loss.policy_uid == policy.meta.uid);
        let removes = loss.filter(|_| removal::is_being_removed(world, binding));
        removes.is_some_and(|loss| !removal::is_finished(world, binding, loss))
    })?;
    Some(
        waiting(format!("wait-for-members is set, and the members are not done with {}", unfinished.workload))
            .until(limit),
    )
}

fn left_behind<'a>(world: &'a World, policy: &Policy) -> impl Iterator<Item = &'a Binding> + use<'a> {
    world.bindings_naming(&policy.meta.key).filter(move |binding| {
        binding.meta.deleted.is_none()
            && binding.records.unreadable.is_empty()
            && !claim::is_going(world, binding)
            && claim::owner(world, binding).is_none()
    })
}

/// The bindings that would meet another fate if the policy were gone, each with the stamp that it should have.
pub(crate) fn unrecorded<'a>(world: &'a World, policy: &'a Policy) -> impl Iterator<Item = (&'a Binding, Stamp)> {
    left_behind(world, policy).filter_map(move |binding| match known_loss(world, binding) {
        KnownLoss::Derived(_, intent) if intent.policy_uid == policy.meta.uid => {
            let agrees = binding.records.stamp.as_deref() == Some(&intent) && binding.records.loss.is_none();
            (!agrees).then_some((binding, intent))
        }
        KnownLoss::Derived(..) | KnownLoss::Recorded(_) | KnownLoss::Unknown => None,
    })
}
