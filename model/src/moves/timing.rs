//! Starts a move that is called for, or says what it waits for.

use jiff::{SignedDuration, Timestamp};

use crate::answer::Reason;
use crate::answer::{Decision, Report, State, Step, writes};
use crate::holding::Wishes;
use crate::moves::case::Case;
use crate::moves::start::Start;
use crate::moves::{gate, readiness};
use crate::objects::Share;
use crate::objects::records::{Goal, Move, Mover};
use crate::settings::later;
use crate::text::list;
use crate::{drain, failback};

/// No event tells a companion in a drain that the workload which it waits for has been deleted.
const BETWEEN_LOOKS: SignedDuration = SignedDuration::from_secs(10);

pub(crate) fn not_moving(reason: String) -> Decision {
    Report::new(State::NotMoving, reason).into()
}

pub(crate) fn timing(case: Case, goal: &Goal, since: Timestamp, by: Mover) -> Decision {
    let waiting = |state: State, what: &str| Report::new(state, format!("to move to {goal}, {what}")).since(since);
    let queued = || Decision::from(waiting(State::Queued, "it needs a place among max-moves"));
    match Start::of(case, goal, since, by) {
        Start::Hazard(hazard) => not_moving(format!("it is not moved to {goal}, because {hazard}")),
        Start::ClustersDown(down) => waiting(State::NotMoving, &format!("{} must be ready", list(down))).into(),
        Start::Evicting(name) => {
            waiting(State::NotMoving, &format!("{name} must lose the NoExecute taint that would evict it again")).into()
        }
        Start::BackingOff(until) => {
            let what = format!("it backs off after failure {}", case.binding.notes().backoff.failures);
            waiting(State::NotMoving, &what).until(until).into()
        }
        Start::Tied(other, why) => {
            let tied =
                format!("it fails back to {goal} only with {} of the same policy, which stays: {why}", other.workload);
            not_moving(tied).then(other.notes().backoff.until(case.now).map(Decision::at))
        }
        // The workload's own report says whether anything is pending.
        Start::Follows(leader) => {
            let report = waiting(State::NotMoving, &format!("{} of the same policy must go first", leader.workload));
            let state = if leader.records.moving.is_some() { State::Waiting } else { State::NotMoving };
            Decision::from(Report { state, ..report })
                .then((by == Mover::Drain).then(|| Decision::at(later(case.now, BETWEEN_LOOKS))))
        }
        Start::OldWork(work) => writes::hurry(case.world, work, case.now),
        Start::Unstable(until) => {
            waiting(State::Waiting, "the clusters must stay as they are for stable-for").until(until).into()
        }
        Start::Occupied => waiting(State::Waiting, "its pause, eviction or first dispatch must end").into(),
        Start::Gathering(until) => queued().then(Decision::at(until)),
        Start::Full => queued(),
        Start::Open => start(case, goal, by).into(),
    }
}

fn start(case: Case, goal: &Goal, by: Mover) -> Step {
    let Case { world, binding, settings, now, .. } = case;
    let ready = binding.clusters.iter().map(|share| readiness::ready(world, binding, share));
    let deadline = later(now, settings.move_timeout());
    let moving = Move {
        goal: goal.clone(),
        ready: ready.fold(0, i32::saturating_add),
        by,
        ..Move::starting(binding, now, deadline)
    };
    // With nothing to prepare, one write does both, which spares Karmada a render and a pass of its scheduler.
    let is_prepared = by == Mover::Drain
        && !failback::leads_back(case, goal)
        && world.dependencies(binding).next().is_none()
        && gate::floors(world, binding, &moving).is_empty();
    let step = if is_prepared {
        drain::vacate(world, binding, &moving, now)
    } else {
        Wishes { moving: Some(&moving), ..Wishes::of(binding) }.write()
    };
    let cause = if by == Mover::Drain { ", for a drain" } else { "" };
    let message = format!("moving from {} to {goal}{cause}", list(Share::names(&moving.from)));
    step.saying(Reason::MoveStarted, message).exclusively(true)
}
