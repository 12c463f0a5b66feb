//! The two returns that need no move of their own, since nothing serves in the later group.

use crate::answer::Reason;
use crate::answer::{Decision, Report, State, Step, writes};
use crate::holding::{Wishes, works};
use crate::last_copy::{self, LastCopy};
use crate::moves::case::Case;
use crate::moves::readiness;
use crate::objects::records::{Goal, Move, Phase};
use crate::objects::{Scheduled, Share};
use crate::scheduling::eligibility;
use crate::settings::Failback;

/// `None` unless the workload runs nowhere, and an earlier group can take it.
pub(crate) fn from_nowhere(case: Case) -> Option<Decision> {
    let Case { world, binding, placement, settings, now } = case;
    let is_due = binding.scheduled() == Scheduled::Nowhere && settings.failback() != Failback::Off;
    let is_lasting = |name: &str| eligibility::is_lasting(world, placement, name);
    let earlier = is_due.then(|| case.groups().0.chunks(1))?;
    let mut usable = earlier.filter_map(|group| eligibility::first_fit(world, binding, placement, group));
    let Goal { group, clusters } = usable.find(|goal| goal.clusters.iter().any(|name| is_lasting(name)))?;
    // With the group set, the next decision nudges the scheduler, so a crash between the two loses nothing.
    let step = writes::set_group(binding, &group)
        .saying(Reason::FailingBack, format!("it runs nowhere, and returns to the group {group}"));
    let old_work = works::terminating(world, binding, |name| clusters.contains(name) && is_lasting(name));
    let observed = format!("in Observe mode; it runs nowhere, and would fail back to {group}");
    Some(
        old_work
            .map_or(step.into(), |it| writes::hurry(world, it, now))
            .or_if_observing(Report::new(State::NotMoving, observed)),
    )
}

/// Under `Auto`, ends a failover that has not worked once its cluster has recovered. A rollback takes it there.
pub(crate) fn call_off(case @ Case { world, binding, placement, settings, now }: Case) -> Option<Step> {
    let is_due = !binding.evictions.is_empty()
        && settings.failback() == Failback::Auto
        && matches!(LastCopy::under(case), LastCopy::Serving);
    let task = binding
        .evictions
        .iter()
        .find(|it| is_due && it.is_for_taint() && last_copy::has_recovered(world, binding, it))?;
    let (share, evictions, notes) = last_copy::taken_back(binding, task);
    let home =
        placement.groups().iter().find(|group| world.cluster(&share.name).is_some_and(|it| group.matches(it)))?;
    if i64::from(readiness::ready(world, binding, &share)) <= readiness::within(world, binding, &binding.clusters) {
        return None;
    }
    let message = format!("{} has recovered before the failover was ready, so it stays there", share.name);
    let moving = Move {
        goal: Goal {
            group: binding.scheduling.group.clone(),
            clusters: Share::names(&binding.clusters).into_iter().collect(),
        },
        from: vec![share],
        from_group: home.affinity_name.clone(),
        phase: Phase::Undoing,
        ..Move::starting(binding, now, now)
    };
    let wishes = Wishes { moving: Some(&moving), evictions: &evictions, notes: &notes, ..Wishes::of(binding) };
    Some(wishes.write().saying(Reason::FailingBack, message))
}
