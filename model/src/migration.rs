//! Takes over a move that release 0.1.0 began. That release kept Divided counts up with a temporary override, the *pin*,
//! and until a Work showed the pin with a *brake*, an entry in the binding's `dispatchingOnClusters`.
//!
//! Both stay until the gates have their floors, so no member sees a change.

use crate::answer::{Change, Step, writes};
use crate::deletion::claim::{is_going, owner};
use crate::holding::Wishes;
use crate::moves::gate::{floors, has_floors};
use crate::objects::records::{Move, Pinned};
use crate::objects::{Binding, Key, Override, Share, Target, has_finalizer};
use crate::world::World;

/// The next write for a binding. It goes before all others, since the end of a move would leave its brakes on.
pub(crate) fn of_binding(world: &World, binding: &Binding) -> Option<Step> {
    let moving = binding.records.moving.as_deref().filter(|moving| moving.pinned != Pinned::default())?;
    let is_rendered = |floor: &Share| {
        world.work(binding, &floor.name).is_none_or(|work| work.terminating() || work.replicas >= Some(floor.replicas))
    };
    let is_safe = has_floors(world, binding, moving) && floors(world, binding, moving).iter().all(is_rendered);
    let taken_over = Move { divided: moving.is_divided(), pinned: Pinned::default(), ..moving.clone() };
    is_safe.then(|| {
        Wishes { moving: Some(&taken_over), suspended_in: &unbraked(world, binding), ..Wishes::of(binding) }.write()
    })
}

/// Whether the binding's move may neither go on nor end yet.
pub(crate) fn is_pending(binding: &Binding) -> bool {
    binding.records.moving.as_ref().is_some_and(|moving| !moving.pinned.braked.is_empty())
}

/// The clusters that stay suspended without the brakes. One that the policy suspends as well does.
pub(crate) fn unbraked(world: &World, binding: &Binding) -> Vec<String> {
    let by_policy = |name: &String| owner(world, binding).is_some_and(|policy| policy.suspends_in.contains(name));
    let stays = |name: &&String| binding.suspended_by_user().any(|it| it == *name) || by_policy(name);
    binding.suspended_in.iter().filter(stays).cloned().collect()
}

/// Deletes a pin once its move is over or taken over.
pub(crate) fn of_pin(world: &World, pin: &Override, binding: &Key) -> Option<Step> {
    let is_needed = world.binding(binding).is_some_and(|binding| {
        let is_going = binding.meta.deleted.is_some() || is_going(world, binding);
        !is_going && binding.records.moving.as_ref().is_some_and(|moving| moving.pinned.pin.is_some())
    });
    let target = Target::Override(pin.meta.key.clone());
    match pin.meta.deleted {
        _ if is_needed => None,
        None => Some(Step::new(target, &pin.meta.version, Change::Delete)),
        Some(_) => {
            has_finalizer(&pin.finalizers).then(|| writes::set_finalizer(target, &pin.meta, &pin.finalizers, false))
        }
    }
}
