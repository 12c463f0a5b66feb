//! Whether a running workload should move, and whether now is the time.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::{Case, course, eligibility, moves, readiness, stale};
use crate::decision::{Decision, Edit, Report, State, Step};
use crate::objects::{Cluster, Share};
use crate::records::{Course, Goal};
use crate::settings::catalog::{MAX_MOVES, MOVE_TIMEOUT, REBALANCE, STABLE_FOR};
use crate::settings::{Failback, later};
use crate::text::list;

/// Workloads that fall due together all join the queue before the first one starts, so that no namespace gets ahead.
const GATHER: SignedDuration = SignedDuration::from_millis(300);

/// While the scheduler has yet to answer, nothing is decided, but a wish that stood still stands.
pub(super) fn unchanged(case: Case) -> Decision {
    let wanted = course(case.binding).wanted;
    let report = |(goal, _)| {
        Report::new(State::Waiting, format!("to move to {}, once the scheduler has caught up", moves::name(&goal)))
    };
    wanted.map(report).map(Decision::from).unwrap_or_default()
}

pub(super) fn decide(case: Case) -> Decision {
    let Case { world, binding, placement, settings, now } = case;
    let before = course(binding);
    let rebalances = settings.is_on(&REBALANCE) && binding.is_divided();
    let (earlier, ahead) = placement.groups().split_at(placement.group_index(&binding.scheduling.group));
    let may_return = !earlier.is_empty() && settings.failback() != Failback::Off;
    let mut course = Course { divided_over: None, wanted: None, ..before.clone() };
    let mut outlook = Decision::default();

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
        if let Some(here) = here.filter(|_| rebalances) {
            let divided_over = divided_over(case, &here, &before);
            let uneven = !here.clusters.is_subset(&divided_over) || misplaced(case, &here);
            course.divided_over =
                Some(if world.rules.config.observing() { &divided_over | &here.clusters } else { divided_over });
            goal = goal.or(uneven.then_some(here));
        }
        match goal {
            Some(goal) if world.rules.config.observing() => {
                outlook = not_moving(format!("in Observe mode; it would move to {}", moves::name(&goal)));
            }
            Some(goal) => {
                let stood = before.wanted.as_ref().filter(|(wanted, _)| *wanted == goal).map(|(_, since)| *since);
                let changed = world.clusters().map(|cluster| cluster.changed).max().unwrap_or(now).min(now);
                let since = stood.unwrap_or(changed);
                outlook = timing(case, &goal, since, &course);
                course.wanted = Some((goal, since));
            }
            // A failure counts until a move succeeds, or none has been called for since its backoff ended.
            None if course.not_before.is_some_and(|until| later(until, moves::LONGEST_BACKOFF) < now) => {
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

fn not_moving(reason: String) -> Decision {
    Report::new(State::NotMoving, reason).into()
}

/// A cluster that counts for this workload, and whose API list has lost its kind without proving anything.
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
    let was_up = |cluster: &Cluster| cluster.ready.is_some() && cluster.ready <= binding.scheduling.last;
    let counted = clusters().filter(|it| binding.is_in(it.name()) || (was_offered(it) && was_up(it)));
    counted.map(|cluster| cluster.name().to_owned()).collect()
}

/// Why this workload is never moved by choice.
fn hazard(Case { world, binding, settings, .. }: Case) -> Option<&'static str> {
    let (kind, works) = (&binding.workload.kind, world.works(&binding.meta.key));
    let has_volumes =
        works.iter().any(|work| work.has_volumes) || world.dependencies(binding).any(|it| it.workload.kind.is_volume());
    if kind.group() == "batch" {
        Some("a Job would run again")
    } else if has_volumes {
        Some("its volumes would start empty")
    } else if kind.holds_data() {
        Some("its data would stay behind and be deleted")
    } else if binding.preserves {
        Some("preserveResourcesOnDeletion would leave the old copy running")
    } else if binding.is_divided() && works.iter().any(|work| work.replicas.is_none()) {
        Some("its replica count is not at /spec/replicas, so it cannot be held up meanwhile")
    } else if binding.is_divided() && !works.is_empty() && !readiness::is_counted(world, binding) {
        Some("it reports no status.readyReplicas, so nothing tells when new replicas are ready")
    } else if binding.suspended && !binding.is_paused() {
        Some("its dispatching is suspended")
    } else if settings.is_bad(&STABLE_FOR) || settings.is_bad(&MOVE_TIMEOUT) {
        Some("stable-for or move-timeout has a bad value")
    } else {
        None
    }
}

fn timing(case: Case, goal: &Goal, since: Timestamp, course: &Course) -> Decision {
    let Case { world, binding, settings, now, .. } = case;
    let to = moves::name(goal);
    let waiting = |state: State, what: &str| Report::new(state, format!("to move to {to}, {what}")).since(since);
    if let Some(hazard) = hazard(case) {
        return not_moving(format!("it is not moved to {to}, because {hazard}"));
    }
    let down: Vec<&String> = goal.clusters.iter().filter(|name| !world.is_ready(name)).collect();
    if !down.is_empty() {
        return waiting(State::NotMoving, &format!("{} must be ready", list(down))).into();
    }
    if let Some(until) = course.not_before.filter(|until| now < *until) {
        return waiting(State::NotMoving, &format!("it backs off after failure {}", course.failures))
            .until(until)
            .into();
    }
    if let Some(stale) = stale::clear(world, binding, |name| goal.clusters.contains(name), now) {
        return stale;
    }
    let ready_since =
        goal.clusters.iter().filter_map(|name| world.cluster(name).and_then(|it| it.ready.max(it.retainted)));
    let due = later(ready_since.fold(since, Timestamp::max), settings.duration(&STABLE_FOR));
    if now < due {
        return waiting(State::Waiting, "the clusters must stay as they are for stable-for").until(due).into();
    }
    let rendered = |share: &Share| world.work(binding, &share.name).is_some() || !world.is_member(&share.name);
    if binding.is_paused() || !binding.evictions.is_empty() || !binding.clusters.iter().all(rendered) {
        return waiting(State::Waiting, "its pause, eviction or first dispatch must end").into();
    }
    let queued = Decision::from(waiting(State::Queued, "it needs a place among max-moves"));
    match later(due, GATHER) {
        gathered if now < gathered => queued.then(Decision::at(gathered)),
        _ if has_place(case) => moves::start(world, binding, goal, settings.duration(&MOVE_TIMEOUT), now).into(),
        _ => queued,
    }
}

/// A free place goes to a waiting namespace with the fewest moves under way.
fn has_place(Case { world, binding, .. }: Case) -> bool {
    let moves = world.moves();
    let busy = |namespace: &str| moves.iter().filter(|key| *key.namespace == *namespace).count();
    let own = busy(&binding.meta.key.namespace);
    moves.len() < world.rules.config.global().limit(&MAX_MOVES).unwrap_or(0)
        && !moves.contains(&binding.meta.key)
        && world.queue_heads().all(|head| own <= busy(&head.namespace))
}
