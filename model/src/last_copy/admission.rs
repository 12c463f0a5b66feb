//! Keeps the last copy in the write that would take it away.

use crate::admission::review::{Context, Write};
use crate::last_copy::{counts_ready_replicas, is_kept};
use crate::objects::records::{Holds, Suppression, Why};
use crate::objects::{Binding, Eviction, Policy, Share};
use crate::settings::Settings;
use crate::settings::catalog::KEEP_LAST_COPY;
use crate::world::Rules;

fn keeps(rules: &Rules, policy: &Policy) -> bool {
    policy.live() && is_kept(rules.config.of(policy))
}

/// The warning for a policy that defeats the setting which it states.
pub(crate) fn caution(settings: Settings, policy: &Policy) -> Option<&'static str> {
    (settings.is_stated(&KEEP_LAST_COPY) && is_kept(settings) && policy.purges_directly)
        .then_some("keep-last-copy cannot keep a copy that a failover deletes at once by its purgeMode")
}

/// The clusters to put back into a binding that the scheduler empties.
pub(crate) fn put_back(write: Write, context: &Context) -> Option<Vec<Share>> {
    let stays = match context.policy.filter(|policy| policy.live()) {
        Some(policy) => keeps(context.rules, policy),
        // A workload that has lost its policy stays where it is.
        None => write.new.records.stamp.as_ref().is_some_and(|it| !it.observed),
    };
    let before = write.old.filter(|_| stays && write.empties())?.clusters.iter();
    Some(before.filter(|share| context.members.contains(&share.name)).cloned().collect::<Vec<_>>())
        .filter(|kept| !kept.is_empty())
}

/// The evictions that this write begins, and in which Karmada does not delete the copy at once.
fn begun(Write { old, new }: Write<'_>) -> impl Iterator<Item = &Eviction> {
    new.evictions.iter().filter(move |it| old.is_some_and(|old| old.is_in(&it.from_cluster)) && !it.purges_directly())
}

/// Suppresses the evictions that Karmada may end before the controller has seen them, which lets them end once the copy
/// is replaced. That of one whole copy among several would end at once, since the others are healthy. That of the last
/// running copy would end at its timeout, even if no cluster fits.
pub(crate) fn suppress(write: Write, context: &Context, evictions: &mut Suppression) {
    let new = write.new;
    let is_among_several = context.policy.is_some_and(|policy| keeps(context.rules, policy))
        && !new.is_divided()
        && !new.clusters.is_empty();
    // A pause may have kept it from its other clusters.
    let is_last = (new.clusters.is_empty() || new.is_paused())
        && counts_ready_replicas(new)
        && new.records.stamp.as_ref().is_some_and(|it| !it.observed)
        && context.policy.is_none_or(|policy| !policy.live() || keeps(context.rules, policy));
    let is_open = |it: &&Eviction| it.is_for_taint() && it.suppress_deletion.is_none();
    for task in begun(write).filter(|_| is_among_several || is_last).filter(is_open) {
        evictions.suppressed.insert(task.from_cluster.clone());
        let among = write.old.iter().filter(|_| is_among_several).flat_map(|old| Share::names(&old.clusters));
        evictions.evicted_among.extend(among);
    }
}

/// Adds what an evicted workload needs while it serves on: its dependencies, and a Service or the like of its policy,
/// which is healthy elsewhere at once. The controller lets them go when the workload has left.
pub(crate) fn holds(write: Write, context: &Context, holds: Holds) -> Holds {
    let Some(old) = write.old else { return holds };
    let is_companion = write.new.workload.kind.is_inert()
        && context.policy.is_some_and(|it| it.ships_application && keeps(context.rules, it));
    let holds = holds.with(Why::Application, begun(write).filter(|_| is_companion).map(|it| it.from_cluster.clone()));
    context.parents.iter().filter(|it| outlasts_eviction(context.rules, it)).fold(holds, |holds, parent| {
        let evicted = old.required_for(&parent.meta.key).iter().filter(|it| parent.is_evicted_from(&it.name));
        holds.with(Why::Parent(parent.meta.key.name.to_string()), evicted.map(|it| it.name.clone()))
    })
}

fn outlasts_eviction(rules: &Rules, binding: &Binding) -> bool {
    let is_kept = binding.records.loss.as_ref().is_none_or(|loss| !loss.observed && loss.removed.is_none());
    match &binding.claim {
        Some(claim) => rules.claimant(claim).is_some_and(|policy| keeps(rules, policy)),
        None => is_kept && binding.clusters.is_empty() && !binding.managed_elsewhere,
    }
}
