//! Takes Moorline out of Karmada without changing any workload.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::decision::{Change, Decision, Edit, Step, Target};
use crate::lifecycle::exposure::{self, Exposure};
use crate::lifecycle::{self, holds, is_held, pause};
use crate::objects::{Binding, Key, Share};
use crate::records::{self, Holds, PauseReason};
use crate::release;
use crate::text::list;
use crate::world::World;

/// Whether a deleted override is all that keeps a workload without a policy as it is.
pub fn is_exposed(world: &World, binding: &Binding, now: Timestamp) -> bool {
    let mut deleted = world.rules.deleted_overrides_reaching(&binding.meta.key.namespace);
    pause::lifter(world, binding).is_none()
        && deleted.any(|it| !matches!(exposure::of(world, binding, it, now), Exposure::Safe))
}

/// What must happen before the deleted overrides go: a move is rolled back, and an exposed workload is frozen.
pub fn prepare(world: &World, binding: &Binding, now: Timestamp) -> Decision {
    if binding.records.moving.is_some() {
        return release::abort(world, binding, now);
    }
    if binding.suspended || !is_exposed(world, binding, now) {
        return Decision::default();
    }
    let pause = pause::extended(binding, PauseReason::DeletedOverride, now, now);
    Step::on(binding, Edit::default().suspend(true).record(&pause)).into()
}

/// Every write that is left.
pub fn steps(world: &World) -> Vec<Step> {
    let bindings = world.bindings().filter_map(|binding| Some(Step::on(binding, unmark(world, binding)?)));
    let pins = world.rules.pins().filter(|pin| pin.meta.deleted.is_none());
    let pins = pins.map(|pin| Step::new(Target::Override(pin.meta.key.clone()), &pin.meta.version, Change::Delete));
    let policies = world.rules.policies().map(|it| (Target::Policy(it.meta.key.clone()), &it.meta, &it.finalizers));
    let overrides = world.rules.overrides().map(|it| (Target::Override(it.meta.key.clone()), &it.meta, &it.finalizers));
    let held = policies.chain(overrides).filter(|(.., finalizers)| is_held(finalizers));
    bindings
        .chain(pins)
        .chain(held.map(|(target, meta, finalizers)| lifecycle::hold(target, meta, finalizers, false)))
        .collect()
}

fn is_frozen(world: &World, binding: &Binding) -> bool {
    binding.suspended && pause::lifter(world, binding).is_none() && !binding.targets().is_empty()
}

/// The clusters where a hold alone keeps data, or a dependency of a last copy.
fn needed(world: &World, binding: &Binding) -> BTreeSet<String> {
    let Holds { mut passing, lasting } = holds::of(binding);
    let parent = |name: &str| world.binding(&Key::new(&binding.meta.key.namespace, name));
    passing.retain(|name, _| parent(name).is_some_and(|parent| !parent.evictions.is_empty()));
    passing.into_values().chain(lasting.into_values()).flatten().filter(|name| !binding.is_in(name)).collect()
}

fn unmark(world: &World, binding: &Binding) -> Option<Edit> {
    let (records, needed, mut edit) = (&binding.records, needed(world, binding), Edit::default());
    if records.is_empty() {
        return None;
    }
    if (records.holds.is_some() || records.moving.is_some()) && (needed.is_empty() || binding.placement.is_none()) {
        edit = holds::edit(binding, &Holds::default(), None);
        // Without a placement the scheduler leaves the clusters alone, so they keep the object as the hold did.
        let kept = needed.into_iter().map(|name| Share { name, replicas: binding.replicas });
        edit = edit.list("clusters", &binding.clusters.iter().cloned().chain(kept).collect::<Vec<_>>());
    }
    if binding.is_paused() && !is_frozen(world, binding) {
        edit = edit.suspend(pause::is_users_own(world, binding));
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
        (binding.records.course.as_ref().is_some_and(|course| !course.suppressed.is_empty()))
            .then(|| "keeps its last copy through suppressDeletion on an eviction task".into()),
    ];
    notes.into_iter().flatten().collect()
}
