//! Pauses a first dispatch for the overrides that may be on their way, and finds the copies that an edit takes one from.

use jiff::Timestamp;

use crate::admission::review::{Context, Write};
use crate::objects::records::{Pause, PauseReason};
use crate::objects::{Binding, Match, Override, Policy, Selector};
use crate::overrides::{exposure, pause};
use crate::settings::later;
use crate::world::World;

/// The pause that this write begins or prolongs. Only a controller lifts one, so none begins without it.
pub(crate) fn pause(write: Write, context: &Context) -> Option<Pause> {
    let may_begin = context.controller_up && !context.rules.is_closing(&write.new.meta.key.namespace);
    let (why, until) = may_begin.then(|| first_dispatch(write, context))??;
    Some(pause::extended(write.new, why, until, context.now))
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
            let by_workload = (is_new && settings.settle_new_workloads()).then_some(by_workload);
            let waits = [by_policy].into_iter().chain(by_outage).chain(by_workload);
            waits.filter(|(_, until)| now < *until).max_by_key(|(_, until)| *until)
        }
    });
    let inherited = context.parents.iter().filter(|parent| write.brings(parent)).filter_map(|parent| {
        let policy = parent.claim.as_ref().and_then(|claim| context.rules.claimant(claim));
        let settings = policy.map(|policy| context.rules.config.of(policy));
        let waits = settings.filter(|it| write.old.is_none() && it.settle_new_workloads() && !it.settle().is_zero());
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

/// Whether an edit of an override may take it from some copy.
pub fn is_aimed_anew(old: &Override, new: &Override) -> bool {
    old.selectors != new.selectors || !old.rules.iter().map(|it| &it.target).eq(new.rules.iter().map(|it| &it.target))
}

/// The copies that such an edit takes it from. They keep it for `settle`, as after a deletion, since an edit of their
/// policy may be about to take them out of those clusters.
pub fn losing(world: &World, old: &Override, new: &Override) -> Vec<(Binding, String)> {
    let users = world.bindings().filter(|binding| exposure::uses(world, binding, old));
    let copies = users.flat_map(|binding| binding.targets().into_iter().map(move |name| (binding, name)));
    let loses = |(binding, name): &(&Binding, &str)| {
        let rules = |it: &Override| {
            let cluster = world.cluster(name).filter(|_| exposure::uses(world, binding, it));
            cluster.map_or(0, |cluster| it.rules_for(cluster).count())
        };
        rules(new) < rules(old)
    };
    copies.filter(loses).map(|(binding, name)| (binding.clone(), name.into())).collect()
}
