//! What becomes of a workload that has lost its policy, and how far that has come.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use crate::data;
use crate::deletion::claim::{owner, successor};
use crate::deletion::loss::known_loss;
use crate::objects::records::{Budget, Loss};
use crate::objects::{Binding, Policy, Share};
use crate::settings::Action;
use crate::world::World;

/// Setting `preserveResourcesOnDeletion` makes Karmada write to the member again. If the status from that write reaches
/// the Work during its deletion, Karmada can never finish with the Work, so the deletion waits this long.
pub const AFTER_PRESERVING: SignedDuration = SignedDuration::from_secs(2);

/// Why an object must not be removed by `action`, whatever its policy says.
pub(crate) fn protection(world: &World, binding: &Binding, action: Action) -> Option<&'static str> {
    let marked = world.template(&binding.workload).is_some_and(|it| world.rules.config.of(it).keeps());
    (marked && action != Action::Keep)
        .then_some("its template is marked moorline.dev/keep, or has a setting that cannot be read")
}

/// Why the policy's `Withdraw` or `Detach` is not carried out.
pub(crate) fn obstacle(world: &World, binding: &Binding, loss: &Loss) -> Option<&'static str> {
    if loss.action == Action::Keep || loss.removed.is_some() {
        return None;
    }
    protection(world, binding, loss.action).or(match loss.action {
        _ if loss.spared => Some("it had to be kept when it lost its policy; `moorline cleanup` can remove it"),
        _ if loss.observed => Some("that happened in Observe mode"),
        Action::Withdraw if binding.preserves => Some("preserveResourcesOnDeletion is set"),
        Action::Detach if binding.is_suspended_anywhere() => {
            Some("detaching would write its suspended manifest to the members")
        }
        Action::Keep | Action::Withdraw | Action::Detach => None,
    })
}

/// What will become of a workload that has no policy and is selected by none.
pub(crate) fn fate(world: &World, binding: &Binding, loss: &Loss) -> Action {
    if obstacle(world, binding, loss).is_some() { Action::Keep } else { loss.action }
}

/// The fate that the workload is heading for or has met, if it has no live policy.
pub(crate) fn expected_fate(world: &World, binding: &Binding) -> Option<Action> {
    if owner(world, binding).or_else(|| successor(world, binding)).is_some() {
        return None;
    }
    known_loss(world, binding).loss().map(|loss| fate(world, binding, loss))
}

/// Whether it is being withdrawn or detached, or has been.
pub fn is_being_removed(world: &World, binding: &Binding) -> bool {
    expected_fate(world, binding).is_some_and(|fate| fate != Action::Keep)
}

pub(crate) fn is_being_detached(world: &World, binding: &Binding) -> bool {
    expected_fate(world, binding) == Some(Action::Detach)
}

/// Whether it is to be detached and is not yet, by its records alone. `policy` is the one that its stamp names.
pub fn awaits_detach(binding: &Binding, policy: Option<&Policy>) -> bool {
    let is_deleted = |uid: &str| policy.is_none_or(|it| !it.live() || *it.meta.uid != *uid);
    let is_due = match (&binding.records.loss, &binding.records.stamp) {
        (Some(loss), _) => loss.action == Action::Detach && !loss.observed && loss.removed.is_none(),
        (None, Some(stamp)) => stamp.on_delete == Action::Detach && !stamp.observed && is_deleted(&stamp.policy_uid),
        (None, None) => false,
    };
    is_due && !(binding.targets().is_empty() && binding.evictions.is_empty()) && binding.records.unreadable.is_empty()
}

/// Whether emptying its binding takes it out of some cluster, as opposed to leaving it there for other workloads, or
/// for its data.
pub(crate) fn leaves_a_cluster(world: &World, binding: &Binding) -> bool {
    let staying = || world.parents(binding).filter(|parent| !is_being_removed(world, parent));
    let is_needed =
        |cluster: &str| staying().any(|parent| Share::of(binding.required_for(&parent.meta.key), cluster).is_some());
    binding.clusters.iter().any(|it| !is_needed(&it.name) && data::why_it_stays(world, binding, &it.name).is_none())
}

/// Whether the deletion or edit behind this loss has withdrawn as many other workloads as `max-withdraw` allows.
pub(crate) fn is_past_limit(world: &World, binding: &Binding, loss: &Loss) -> bool {
    loss.limit.is_some_and(|limit| {
        let others = world.bindings_naming(&loss.policy).filter_map(|it| it.records.loss.as_deref());
        let withdrawn =
            others.filter(|it| it.removed.is_some() && (&it.policy_uid, it.limit) == (&loss.policy_uid, loss.limit));
        withdrawn.take(limit.most).count() == limit.most && leaves_a_cluster(world, binding)
    })
}

/// How far a workload that lost its policy has come.
pub(crate) enum Removal<'a> {
    /// This policy selects it, and has yet to claim it.
    AwaitingClaim(&'a Policy),
    Kept,
    /// Karmada is still taking the old policy's claims off, so `handover` has not started.
    AwaitingUnclaim,
    AwaitingHandover(Timestamp),
    /// Its move is rolled back first.
    AwaitingRollback,
    OverBudget,
    /// Its binding is emptied as soon as its Works and dependencies are prepared.
    Due,
    /// Its binding was emptied at this time, and Karmada deletes the Works.
    Leaving(Timestamp),
}

impl<'a> Removal<'a> {
    pub(crate) fn of(
        world: &World,
        binding: &Binding,
        loss: &Loss,
        successor: Option<&'a Policy>,
        now: Timestamp,
    ) -> Self {
        match (successor, loss.removed, loss.due) {
            (Some(policy), ..) => Self::AwaitingClaim(policy),
            (None, Some(at), _) => Self::Leaving(at),
            (None, None, _) if fate(world, binding, loss) == Action::Keep => Self::Kept,
            (None, None, None) => Self::AwaitingUnclaim,
            (None, None, Some(due)) if now < due => Self::AwaitingHandover(due),
            (None, None, Some(_)) if binding.records.moving.is_some() => Self::AwaitingRollback,
            (None, None, Some(_)) if loss.budget == Budget::Exceeded => Self::OverBudget,
            (None, None, Some(_)) => Self::Due,
        }
    }
}

/// Says what follows from the loss, to come after [`Loss::origin`] in a sentence.
pub(crate) fn consequence(world: &World, binding: &Binding, loss: &Loss) -> String {
    match (obstacle(world, binding, loss), loss.action) {
        (Some(obstacle), action) => format!("it stays where it is in spite of {action:?}, because {obstacle}"),
        (None, Action::Keep) => "it stays where it is".into(),
        (None, Action::Withdraw) => "it is withdrawn unless another policy selects it within handover".into(),
        (None, Action::Detach) => "it is detached unless another policy selects it within handover".into(),
    }
}

/// Why a dependency stays in the members although its parent is removed by `action`.
pub(crate) fn why_dependency_stays(world: &World, dependency: &Binding, action: Action) -> Option<&'static str> {
    let is_selected = || !dependency.is_placed() && successor(world, dependency).is_some();
    let detaches_too = || {
        is_being_detached(world, dependency)
            || (dependency.placement.is_none() && world.parents(dependency).all(|it| is_being_detached(world, it)))
    };
    protection(world, dependency, action).or_else(|| match action {
        _ if is_selected() => Some("another policy selects it"),
        Action::Keep | Action::Withdraw => None,
        Action::Detach if dependency.is_suspended_anywhere() => {
            Some("detaching would write its suspended manifest to the members")
        }
        Action::Detach if detaches_too() => None,
        Action::Detach => Some("a detached workload needs it, and it cannot be detached while others use it"),
    })
}

/// Whether a removal is over, as far as Moorline can tell: no Work is left, and no member that it can read has a copy.
pub(crate) fn is_finished(world: &World, binding: &Binding, loss: &Loss) -> bool {
    loss.removed.is_some() && remnants(world, binding).is_empty() && loss.unconfirmed.values().all(|look| look.failed)
}

/// The clusters that a removed workload, or one of its dependencies, has yet to leave.
pub(crate) fn remnants<'a>(world: &'a World, binding: &'a Binding) -> BTreeSet<&'a str> {
    let strays = |it: &'a Binding| {
        let targets = it.targets();
        world.works(&it.meta.key).iter().map(|work| work.cluster()).filter(move |cluster| !targets.contains(cluster))
    };
    let unheard = world.dependencies(binding).flat_map(|it| it.required_for(&binding.meta.key));
    let works = world.dependencies(binding).chain([binding]).flat_map(strays);
    works.chain(unheard.map(|share| &share.name).chain(data::unchecked(binding)).map(String::as_str)).collect()
}
