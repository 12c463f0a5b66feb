//! Whether a running workload should move, by `rebalance` or `failback`.

use std::collections::BTreeSet;

use crate::answer::{Decision, Report, State, Step};
use crate::failback;
use crate::moves::case::Case;
use crate::moves::start::LONGEST_BACKOFF;
use crate::moves::timing::{not_moving, timing};
use crate::objects::records::{Backoff, Division, Goal, Mover};
use crate::objects::{Binding, Cluster};
use crate::scheduling::eligibility;
use crate::settings::{Settings, later};

/// Nothing is decided while the scheduler has yet to answer. A move that was already called for is still reported.
pub(crate) fn awaiting_scheduler(binding: &Binding) -> Decision {
    let report =
        |(goal, _)| Report::new(State::Waiting, format!("to move to {goal}, once the scheduler has caught up"));
    binding.notes().next.wanted.clone().map(report).into()
}

/// Says so if the policy asks for moves that Karmada's scheduler would never make.
pub(crate) fn out_of_reach(binding: &Binding, settings: Settings) -> Decision {
    let reason = "its scheduling is suspended or left to another scheduler, so rebalance and failback do nothing";
    (settings.asks_for_moves() && binding.scheduling.elsewhere).then(|| not_moving(reason.into())).into()
}

pub fn decide(case: Case) -> Decision {
    let (Case { world, binding, placement, settings, now }, before) = (case, case.binding.notes());
    let noting = |divided_over, wanted, backoff| {
        Decision::from(Step::noting(binding, |it| {
            (it.division.divided_over, it.next.wanted, it.backoff) = (divided_over, wanted, backoff)
        }))
    };
    let rebalances = settings.rebalances() && binding.is_divided();
    if before.backoff.drain_failed {
        return Step::noting(binding, |notes| *notes = notes.fulfilled()).into();
    } else if binding.clusters.is_empty() || !(rebalances || failback::is_possible(case)) {
        return noting(None, None, before.backoff);
    } else if let Some(cluster) = with_incomplete_discovery(case, &before.division) {
        return not_moving(format!("API discovery in {} is incomplete", cluster.name()));
    }
    let here = rebalances.then(|| eligibility::first_fit(world, binding, placement, case.groups().1)).flatten();
    let offered = here.as_ref().map(|here| divided_over(case, here, &before.division));
    // A cluster that joins in `Observe` mode must cause no move afterwards.
    let seen = here.as_ref().map(|here| here.clusters.clone());
    let uneven = here.filter(|here| offered.as_ref() != Some(&here.clusters) || misplaced(case, here));
    let (back, obstacle) = failback::goal(case).map_or((None, None), |it| (it.clone().ok(), it.err()));
    let Some(goal) = back.or(uneven) else {
        // Failures are forgotten when a move succeeds, and here, when none is called for an hour after the backoff.
        let is_old = before.backoff.not_before.is_some_and(|until| later(until, LONGEST_BACKOFF) < now);
        return noting(offered, None, if is_old { Backoff::default() } else { before.backoff })
            .then(obstacle.map(not_moving));
    };
    let stood = before.next.wanted.as_ref().filter(|(wanted, _)| *wanted == goal).map(|(_, since)| *since);
    let since = stood.unwrap_or(world.clusters().map(|cluster| cluster.changed).max().unwrap_or(now).min(now));
    let observed =
        noting(seen, None, before.backoff).then(not_moving(format!("in Observe mode; it would move to {goal}")));
    noting(offered, Some((goal.clone(), since)), before.backoff)
        .then(timing(case, &goal, since, Mover::Setting))
        .or_if_observing(observed)
}

/// A cluster that the workload is in or was divided over, whose API list lacks its kind and is incomplete.
fn with_incomplete_discovery<'a>(Case { world, binding, .. }: Case<'a>, division: &Division) -> Option<&'a Cluster> {
    let names = binding.clusters.iter().map(|share| &share.name).chain(division.divided_over.iter().flatten());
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
fn divided_over(Case { world, binding, placement, .. }: Case, here: &Goal, division: &Division) -> BTreeSet<String> {
    let clusters = || here.clusters.iter().filter_map(|name| world.cluster(name));
    let total: i128 = clusters().filter_map(|it| placement.static_weight(it)).map(i128::from).sum();
    let was_offered = |cluster: &Cluster| match &division.divided_over {
        Some(recorded) => recorded.contains(cluster.name()),
        // Without a record: one whose static weight is worth a replica, and that has none, came later.
        None => placement
            .static_weight(cluster)
            .is_none_or(|weight| i128::from(weight) * i128::from(binding.replicas) < total),
    };
    let was_up = |cluster: &Cluster| {
        cluster.ready.is_some() && cluster.ready <= binding.scheduling.last.max(division.offered_until)
    };
    let counted = clusters().filter(|it| binding.is_in(it.name()) || (was_offered(it) && was_up(it)));
    counted.map(|cluster| cluster.name().to_owned()).collect()
}
