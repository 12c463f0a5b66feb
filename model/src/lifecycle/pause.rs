//! The one way to make a workload wait: `suspension.dispatching` on its binding, with a record of why.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::exposure::{self, Exposure};
use super::standing;
use crate::decision::{Confirm, Decision, Edit, Report, State, Step};
use crate::objects::{Binding, Match, Policy};
use crate::records::{Pause, PauseReason};
use crate::settings::{Action, later};
use crate::text::list;
use crate::world::World;

/// How long a withdrawn binding stays paused, in case a scheduling pass that was in flight puts clusters back.
const AFTER_REMOVAL: SignedDuration = SignedDuration::from_secs(5);

/// The binding's pause, or a fresh one, lasting at least until `until`.
pub fn extended(binding: &Binding, why: PauseReason, until: Timestamp, now: Timestamp) -> Pause {
    let fresh = || Pause { why, since: now, until, overrides: BTreeMap::new(), own: binding.suspended };
    let pause = binding.records.pause.as_deref().cloned().unwrap_or_else(fresh);
    Pause { until: pause.until.max(until), ..pause }
}

/// Whether the user wants dispatching suspended, pause or no pause.
pub fn is_users_own(world: &World, binding: &Binding) -> bool {
    binding.records.pause.as_ref().is_some_and(|pause| pause.own)
        || standing::owner(world, binding).is_some_and(|policy| policy.suspends)
}

pub fn lift(world: &World, binding: &Binding) -> Edit {
    Edit::default().suspend(is_users_own(world, binding)).forget::<Pause>()
}

fn has_lost_override(binding: &Binding) -> bool {
    let why = binding.records.pause.as_ref().map(|pause| pause.why);
    matches!(why, Some(PauseReason::DeletedOverride | PauseReason::UnmatchedOverride))
}

/// The template whose labels make `policy` the [`lifter`]. Karmada leaves its claim on a relabelled template, so the
/// binding's version does not show that the policy has stopped selecting it.
fn deciding_labels(world: &World, binding: &Binding, policy: &Policy) -> Option<Confirm> {
    let is_owned = |it: &&Binding| standing::owner(world, it).is_some_and(|owner| owner.meta.uid == policy.meta.uid);
    let workload = &[binding].into_iter().chain(world.parents(binding)).find(is_owned)?.workload;
    let template = world.template(workload).filter(|_| policy.selects(workload, None) != Match::Yes)?;
    Some(Confirm::Template(workload.clone(), Box::new(template.clone())))
}

/// The live policy under which a pause may end. A parent's does not speak for the binding's own kept clusters.
pub fn lifter<'a>(world: &'a World, binding: &'a Binding) -> Option<&'a Policy> {
    if has_lost_override(binding) && !binding.clusters.is_empty() {
        standing::owner(world, binding)
    } else {
        standing::governor(world, binding)
    }
}

pub fn decide(world: &World, binding: &Binding, now: Timestamp) -> Decision {
    let (mut going, mut names, mut decision) = (BTreeMap::new(), Vec::new(), Decision::default());
    for it in world.rules.deleted_overrides_reaching(&binding.meta.key.namespace) {
        match exposure::of(world, binding, it, now) {
            Exposure::NeedsPause => {
                going.insert(it.meta.uid.to_string(), world.rules.config.with(&it.settings).settle());
                names.push(it);
            }
            Exposure::Settling(until) => decision = decision.then(Decision::at(until)),
            _ => {}
        }
    }
    let current = binding.records.pause.as_deref();
    if current.is_none() && going.is_empty() {
        return decision;
    }
    let mut pause = extended(binding, PauseReason::DeletedOverride, Timestamp::MIN, now);
    let is_new = going.keys().any(|uid| !pause.overrides.contains_key(uid));
    if is_new {
        pause = Pause { why: PauseReason::DeletedOverride, since: now, until: pause.until.max(now), ..pause };
    }
    // `settle` counts from when the override is gone, since a replacement of the same name can come no sooner.
    let gone = pause.overrides.iter().filter(|(uid, _)| !going.contains_key(*uid));
    pause.until = gone.map(|(_, settle)| later(now, *settle)).fold(pause.until, Timestamp::max);
    pause.overrides = going;

    if current != Some(&pause) || !binding.suspended {
        let mut step = Step::on(binding, Edit::default().suspend(true).record(&pause));
        if is_new {
            // Had the policy just been set to Detach, a pause would be the wrong protection.
            let message = format!("paused while {} is being deleted", list(&names));
            step = step.saying("Paused", message).while_unchanged(standing::owner(world, binding));
        }
        decision = decision.then(step);
    }
    if names.is_empty() {
        return decision.then(ending(world, binding, &pause, now));
    }
    decision.then(Report::new(State::Paused, format!("{} is being deleted", list(names))).since(pause.since))
}

fn ending(world: &World, binding: &Binding, pause: &Pause, now: Timestamp) -> Decision {
    let why = match pause.why {
        PauseReason::NewPolicy => "its policy was new",
        PauseReason::NewWorkload => "it was new",
        PauseReason::DeletedOverride => "an override of it was deleted",
        PauseReason::UnmatchedOverride => "an override stopped selecting it",
    };
    let report = |state: State, what: &str| Report::new(state, format!("{why}, and {what}")).since(pause.since);
    // Kubernetes empties a namespace one kind at a time, so the policy can outlive its overrides by more than `settle`.
    if world.rules.is_closing(&binding.meta.key.namespace) {
        return report(State::Paused, "it stays paused until it goes with its namespace").into();
    }
    if let Some(policy) = lifter(world, binding) {
        let until = pause.until.max(world.rules.config.with(&policy.settings).settled_after(policy.meta.created));
        if now < until {
            return report(
                State::Paused,
                &format!("{policy} dispatches it once the rest of that change has had time to come"),
            )
            .until(until)
            .into();
        }
        let labels = deciding_labels(world, binding, policy).filter(|_| has_lost_override(binding));
        let step = Step::on(binding, lift(world, binding)).while_unchanged(Some(policy)).confirming(labels);
        return step.saying("Resumed", format!("the pause is over, and {policy} dispatches it")).into();
    }
    let has_works = world.works(&binding.meta.key).iter().any(|work| !work.terminating);
    if !binding.is_placed() && binding.targets().is_empty() {
        let removed = binding.records.loss.as_ref().and_then(|loss| loss.removed);
        let until = later(removed.unwrap_or(pause.until), AFTER_REMOVAL);
        return match has_works {
            true => Decision::default(),
            false if now < until => Decision::at(until),
            false => Step::on(binding, lift(world, binding)).into(),
        };
    }
    let mut sources = world.parents(binding).chain(binding.is_placed().then_some(binding)).peekable();
    let withdrawn = sources.peek().is_some()
        && standing::protection(world, binding, Action::Withdraw).is_none()
        && sources.all(|it| standing::prospect(world, it) == Some(Action::Withdraw));
    match exposure::user(world, binding).filter(|_| standing::governor(world, binding).is_none()) {
        Some(policy) => report(State::Paused, &format!("{policy} has yet to claim it")),
        None if withdrawn => report(State::Paused, "it stays paused until it is withdrawn"),
        None => {
            report(State::Frozen, "it has no policy now; it stays paused until one claims it, or `moorline release`")
        }
    }
    .into()
}
