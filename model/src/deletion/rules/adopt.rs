//! Gives the finalizer to a live policy or override that predates Moorline, or slipped past the webhook.

use crate::answer::{Decision, writes};
use crate::deletion::claim::needs_finalizer;
use crate::objects::{Meta, Target, has_finalizer};
use crate::world::World;

pub(crate) fn decide(world: &World, target: Target, meta: &Meta, finalizers: &[String]) -> Decision {
    let lacks = !has_finalizer(finalizers) && needs_finalizer(&world.rules, &meta.key.namespace);
    lacks.then(|| writes::set_finalizer(target, meta, finalizers, true)).into()
}
