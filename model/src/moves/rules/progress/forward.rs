//! Carries a move forward, until it is done or has to be rolled back.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::record::{end, entering, leaving};
use super::rollback::{abort, backed_off};
use super::upkeep;
use crate::answer::Reason;
use crate::answer::{Decision, Report, State, Step, writes};
use crate::holding::Wishes;
use crate::moves::case::is_way_back_closed;
use crate::moves::{gate, readiness};
use crate::names::APPLIED_PLACEMENT;
use crate::objects::records::{Division, Goal, Move, MoveState, Mover, Notes, Phase};
use crate::objects::{Binding, Policy, Scheduled, Share};
use crate::settings::later;
use crate::text::list;
use crate::world::World;
use crate::{drain, failback};

pub fn decide(world: &World, binding: &Binding, moving: &Move, owner: Option<&Policy>, now: Timestamp) -> Decision {
    let Some(policy) = owner else {
        let message = format!("the move to {} is rolled back: the workload has lost its policy", moving.goal);
        let step = entering(binding, moving, Phase::Undoing);
        return step
            .editing(|edit| edit.noting(binding, |notes| notes.next.asked = None))
            .warning(Reason::MoveRolledBack, message)
            .into();
    };
    let can_return = !is_way_back_closed(world, binding, moving);
    if let Some(why) = objection(world, binding, moving, policy, now).filter(|_| can_return) {
        return abort(binding, moving, why, now).into();
    }
    let (waits_for, next) = match forward(world, binding, moving, now) {
        Progress::Done(step) => return step.into(),
        Progress::Waiting(what, next) => (what, next.without_reports()),
    };
    let report = |state: State, more: &str| {
        Report::new(state, format!("to {}; {waits_for}{more}", moving.goal)).since(moving.started)
    };
    if now < moving.deadline {
        next.then(report(State::Moving, "").until(moving.deadline))
    } else if can_return {
        abort(binding, moving, &format!("move-timeout has passed, and {waits_for}"), now).into()
    } else {
        let more = "; its placement no longer allows a rollback, so the old replicas serve until `moorline release`";
        next.then(report(State::Stalled, more))
    }
}

/// What has come up since the start that the move must not go on with.
fn objection(world: &World, binding: &Binding, moving: &Move, policy: &Policy, now: Timestamp) -> Option<&'static str> {
    binding.placement.as_ref()?;
    if binding.suspended_by_user().any(|name| moving.started_in(name)) {
        Some("its dispatching was suspended in a cluster that it would leave")
    } else if moving.by == Mover::Drain {
        let has_failed = binding.scheduling.failed && refusal_counts(moving).is_some_and(|at| at <= now);
        let is_called_off = !moving.from.iter().any(|share| world.is_draining(&share.name));
        is_called_off.then_some("the drain has ended").or(has_failed.then_some("the scheduler finds no room for it"))
    } else {
        failback::is_unwanted(world, binding, moving, policy)
            .then_some("it would go to an earlier group, against failback")
    }
}

/// From when a failure of the scheduler's is its answer to a drain, and not one from before.
fn refusal_counts(moving: &Move) -> Option<Timestamp> {
    let MoveState::Triggered(at) = moving.state() else { return None };
    (moving.by == Mover::Drain).then(|| later(at, SignedDuration::from_secs(5)))
}

enum Progress {
    Waiting(String, Decision),
    Done(Step),
}

fn forward(world: &World, binding: &Binding, moving: &Move, now: Timestamp) -> Progress {
    let waiting = |what: &str, next: Decision| Progress::Waiting(what.into(), next);
    let idle = Decision::default;
    let scheduling = &binding.scheduling;

    if let Some((what, next)) = upkeep::decide(world, binding, moving, now) {
        return waiting(what, next);
    }

    if moving.state() == MoveState::Preparing {
        if !gate::has_floors(world, binding, moving) {
            return waiting("its Works have no floor for their replicas yet", idle());
        }
        // A pass that is still in flight would record a time after the trigger, and overwrite the group that is set here.
        if binding.scheduled() == Scheduled::Pending {
            return waiting("the scheduler has not caught up", idle());
        }
        let step = if scheduling.group != moving.goal.group {
            writes::set_group(binding, &moving.goal.group)
        } else if moving.by == Mover::Drain {
            drain::vacate(world, binding, moving, now)
        } else {
            trigger(binding, moving, now)
        };
        return waiting("the scheduler is being triggered", step.into());
    }
    // The trigger raised the generation, so this needs no clock.
    if !scheduling.current || binding.clusters.is_empty() {
        let failure = refusal_counts(moving).filter(|at| now < *at && scheduling.failed);
        return waiting("the scheduler has not placed it", failure.map(Decision::at).into());
    }
    let own = readiness::shortfall(world, binding, moving).map(|what| (what, None));
    match own.or_else(|| failback::shortfall(world, binding, moving, now)) {
        Some((what, until)) => waiting(&what, until.map(Decision::at).into()),
        None => match readiness::doubt(binding, moving, now) {
            Some((what, until)) => waiting(&what, Decision::at(until)),
            None => Progress::Done(finish(world, binding, moving, now)),
        },
    }
}

fn trigger(binding: &Binding, moving: &Move, now: Timestamp) -> Step {
    let placement = binding.placement.as_deref();
    let step = entering(binding, moving, Phase::Triggered(now));
    if placement.is_some_and(|it| it.has_static_weights() && it.group_index(&moving.goal.group) > 0) {
        // On a trigger, Karmada 1.19 would search from the first group. A placement that looks new leaves the group alone.
        let nudge = &writes::nudge(binding, now).0["spec"]["rescheduleTriggeredAt"];
        return step.editing(|edit| edit.annotate(APPLIED_PLACEMENT, None).spec("rescheduleTriggeredAt", nudge));
    }
    // The scheduler compares this with its own last reading of its clock.
    let last = binding.scheduling.last.max(binding.scheduling.triggered).unwrap_or(now);
    let next = Timestamp::from_second(later(last, SignedDuration::from_secs(1)).as_second()).ok();
    step.editing(|edit| edit.spec("rescheduleTriggeredAt", next))
}

fn finish(world: &World, binding: &Binding, moving: &Move, now: Timestamp) -> Step {
    let (Goal { group, clusters }, scheduling) = (&moving.goal, &binding.scheduling);
    let now_in = list(Share::names(&binding.clusters));
    let divided_over = binding.notes().division.divided_over.as_ref().map(|_| clusters.clone());
    let ready = clusters.iter().filter_map(|name| world.cluster(name)?.ready).max();
    let offered_until = ready.filter(|at| divided_over.is_some() && Some(*at) > scheduling.last);
    let ending = |notes: Notes| {
        let step = end(Wishes {
            notes: &Notes { division: Division { divided_over, offered_until }, ..notes },
            ..Wishes::of(binding)
        });
        // A trigger that still looks pending would make every later pass divide the replicas afresh.
        let is_pending = scheduling.triggered > scheduling.last;
        step.editing(|edit| if is_pending { edit.spec("rescheduleTriggeredAt", Value::Null) } else { edit })
    };
    let is_there = match moving.by {
        Mover::Drain => !binding.clusters.iter().any(|it| moving.started_in(&it.name) && world.is_draining(&it.name)),
        Mover::Setting | Mover::Other => {
            scheduling.group == *group && binding.clusters.iter().all(|share| clusters.contains(&share.name))
        }
    };
    if is_there {
        return ending(leaving(binding, moving, binding.notes().fulfilled()))
            .saying(Reason::Moved, format!("it is ready in {now_in}, and the old replicas may go"));
    }
    // The scheduler knows more, such as capacity. Asking again at once would get the same answer.
    let mut notes = backed_off(binding, moving, now);
    notes.next.wanted = None;
    ending(notes).warning(Reason::MoveDeclined, format!("the scheduler chose {now_in} over {}", moving.goal))
}
