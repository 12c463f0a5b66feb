//! Points out a cluster that can take a further copy, as when it has gained the workload's API. The scheduler does not
//! notice, because it ignores cluster status.

use jiff::SignedDuration;

use crate::answer::Reason;
use crate::answer::{Decision, Report, State, Step, writes};
use crate::moves::case::Case;
use crate::objects::Scheduled;
use crate::scheduling::eligibility;
use crate::settings::later;
use crate::text::list;

/// How long the scheduler has to react to a changed cluster by itself, as it does to joins, labels and taints.
const GRACE: SignedDuration = SignedDuration::from_secs(3);

pub fn decide(case: Case) -> Decision {
    let Case { world, binding, placement, now, .. } = case;
    let runs_nowhere = binding.scheduled() == Scheduled::Nowhere;
    let follows = !binding.clusters.is_empty() && !binding.is_divided() && placement.spread_constraints.is_empty();
    let nudged = &binding.notes().next.nudged;
    if !runs_nowhere && !follows && nudged.is_none() {
        return Decision::default();
    }
    let (_, ahead) = case.groups();
    let is_lasting = |name: &str| eligibility::is_lasting(world, placement, name);
    let fit = eligibility::first_fit(world, binding, placement, if runs_nowhere { ahead } else { &ahead[..1] });
    let missing = fit.iter().flat_map(|goal| &goal.clusters).filter(|name| !binding.is_in(name) && is_lasting(name));
    let missing: Vec<&String> = missing.filter(|_| runs_nowhere || follows).collect();
    if missing.is_empty() {
        let forget = Step::noting(binding, |notes| notes.next.nudged = None);
        let why =
            || format!("no cluster fits: {}", eligibility::why_none(world, binding, placement, placement.groups()));
        let reports = (runs_nowhere && fit.is_none()).then(|| Report::new(State::NotMoving, why()));
        return Decision { step: forget, reports: reports.into_iter().collect(), ..Decision::default() };
    }
    if *nudged == fit {
        return Decision::default();
    }
    let changed = missing.iter().filter_map(|name| world.cluster(name)).map(|cluster| cluster.changed).max();
    if let Some(due) = changed.map(|at| later(at, GRACE)).filter(|due| now < *due) {
        return Decision::at(due);
    }
    let clusters = list(missing);
    let step = Step::on(binding, writes::nudge(binding, now).noting(binding, |notes| notes.next.nudged = fit));
    let observed = format!("in Observe mode; the scheduler would be asked to consider {clusters}");
    Decision::from(
        step.saying(Reason::Rescheduling, format!("{clusters} can take it now, so the scheduler looks again")),
    )
    .or_if_observing(Report::new(State::NotMoving, observed))
}
