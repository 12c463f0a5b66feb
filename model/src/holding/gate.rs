//! What each Work's gate should hold back. Every reason to do so is a function here, and their terms add up.

use crate::deletion::claim::{governor, is_foreign, is_going, owner, successor};
use crate::moves::readiness;
use crate::objects::records::{Move, Mover};
use crate::objects::{Binding, DataCopy, Sameness, Share, Storage, Terms, Work};
use crate::overrides::pause::has_lost_override;
use crate::world::World;

pub fn wanted(world: &World, binding: &Binding, work: &Work) -> Terms {
    let cluster = work.cluster();
    let floors = binding.records.moving.iter().flat_map(|moving| floors(world, binding, moving));
    let floor = floors.filter(|it| it.name == cluster).map(|it| Terms::floor(it.replicas)).next().unwrap_or_default();
    // Karmada 1.13 leaves a cluster that is being unjoined in the binding.
    let is_left = !binding.is_wanted_in(cluster) || world.has_departed(binding, cluster);
    let for_data = recorded(binding, cluster).map(|copy| for_data(copy, is_left)).unwrap_or_default();
    let terms = floor.and(for_data).and(on_its_way_out(world, binding, work)).and(arriving(world, binding, work));
    attainable(terms, binding, work).and(without_policy(world, binding, work))
}

/// A paused Work may be rendered without an override that has gone, so its manifest is not one to hold on to. Where the
/// member must not lose that override, the Work stays suspended instead.
pub(crate) fn attainable(terms: Terms, binding: &Binding, work: &Work) -> Terms {
    let withholds = terms.withholds && (work.terms().withholds || !is_paused(binding, work));
    let has_overrides = !(work.overrides.is_empty() && work.cluster_overrides.is_empty());
    let is_bare = work.suspended && work.applied && has_lost_override(binding) && !work.terms().may_withhold();
    let suspends = terms.suspends || (is_bare && terms.keeps_overrides.is_some());
    Terms {
        withholds,
        suspends,
        keeps_overrides: terms.keeps_overrides.filter(|_| has_overrides && !withholds),
        ..terms
    }
}

/// Whether only Moorline keeps it in this cluster.
fn is_only_held(binding: &Binding, cluster: &str) -> bool {
    !binding.is_in(cluster)
        && binding.parents().all(|entry| Share::of(&entry.clusters, cluster).is_none())
        && (binding.targets().contains(cluster) || binding.course().suppressed.contains(cluster))
}

/// A copy that waits for its successor stays just as it is. One that may have none can still be mended by an edit.
fn keeping_overrides(binding: &Binding, cluster: &str) -> Terms {
    let is_replaced =
        binding.records.moving.as_ref().is_some_and(|it| it.started_in(cluster) && !binding.is_in(cluster));
    Terms::keeping(if is_replaced { Sameness::Overriders } else { Sameness::Name })
}

/// Karmada renders a copy that still serves with today's overrides and labels, which may all be meant for its successor.
fn on_its_way_out(world: &World, binding: &Binding, work: &Work) -> Terms {
    let (cluster, has) = (work.cluster(), work.terms());
    let placement = binding.placement.as_deref().filter(|_| binding.claim.is_some() && binding.is_in(cluster));
    // Karmada may be slow to bring an edit of the policy to the binding.
    let edited = owner(world, binding)
        .filter(|it| !it.lazy && binding.is_in(cluster) && binding.placement.as_ref() != Some(&it.placement));
    let mut placements = placement.into_iter().chain(edited.map(|it| &*it.placement));
    let is_ruled_out = world.cluster(cluster).is_some_and(|it| placements.any(|placement| !placement.allows(it)));
    if !(is_ruled_out || is_only_held(binding, cluster)) || (world.rules.config.observing() && !has.may_withhold()) {
        return Terms::default();
    }
    // What has no policy gets no edit at all, and stays paused.
    let is_governed = governor(world, binding).is_some() || has.may_withhold();
    let terms = Terms { suspends: has.suspends, ..keeping_overrides(binding, cluster) };
    // The write that the webhook has prepared for may come yet, and a render now would get in its way.
    let terms = if is_ruled_out {
        terms.and(Terms { keeps_overrides: has.keeps_overrides, ..Terms::default() })
    } else {
        terms
    };
    if is_governed { terms } else { Terms::default() }
}

/// The scheduler leaves Divided replicas for good in a cluster that has lost its label.
pub(crate) fn is_stranded(world: &World, binding: &Binding, cluster: &str) -> bool {
    binding.is_divided()
        && world.cluster(cluster).zip(binding.placement.as_ref()).is_some_and(|(it, placement)| !placement.allows(it))
}

/// The terms with which the webhook had a new Work born, for as long as they are needed.
fn arriving(world: &World, binding: &Binding, work: &Work) -> Terms {
    let (has, mut others) = (work.terms(), world.works(&binding.meta.key).iter());
    let is_live_elsewhere = |it: &Work| {
        // An eviction ends only once this copy is there.
        !binding.is_in(it.cluster()) && !binding.is_evicted_from(it.cluster()) && world.is_ready(it.cluster())
    };
    Terms {
        suspends: has.suspends && binding.workload.kind.is("CronJob") && !work.applied && others.any(is_live_elsewhere),
        at_least: has.at_least.filter(|_| !work.applied && readiness::is_autoscaled(world, binding)),
        ..Terms::default()
    }
}

/// Whether the Work is suspended, and not by the user.
fn is_paused(binding: &Binding, work: &Work) -> bool {
    work.suspended
        && (!binding.suspended || binding.is_paused())
        && !binding.suspended_in.iter().any(|it| it == work.cluster())
}

/// The terms that the binding alone calls for. The webhook sets these before it admits a write, since Karmada renders
/// within milliseconds of one.
pub(crate) fn by_records(binding: &Binding, cluster: &str) -> Terms {
    let moving = binding.records.moving.iter().filter(|moving| moving.is_divided());
    let held = moving.flat_map(|moving| binding.held_by(moving));
    let floor =
        held.filter(|old| old.name == cluster && is_cut(binding, old)).map(|old| Terms::floor(old.replicas)).next();
    let for_data = recorded(binding, cluster).map(|copy| for_data(copy, !binding.is_wanted_in(cluster)));
    let overrides = is_only_held(binding, cluster).then(|| keeping_overrides(binding, cluster));
    [floor, for_data, overrides].into_iter().flatten().fold(Terms::default(), Terms::and)
}

fn is_cut(binding: &Binding, old: &Share) -> bool {
    Share::of(&binding.clusters, &old.name).is_some_and(|now| now < old.replicas)
}

/// The counts that a move of Divided replicas keeps up. An old cluster has its floor for the whole move, whatever the
/// scheduler gives it now, so that its next result takes nothing away. One that the scheduler has dropped, or is about to
/// for a drain, needs only the hold. Should that one come back with less, the webhook sets its floor.
pub(crate) fn floors(world: &World, binding: &Binding, moving: &Move) -> Vec<Share> {
    let has_one = |name: &str| world.work(binding, name).is_some_and(|work| work.terms().at_least.is_some());
    // Otherwise the scheduler only adds a drained cluster's replicas to the rest.
    let is_divided_afresh =
        moving.goal.clusters.len() > 1 && binding.placement.as_ref().is_some_and(|it| it.has_static_weights());
    let may_shrink = |old: &Share| match moving.by {
        Mover::Setting => true,
        Mover::Drain => {
            (is_divided_afresh && !world.is_draining(&old.name)) || is_cut(binding, old) || has_one(&old.name)
        }
        Mover::Other => binding.is_in(&old.name) || has_one(&old.name),
    };
    let held = binding.held_by(moving).into_iter().filter(|old| moving.is_divided() && may_shrink(old));
    held.filter(|old| !readiness::overridden(world, binding, &old.name) && !readiness::is_autoscaled(world, binding))
        .collect()
}

/// Whether the Works of the old clusters have the floors that they need.
pub(crate) fn has_floors(world: &World, binding: &Binding, moving: &Move) -> bool {
    floors(world, binding, moving).iter().all(|floor| {
        world
            .work(binding, &floor.name)
            .is_none_or(|it| it.terminating() || it.terms().at_least >= Some(floor.replicas))
    })
}

fn recorded<'a>(binding: &'a Binding, cluster: &str) -> Option<&'a DataCopy> {
    binding.records.data.as_ref()?.copies.get(cluster)
}

/// A copy that is left behind stays as it is, and stops running where that costs no data.
fn for_data(copy: &DataCopy, is_left: bool) -> Terms {
    match copy.storage {
        _ if !is_left && copy.shrunk => Terms::floor(copy.replicas),
        Storage::ClaimsWhenDeleted if is_left => Terms { at_most: Some(0), ..Terms::WITHHOLD },
        storage if is_left && storage.goes_with_the_copy() && !copy.scaled_away => Terms::WITHHOLD,
        Storage::Itself | Storage::ClaimsWhenDeleted | Storage::ClaimsWhenScaled | Storage::ClaimsAlways => {
            Terms::default()
        }
        Storage::Unchecked | Storage::Owned | Storage::Unreadable(_) => Terms::default(),
    }
}

/// Karmada renders a binding from the live template whether or not it has a claim, as when its controller manager starts.
fn without_policy(world: &World, binding: &Binding, work: &Work) -> Terms {
    let (has, cluster) = (work.terms(), work.cluster());
    // A pause does the same, and someone who lifts it by hand means the workload to get what has changed.
    if is_paused(binding, work) || !has_no_policy(world, binding, has.withholds) {
        return Terms::default();
    }
    // The scheduler still divides its replicas, as when one of its clusters is unjoined.
    let follows = if has.withholds { has.at_most.is_some() } else { !readiness::overridden(world, binding, cluster) };
    let share =
        Share::of(&binding.clusters, cluster).filter(|_| binding.is_divided() && work.replicas.is_some() && follows);
    Terms { at_least: share, at_most: share, ..Terms::WITHHOLD }
}

/// A workload that is only changing hands gets no gate, and one that has a gate keeps it until it is claimed.
fn has_no_policy(world: &World, binding: &Binding, is_withheld: bool) -> bool {
    if governor(world, binding).is_some() || (is_going(world, binding) && !is_withheld) {
        return false;
    }
    // The cache may have yet to hear of a policy or a parent.
    let is_unheard = |it: &Binding| it.claim.as_ref().is_some_and(|claim| world.rules.claimant(claim).is_none());
    let lacks_parents = binding.parents().any(|entry| world.binding(&entry.key()).is_none());
    let family = || world.parents(binding).chain([binding]);
    let is_observed = |it: &Binding| it.records.loss.as_ref().is_some_and(|loss| loss.observed);
    let may_have_one = lacks_parents || family().any(|it| is_unheard(it) || successor(world, it).is_some());
    // What nothing asks for is about to be deleted, or has terms for its data.
    let is_held =
        binding.records.holds.as_ref().is_some_and(|it| !it.lasting.is_empty() || !it.accompanying.is_empty());
    let is_leaving = !binding.is_placed() && world.parents(binding).next().is_none() && !is_held;
    let only_observes = world.rules.config.observing() || family().any(is_observed);
    !family().any(|it| is_foreign(world, it)) && (is_withheld || !(may_have_one || is_leaving || only_observes))
}
