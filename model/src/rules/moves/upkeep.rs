//! What every move keeps in place while it waits, whoever started it.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::pin;
use crate::answer::{Decision, Step, holds, writes};
use crate::facts::moving::{pinned, shows_pin};
use crate::facts::works;
use crate::objects::records::Move;
use crate::objects::{Binding, Share};
use crate::world::World;

/// The first thing that is not in place, in words, and what to do about it.
pub fn decide(world: &World, binding: &Binding, moving: &Move, now: Timestamp) -> Option<(&'static str, Decision)> {
    let old = || Share::names(&moving.from).into_iter().filter(|name| works::was_sent(world, binding, name)).collect();
    let mut dependencies = world.dependencies(binding).filter(|it| it.meta.deleted.is_none());
    if let Some(step) = dependencies.find_map(|dependency| holds::passing(dependency, binding, old())) {
        return Some(("its dependencies are being held", step.into()));
    }
    if let Some(step) = pin::upkeep(world, binding, moving, now).or_else(|| unbrake(world, binding, moving)) {
        return Some(("its replica counts are being pinned", step.into()));
    }
    let is_arriving = |name: &str| (moving.is_guarded() || moving.goal.clusters.contains(name)) && binding.is_in(name);
    let work = works::terminating(world, binding, is_arriving)?;
    Some(("an old Work is still terminating", writes::hurry(world, work, now)))
}

/// Lets Karmada dispatch to the old clusters again, once their Works are rendered with the pinned counts.
fn unbrake(world: &World, binding: &Binding, moving: &Move) -> Option<Step> {
    let is_rendered = |share: &Share| {
        world.work(binding, &share.name).is_none_or(|work| work.terminating() || work.replicas >= Some(share.replicas))
    };
    let is_safe = !moving.braked.is_empty()
        && shows_pin(world, binding, moving)
        && pinned(world, binding, moving).iter().all(is_rendered);
    is_safe.then(|| Step::on(binding, holds::for_move(binding, &Move { braked: BTreeSet::new(), ..moving.clone() })))
}
