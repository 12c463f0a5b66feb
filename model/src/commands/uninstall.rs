//! Takes Moorline out of Karmada without changing any workload.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::answer::{Change, Decision, Edit, Step, writes};
use crate::data;
use crate::holding::{Wishes, works};
use crate::moves::application;
use crate::objects::records::{self, Hold, Holds, Loss, MoveState, PauseReason, Why};
use crate::objects::{Binding, Data, Gate, Key, Kind, Override, Share, Target, Terms, Workload, has_finalizer};
use crate::overrides::exposure;
use crate::overrides::exposure::Exposure;
use crate::overrides::pause;
use crate::overrides::rules::spare;
use crate::prune;
use crate::settings::Action;
use crate::text::list;
use crate::world::World;

/// Whether a deleted override is all that keeps a workload without a policy as it is, or is about to be made anew.
pub fn is_exposed(world: &World, binding: &Binding, now: Timestamp) -> bool {
    let mut deleted = world.rules.deleted_overrides_reaching(&binding.meta.key.namespace);
    let exposes = |it: &Override| {
        (it.reapplied || !pause::resumes(world, binding))
            && !matches!(exposure::of(world, binding, it, now), Exposure::Safe)
    };
    !world.rules.config.observing() && deleted.any(exposes)
}

/// What must happen while the webhook still works: a workload for which no cluster fits gets a hold where it runs.
pub fn hold_last_copies(world: &World) -> Vec<Step> {
    let hold = |binding: &Binding| {
        let holds = binding.holds().clone().with_shares(Why::Inherited, works::unschedulable(world, binding));
        (holds != *binding.holds() && binding.records.unreadable.is_empty())
            .then(|| Wishes { holds: &holds, ..Wishes::of(binding) }.write())
    };
    world.bindings().filter_map(hold).collect()
}

/// What must happen before the deleted overrides go: an exposed workload is frozen.
pub fn prepare(world: &World, binding: &Binding, now: Timestamp) -> Decision {
    if binding.suspended || !is_exposed(world, binding, now) {
        return Decision::default();
    }
    let pause = pause::extended(binding, PauseReason::DeletedOverride, now, now);
    Wishes { pause: Some(&pause), ..Wishes::of(binding) }.write().into()
}

/// Karmada 1.13 answers any write of a policy by resetting its bindings' suspension. So the policies whose gates have to
/// become suspensions lose their finalizer first, while the gates still work.
pub fn before_suspending(world: &World) -> Vec<Step> {
    let is_gated = |it: &&Binding| !suspended(world, it).is_empty();
    let policies: BTreeSet<&Key> = world.bindings().filter(is_gated).flat_map(Binding::policies_named).collect();
    let marked = policies
        .into_iter()
        .filter_map(|key| world.rules.policy(key))
        .filter(|it| it.live() && has_finalizer(&it.finalizers));
    marked
        .map(|it| writes::set_finalizer(Target::Policy(it.meta.key.clone()), &it.meta, &it.finalizers, false))
        .collect()
}

/// Hands what the gates hold to Karmada's own fields, before their hook goes.
pub fn suspend(world: &World, binding: &Binding) -> Option<Step> {
    let gated = Some(suspended(world, binding)).filter(|all| !all.is_empty())?;
    let all: Vec<String> = binding.suspended_in.iter().cloned().chain(gated.into_iter().map(String::from)).collect();
    Wishes { suspended_in: &all, ..Wishes::of(binding) }.step()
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
    let bindings = world
        .bindings()
        .filter_map(|binding| suspend(world, binding).or_else(|| Some(Step::on(binding, unmark(world, binding)?))));
    let pins = world.rules.pins().filter(|pin| pin.meta.deleted.is_none());
    let pins = pins.map(|pin| Step::new(Target::Override(pin.meta.key.clone()), &pin.meta.version, Change::Delete));
    let policies = world.rules.policies().map(|it| (Target::Policy(it.meta.key.clone()), &it.meta, &it.finalizers));
    let overrides = world.rules.overrides().map(|it| (Target::Override(it.meta.key.clone()), &it.meta, &it.finalizers));
    let marked = policies.chain(overrides).filter(|(.., finalizers)| has_finalizer(finalizers));
    // The gates go last, since they say which clusters have to be suspended in their place.
    let unmarked =
        world.bindings().filter(|binding| binding.records.is_empty() && suspended(world, binding).is_empty());
    let gated = unmarked
        .flat_map(|binding| world.works(&binding.meta.key))
        .filter(|work| work.gate.is_some() || work.marked.is_some());
    let empty = world.outlived().flat_map(|key| world.works(key).iter().filter(move |work| work.key == *key));
    bindings
        .chain(empty.map(|work| Step::new(Target::Work(work.key.clone()), &work.version, Change::Delete)))
        .chain(gated.map(|work| Step::on_work(work, writes::unmark(Edit::default().forget::<Gate>()))))
        .chain(pins)
        .chain(marked.map(|(target, meta, finalizers)| writes::set_finalizer(target, meta, finalizers, false)))
        .collect()
}

/// Without Moorline no withdrawal goes on and no pause ends, so every pause that waits for either counts as frozen.
fn is_frozen(world: &World, binding: &Binding) -> bool {
    binding.suspended
        && !pause::resumes(world, binding)
        && !binding.targets().is_empty()
        && !binding.holds().has(Why::Retry)
}

/// The clusters where a hold alone keeps data, a copy that serves, or what such a copy needs.
fn needed(world: &World, binding: &Binding) -> BTreeSet<String> {
    let parent = |name: &str| world.binding(&Key::new(&binding.meta.key.namespace, name));
    let stays_on = |it: &Binding| {
        it.records.moving.is_some()
            || !it.evictions.is_empty()
            || data::left_behind(it).next().is_some()
            || (is_frozen(world, it) && it.holds().iter().any(|it| it.why.is_own()))
    };
    let moved_from = binding.records.moving.iter().flat_map(|it| Share::names(&it.from));
    let is_used = |name: &String| {
        let stays_there = |it: &Binding| it.is_in(name) || (stays_on(it) && it.is_rendered_for(name));
        let users =
            application::users(world, binding).into_iter().filter(|it| application::uses_in(world, it, binding, name));
        application::workloads(world, binding).into_iter().chain(users).any(stays_there)
    };
    // Any copy may be the only one that serves.
    let is_unsettled = binding.records.moving.is_some()
        || binding.clusters.is_empty()
        || !binding.evictions.is_empty()
        || binding.holds().has(Why::Inherited);
    let stays = |Hold { cluster, why, .. }: &&Hold| match why {
        Why::Parent(name) => parent(name).is_some_and(stays_on),
        Why::Kept(_) | Why::Inherited => true,
        Why::Suspended | Why::Evicted => is_unsettled || is_frozen(world, binding) || binding.is_suspended_in(cluster),
        Why::Retry => false,
        Why::Application => is_used(cluster),
    };
    let held = binding.holds().iter().filter(stays).map(|it| &it.cluster);
    // Data stays also where a pause or an eviction holds it for now, since that ends.
    let with_data = binding.data().copies.iter().filter(|(_, copy)| copy.storage.goes_with_the_copy());
    let with_data = with_data.map(|(name, _)| name).filter(|name| !binding.is_brought_to(name));
    let away = held.chain(with_data).cloned().chain(moved_from);
    away.filter(|name| !binding.is_in(name)).chain(Share::names(&works::unschedulable(world, binding))).collect()
}

/// The clusters where only a gate keeps the copy as it is, and dispatching is not suspended in its place yet.
fn suspended<'a>(world: &'a World, binding: &Binding) -> Vec<&'a str> {
    let targets = binding.targets();
    // The scheduler has not been asked yet, so a floor is the count that the cluster has anyway.
    let is_idle = |terms: Terms| {
        binding.records.moving.as_ref().is_some_and(|it| it.state() == MoveState::Preparing) && !terms.may_withhold()
    };
    // With no webhook up, a staged edit is refused, and so leaves no trace in the Work.
    let is_refused = world.render_failed(binding).is_some() || world.is_edited_since_applied(binding);
    let gated = world.works(&binding.meta.key).iter().filter(|work| {
        (work.holds_an_edit()
            || (is_refused && work.marked.is_some())
            || !(work.terms().is_open() || is_idle(work.terms())))
            && !work.terminating()
    });
    let is_exposed = |name: &&str| targets.contains(name) && !binding.suspended_in.iter().any(|it| it == name);
    let stays_paused = binding.suspended && (!binding.is_paused() || is_frozen(world, binding));
    gated.map(|work| work.cluster()).filter(|name| is_exposed(name) && !stays_paused).collect()
}

fn unmark(world: &World, binding: &Binding) -> Option<Edit> {
    let records = Some(&binding.records).filter(|it| !it.is_empty())?;
    let needed = needed(world, binding);
    // A copy that a gate has stopped stays so.
    let is_stopped = |name: &str| world.work(binding, name).is_some_and(|it| it.terms().at_most == Some(0));
    let staying = binding.required_for(&binding.meta.key).iter().filter(|it| needed.contains(&it.name));
    let staying =
        staying.map(|it| Share { replicas: if is_stopped(&it.name) { 0 } else { it.replicas }, ..it.clone() });
    let is_lifted = binding.is_paused() && !is_frozen(world, binding);
    let mut edit = Wishes {
        pause: None,
        holds: &Holds::default().with_shares(Why::Inherited, staying),
        moving: None,
        data: &Data::default(),
        suspended: if is_lifted { pause::is_suspended_by_user(world, binding) } else { binding.suspended },
        ..Wishes::of(binding)
    }
    .edit();
    if records.loss.as_ref().is_some_and(|loss| loss.preserving && loss.removed.is_none()) {
        edit = edit.preserve(false);
    }
    Some(records::ANNOTATIONS.iter().fold(edit, |edit, name| edit.annotate(name, None)))
}

/// What stays behind on this binding, to follow the workload's name in a sentence.
fn notes(world: &World, binding: &Binding) -> Vec<String> {
    let needed = needed(world, binding);
    let is_shrunk = binding.data().copies.values().any(|copy| copy.shrunk);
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
        (!needed.is_empty()).then(|| {
            let entry = format!(
                "the entry in spec.requiredBy of {} that names itself",
                Target::Binding(binding.meta.key.clone())
            );
            format!("stays in {} until you remove {entry}", list(&needed))
        }),
        Some(suspended(world, binding)).filter(|all| !all.is_empty()).map(|all| {
            format!(
                "gets no change in {} until Karmada next follows its policy, or you remove spec.suspension from {}",
                list(all),
                Target::Binding(binding.meta.key.clone())
            )
        }),
        is_shrunk.then(|| "loses the claims of the replicas past its share when that suspension ends".into()),
        (!binding.notes().evictions.suppressed.is_empty())
            .then(|| "keeps its last copy through suppressDeletion on an eviction task".into()),
    ];
    notes.into_iter().flatten().collect()
}

/// What an uninstall would find under way or leave behind: an object, and the rest of a sentence about it.
pub fn listing(world: &World) -> Vec<(Workload, String)> {
    let of = |binding: &Binding| {
        let moving = binding
            .records
            .moving
            .iter()
            .map(|it| format!("is in the middle of a move to {}, which stops where it is", it.goal));
        let is_due = |loss: &&Loss| loss.action != Action::Keep && loss.removed.is_none() && !loss.observed;
        let due =
            binding.records.loss.as_deref().filter(is_due).map(|_| "was due to leave, and stays instead".to_owned());
        let pruned = prune::held(binding).map(|_| {
            let own = Target::Binding(binding.meta.key.clone());
            format!(
                "has lost its template, and stays in {} until you apply that again or delete {own}",
                list(binding.targets())
            )
        });
        moving
            .chain(pruned)
            .chain(due)
            .chain(notes(world, binding))
            .map(|note| (binding.workload.clone(), note))
            .collect::<Vec<_>>()
    };
    let drained = world.clusters().filter(|it| it.drain_taint().is_some()).map(|it| {
        let note = format!("keeps its drain taint, and gets no new workload until `moorline undrain {}`", it.name());
        (Workload { kind: Kind::cluster(), key: it.meta.key.clone() }, note)
    });
    world.bindings().flat_map(of).chain(drained).collect()
}
