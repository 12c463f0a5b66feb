//! Gives the finalizer to a live policy or override that predates Moorline, or slipped past the webhook.

use crate::answer::{Decision, writes};
use crate::objects::{Meta, Target, has_finalizer};
use crate::world::World;

pub fn decide(world: &World, target: Target, meta: &Meta, finalizers: &[String]) -> Decision {
    let lacks = !has_finalizer(finalizers) && world.rules.guards(&meta.key.namespace);
    (lacks && !would_resume(world, &target)).then(|| writes::set_finalizer(target, meta, finalizers, true)).into()
}

/// Karmada 1.13 answers any write of a policy by resetting its bindings' suspension, such as one that an uninstall has left
/// in place of a gate. That policy gets the finalizer with its owner's next write.
fn would_resume(world: &World, target: &Target) -> bool {
    let Target::Policy(key) = target else { return false };
    let is_stated = |name: &String| world.rules.policy(key).is_some_and(|it| it.suspends_in.contains(name));
    world.bindings_naming(key).any(|it| !it.suspended_in.iter().all(is_stated))
}
