//! When a deleted override may go. It still applies while it is terminating, and Karmada renders again once it is gone.

use jiff::{SignedDuration, Timestamp};

use super::exposure::{self, Exposure};
use crate::decision::{Change, Confirm, Decision, Report, State, Step, Target, Task};
use crate::objects::{Binding, Key, Override};
use crate::settings::later;
use crate::text::list;
use crate::world::World;

/// In a terminating namespace the bindings go within moments anyway, and nothing may hold it up for longer.
const IN_CLOSING_NAMESPACE: SignedDuration = SignedDuration::from_secs(5);
/// A Work that fails to render never shows a pause. These are the waits, after which Karmada's cache has surely seen
/// the pause, when it has reported a failure since then, and when only before: it stops repeating an Event in time.
const AFTER_FRESH_FAILURE: SignedDuration = SignedDuration::from_secs(2);
const AFTER_OLD_FAILURE: SignedDuration = SignedDuration::from_secs(30);

pub fn decide(world: &World, it: &Override, now: Timestamp) -> Decision {
    let target = Target::Override(it.meta.key.clone());
    if let Some(binding) = &it.pin_of {
        return spent_pin(world, it, binding).map(Decision::from).unwrap_or_default();
    }
    let Some(deleted) = it.meta.deleted else {
        return super::adopt(world, target, &it.meta, &it.finalizers)
            .then(super::problems(&it.settings, it.unreadable.as_deref()));
    };
    if !super::is_held(&it.finalizers) {
        return Decision::default();
    }
    let limit = world.rules.is_closing(&it.meta.key.namespace).then(|| later(deleted, IN_CLOSING_NAMESPACE));
    let reached = world.candidates(&it.meta.key, &it.selectors);
    let blocker = reached.iter().find_map(|binding| blocks(world, binding, it, now));
    match blocker.filter(|_| limit.is_none_or(|limit| now < limit)) {
        Some(report) => {
            // One preserved workload, coming or going, changes whether the others need a pause.
            let is_off = |binding: &&Binding| {
                let paused =
                    binding.records.pause.as_ref().is_some_and(|pause| pause.overrides.contains_key(&*it.meta.uid));
                paused != matches!(exposure::of(world, binding, it, now), Exposure::NeedsPause)
            };
            let rouse = reached.into_iter().filter(is_off).map(|binding| Task::Binding(binding.meta.key.clone()));
            Decision { rouse: rouse.collect(), wake: limit, ..Decision::default() }.then(report.since(deleted))
        }
        None => {
            let message = if world.rules.config.observing() {
                "let go at once in Observe mode; its workloads would have been paused first"
            } else {
                "no member can be shown an un-overridden workload before its time, so it may go"
            };
            // A binding that the cache has not heard of would be reverted unpaused.
            let seen = reached.iter().map(|binding| (binding.meta.key.clone(), binding.generation)).collect();
            let whole = limit.is_none().then(|| Confirm::Reach(Box::new(it.clone()), seen));
            super::hold(target, &it.meta, &it.finalizers, false).saying("Released", message).confirming(whole).into()
        }
    }
}

/// Deletes a replica pin whose move is over.
pub fn spent_pin(world: &World, pin: &Override, binding: &Key) -> Option<Step> {
    let moving = world.binding(binding).and_then(|binding| binding.records.moving.as_ref());
    let in_use = moving.is_some_and(|moving| moving.pin.as_deref() == Some(&*pin.meta.key.name));
    let spent = !in_use && pin.meta.deleted.is_none();
    spent.then(|| Step::new(Target::Override(pin.meta.key.clone()), &pin.meta.version, Change::Delete))
}

/// Why this workload keeps the override from going.
fn blocks(world: &World, binding: &Binding, it: &Override, now: Timestamp) -> Option<Report> {
    let workload = &binding.workload;
    let held = |reason: String| Report::new(State::Held, reason);
    match exposure::of(world, binding, it, now) {
        Exposure::Safe => None,
        Exposure::InUse(policy) => Some(held(format!("{workload} still uses it; it goes once {policy} is deleted"))),
        Exposure::Settling(until) => Some(
            held(format!("the policy of {workload} detaches or preserves it, and may be deleted too")).until(until),
        ),
        Exposure::Preserved => Some(held(format!(
            "{workload} is detached or preserved, and Karmada writes it to the members once more; the override goes \
             with the last Work, or on `moorline release`"
        ))),
        Exposure::NeedsPause => {
            let pause = binding.records.pause.as_ref().filter(|pause| pause.overrides.contains_key(&*it.meta.uid));
            let Some(pause) = pause.filter(|_| binding.suspended) else {
                return Some(held(format!("{workload} is not paused yet")));
            };
            let behind = unpaused(world, binding);
            let report = held(format!("the Work of {workload} for {} does not show its pause yet", list(&behind)));
            let wait = |failed| if failed >= pause.since { AFTER_FRESH_FAILURE } else { AFTER_OLD_FAILURE };
            match world
                .render_failed(binding)
                .map(|failed| later(pause.since, wait(later(failed, SignedDuration::from_secs(1)))))
            {
                _ if behind.is_empty() => None,
                Some(until) => (now < until).then(|| report.until(until)),
                None => Some(report),
            }
        }
    }
}

/// The clusters whose Works do not show the binding's pause. Karmada never renders a terminating Work again.
pub fn unpaused<'a>(world: &World, binding: &'a Binding) -> Vec<&'a str> {
    let shows = |cluster: &str| match world.work(binding, cluster) {
        Some(work) => work.suspended || work.terminating,
        None => !world.is_member(cluster),
    };
    binding.targets().into_iter().filter(|cluster| !shows(cluster)).collect()
}
