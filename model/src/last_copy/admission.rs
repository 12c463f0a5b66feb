//! Keeps the last copy in the write that would take it away.

use crate::admission::review::{Context, Write};
use crate::answer::Edit;
use crate::objects::{Binding, Eviction, Policy, Share};
use crate::settings::catalog::KEEP_LAST_COPY;
use crate::world::Rules;

fn keeps_last_copy(rules: &Rules, policy: &Policy) -> bool {
    policy.live() && !rules.config.observing() && rules.config.of(policy).is_on(&KEEP_LAST_COPY)
}

/// The clusters to put back into a binding that the scheduler empties.
pub(crate) fn put_back(write: Write, context: &Context) -> Option<Vec<Share>> {
    let is_kept = write.empties()
        && match context.policy.filter(|policy| policy.live()) {
            Some(policy) => keeps_last_copy(context.rules, policy),
            // A workload that has lost its policy stays where it is.
            None => {
                write.new.records.stamp.as_ref().is_some_and(|it| !it.observed) && !context.rules.config.observing()
            }
        };
    let before = write.old.filter(|_| is_kept)?.clusters.iter();
    Some(before.filter(|share| context.members.contains(&share.name)).cloned().collect::<Vec<_>>())
        .filter(|kept| !kept.is_empty())
}

/// Holds back the eviction of one whole copy among several. Karmada would end it at once, since the
/// others are healthy, and the controller lets it end if some cluster does replace that copy.
pub(crate) fn unreplaced(write: Write, context: &Context, edit: Edit) -> Edit {
    let new = write.new;
    let is_kept = context.policy.is_some_and(|policy| keeps_last_copy(context.rules, policy))
        && !new.is_divided()
        && !new.clusters.is_empty()
        && new.records.unreadable.is_empty();
    let Some(old) = write.old.filter(|_| is_kept) else { return edit };
    let (mut course, mut tasks) = (new.course(), new.evictions.clone());
    let is_open =
        |task: &&mut Eviction| task.is_for_taint() && !task.purges_directly() && task.suppress_deletion.is_none();
    for task in tasks.iter_mut().filter(is_open).filter(|task| old.is_in(&task.from_cluster)) {
        task.suppress_deletion = Some(true);
        course.suppressed.insert(task.from_cluster.clone());
        course.evicted_among.extend(Share::names(&old.clusters));
    }
    if tasks == new.evictions { edit } else { edit.list("gracefulEvictionTasks", &tasks).record(&course) }
}

/// The clusters that this write evicts a Service or the like from. It is healthy elsewhere at once, while the workloads of
/// its policy may have to serve on there. The controller lets it go when they have left.
pub(crate) fn evicted_companion(write: Write, context: &Context) -> Vec<String> {
    let is_held = write.new.workload.kind.is_inert()
        && context.policy.is_some_and(|it| it.ships_application && keeps_last_copy(context.rules, it));
    let is_new = |task: &&Eviction| write.old.is_some_and(|old| old.is_in(&task.from_cluster));
    let tasks = write.new.evictions.iter().filter(is_new).filter(|it| is_held && !it.purges_directly());
    tasks.map(|it| it.from_cluster.clone()).collect()
}

pub(crate) fn outlasts_eviction(rules: &Rules, binding: &Binding) -> bool {
    let is_kept = binding.records.loss.as_ref().is_none_or(|loss| !loss.observed && loss.removed.is_none());
    match &binding.claim {
        Some(claim) => rules.claimant(claim).is_some_and(|policy| keeps_last_copy(rules, policy)),
        None => is_kept && binding.clusters.is_empty() && !binding.managed_elsewhere && !rules.config.observing(),
    }
}
