//! What the going of a deleted override would do to one workload.

use jiff::Timestamp;

use crate::deletion::claim::{effective_policy, is_foreign, owner, successor};
use crate::deletion::loss::known_loss;
use crate::deletion::removal::{fate, protection};
use crate::objects::{Binding, Match, Override, Policy, Selector, Workload};
use crate::overrides::namespaces;
use crate::settings::{Action, Ordering, later};
use crate::world::{LONGEST_BATCH, World};

pub enum Exposure<'a> {
    Safe,
    /// `Hold` or `Deny`: this policy's workload still uses it.
    InUse(&'a Policy),
    /// The workload's policy preserves or detaches, and may be deleted too before this time. Karmada writes a preserved
    /// Work to the member even while it is paused, so the override has to stay until that is known.
    Settling(Timestamp),
    /// Karmada will write the Works' manifests to the members one last time, so they must stay overridden.
    Preserved,
    /// No pause can protect it, for this reason, so the override stays.
    Unprotected(&'static str),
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

/// Whether Karmada sends the workload to some member, and the override applies to it.
pub(crate) fn is_dispatched_with(world: &World, binding: &Binding, it: &Override) -> bool {
    !binding.suspended && !binding.targets().is_empty() && uses(world, binding, it)
}

/// As [`uses`], but it also counts an override that a Work was last rendered with, before some label changed.
fn touches(world: &World, binding: &Binding, it: &Override) -> bool {
    uses(world, binding, it)
        || (it.selects(&binding.workload, None) != Match::No
            && world.works(&binding.meta.key).iter().any(|work| work.names_override(&it.meta.key)))
}

/// Whether a relabelling has just taken the workload from its policy and from an override that its Works still show.
/// Karmada does not render such a template again by itself, so the member is still overridden, and a pause keeps it so.
pub(crate) fn is_relabelled_away(world: &World, binding: &Binding) -> bool {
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
pub(crate) fn user<'a>(world: &'a World, binding: &'a Binding) -> Option<&'a Policy> {
    effective_policy(world, binding)
        .or_else(|| successor(world, binding))
        .or_else(|| world.parents(binding).find_map(|parent| successor(world, parent)))
}

/// Whether its Works may end preserved.
pub(crate) fn ends_preserved(world: &World, binding: &Binding) -> bool {
    let detaches = |it: &Binding| match owner(world, it) {
        Some(policy) => {
            let settings = world.rules.config.of(policy);
            policy.preserves || [settings.on_delete(), settings.on_unmatch()].contains(&Action::Detach)
        }
        None => known_loss(world, it).loss().is_some_and(|loss| fate(world, it, loss) == Action::Detach),
    };
    let cannot_detach = binding.is_paused() || protection(world, binding, Action::Detach).is_some();
    binding.preserves || (!cannot_detach && world.parents(binding).chain([binding]).any(detaches))
}

/// When the rest of the batch that deleted this override has had time to come, as far as this workload goes.
pub(crate) fn settled(world: &World, workload: &Workload, it: &Override, now: Timestamp) -> Timestamp {
    let deleted = it.meta.deleted.unwrap_or(now);
    let batch = world.rules.batch(workload).open_until.min(later(deleted, LONGEST_BATCH));
    let own = world.rules.config.of(it).settled_after(deleted);
    if own == Timestamp::MIN { own } else { own.max(batch) }
}

/// What protects this workload from the override's going. While some workload that no pause can protect keeps the
/// override in place, which can last for days, the workloads that have a live policy need no pause.
pub fn of<'a>(world: &'a World, binding: &'a Binding, it: &Override, now: Timestamp) -> Exposure<'a> {
    let is_kept = || {
        world
            .preserved()
            .any(|other| matches!(alone(world, other, it, now), Exposure::Preserved | Exposure::Unprotected(_)))
            || namespaces::keep(world, it)
    };
    let exposure = alone(world, binding, it, now);
    if matches!(exposure, Exposure::NeedsPause) && user(world, binding).is_some() && is_kept() {
        Exposure::Safe
    } else {
        exposure
    }
}

fn alone<'a>(world: &'a World, binding: &'a Binding, it: &Override, now: Timestamp) -> Exposure<'a> {
    let is_rendered = binding.is_placed() || !binding.required_by.iter().all(|entry| entry.clusters.is_empty());
    let is_going = binding.meta.deleted.is_some() || world.template_is_gone(&binding.workload);
    if is_going || !touches(world, binding, it) {
        return Exposure::Safe;
    }
    let (settings, user) = (world.rules.config.of(it), user(world, binding));
    let is_damaged = !binding.records.unreadable.is_empty();
    if !world.rules.is_closing(&it.meta.key.namespace) {
        let settled = settled(world, &binding.workload, it, now);
        let has_works = || world.works(&binding.meta.key).iter().any(|work| !work.terminating());
        let cannot_pause = is_damaged && !binding.suspended;
        // One that was applied again is only made anew, which takes a pause whatever its settings say.
        let waits_for_users = is_rendered && !it.reapplied && settings.ordering() != Ordering::Settle;
        match user {
            Some(policy) if waits_for_users => {
                return if uses(world, binding, it) { Exposure::InUse(policy) } else { Exposure::Safe };
            }
            Some(_)
                if is_rendered
                    && !it.reapplied
                    && now < settled
                    && (cannot_pause || ends_preserved(world, binding)) =>
            {
                return Exposure::Settling(settled);
            }
            None if waits_for_users && is_foreign(world, binding) => {
                return Exposure::Unprotected("another controller places it, and it still uses the override");
            }
            None if ends_preserved(world, binding) && has_works() => return Exposure::Preserved,
            _ if cannot_pause && has_works() && (user.is_none() || it.reapplied) => {
                return Exposure::Unprotected(
                    "it cannot be paused, since one of Moorline's annotations on it cannot be read",
                );
            }
            Some(_) | None => {}
        }
    }
    let may_revert = user.is_some() && !it.reapplied && settings.settle().is_zero();
    if !is_rendered || is_damaged || may_revert { Exposure::Safe } else { Exposure::NeedsPause }
}
