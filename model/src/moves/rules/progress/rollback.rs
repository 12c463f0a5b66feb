//! Takes a move back to the clusters that it started from.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::record::{end, entering};
use crate::answer::Reason;
use crate::answer::{Decision, Report, State, Step, writes};
use crate::holding::Wishes;
use crate::moves::case::is_way_back_closed;
use crate::moves::readiness;
use crate::moves::start::LONGEST_BACKOFF;
use crate::names::APPLIED_PLACEMENT;
use crate::objects::records::{Backoff, Move, Mover, Notes, Phase};
use crate::objects::{Binding, Scheduled, Share};
use crate::settings::later;
use crate::text::list;
use crate::world::World;

/// The first backoff is the move's timeout within these bounds, and each further failure doubles it.
const FIRST_BACKOFF: [SignedDuration; 2] = [SignedDuration::from_secs(15), SignedDuration::from_mins(5)];
/// How long the holds outlast a rollback, so that Karmada sees the old clusters before their floors go.
const AFTER_RESTORE: SignedDuration = SignedDuration::from_secs(1);
/// How long they wait for the scheduler to have seen the old clusters, after which it has no reason to change them.
const FOR_THE_SCHEDULER: SignedDuration = SignedDuration::from_secs(10);

pub(super) fn backed_off(binding: &Binding, moving: &Move, now: Timestamp) -> Notes {
    let mut notes = binding.notes().clone();
    let first = moving.deadline.duration_since(moving.started).clamp(FIRST_BACKOFF[0], FIRST_BACKOFF[1]);
    let wait = (first * (1 << notes.backoff.failures.min(8))).min(LONGEST_BACKOFF);
    let (failures, drain_failed) = (notes.backoff.failures.saturating_add(1), moving.by == Mover::Drain);
    (notes.backoff, notes.next.asked) = (Backoff { failures, not_before: Some(later(now, wait)), drain_failed }, None);
    notes
}

/// Starts to roll the move back, and backs off before the next.
pub(crate) fn abort(binding: &Binding, moving: &Move, why: &str, now: Timestamp) -> Step {
    entering(binding, moving, Phase::Undoing)
        .editing(|edit| edit.update(&backed_off(binding, moving, now)))
        .warning(Reason::MoveRolledBack, format!("the move to {} is rolled back: {why}", moving.goal))
}

pub(super) fn decide(
    world: &World,
    binding: &Binding,
    moving: &Move,
    restored_at: Option<Timestamp>,
    now: Timestamp,
) -> Decision {
    let restored = restored(world, binding, moving);
    let is_worse =
        || readiness::within(world, binding, &restored) < readiness::within(world, binding, &binding.clusters);
    let is_unseen =
        binding.claim.is_some() && !binding.scheduling.elsewhere && binding.scheduled() == Scheduled::Pending;
    let next: Decision = match restored_at {
        // With nothing to go back to, or less than it has now, the new placement is the better one.
        _ if restored.is_empty() || is_way_back_closed(world, binding, moving) => end(Wishes::of(binding)).into(),
        None if is_worse() => end(Wishes::of(binding)).into(),
        None if binding.scheduling.group != moving.from_group => writes::set_group(binding, &moving.from_group).into(),
        None => {
            // The placement counts as applied as it is now, or the scheduler would divide the replicas again at once.
            let applied = binding.applied_placement.as_deref().or(moving.from_placement.as_deref());
            // For a workload that has lost its policy that does not apply, and a successor must have it placed anew.
            let is_orphaned = moving.by == Mover::Other && binding.claim.is_none();
            let step = entering(binding, moving, Phase::Restored(now)).editing(|edit| {
                let edit = edit.annotate(APPLIED_PLACEMENT, applied.filter(|_| !is_orphaned));
                // Its placement still names the new clusters, and any cluster event would send it there again.
                let edit = if is_orphaned && binding.placement.is_some() {
                    edit.confine(&Share::names(&restored))
                } else {
                    edit
                };
                edit.list("clusters", &restored).spec("rescheduleTriggeredAt", Value::Null)
            });
            step.into()
        }
        Some(at) if now < later(at, AFTER_RESTORE) => Decision::at(later(at, AFTER_RESTORE)),
        Some(at) if is_unseen && now < later(at, FOR_THE_SCHEDULER) => Decision::at(later(now, AFTER_RESTORE)),
        // A pass that was in flight, an edit or a scaling has had the replicas divided again.
        Some(_) if (binding.is_divided() || binding.claim.is_none()) && binding.clusters != restored => {
            entering(binding, moving, Phase::Undoing).into()
        }
        Some(_) => end(Wishes::of(binding)).into(),
    };
    next.then(Report::new(State::Moving, format!("back to {}", list(Share::names(&moving.from)))).since(moving.started))
}

/// The old clusters that can still be used. Divided replicas add up, since the scheduler would redo any other result.
fn restored(world: &World, binding: &Binding, moving: &Move) -> Vec<Share> {
    let mut usable = binding.held_by(moving);
    // A copy in a cluster that is down is still better than none, and a drain is in no hurry.
    let takes_any = binding.clusters.is_empty() || moving.by == Mover::Drain;
    let is_usable = |name: &str| world.is_ready(name) || (takes_any && world.is_member(name));
    usable.retain(|share| is_usable(&share.name) && !binding.is_evicted_from(&share.name));
    if binding.is_divided() {
        usable = Share::scaled(&usable, binding.replicas);
        usable.retain(|share| share.replicas > 0);
    } else {
        usable.iter_mut().for_each(|share| share.replicas = binding.replicas);
    }
    usable
}
