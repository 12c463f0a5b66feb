//! When a workload should return, and what has to return with it. The move itself is like any other.

use jiff::Timestamp;

use crate::moves::case::Case;
use crate::moves::{application, hazards, readiness};
use crate::objects::records::{Goal, Move, MoveState, Mover};
use crate::objects::{Binding, Placement, Policy, Share};
use crate::scheduling::eligibility;
use crate::settings::Failback;
use crate::world::World;

/// Whether its setting may ever call for a return from where it is.
pub(crate) fn is_possible(case: Case) -> bool {
    !case.groups().0.is_empty() && case.settings.failback() != Failback::Off
}

/// If a running workload should return now: where to, or why it cannot.
pub(crate) fn goal(case: Case) -> Option<Result<Goal, String>> {
    let (Case { world, binding, placement, settings, .. }, (earlier, ahead)) = (case, case.groups());
    let has_failed = || binding.scheduling.failed && eligibility::first_fit(world, binding, placement, ahead).is_none();
    let why_not = || format!("it cannot fail back: {}", eligibility::why_none(world, binding, placement, earlier));
    (is_possible(case) && (settings.failback() == Failback::Auto || has_failed()))
        .then(|| eligibility::first_fit(world, binding, placement, earlier).ok_or_else(why_not))
}

/// Whether a move to `goal` is a return.
pub(crate) fn leads_back(case: Case, goal: &Goal) -> bool {
    case.placement.group_index(&goal.group) < case.groups().0.len()
}

/// Whether only a trigger would divide the replicas again, and that could take them to an earlier group. From Karmada
/// 1.19 a trigger starts the search at the first one.
pub(crate) fn may_be_triggered(world: &World, binding: &Binding, placement: &Placement, goal: &Goal) -> bool {
    let earlier = &placement.groups()[..placement.group_index(&goal.group)];
    !placement.has_static_weights() && eligibility::first_fit(world, binding, placement, earlier).is_some()
}

/// Whether a move that is under way has taken the workload to an earlier group, or may, although nobody asked for that.
pub(crate) fn is_unwanted(world: &World, binding: &Binding, moving: &Move, policy: &Policy) -> bool {
    let Some(placement) = binding.placement.as_deref() else { return false };
    let group = |name: &str| placement.groups().iter().position(|it| it.affinity_name == name);
    let has_strayed =
        group(&binding.scheduling.group).zip(group(&moving.goal.group)).is_some_and(|(now, goal)| now < goal);
    let may_stray = moving.state() == MoveState::Preparing && may_be_triggered(world, binding, placement, &moving.goal);
    (has_strayed || may_stray)
        && binding.notes().next.asked.is_none()
        && world.rules.config.of(policy).failback() != Failback::Auto
}

/// In a guarded move: the earlier group in which the copies that are held fit again.
pub(crate) fn way_home(world: &World, binding: &Binding, moving: &Move, policy: &Policy) -> Option<Goal> {
    let placement =
        binding.placement.as_deref().filter(|it| !binding.is_divided() && it.spread_constraints.is_empty())?;
    let earlier = &placement.groups()[..placement.group_index(&binding.scheduling.group)];
    let home = eligibility::first_fit(world, binding, placement, earlier)?;
    let is_home =
        |old: &Share| home.clusters.contains(&old.name) && eligibility::is_lasting(world, placement, &old.name);
    (world.rules.config.of(policy).failback() == Failback::Auto && moving.from.iter().all(is_home)).then_some(home)
}

/// The rest of an application that has yet to fail back to `goal`. Workloads that share no companion are not bound.
pub(crate) fn rest_of_application<'a>(world: &'a World, binding: &'a Binding, goal: &Goal) -> Vec<&'a Binding> {
    let (mut rest, workloads) = (application::companions(world, binding), application::workloads(world, binding));
    if !rest.is_empty() || application::is_companion(world, binding) {
        rest.extend(workloads);
    }
    let is_behind = |it: &Binding| {
        let group = it.records.moving.as_ref().map_or(&it.scheduling.group, |moving| &moving.from_group);
        it.placement.as_ref().is_some_and(|all| all.group_index(&goal.group) < all.group_index(group))
    };
    rest.retain(|it| is_behind(it) && !it.clusters.is_empty());
    rest
}

/// A part of its application that cannot return to `goal`, and why.
pub(crate) fn left_behind<'a>(case: Case<'a>, goal: &Goal) -> Option<(&'a Binding, &'static str)> {
    let Case { world, binding, placement, now, .. } = case;
    let group = std::slice::from_ref(&placement.groups()[placement.group_index(&goal.group)]);
    rest_of_application(world, binding, goal).into_iter().find_map(|it| {
        let hazard = hazards::against_moving(world, it, goal).filter(|_| it.records.moving.is_none());
        let unfit =
            eligibility::first_fit(world, it, placement, group).is_none().then_some("no cluster of that group fits it");
        Some((it, hazard.or(unfit).or(it.notes().backoff.until(now).map(|_| "its last move was rolled back"))?))
    })
}

/// The workloads of an application end their failback together. One that is rolled back leaves the rest to time out too.
/// Returns what is waited for, and when the backoff of that ends.
pub(crate) fn shortfall(
    world: &World,
    binding: &Binding,
    moving: &Move,
    now: Timestamp,
) -> Option<(String, Option<Timestamp>)> {
    let is_failback = |it: &Move| it.by == Mover::Setting && it.goal.group != it.from_group;
    let lags = |it: &&Binding| match it.records.moving.as_deref() {
        Some(theirs) => {
            is_failback(theirs)
                && (!matches!(theirs.state(), MoveState::Triggered(_))
                    || it.scheduling.group != theirs.goal.group
                    || readiness::shortfall(world, it, theirs).is_some())
        }
        None => it.notes().backoff.until(now).is_some(),
    };
    let rest = is_failback(moving).then(|| rest_of_application(world, binding, &moving.goal))?;
    let last = rest.into_iter().find(lags)?;
    Some((format!("{} of the same policy is not ready there yet", last.workload), last.notes().backoff.until(now)))
}
