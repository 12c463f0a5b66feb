//! Takes Moorline out of Karmada without changing any workload.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::release;
use crate::answer::{Change, Decision, Edit, Step, holds, writes};
use crate::facts::exposure::{self, Exposure};
use crate::facts::moving::is_way_back_closed;
use crate::facts::{application, data, pause};
use crate::migration;
use crate::objects::records::{self, Holds, Move, PauseReason};
use crate::objects::{Binding, Data, Gate, Key, Override, Share, Target, has_finalizer};
use crate::rules::spare;
use crate::text::list;
use crate::world::World;

/// Whether a deleted override is all that keeps a workload without a policy as it is, or is about to be made anew.
pub fn is_exposed(world: &World, binding: &Binding, now: Timestamp) -> bool {
    let mut deleted = world.rules.deleted_overrides_reaching(&binding.meta.key.namespace);
    deleted.any(|it| {
        (it.reapplied || !pause::resumes(world, binding))
            && !matches!(exposure::of(world, binding, it, now), Exposure::Safe)
    })
}

/// What must happen before the deleted overrides go: a move is rolled back, and an exposed workload is frozen.
pub fn prepare(world: &World, binding: &Binding, now: Timestamp) -> Decision {
    if binding.records.moving.is_some() && !stays_held(world, binding) {
        return release::abort(world, binding, now);
    }
    if binding.suspended || !is_exposed(world, binding, now) {
        return Decision::default();
    }
    let pause = pause::extended(binding, PauseReason::DeletedOverride, now, now);
    Step::on(binding, Edit::default().suspend(true).record(&pause)).into()
}

/// Whether its move is one that the scheduler would make again after a rollback. The old copy then stays, by its hold.
fn stays_held(world: &World, binding: &Binding) -> bool {
    let cannot_return = |moving: &Move| !moving.is_divided() || is_way_back_closed(world, binding, moving);
    binding.records.moving.as_deref().is_some_and(|moving| moving.is_guarded() && cannot_return(moving))
}

/// The next write for an override that was applied again, or for its spare.
fn bringing_back(world: &World, it: &Override) -> Option<Step> {
    let is_waiting = it.reapplied && it.meta.deleted.is_some() && has_finalizer(&it.finalizers);
    let let_go = || writes::set_finalizer(Target::Override(it.meta.key.clone()), &it.meta, &it.finalizers, false);
    is_waiting.then(|| spare::keep(world, it).unwrap_or_else(let_go)).or_else(|| spare::restore(world, it))
}

/// The writes to make next, in any order. None is left once this is empty.
pub fn steps(world: &World) -> Vec<Step> {
    let first: Vec<Step> = world.rules.overrides().filter_map(|it| bringing_back(world, it)).collect();
    if !first.is_empty() {
        return first;
    }
    let bindings = world.bindings().filter_map(|binding| Some(Step::on(binding, unmark(world, binding)?)));
    let pins = world.rules.pins().filter(|pin| pin.meta.deleted.is_none());
    let pins = pins.map(|pin| Step::new(Target::Override(pin.meta.key.clone()), &pin.meta.version, Change::Delete));
    let policies = world.rules.policies().map(|it| (Target::Policy(it.meta.key.clone()), &it.meta, &it.finalizers));
    let overrides = world.rules.overrides().map(|it| (Target::Override(it.meta.key.clone()), &it.meta, &it.finalizers));
    let marked = policies.chain(overrides).filter(|(.., finalizers)| has_finalizer(finalizers));
    // The gates go last, since they say which clusters have to be suspended in their place.
    let unmarked =
        world.bindings().filter(|binding| binding.records.is_empty() && suspended(world, binding).is_empty());
    let gated = unmarked.flat_map(|binding| world.works(&binding.meta.key)).filter(|work| work.gate.is_some());
    bindings
        .chain(gated.map(|work| Step::on_work(work, Edit::default().forget::<Gate>())))
        .chain(pins)
        .chain(marked.map(|(target, meta, finalizers)| writes::set_finalizer(target, meta, finalizers, false)))
        .collect()
}

/// Without Moorline no withdrawal goes on and no pause ends, so every pause that waits for either counts as frozen.
fn is_frozen(world: &World, binding: &Binding) -> bool {
    binding.suspended && !pause::resumes(world, binding) && !binding.targets().is_empty() && !is_retry(binding)
}

/// Whether it is withdrawn, and held only so that Karmada deletes a copy again.
fn is_retry(binding: &Binding) -> bool {
    !binding.is_placed() && !binding.holds().unscheduled.is_empty()
}

/// The clusters where a hold alone keeps data, a copy that serves, or what such a copy needs.
fn needed(world: &World, binding: &Binding) -> BTreeSet<String> {
    let Holds { mut passing, lasting, unscheduled, accompanying } = binding.holds();
    let parent = |name: &str| world.binding(&Key::new(&binding.meta.key.namespace, name));
    let stays_on = |it: &Binding| {
        stays_held(world, it)
            || !it.evictions.is_empty()
            || data::left_behind(it).next().is_some()
            || (is_frozen(world, it) && !it.holds().unscheduled.is_empty())
    };
    let moved_from =
        binding.records.moving.iter().filter(|_| stays_held(world, binding)).flat_map(|it| Share::names(&it.from));
    let is_used = |name: &String| {
        let stays_there = |it: &Binding| it.is_in(name) || (stays_on(it) && it.targets().contains(name.as_str()));
        let users =
            application::users(world, binding).into_iter().filter(|it| application::uses_in(world, it, binding, name));
        application::workloads(world, binding).into_iter().chain(users).any(stays_there)
    };
    passing.retain(|name, _| parent(name).is_some_and(stays_on));
    let own = Share::names(&unscheduled).into_iter().filter(|_| is_frozen(world, binding));
    passing
        .into_values()
        .chain(lasting.into_values())
        .flatten()
        .chain(own)
        .chain(moved_from)
        .chain(data::left_behind(binding).map(|(name, _)| name.clone()))
        .chain(accompanying.into_iter().filter(is_used))
        .filter(|name| !binding.is_in(name))
        .collect()
}

/// The clusters where only a gate keeps the copy as it is, and dispatching is not suspended in its place yet.
fn suspended<'a>(world: &'a World, binding: &Binding) -> Vec<&'a str> {
    let targets = binding.targets();
    let gated = world.works(&binding.meta.key).iter().filter(|work| !work.terms().is_open() && !work.terminating());
    let is_exposed = |name: &&str| targets.contains(name) && !binding.suspended_in.iter().any(|it| it == name);
    let stays_paused = binding.suspended && (!binding.is_paused() || is_frozen(world, binding));
    gated.map(|work| work.cluster()).filter(|name| is_exposed(name) && !stays_paused).collect()
}

fn unmark(world: &World, binding: &Binding) -> Option<Edit> {
    let (records, needed, mut edit) = (&binding.records, needed(world, binding), Edit::default());
    let suspended: Vec<String> = suspended(world, binding).into_iter().map(String::from).collect();
    if records.is_empty() && suspended.is_empty() {
        return None;
    }
    let is_held = records.holds.is_some() || records.moving.is_some() || records.data.is_some();
    if is_held && binding.placement.is_none() {
        edit = holds::with_data(
            &Binding { records: Default::default(), ..binding.clone() },
            &Holds::default(),
            &Data::default(),
        );
        // Without a placement the scheduler leaves the clusters alone, so they keep the object as the hold did.
        let kept = needed.into_iter().map(|name| Share { name, replicas: binding.replicas });
        edit = edit.list("clusters", &binding.clusters.iter().cloned().chain(kept).collect::<Vec<_>>());
    } else if is_held {
        let mut entries = binding.required_by.clone();
        let own = entries.iter_mut().filter(|entry| entry.is(&binding.meta.key));
        own.for_each(|entry| entry.clusters.retain(|share| needed.contains(&share.name)));
        entries.retain(|entry| !(entry.is(&binding.meta.key) && entry.clusters.is_empty()));
        edit = edit.list("requiredBy", &entries);
    }
    edit = if suspended.is_empty() {
        migration::unbraked(world, binding, edit)
    } else {
        edit.suspend_in(&binding.suspended_in.iter().chain(&suspended).collect::<Vec<_>>())
    };
    if binding.is_paused() && !is_frozen(world, binding) {
        edit = edit.suspend(pause::is_suspended_by_user(world, binding));
    }
    if records.loss.as_ref().is_some_and(|loss| loss.preserving && loss.removed.is_none()) {
        edit = edit.preserve(false);
    }
    Some(records::ANNOTATIONS.iter().fold(edit, |edit, name| edit.annotate(name, None)))
}

/// What stays behind on this binding, to follow the workload's name in a sentence.
pub fn notes(world: &World, binding: &Binding) -> Vec<String> {
    let needed = needed(world, binding);
    let by = if binding.placement.is_none() {
        "its binding's spec.clusters"
    } else {
        "a requiredBy entry that names its own binding"
    };
    let notes = [
        is_frozen(world, binding).then(|| {
            let until = if binding.is_placed() {
                "a policy claims it, or"
            } else {
                "you resume it, which its parent's return does not; for that,"
            };
            format!(
                "is frozen: it stays paused until {until} you remove spec.suspension from {}",
                Target::Binding(binding.meta.key.clone())
            )
        }),
        (!needed.is_empty()).then(|| format!("stays in {} through {by}", list(&needed))),
        Some(suspended(world, binding)).filter(|all| !all.is_empty()).map(|all| {
            format!(
                "gets no change in {} until Karmada next follows its policy, or you remove spec.suspension from {}",
                list(all),
                Target::Binding(binding.meta.key.clone())
            )
        }),
        (binding.records.course.as_ref().is_some_and(|course| !course.suppressed.is_empty()))
            .then(|| "keeps its last copy through suppressDeletion on an eviction task".into()),
    ];
    notes.into_iter().flatten().collect()
}
