//! What is added to a binding as Karmada writes it. Doing it in the same write leaves no moment without it.

use jiff::Timestamp;

pub use super::review::{Context, Write};
use crate::answer::{Edit, holds};
use crate::deletion::loss;
use crate::holding::gate;
use crate::moves::admission::guard;
use crate::names::APPLIED_PLACEMENT;
use crate::objects::records::{Loss, Move, Pause, PauseReason, Stamp};
use crate::objects::{Binding, Match, Policy, Sameness, Selector, Share, Terms};
use crate::overrides::pause;
use crate::settings::catalog::SETTLE_NEW_WORKLOADS;
use crate::settings::later;
use crate::{data, last_copy};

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
    // Each step sees the binding as those before it leave it.
    let (mut new, kept) = (write.new.clone(), last_copy::admission::put_back(write, context));
    if let Some(kept) = &kept {
        new.clusters.clone_from(kept);
        new.applied_placement = write.old.and_then(|old| old.applied_placement.clone());
    }
    let (mut edit, after) = held(Write { new: &new, ..write }, context);
    let gates = write.old.iter().flat_map(|old| {
        // The scheduler has yet to answer a policy that takes over, and Karmada renders the old clusters meanwhile.
        let is_taken_over = write.claims() && old.placement != new.placement && !context.rules.config.observing();
        let for_now = move |name| {
            if is_taken_over && old.is_in(name) { Terms::keeping(Sameness::Name) } else { Terms::default() }
        };
        let after = &after;
        let terms = after
            .targets()
            .into_iter()
            .map(move |name| (name.to_owned(), gate::by_records(after, name).and(for_now(name))));
        // Finding a Work takes a request, which most moves can do without.
        let has_overrides = context.rules.overrides_reaching(&new.meta.key.namespace).next().is_some();
        let terms = terms.map(move |(name, it)| {
            (name, Terms { keeps_overrides: it.keeps_overrides.filter(|_| has_overrides), ..it })
        });
        terms.filter(|(name, terms)| terms.and(gate::by_records(old, name)) != gate::by_records(old, name))
    });
    let gates = gates.collect();
    if let Some(tasks) = data::admission::unpurged(&after, &after.data()) {
        edit = edit.list("gracefulEvictionTasks", &tasks);
    }
    if let Some(kept) = kept {
        // The old applied placement makes the scheduler try again on the next cluster event.
        edit = edit.list("clusters", &kept).annotate(APPLIED_PLACEMENT, new.applied_placement.as_deref());
    }
    Mutation {
        edit: paused(write, context, stamped(write, context, last_copy::admission::unreplaced(write, context, edit))),
        gates,
        after: Some(after),
    }
}

fn stamped(write: Write, context: &Context, edit: Edit) -> Edit {
    let Some(policy) = context.policy else { return edit };
    let (stamp, records) = (loss::stamp(&context.rules.config, policy, write.new), &write.new.records);
    let labels = context.template.map(|it| &it.labels);
    let is_outdated =
        |it: &Loss| !it.preserving && it.removed.is_none() && loss::is_outdated(it, policy, write.new, labels);
    if write.claims() {
        edit.record(&stamp).forget::<Loss>()
    } else if write.unclaims() && records.loss.as_deref().is_none_or(is_outdated) {
        let stamp = loss::refreshed(&context.rules.config, policy, write.new, records.stamp.as_deref());
        // A live policy is being narrowed at this moment, so the present mode is the one that counts.
        let observed = if policy.live() { context.rules.config.observing() } else { stamp.observed };
        // The labels count as they are now, however they are edited before the controller looks.
        let selectors = match context.template {
            Some(template) => {
                let matching = stamp
                    .selectors
                    .iter()
                    .filter(|it| it.matches(&write.new.workload, Some(&template.labels)) == Match::Yes);
                matching.map(|it| Selector { label_selector: None, ..it.clone() }).collect()
            }
            None => stamp.selectors.clone(),
        };
        let before = records.stamp.iter().flat_map(|stamp| &stamp.selectors);
        let dropped = before.filter(|it| policy.live() && !policy.selectors.contains(it)).cloned().collect();
        edit.record(&Stamp { sealed: true, observed, selectors, dropped, ..stamp }).forget::<Loss>()
    } else {
        edit
    }
}

fn paused(write: Write, context: &Context, edit: Edit) -> Edit {
    let (binding, now) = (write.new, context.now);
    let may_start = context.controller_up
        && !context.rules.config.observing()
        && !context.rules.is_closing(&binding.meta.key.namespace)
        && binding.records.unreadable.is_empty();
    let start = may_start.then(|| first_dispatch(write, context)).flatten();
    let pause = start.map(|(why, until)| pause::extended(binding, why, until, now));
    match pause.or_else(|| binding.records.pause.as_deref().cloned()) {
        // If this write drops the suspension, the user no longer wants it, so it must not outlast the pause.
        Some(pause) => edit.suspend(true).record(&Pause { own: pause.own && binding.suspended, ..pause }),
        None if binding.records.has_pause() => edit.suspend(true),
        None => edit,
    }
}

/// Why the workload must wait for overrides that may be on their way, and until when.
fn first_dispatch(write: Write, context: &Context) -> Option<(PauseReason, Timestamp)> {
    let (binding, now) = (write.new, context.now);
    let is_new = write.is_new();
    let by_claim = write.claims().then(|| match context.policy.filter(|policy| policy.live()) {
        // The policy has gone already, and its overrides may have too.
        None => is_new.then_some((PauseReason::NewPolicy, now)),
        Some(policy) => {
            let settings = context.rules.config.of(policy);
            let by_policy = (PauseReason::NewPolicy, settings.settled_after(policy.meta.created));
            let from_now = later(now, settings.settle());
            let selected = selected_at(binding, policy, context).map_or(from_now, |at| settings.settled_after(at));
            // After an outage this claim may come long after its policy, and still before Karmada has seen the overrides.
            let overlaps = |end: Timestamp| context.rules.recent_outage(now).is_some_and(|it| it.began <= end);
            let by_outage = overlaps(by_policy.1).then_some((PauseReason::NewPolicy, from_now));
            let by_workload =
                (PauseReason::NewWorkload, if overlaps(selected) { from_now } else { selected.min(from_now) });
            let by_workload = (is_new && settings.is_on(&SETTLE_NEW_WORKLOADS)).then_some(by_workload);
            let waits = [by_policy].into_iter().chain(by_outage).chain(by_workload);
            waits.filter(|(_, until)| now < *until).max_by_key(|(_, until)| *until)
        }
    });
    let inherited = context.parents.iter().filter(|parent| write.brings(parent)).filter_map(|parent| {
        let policy = parent.claim.as_ref().and_then(|claim| context.rules.claimant(claim));
        let settings = policy.map(|policy| context.rules.config.of(policy));
        let waits =
            settings.filter(|it| write.old.is_none() && it.is_on(&SETTLE_NEW_WORKLOADS) && !it.settle().is_zero());
        let by_workload = waits.map(|settings| (PauseReason::NewWorkload, later(now, settings.settle())));
        parent.records.pause.as_ref().map(|pause| (pause.why, pause.until)).or(by_workload)
    });
    by_claim.flatten().into_iter().chain(inherited).max_by_key(|(_, until)| *until)
}

/// When the policy came to select the workload at the latest, or an override came near it, if that can be told. Karmada
/// takes minutes over a large batch, and pausing what has settled meanwhile would have it write each Work twice.
fn selected_at(binding: &Binding, policy: &Policy, context: &Context) -> Option<Timestamp> {
    let template = context.template?;
    // The cached policy may be behind, and the removal of a label leaves no time in the managed fields.
    let is_plain = policy.selects(&binding.workload, Some(&template.labels)) == Match::Yes
        && !policy.selectors.iter().any(Selector::has_negation);
    let times =
        [template.meta.created, template.edited?, policy.edited?, context.rules.batch(&binding.workload).created];
    times.into_iter().max().filter(|_| is_plain)
}

/// Holds a workload in the clusters that it is taken from, under `make-before-break`, under a pause or for its data, and
/// a dependency wherever its parent stays on. Also returns the binding with those records.
fn held(write: Write, context: &Context) -> (Edit, Binding) {
    let (new, mut holds) = (write.new, write.new.holds());
    let Some(old) = write.old.filter(|_| new.records.unreadable.is_empty()) else {
        return (Edit::default(), new.clone());
    };
    let moving = guard::moving(write, context);
    holds.unscheduled.extend(write.vacated().into_iter().filter(|_| moving.is_none()));
    let is_new = |it: &Share| Share::of(&holds.unscheduled, &it.name).is_none() && !context.rules.config.observing();
    let suspended: Vec<Share> = write.scaled_out_of_suspension().into_iter().filter(is_new).collect();
    holds.unscheduled.extend(suspended);
    holds.accompanying.extend(last_copy::admission::evicted_companion(write, context));
    for parent in context.parents {
        let evicted = parent
            .evictions
            .iter()
            .filter(|_| last_copy::admission::outlasts_eviction(context.rules, parent))
            .map(|task| task.from_cluster.clone());
        let moved_from = parent.records.moving.iter().flat_map(|moving| Share::names(&moving.from));
        let with_data = data::left_behind(parent).map(|(name, _)| name.clone());
        let staying = evicted.chain(moved_from).chain(Share::names(&parent.holds().unscheduled)).chain(with_data);
        for cluster in staying.filter(|name| Share::of(old.required_for(&parent.meta.key), name).is_some()) {
            holds.passing.entry(parent.meta.key.name.to_string()).or_default().insert(cluster);
        }
        // Karmada follows an edit of a template that has no policy to its dependencies, though the copies get no edit.
        let is_dropped = |share: &&Share| {
            parent.is_in(&share.name) && Share::of(new.required_for(&parent.meta.key), &share.name).is_none()
        };
        let is_kept = parent.claim.is_none()
            && parent.meta.deleted.is_none()
            && !parent.managed_elsewhere
            && !context.rules.config.observing();
        let dropped = old.required_for(&parent.meta.key).iter().filter(is_dropped).filter(|_| is_kept);
        holds.accompanying.extend(dropped.map(|share| share.name.clone()));
    }
    let mut after = new.clone();
    (after.records.holds, after.records.moving) = (Some(Box::new(holds.clone())), moving.clone().map(Box::new));
    let data = data::admission::after(write, &after, context);
    after.records.data = Some(Box::new(data.clone()));
    if moving.is_none() && holds == new.holds() && data == new.data() {
        return (Edit::default(), after);
    }
    let edit = holds::with_data(&after, &holds, &data);
    after.required_by = holds::entries(&after, &holds, moving.as_ref());
    let is_recorded = |moving: &&Move| new.records.moving.as_deref() == Some(*moving);
    (moving.iter().filter(|it| !is_recorded(it)).fold(edit, Edit::record), after)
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
