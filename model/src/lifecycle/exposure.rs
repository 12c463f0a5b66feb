//! What the going of a deleted override would do to one workload.

use jiff::Timestamp;

use super::standing;
use crate::objects::{Binding, Match, Override, Policy, Selector};
use crate::settings::catalog::{ON_DELETE, ON_UNMATCH};
use crate::settings::{Action, Ordering};
use crate::world::World;

pub enum Exposure<'a> {
    Safe,
    /// `Hold` or `Deny`: this policy's workload still uses it.
    InUse(&'a Policy),
    /// The workload's policy preserves or detaches, and may be about to go too. A pause would not protect it then.
    Settling(Timestamp),
    /// Karmada will write the Works' manifests to the members one last time, so they must stay overridden.
    Preserved,
    NeedsPause,
}

/// Whether Karmada applies the override to the workload.
pub fn uses(world: &World, binding: &Binding, it: &Override) -> bool {
    let targets = binding.targets();
    let aims_at = |name: &&str| world.cluster(name).is_none_or(|cluster| it.rules_for(cluster).next().is_some());
    // Namespaced overrides see the labels that cluster-wide ones have added.
    let relabelled = || {
        let mut works = world.works(&binding.meta.key).iter();
        !it.meta.key.cluster_wide()
            && works.any(|work| !work.cluster_overrides.is_empty() && work.names_override(&it.meta.key))
    };
    it.selects(&binding.workload, None) != Match::No
        && (targets.is_empty() || targets.iter().any(aims_at))
        && (it.selects(&binding.workload, world.labels(&binding.workload)) != Match::No || relabelled())
}

/// Also counts an override that a Work was last rendered with, before some label changed.
fn touches(world: &World, binding: &Binding, it: &Override) -> bool {
    uses(world, binding, it)
        || (it.selects(&binding.workload, None) != Match::No
            && world.works(&binding.meta.key).iter().any(|work| work.names_override(&it.meta.key)))
}

/// Whether a relabelling has just taken the workload from its policy and from an override that its Works still show.
/// Karmada leaves its claim on then, whereas it renders an edited override at once.
pub fn is_outgrown(world: &World, binding: &Binding) -> bool {
    let (workload, labels) = (&binding.workload, world.labels(&binding.workload));
    let stamp = binding.records.stamp.as_ref().filter(|_| binding.claim.is_some());
    let mut overrides = world.rules.overrides_reaching(&workload.key.namespace);
    stamp.is_some_and(|stamp| Selector::any(&stamp.selectors, workload, labels) == Match::No)
        && user(world, binding).is_none()
        && overrides.any(|it| {
            touches(world, binding, it) && it.selects(workload, labels) == Match::No && !uses(world, binding, it)
        })
}

/// The live policy that has the workload, or is about to.
pub fn user<'a>(world: &'a World, binding: &'a Binding) -> Option<&'a Policy> {
    standing::governor(world, binding)
        .or_else(|| standing::successor(world, binding))
        .or_else(|| world.parents(binding).find_map(|parent| standing::successor(world, parent)))
}

/// Whether its Works may end preserved.
pub fn ends_preserved(world: &World, binding: &Binding) -> bool {
    let detaches = |it: &Binding| match standing::owner(world, it) {
        Some(policy) => {
            let settings = world.rules.config.with(&policy.settings);
            policy.preserves || [&ON_DELETE, &ON_UNMATCH].iter().any(|key| settings.action(key) == Action::Detach)
        }
        None => {
            standing::history(world, it).loss().is_some_and(|loss| standing::fate(world, it, loss) == Action::Detach)
        }
    };
    let held_back = binding.is_paused() || standing::protection(world, binding, Action::Detach).is_some();
    binding.preserves || (!held_back && world.parents(binding).chain([binding]).any(detaches))
}

/// As [`alone`], except that nothing with a live policy is paused while a preserved workload keeps the override anyway.
/// That can last for days.
pub fn of<'a>(world: &'a World, binding: &'a Binding, it: &Override, now: Timestamp) -> Exposure<'a> {
    let is_kept = || world.preserved().any(|other| matches!(alone(world, other, it, now), Exposure::Preserved));
    match alone(world, binding, it, now) {
        Exposure::NeedsPause if user(world, binding).is_some() && is_kept() => Exposure::Safe,
        exposure => exposure,
    }
}

fn alone<'a>(world: &'a World, binding: &'a Binding, it: &Override, now: Timestamp) -> Exposure<'a> {
    let is_rendered = binding.is_placed() || !binding.required_by.iter().all(|entry| entry.clusters.is_empty());
    let is_going = binding.meta.deleted.is_some() || world.template_is_gone(&binding.workload);
    if is_going || world.rules.config.observing() || !touches(world, binding, it) {
        return Exposure::Safe;
    }
    let (settings, user) = (world.rules.config.with(&it.settings), user(world, binding));
    if !world.rules.is_closing(&it.meta.key.namespace) {
        let settled = settings.settled_after(it.meta.deleted.unwrap_or(now));
        let has_works = || world.works(&binding.meta.key).iter().any(|work| !work.terminating);
        match user {
            Some(policy) if is_rendered && settings.ordering() != Ordering::Settle => {
                return if uses(world, binding, it) { Exposure::InUse(policy) } else { Exposure::Safe };
            }
            Some(_) if is_rendered && now < settled && ends_preserved(world, binding) => {
                return Exposure::Settling(settled);
            }
            None if ends_preserved(world, binding) && has_works() => return Exposure::Preserved,
            _ => {}
        }
    }
    if !is_rendered || (user.is_some() && settings.settle().is_zero()) { Exposure::Safe } else { Exposure::NeedsPause }
}
