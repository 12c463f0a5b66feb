//! What is added to a binding as Karmada writes it. Doing it in the same write leaves no moment without it.

use super::review::{Context, Write};
use crate::answer::Edit;
use crate::holding::{Wishes, gate};
use crate::moves::admission::guard;
use crate::names::APPLIED_PLACEMENT;
use crate::objects::records::{Holds, Pause, Why};
use crate::objects::{Binding, Sameness, Share, Terms};
use crate::{data, deletion, last_copy, overrides};

#[derive(Default)]
pub struct Mutation {
    pub edit: Edit,
    /// By cluster, the terms that its Work must have before the write is admitted.
    pub gates: Vec<(String, Terms)>,
    /// The binding with the holds and the move that the edit gives it.
    pub after: Option<Binding>,
}

pub fn mutate(write: Write, context: &Context) -> Mutation {
    if write.new.meta.deleted.is_some() {
        return Mutation::default();
    }
    // In `Observe` mode only what is under way goes on.
    let beginning = Some(context).filter(|it| !it.rules.config.observing());
    let (mut scheduled, kept) = (write.new.clone(), beginning.and_then(|it| last_copy::admission::put_back(write, it)));
    if let Some(kept) = &kept {
        scheduled.clusters.clone_from(kept);
        // The old applied placement makes the scheduler try again on the next cluster event.
        scheduled.applied_placement = write.old.and_then(|old| old.applied_placement.clone());
    }
    let mut after = scheduled.clone();
    if scheduled.records.unreadable.is_empty() {
        after = beginning.map_or(after, |it| begun(write, &scheduled, it));
        after = carried_on(Write { new: &scheduled, ..write }, &after, context);
    }
    // If this write drops the suspension, the user no longer wants it, so it must not outlast the pause.
    let pause = after.records.pause.as_deref().map(|it| Pause { own: it.own && scheduled.suspended, ..it.clone() });
    let suspended = scheduled.suspended || scheduled.records.has_pause();
    let (binding, required_by, evictions) = (&scheduled, &scheduled.required_by, &data::admission::unpurged(&after));
    let mut edit =
        Wishes { binding, required_by, evictions, pause: pause.as_ref(), suspended, ..Wishes::of(&after) }.edit();
    if let Some(kept) = kept {
        edit = edit.list("clusters", &kept).annotate(APPLIED_PLACEMENT, scheduled.applied_placement.as_deref());
    }
    // The scheduler has yet to answer a policy that takes over, and Karmada renders the old clusters meanwhile.
    let is_taken_over = |old: &Binding| beginning.is_some() && write.claims() && old.placement != after.placement;
    let gates = write.old.map(|old| gates(old, &after, is_taken_over(old), context)).unwrap_or_default();
    Mutation { edit: deletion::admission::stamped(write, context, edit), gates, after: Some(after) }
}

/// The binding with all that this write gives reason to begin. `new` has the clusters that were put back.
fn begun(sent: Write, new: &Binding, context: &Context) -> Binding {
    let (write, pause) = (Write { new, ..sent }, overrides::admission::pause(sent, context));
    let (moving, mut notes, now) = (guard::caught(write, context), new.notes().clone(), Wishes::of(new));
    last_copy::admission::suppress(sent, context, &mut notes.evictions);
    let holds = last_copy::admission::holds(write, context, new.holds().clone())
        .with_shares(Why::Suspended, write.scaled_out_of_suspension())
        .with(Why::Application, deletion::admission::still_needed(write, context));
    let (pause, moving, data) =
        (pause.as_ref().or(now.pause), moving.as_ref().or(now.moving), data::admission::after(write));
    Wishes { pause, moving, holds: &holds, data: &data, notes: &notes, ..now }.applied()
}

/// `begun` with what its pause, its move and its data call for after this write, and those of its parents.
fn carried_on(write: Write, begun: &Binding, context: &Context) -> Binding {
    let Some(old) = write.old else { return begun.clone() };
    let moving = begun.records.moving.as_deref().map(|it| guard::carried_on(write, it));
    let vacated = write.vacated().into_iter().filter(|_| moving.is_none());
    let stays_with = |holds: Holds, parent: &Binding| {
        let moved_from = parent.records.moving.iter().flat_map(|moving| &moving.from).map(|it| &it.name);
        let own = parent.holds().iter().filter(|it| it.why.is_own()).map(|it| &it.cluster);
        let staying = moved_from.chain(own).chain(data::left_behind(parent).map(|(name, _)| name));
        let needed = staying.filter(|name| Share::of(old.required_for(&parent.meta.key), name).is_some());
        holds.with(Why::Parent(parent.meta.key.name.to_string()), needed.cloned())
    };
    let holds = context.parents.iter().fold(begun.holds().clone().with_shares(Why::Suspended, vacated), stays_with);
    Wishes { moving: moving.as_ref(), holds: &holds, ..Wishes::of(begun) }.applied()
}

/// The terms that the write calls for, where they are new.
fn gates(old: &Binding, after: &Binding, is_taken_over: bool, context: &Context) -> Vec<(String, Terms)> {
    // Finding a Work takes a request, which most moves can do without.
    let has_overrides = context.rules.overrides_reaching(&after.meta.key.namespace).next().is_some();
    let tightened = |cluster: &str| {
        let (mut had, mut terms) = (gate::by_records(old, cluster), gate::by_records(after, cluster));
        // A scaling raises what a move holds, and calls no hook. So only an earlier cut shows that a floor was set.
        let (from, share) = (old.records.moving.as_ref().map(|it| &it.from), Share::of(&old.clusters, cluster));
        let was_cut = from.is_some_and(|from| share < Share::of(from, cluster));
        had.at_least.take_if(|_| !was_cut && Share::of(&after.clusters, cluster) < share);
        let for_now = (is_taken_over && old.is_in(cluster)).then_some(Sameness::Name);
        terms.keeps_overrides = terms.keeps_overrides.max(for_now).filter(|_| has_overrides);
        (terms.and(had) != had).then(|| (cluster.into(), terms))
    };
    after.targets().into_iter().filter_map(tightened).collect()
}

/// The writes that must fail while the webhook cannot mend them: they would dispatch a workload that is recorded as
/// paused, or delete its copy while no new one can start.
pub fn refusal(write: Write) -> Option<&'static str> {
    let vacates = write.new.records.unreadable.is_empty() && !write.vacated().is_empty();
    let breaks =
        write.old.is_some_and(Binding::is_paused) && write.new.is_paused() && (!write.new.suspended || vacates);
    (breaks && write.new.meta.deleted.is_none()).then_some(
        "Moorline has paused this workload; `moorline status` says why, and `moorline release` lifts the pause",
    )
}
