//! What is added to a binding as Karmada writes it. Doing it in the same write leaves no moment without it.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::decision::{Change, Edit};
use crate::lifecycle::{holds, pause, standing};
use crate::names::APPLIED_PLACEMENT;
use crate::objects::{Binding, Claim, Key, Match, Policy, Selector, Share, Template};
use crate::records::{Cause, Loss, Pause, PauseReason, Stamp};
use crate::settings::catalog::{KEEP_LAST_COPY, SETTLE_NEW_WORKLOADS};
use crate::settings::later;
use crate::world::Rules;

/// A create or an update of a binding.
#[derive(Clone, Copy)]
pub struct Write<'a> {
    pub old: Option<&'a Binding>,
    pub new: &'a Binding,
}

/// What the webhook has gathered for one write.
pub struct Context<'a> {
    pub rules: &'a Rules,
    /// The policy of [`Write::claim`], if it exists.
    pub policy: Option<&'a Policy>,
    /// Its template, if the write removes the claim of a deleted policy that selects by label.
    pub template: Option<&'a Template>,
    /// The bindings of [`Write::changed_parents`].
    pub parents: &'a [Binding],
    /// The clusters that are not being unjoined, if [`Write::empties`].
    pub members: &'a BTreeSet<String>,
    /// Only a controller lifts a pause, so none is started without one.
    pub controller_up: bool,
    pub now: Timestamp,
}

impl<'a> Write<'a> {
    /// The claim that it has, or that this write removes.
    pub fn claim(self) -> Option<&'a Claim> {
        self.new.claim.as_ref().or_else(|| self.old?.claim.as_ref())
    }

    pub fn unclaims(self) -> bool {
        self.new.claim.is_none() && self.claim().is_some()
    }

    fn claims(self) -> bool {
        self.new.claim.is_some() && self.old.is_none_or(|old| old.claim != self.new.claim)
    }

    /// The parents that require it in other clusters than before.
    pub fn changed_parents(self) -> BTreeSet<Key> {
        let of = |it: &Binding| {
            it.parents().map(|entry| (entry.key(), Share::names(&entry.clusters))).collect::<BTreeSet<_>>()
        };
        of(self.new).symmetric_difference(&self.old.map(of).unwrap_or_default()).map(|(key, _)| key.clone()).collect()
    }

    /// Whether this parent brings it to a cluster where it was not.
    fn brings(self, parent: &Binding) -> bool {
        let before = self.old.map(Binding::targets).unwrap_or_default();
        self.new.required_for(&parent.meta.key).iter().any(|share| !before.contains(&*share.name))
    }

    /// Whether the scheduler takes the last cluster away, other than for an eviction or a scale to zero.
    pub fn empties(self) -> bool {
        let new = self.new;
        self.old.is_some_and(|old| {
            let scaled_to_zero = new.replicas == 0 && old.clusters.iter().any(|share| share.replicas > 0);
            let evicts = new.evictions.iter().any(|task| old.is_in(&task.from_cluster));
            !old.clusters.is_empty() && new.clusters.is_empty() && !scaled_to_zero && !evicts
        }) && new.claim.is_some()
            && new.placement.is_some()
    }
}

pub fn mutate(write: Write, context: &Context) -> Edit {
    if write.new.meta.deleted.is_some() {
        return Edit::default();
    }
    let edit = if context.rules.config.observing() { Edit::default() } else { last_copy(write, context) };
    paused(write, context, stamped(write, context, edit))
}

fn stamped(write: Write, context: &Context, edit: Edit) -> Edit {
    let Some(policy) = context.policy else { return edit };
    let (stamp, records) = (standing::stamp(&context.rules.config, policy, write.new), &write.new.records);
    // A relabelled template keeps its claim, so no write has shown that the policy came to select it again.
    let is_outdated = |loss: &Loss| {
        let selects = policy.selects(&write.new.workload, context.template.map(|it| &it.labels)) == Match::Yes;
        let has_begun = loss.preserving || loss.removed.is_some();
        loss.cause == Cause::Unmatched && !has_begun && !policy.live() && selects
    };
    if write.claims() {
        edit.record(&stamp).forget::<Loss>()
    } else if write.unclaims() && records.loss.as_deref().is_none_or(is_outdated) {
        let stamp = standing::refreshed(&context.rules.config, policy, write.new, records.stamp.as_deref());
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
        edit.record(&Stamp { sealed: true, observed, selectors, ..stamp }).forget::<Loss>()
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
        // Whoever drops the suspension has just said that it is not theirs.
        Some(pause) => edit.suspend(true).record(&Pause { own: pause.own && binding.suspended, ..pause }),
        None if binding.records.unreadable.contains(&<Pause as crate::records::Record>::ANNOTATION) => {
            edit.suspend(true)
        }
        None => edit,
    }
}

/// Why the workload must wait for overrides that may be on their way, and until when.
fn first_dispatch(write: Write, context: &Context) -> Option<(PauseReason, Timestamp)> {
    let (binding, now) = (write.new, context.now);
    let is_new = binding.clusters.is_empty() && write.old.is_none_or(|old| old.targets().is_empty());
    let own = write.claims().then(|| match context.policy.filter(|policy| policy.live()) {
        // The policy has gone already, and its overrides may have too.
        None => is_new.then_some((PauseReason::NewPolicy, now)),
        Some(policy) => {
            let settings = context.rules.config.with(&policy.settings);
            let by_policy = (PauseReason::NewPolicy, settings.settled_after(policy.meta.created));
            let by_workload = (PauseReason::NewWorkload, later(now, settings.settle()));
            let waits =
                [by_policy].into_iter().chain((is_new && settings.is_on(&SETTLE_NEW_WORKLOADS)).then_some(by_workload));
            waits.filter(|(_, until)| now < *until).max_by_key(|(_, until)| *until)
        }
    });
    let inherited = context.parents.iter().filter(|parent| write.brings(parent)).filter_map(|parent| {
        let policy = parent.claim.as_ref().and_then(|claim| context.rules.claimant(claim));
        let settings = policy.map(|policy| context.rules.config.with(&policy.settings));
        let waits =
            settings.filter(|it| write.old.is_none() && it.is_on(&SETTLE_NEW_WORKLOADS) && !it.settle().is_zero());
        let own = waits.map(|settings| (PauseReason::NewWorkload, later(now, settings.settle())));
        parent.records.pause.as_ref().map(|pause| (pause.why, pause.until)).or(own)
    });
    own.flatten().into_iter().chain(inherited).max_by_key(|(_, until)| *until)
}

/// `keep-last-copy`: undoes the scheduler's emptying of a binding, and holds the dependencies of an evicted workload.
fn last_copy(write: Write, context: &Context) -> Edit {
    let (Some(old), rules) = (write.old, context.rules) else { return Edit::default() };
    let keeps = |policy: &Policy| policy.live() && rules.config.with(&policy.settings).is_on(&KEEP_LAST_COPY);
    if write.empties() && context.policy.is_some_and(keeps) {
        let kept: Vec<Share> =
            old.clusters.iter().filter(|share| context.members.contains(&share.name)).cloned().collect();
        // The old applied placement makes the scheduler try again on the next cluster event.
        let edit =
            Edit::default().list("clusters", &kept).annotate(APPLIED_PLACEMENT, old.applied_placement.as_deref());
        return if kept.is_empty() { Edit::default() } else { edit };
    }
    let is_kept = |it: &&Binding| match &it.claim {
        Some(claim) => rules.claimant(claim).is_some_and(keeps),
        None => {
            it.clusters.is_empty()
                && it.records.loss.as_ref().is_some_and(|loss| !loss.observed && loss.removed.is_none())
        }
    };
    let evicted = context.parents.iter().filter(is_kept);
    let mut holds = evicted.filter_map(|parent| {
        let before = old.required_for(&parent.meta.key);
        let from = parent.evictions.iter().map(|task| task.from_cluster.clone());
        holds::passing(write.new, parent, from.filter(|name| Share::of(before, name).is_some()).collect())
    });
    match holds.next().map(|step| step.change) {
        Some(Change::Patch(edit)) => edit,
        _ => Edit::default(),
    }
}

/// The one write that must fail while the webhook cannot mend it: it would dispatch a workload that is recorded as paused.
pub fn refusal(write: Write) -> Option<&'static str> {
    let drops = write.old.is_some_and(Binding::is_paused) && write.new.is_paused() && !write.new.suspended;
    (drops && write.new.meta.deleted.is_none()).then_some(
        "Moorline has paused this workload; `moorline status` says why, and `moorline release` lifts the pause",
    )
}
