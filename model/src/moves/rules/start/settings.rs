//! Whether a running workload should move, by `rebalance` or `failback`.

use std::collections::BTreeSet;

use super::timing::{not_moving, timing};
use crate::answer::{Decision, Edit, Report, State, Step};
use crate::moves::eligibility;
use crate::moves::moving::{Case, LONGEST_BACKOFF};
use crate::objects::records::{Course, Goal, Mover};
use crate::objects::{Binding, Cluster};
use crate::settings::catalog::REBALANCE;
use crate::settings::{Failback, Settings, later};

/// Nothing is decided while the scheduler has yet to answer. A move that was already called for is still reported.
pub(crate) fn awaiting_scheduler(binding: &Binding) -> Decision {
    let report =
        |(goal, _)| Report::new(State::Waiting, format!("to move to {goal}, once the scheduler has caught up"));
    binding.course().wanted.map(report).into()
}

/// Says so if the policy asks for moves that Karmada's scheduler would never make.
pub(crate) fn out_of_reach(binding: &Binding, settings: Settings) -> Decision {
    let reason = "its scheduling is suspended or left to another scheduler, so rebalance and failback do nothing";
    (settings.asks_for_moves() && binding.scheduling.elsewhere).then(|| not_moving(reason.into())).into()
}

pub(crate) fn decide(case: Case) -> Decision {
    let Case { world, binding, placement, settings, now } = case;
    let before = binding.course();
    let rebalances = settings.is_on(&REBALANCE) && binding.is_divided();
    let (earlier, ahead) = case.groups();
    let may_return = !earlier.is_empty() && settings.failback() != Failback::Off;
    let mut course = Course { divided_over: None, wanted: None, ..before.clone() };
    let mut outlook = Decision::default();
    if course.drain_failed {
        return Step::on(binding, Edit::default().update(&before.fulfilled())).into();
    }

    if !binding.clusters.is_empty() && (rebalances || may_return) {
        if let Some(cluster) = blind_spot(case, &before) {
            return not_moving(format!("API discovery in {} is incomplete", cluster.name()));
        }
        let here = eligibility::first_fit(world, binding, placement, ahead);
        let returns =
            may_return && (settings.failback() == Failback::Auto || (binding.scheduling.failed && here.is_none()));
        let mut goal = returns.then(|| eligibility::first_fit(world, binding, placement, earlier)).flatten();
        if returns && goal.is_none() {
            outlook = not_moving(format!(
                "it cannot fail back: {}",
                eligibility::why_none(world, binding, placement, earlier)
            ));
        }
        // `Observe` mode changes what is recorded here: a cluster that joins meanwhile must cause no move afterwards.
        let observing = world.rules.config.observing();
        if let Some(here) = here.filter(|_| rebalances) {
            let divided_over = divided_over(case, &here, &before);
            let uneven = !here.clusters.is_subset(&divided_over) || misplaced(case, &here);
            course.divided_over = Some(if observing { &divided_over | &here.clusters } else { divided_over });
            goal = goal.or(uneven.then_some(here));
        }
        match goal {
            Some(goal) if observing => {
                outlook = not_moving(format!("in Observe mode; it would move to {goal}"));
            }
            Some(goal) => {
                let stood = before.wanted.as_ref().filter(|(wanted, _)| *wanted == goal).map(|(_, since)| *since);
                let changed = world.clusters().map(|cluster| cluster.changed).max().unwrap_or(now).min(now);
                let since = stood.unwrap_or(changed);
                outlook = timing(case, &goal, since, Mover::Setting);
                course.wanted = Some((goal, since));
            }
            // Failures are forgotten when a move succeeds, and here, when none is called for an hour after the backoff.
            None if course.not_before.is_some_and(|until| later(until, LONGEST_BACKOFF) < now) => {
                (course.failures, course.not_before) = (0, None);
            }
            None => {}
        }
    }
    if course == before {
        outlook
    } else {
        Decision::from(Step::on(binding, Edit::default().update(&course))).then(outlook)
    }
}

/// A cluster that the workload is in or was divided over, whose API list lacks its kind and is incomplete.
fn blind_spot<'a>(Case { world, binding, .. }: Case<'a>, course: &Course) -> Option<&'a Cluster> {
    let names = binding.clusters.iter().map(|share| &share.name).chain(course.divided_over.iter().flatten());
    let mut clusters = names.filter_map(|name| world.cluster(name));
    clusters.find(|it| it.ready.is_some() && !it.discovery_is_whole() && !it.serves(&binding.workload.kind))
}

/// Whether replicas sit in a cluster that the placement no longer allows.
fn misplaced(Case { world, binding, placement, .. }: Case, here: &Goal) -> bool {
    let overflow = &placement.groups()[placement.group_index(&here.group)].overflow_affinities;
    let outside = binding.clusters.iter().filter(|share| !here.clusters.contains(&share.name));
    outside.filter_map(|share| world.cluster(&share.name)).any(|it| !overflow.iter().any(|tier| tier.matches(it)))
}

/// The eligible clusters that the scheduler already had to choose from when it divided the replicas.
fn divided_over(Case { world, binding, placement, .. }: Case, here: &Goal, course: &Course) -> BTreeSet<String> {
    let clusters = || here.clusters.iter().filter_map(|name| world.cluster(name));
    let total: i128 = clusters().filter_map(|it| placement.static_weight(it)).map(i128::from).sum();
    let was_offered = |cluster: &Cluster| match &course.divided_over {
        Some(recorded) => recorded.contains(cluster.name()),
        // Without a record: one whose static weight is worth a replica, and that has none, came later.
        None => placement
            .static_weight(cluster)
            .is_none_or(|weight| i128::from(weight) * i128::from(binding.replicas) < total),
    };
    let was_up = |cluster: &Cluster| {
        cluster.ready.is_some() && cluster.ready <= binding.scheduling.last.max(course.offered_until)
    };
    let counted = clusters().filter(|it| binding.is_in(it.name()) || (was_offered(it) && was_up(it)));
    counted.map(|cluster| cluster.name().to_owned()).collect()
}
