//! Changes that only add copies, and so need no move: failback of a workload that runs nowhere, and clusters that have
//! gained the workload's API. The scheduler notices neither, because it ignores cluster status.

use jiff::{SignedDuration, Timestamp};

use super::{Case, course, eligibility, moves, stale};
use crate::decision::{Decision, Edit, Report, State, Step};
use crate::objects::Binding;
use crate::records::Course;
use crate::settings::{Failback, later};
use crate::text::list;

/// How long the scheduler has to react to a changed cluster by itself, as it does to joins, labels and taints.
const GRACE: SignedDuration = SignedDuration::from_secs(3);

pub(super) fn decide(case: Case) -> Decision {
    let Case { world, binding, placement, settings, now } = case;
    let stranded = binding.clusters.is_empty() && binding.scheduling.failed;
    let follows = !binding.clusters.is_empty() && !binding.is_divided() && placement.spread_constraints.is_empty();
    let mut course = course(binding);
    if !stranded && !follows && course.nudged.is_none() {
        return Decision::default();
    }
    let (earlier, ahead) = placement.groups().split_at(placement.group_index(&binding.scheduling.group));
    let observed = |what: String| Decision::from(Report::new(State::NotMoving, format!("in Observe mode; {what}")));

    if stranded && settings.failback() != Failback::Off {
        let usable = earlier.chunks(1).filter_map(|group| eligibility::first_fit(world, binding, placement, group));
        if let Some(goal) = usable.into_iter().find(|goal| goal.clusters.iter().any(|name| world.is_ready(name))) {
            if world.rules.config.observing() {
                return observed(format!("it runs nowhere, and would fail back to {}", goal.group));
            }
            // The nudge below follows from this write, so a crash between the two loses nothing.
            let step = moves::set_group(binding, &goal.group);
            let step = step.saying("FailingBack", format!("it runs nowhere, and returns to the group {}", goal.group));
            let wanted = |name: &str| goal.clusters.contains(name) && world.is_ready(name);
            return stale::clear(world, binding, wanted, now).unwrap_or(step.into());
        }
    }

    let fit = eligibility::first_fit(world, binding, placement, if stranded { ahead } else { &ahead[..1] });
    let missing =
        fit.iter().flat_map(|goal| &goal.clusters).filter(|name| !binding.is_in(name) && world.is_ready(name));
    let missing: Vec<&String> = missing.filter(|_| stranded || follows).collect();
    if missing.is_empty() {
        let forget = course.nudged.take().map(|_| Step::on(binding, Edit::default().update(&course)));
        let why =
            || format!("no cluster fits: {}", eligibility::why_none(world, binding, placement, placement.groups()));
        let reports = (stranded && fit.is_none()).then(|| Report::new(State::NotMoving, why()));
        return Decision { step: forget, reports: reports.into_iter().collect(), ..Decision::default() };
    }
    if course.nudged == fit {
        return Decision::default();
    }
    let changed = missing.iter().filter_map(|name| world.cluster(name)).map(|cluster| cluster.changed).max();
    if let Some(due) = changed.map(|at| later(at, GRACE)).filter(|due| now < *due) {
        return Decision::at(due);
    }
    let clusters = list(missing);
    if world.rules.config.observing() {
        return observed(format!("the scheduler would be asked to consider {clusters}"));
    }
    let edit = nudge(binding, now).update(&Course { nudged: fit, ..course });
    Step::on(binding, edit)
        .saying("Rescheduling", format!("{clusters} can take it now, so the scheduler looks again"))
        .into()
}

/// Queues the binding with a trigger that is not pending. These bindings are rescheduled whenever they are queued,
/// and a pending trigger would make Karmada 1.19 leave the current group as well.
fn nudge(binding: &Binding, now: Timestamp) -> Edit {
    let scheduling = &binding.scheduling;
    let spent = scheduling.last.filter(|last| scheduling.triggered.is_none_or(|triggered| triggered <= *last));
    let second = spent.unwrap_or(now).as_second();
    let differs = if scheduling.triggered.is_some_and(|at| at.as_second() == second) { second - 1 } else { second };
    Edit::default().spec("rescheduleTriggeredAt", Timestamp::from_second(differs).ok())
}
