//! Frees the preserved Works that Karmada would wait on for ever, which blocks an unjoin.

use jiff::{SignedDuration, Timestamp};

use crate::answer::Reason;
use crate::answer::{Decision, writes};
use crate::holding::works::is_hopeless;
use crate::objects::{Binding, Key, Work};
use crate::settings::later;
use crate::world::World;

/// Long, since a Work that was only waiting its turn would leave Karmada's marks on the copy.
const PATIENCE: SignedDuration = SignedDuration::from_mins(5);

/// `key` names a binding, which may be gone.
pub fn decide(world: &World, key: &Key, now: Timestamp) -> Decision {
    let answers = world.works(key).iter().filter_map(|work| overdue(world, work, now));
    hopeless(world, key)
        .into_iter()
        .chain(answers)
        .reduce(Decision::then)
        .map(|it| it.or_if_observing(Decision::default()))
        .into()
}

/// A Work that was deleted while its first dispatch was paused, or one of a detached workload whose last write to the
/// member cannot succeed.
fn hopeless(world: &World, key: &Key) -> Option<Decision> {
    let is_preserving = |it: &Binding| it.records.loss.as_ref().is_some_and(|loss| loss.preserving);
    let is_detached = |it: &Binding| {
        is_preserving(it) || it.required_by.iter().filter_map(|entry| world.binding(&entry.key())).any(is_preserving)
    };
    let is_stuck = |it: &&Work| {
        (it.suspended && !it.applied && !it.refused)
            || (is_hopeless(world, it) && world.binding(key).is_some_and(is_detached))
    };
    world.works(key).iter().filter(is_stuck).find_map(writes::abandon).map(Decision::from)
}

/// Karmada takes its marks off the member's copy, and then its finalizer off the Work. If that second write meets a
/// conflict, every retry fails, because the copy is no longer Karmada's. Only its log says so, so this goes by time.
fn overdue(world: &World, work: &Work, now: Timestamp) -> Option<Decision> {
    let since = work.deleted?.max(world.cluster(work.cluster())?.ready?);
    let (step, due) = (writes::abandon(work)?, later(since, PATIENCE));
    let message = format!("Karmada cannot finish with the Work for {}, so it goes; the copy stays", work.cluster());
    Some(if now < due { Decision::at(due) } else { step.warning(Reason::Unblocked, message).into() })
}
