//! When a deleted override may go. It still applies while it is terminating, and Karmada renders again once it is gone.

use jiff::{SignedDuration, Timestamp};

use crate::answer::Reason;
use crate::answer::{Confirm, Decision, Report, State, writes};
use crate::holding::works;
use crate::objects::records::Pause;
use crate::objects::{Binding, Override, Target, Task, has_finalizer};
use crate::overrides::exposure;
use crate::overrides::exposure::Exposure;
use crate::overrides::namespaces;
use crate::settings::later;
use crate::text::list;
use crate::world::World;

/// In a terminating namespace the bindings go within moments anyway, and nothing may delay it for longer.
const IN_CLOSING_NAMESPACE: SignedDuration = SignedDuration::from_secs(5);
/// A Work that is not rendered never shows a pause, so time has to stand in. If Karmada is known to be running, this is
/// long enough for its cache to see the pause.
const IF_UNRENDERED: SignedDuration = SignedDuration::from_secs(2);
/// The wait after an old failure. Karmada stops repeating an Event after a while, so its silence proves nothing.
const AFTER_OLD_FAILURE: SignedDuration = SignedDuration::from_secs(30);
/// The wait for any other workload that has a live policy, and so is going to revert anyway. Its neighbours are paused.
const FOR_ANY_PAUSE: SignedDuration = SignedDuration::from_secs(60);

pub fn decide(world: &World, it: &Override, now: Timestamp) -> Decision {
    let Some(deleted) = it.meta.deleted.filter(|_| has_finalizer(&it.finalizers)) else { return Decision::default() };
    let limit = world.rules.is_closing(&it.meta.key.namespace).then(|| later(deleted, IN_CLOSING_NAMESPACE));
    let reached = world.candidates(&it.meta.key, &it.selectors);
    let pauses = reached.iter().filter_map(|binding| pause_for(binding, it));
    let last_moment = pauses.map(|pause| later(pause.since, FOR_ANY_PAUSE)).min().filter(|_| !it.reapplied);
    let blockers = reached.iter().filter_map(|binding| blocks(world, binding, it, last_moment, now));
    let blocker = blockers.chain(namespaces_block(world, it, now)).next();
    let releasing = |message: &str| {
        // A binding that the cache has not heard of would be reverted unpaused.
        let seen = reached.iter().map(|binding| (binding.meta.key.clone(), binding.generation)).collect();
        writes::set_finalizer(Target::Override(it.meta.key.clone()), &it.meta, &it.finalizers, false)
            .saying(Reason::Released, message)
            .confirming(limit.is_none().then(|| Confirm::Reach(Box::new(it.clone()), seen)))
    };
    let decision = match blocker.filter(|_| limit.is_none_or(|limit| now < limit)) {
        Some(report) => {
            // One preserved workload, coming or going, changes whether the others need a pause.
            let is_off = |binding: &&Binding| {
                pause_for(binding, it).is_some()
                    != matches!(exposure::of(world, binding, it, now), Exposure::NeedsPause)
            };
            let also_wake =
                reached.iter().copied().filter(is_off).map(|binding| Task::Binding(binding.meta.key.clone()));
            let step = writes::outdate_last_applied(
                Target::Override(it.meta.key.clone()),
                &it.meta,
                it.last_applied.as_deref(),
            );
            let step = step.filter(|_| !it.reapplied && limit.is_none());
            Decision { step, also_wake: also_wake.collect(), wake: limit, ..Decision::default() }
                .then(report.since(deleted))
        }
        None => releasing("no member can be shown an un-overridden workload before its time, so it may go").into(),
    };
    decision.or_if_observing(releasing("let go at once in Observe mode; its workloads would have been paused first"))
}

fn pause_for<'a>(binding: &'a Binding, it: &Override) -> Option<&'a Pause> {
    binding.records.pause.as_deref().filter(|pause| pause.overrides.contains_key(&*it.meta.uid))
}

fn waiting(reason: String) -> Report {
    Report::new(State::Held, reason)
}

/// Namespaces have no binding to pause, so the override itself waits.
fn namespaces_block(world: &World, it: &Override, now: Timestamp) -> Option<Report> {
    if it.reapplied {
        return None;
    }
    let Some(selected) = namespaces::selected(world, it) else {
        return Some(waiting("it may apply to Namespaces, which cannot be read yet".into()));
    };
    let settled = exposure::settled(world, selected.first()?, it, now);
    if namespaces::keep(world, it) {
        return Some(waiting(format!(
            "it is still used by {}, and goes with them or on `moorline release`",
            list(selected)
        )));
    }
    (now < settled).then(|| waiting(format!("{} will lose it once settle is over", list(selected))).until(settled))
}

/// Why this workload keeps the override from going. One that has a live policy does so only until `last_moment`.
fn blocks(
    world: &World,
    binding: &Binding,
    it: &Override,
    last_moment: Option<Timestamp>,
    now: Timestamp,
) -> Option<Report> {
    let workload = &binding.workload;
    match exposure::of(world, binding, it, now) {
        Exposure::Safe => None,
        Exposure::InUse(policy) => Some(waiting(format!("{workload} still uses it; it goes once {policy} is deleted"))),
        Exposure::Settling(until) => {
            Some(waiting(format!("no pause can protect {workload}, and its policy may be deleted too")).until(until))
        }
        Exposure::Preserved => Some(waiting(format!(
            "{workload} is detached or preserved, and Karmada writes it to the members once more; the override goes \
             with the last Work, or on `moorline release`"
        ))),
        Exposure::Unprotected(why) => {
            Some(waiting(format!("{workload} would revert: {why}; `moorline release` lets it")))
        }
        Exposure::NeedsPause => {
            let (report, until) = awaiting_pause(world, binding, it)?;
            match until.into_iter().chain(last_moment.filter(|_| exposure::user(world, binding).is_some())).min() {
                Some(until) => (now < until).then(|| report.until(until)),
                None => Some(report),
            }
        }
    }
}

/// What is missing of the workload's pause, and when to stop waiting for that.
fn awaiting_pause(world: &World, binding: &Binding, it: &Override) -> Option<(Report, Option<Timestamp>)> {
    let workload = &binding.workload;
    let Some(pause) = pause_for(binding, it).filter(|_| binding.suspended) else {
        return Some((waiting(format!("{workload} is not paused yet")), None));
    };
    let behind = Some(works::unpaused(world, binding)).filter(|behind| !behind.is_empty())?;
    let wait = if works::is_unrendered(world, binding, pause) {
        Some(IF_UNRENDERED)
    } else {
        world.render_failed(binding).map(|_| AFTER_OLD_FAILURE)
    };
    let report = waiting(format!("the Work of {workload} for {} does not show its pause yet", list(behind)));
    Some((report, wait.map(|wait| later(pause.since, wait))))
}
