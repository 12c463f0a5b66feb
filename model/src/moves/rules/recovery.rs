//! Changes that only add copies, and so need no move: failback of a workload that runs nowhere, and clusters that have
//! gained the workload's API. The scheduler notices neither, because it ignores cluster status.

use jiff::SignedDuration;

use crate::answer::{Decision, Edit, Report, State, Step, writes};
use crate::holding::works;
use crate::moves::eligibility;
use crate::moves::moving::Case;
use crate::objects::Scheduled;
use crate::objects::records::Course;
use crate::settings::{Failback, later};
use crate::text::list;

/// How long the scheduler has to react to a changed cluster by itself, as it does to joins, labels and taints.
const GRACE: SignedDuration = SignedDuration::from_secs(3);

pub(crate) fn decide(case: Case) -> Decision {
    let Case { world, binding, placement, settings, now } = case;
    let runs_nowhere = binding.scheduled() == Scheduled::Nowhere;
    let follows = !binding.clusters.is_empty() && !binding.is_divided() && placement.spread_constraints.is_empty();
    let mut course = binding.course();
    if !runs_nowhere && !follows && course.nudged.is_none() {
        return Decision::default();
    }
    let (earlier, ahead) = case.groups();
    let is_lasting = |name: &str| eligibility::is_lasting(world, placement, name);
    let observed = |what: String| Report::new(State::NotMoving, format!("in Observe mode; {what}"));

    if runs_nowhere && settings.failback() != Failback::Off {
        let usable = earlier.chunks(1).filter_map(|group| eligibility::first_fit(world, binding, placement, group));
        if let Some(goal) = usable.into_iter().find(|goal| goal.clusters.iter().any(|name| is_lasting(name))) {
            // With the group set, the next decision comes to the nudge below, so a crash between the two loses nothing.
            let step = writes::set_group(binding, &goal.group);
            let step = step.saying("FailingBack", format!("it runs nowhere, and returns to the group {}", goal.group));
            let wanted = |name: &str| goal.clusters.contains(name) && is_lasting(name);
            let next =
                works::terminating(world, binding, wanted).map_or(step.into(), |it| writes::hurry(world, it, now));
            return next.or_if_observing(observed(format!("it runs nowhere, and would fail back to {}", goal.group)));
        }
    }

    let fit = eligibility::first_fit(world, binding, placement, if runs_nowhere { ahead } else { &ahead[..1] });
    let missing = fit.iter().flat_map(|goal| &goal.clusters).filter(|name| !binding.is_in(name) && is_lasting(name));
    let missing: Vec<&String> = missing.filter(|_| runs_nowhere || follows).collect();
    if missing.is_empty() {
        let forget = course.nudged.take().map(|_| Step::on(binding, Edit::default().update(&course)));
        let why =
            || format!("no cluster fits: {}", eligibility::why_none(world, binding, placement, placement.groups()));
        let reports = (runs_nowhere && fit.is_none()).then(|| Report::new(State::NotMoving, why()));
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
    let step = Step::on(binding, writes::nudge(binding, now).update(&Course { nudged: fit, ..course }));
    Decision::from(step.saying("Rescheduling", format!("{clusters} can take it now, so the scheduler looks again")))
        .or_if_observing(observed(format!("the scheduler would be asked to consider {clusters}")))
}
