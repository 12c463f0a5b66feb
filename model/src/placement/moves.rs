//! A move with no dip: hold the old clusters, pin their counts, trigger the scheduler, and let go when the new replicas
//! are ready. Each pass works out the next write from the record and the Works, so any process can take it up.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{course, pin, readiness, stale};
use crate::decision::{Change, Decision, Edit, Report, State, Step};
use crate::lifecycle::holds;
use crate::names::APPLIED_PLACEMENT;
use crate::objects::{Binding, Key, Policy, Share};
use crate::records::{Course, Goal, Move, Phase};
use crate::settings::later;
use crate::text::list;
use crate::world::World;

/// The first backoff is the move's own timeout within these bounds, and each further failure doubles it.
const FIRST_BACKOFF: [SignedDuration; 2] = [SignedDuration::from_secs(15), SignedDuration::from_mins(5)];
pub(super) const LONGEST_BACKOFF: SignedDuration = SignedDuration::from_hours(1);
/// How long the holds outlast a rollback, so that Karmada sees the old clusters before it sees the pin go.
const AFTER_RESTORE: SignedDuration = SignedDuration::from_secs(1);

pub(super) fn name(goal: &Goal) -> String {
    let clusters = list(&goal.clusters);
    if goal.group.is_empty() { clusters } else { format!("the group {} ({clusters})", goal.group) }
}

/// Tells the scheduler where in `clusterAffinities` to start its search.
pub(super) fn set_group(binding: &Binding, group: &str) -> Step {
    let edit =
        Edit::default().set(&["status", "schedulerObservingAffinityName"], Some(group).filter(|it| !it.is_empty()));
    Step { change: Change::PatchStatus(edit), ..Step::on(binding, Edit::default()) }
}

pub(super) fn start(world: &World, binding: &Binding, goal: &Goal, timeout: SignedDuration, now: Timestamp) -> Step {
    let moving = Move {
        goal: goal.clone(),
        started: now,
        deadline: later(now, timeout),
        from: binding.clusters.clone(),
        from_group: binding.scheduling.group.clone(),
        from_placement: binding.applied_placement.clone(),
        ready: binding
            .clusters
            .iter()
            .map(|share| readiness::ready(world, binding, share))
            .fold(0, i32::saturating_add),
        pin: binding.is_divided().then(|| pin::name(binding, now)),
        phase: Phase::Holding,
    };
    let message = format!("moving from {} to {}", list(Share::names(&moving.from)), name(goal));
    let edit = holds::edit(binding, &holds::of(binding), Some(&moving)).record(&moving);
    Step::on(binding, edit).saying("MoveStarted", message).exclusively(true)
}

fn entering(moving: &Move, phase: Phase) -> Edit {
    Edit::default().record(&Move { phase, ..moving.clone() })
}

fn backed_off(binding: &Binding, moving: &Move, now: Timestamp) -> Course {
    let course = course(binding);
    let first = moving.deadline.duration_since(moving.started).clamp(FIRST_BACKOFF[0], FIRST_BACKOFF[1]);
    let wait = (first * (1 << course.failures.min(8))).min(LONGEST_BACKOFF);
    Course { failures: course.failures.saturating_add(1), not_before: Some(later(now, wait)), ..course }
}

/// Starts to roll the move back, and backs off before the next.
pub fn abort(binding: &Binding, moving: &Move, why: &str, now: Timestamp) -> Step {
    let edit = entering(moving, Phase::Undoing).update(&backed_off(binding, moving, now));
    Step::on(binding, edit)
        .warning("MoveRolledBack", format!("the move to {} is rolled back: {why}", name(&moving.goal)))
}

/// Drops the hold. The pin and the dependencies' holds notice, and go by their own decisions.
fn end(binding: &Binding) -> Edit {
    holds::edit(binding, &holds::of(binding), None).forget::<Move>()
}

pub(super) fn advance(
    world: &World,
    binding: &Binding,
    moving: &Move,
    owner: Option<&Policy>,
    now: Timestamp,
) -> Decision {
    if let Some(undoing) = undo(world, binding, moving, now) {
        return undoing;
    }
    if owner.is_none() {
        let message = format!("the move to {} is rolled back: the workload has lost its policy", name(&moving.goal));
        return Step::on(binding, entering(moving, Phase::Undoing)).warning("MoveRolledBack", message).into();
    }
    if binding.replicas == 0 && moving.from.iter().any(|share| share.replicas > 0) {
        return Step::on(binding, end(binding))
            .saying("Moved", "it was scaled to zero, so nothing is left to hold")
            .into();
    }
    let (waits_for, next) = match forward(world, binding, moving, now) {
        Progress::Done(step) => return step.into(),
        Progress::Waiting(what, next) => (what, next),
    };
    if now >= moving.deadline {
        return abort(binding, moving, &format!("move-timeout has passed, and {waits_for}"), now).into();
    }
    let report = Report::new(State::Moving, format!("to {}; {waits_for}", name(&moving.goal)));
    Decision { reports: Vec::new(), ..next }.then(report.since(moving.started).until(moving.deadline))
}

enum Progress {
    Waiting(String, Decision),
    Done(Step),
}

fn forward(world: &World, binding: &Binding, moving: &Move, now: Timestamp) -> Progress {
    let waiting = |what: &str, next: Decision| Progress::Waiting(what.into(), next);
    let idle = Decision::default;
    let scheduling = &binding.scheduling;
    let answered = matches!(moving.phase, Phase::Triggered(at) if scheduling.last >= Some(at));

    let old = || moving.from.iter().map(|share| share.name.clone()).collect();
    let mut dependencies = world.dependencies(binding).filter(|it| it.meta.deleted.is_none());
    if let Some(step) = dependencies.find_map(|dependency| holds::passing(dependency, binding, old())) {
        return waiting("its dependencies are being held", step.into());
    }
    let pin = moving.pin.as_ref().map(|name| Key::new(&binding.meta.key.namespace, name));
    let pinned = pin::wanted(world, binding, moving, answered);
    if let Some(step) = pin.as_ref().and_then(|key| pin::sync(world, binding, key, &pinned)) {
        return waiting("its replica counts are being pinned", step.into());
    }
    if let Some(stale) =
        stale::clear(world, binding, |name| moving.goal.clusters.contains(name) && binding.is_in(name), now)
    {
        return waiting("an old Work is still terminating", stale);
    }

    if moving.phase == Phase::Holding {
        let shows =
            |share: &Share, pin: &Key| world.work(binding, &share.name).is_none_or(|work| work.names_override(pin));
        if pin.is_some_and(|pin| !pinned.iter().all(|share| shows(share, &pin))) {
            return waiting("its Works do not show the pinned counts yet", idle());
        }
        // A pass that is still in flight would stamp its own time over the trigger, and its own group over ours.
        if !scheduling.current && !scheduling.failed {
            return waiting("the scheduler has not caught up", idle());
        }
        let second = Timestamp::from_second(now.as_second()).unwrap_or(now);
        if let Some(last) = scheduling.last.filter(|last| second <= *last) {
            return waiting("the scheduler has only just run", Decision::at(later(last, SignedDuration::from_secs(1))));
        }
        let step = if scheduling.group == moving.goal.group {
            Step::on(binding, entering(moving, Phase::Triggered(second)).spec("rescheduleTriggeredAt", second))
        } else {
            set_group(binding, &moving.goal.group)
        };
        return waiting("the scheduler is being triggered", step.into());
    }
    if !answered || !scheduling.current || binding.clusters.is_empty() {
        return waiting("the scheduler has not placed it", idle());
    }
    match readiness::shortfall(world, binding, moving) {
        Some(what) => waiting(&what, idle()),
        None => Progress::Done(finish(binding, moving, now)),
    }
}

fn finish(binding: &Binding, moving: &Move, now: Timestamp) -> Step {
    let Goal { group, clusters } = &moving.goal;
    let now_in = list(Share::names(&binding.clusters));
    let divided_over = course(binding).divided_over.map(|_| clusters.clone());
    if binding.scheduling.group == *group && binding.clusters.iter().all(|share| clusters.contains(&share.name)) {
        let edit = end(binding).update(&Course { divided_over, ..Course::default() });
        return Step::on(binding, edit)
            .saying("Moved", format!("it is ready in {now_in}, and the old replicas may go"));
    }
    // The scheduler knows more, such as capacity. Asking again at once would get the same answer.
    let edit = end(binding).update(&Course { divided_over, wanted: None, ..backed_off(binding, moving, now) });
    Step::on(binding, edit).warning("MoveDeclined", format!("the scheduler chose {now_in} over {}", name(&moving.goal)))
}

/// The rest of a rollback, once one has begun.
pub fn undo(world: &World, binding: &Binding, moving: &Move, now: Timestamp) -> Option<Decision> {
    let usable = |share: &&Share| {
        world.is_ready(&share.name) && !binding.evictions.iter().any(|task| task.from_cluster == share.name)
    };
    let restored: Vec<Share> = moving.from.iter().filter(usable).cloned().collect();
    let strayed = binding.scheduling.group != moving.from_group;
    let next: Decision = match moving.phase {
        Phase::Holding | Phase::Triggered(_) => return None,
        // With nothing to go back to, or less than it has now, the new placement is the better one.
        _ if restored.is_empty() => Step::on(binding, end(binding)).into(),
        Phase::Undoing
            if readiness::within(world, binding, &restored) < readiness::within(world, binding, &binding.clusters) =>
        {
            Step::on(binding, end(binding)).into()
        }
        Phase::Undoing if strayed => set_group(binding, &moving.from_group).into(),
        Phase::Undoing => {
            // With the old applied placement back, the scheduler still follows an edit that was made meanwhile.
            let edit =
                entering(moving, Phase::Restored(now)).annotate(APPLIED_PLACEMENT, moving.from_placement.as_deref());
            Step::on(binding, edit.list("clusters", &restored).spec("rescheduleTriggeredAt", Value::Null)).into()
        }
        Phase::Restored(at) if now < later(at, AFTER_RESTORE) => Decision::at(later(at, AFTER_RESTORE)),
        // A scheduling pass that was in flight has written its result over the restored clusters.
        Phase::Restored(_) if overwritten(binding, moving, &restored) => {
            Step::on(binding, entering(moving, Phase::Undoing)).into()
        }
        Phase::Restored(_) => Step::on(binding, end(binding)).into(),
    };
    Some(next.then(
        Report::new(State::Moving, format!("back to {}", list(Share::names(&moving.from)))).since(moving.started),
    ))
}

/// Whether the clusters differ from the restored ones for no reason that the scheduler would find again.
fn overwritten(binding: &Binding, moving: &Move, restored: &[Share]) -> bool {
    let undisturbed = binding.is_divided()
        && binding.applied_placement == moving.from_placement
        && restored.iter().map(|share| i64::from(share.replicas)).sum::<i64>() == i64::from(binding.replicas);
    (undisturbed || binding.claim.is_none()) && binding.clusters != restored
}
