//! Whose a workload is, how it lost its policy, and what that policy wanted. These only read.

use std::cmp::Reverse;

use crate::objects::{Binding, Claim, Match, Policy, Selector};
use crate::records::{Budget, Cause, Loss, Stamp};
use crate::settings::catalog::{HANDOVER, ON_DELETE, ON_UNMATCH};
use crate::settings::{Action, Config};
use crate::world::World;

/// A `Lazy` policy claims the template without touching the binding, so both count.
fn claims<'a>(world: &'a World, binding: &'a Binding) -> impl Iterator<Item = &'a Claim> {
    binding.claim.iter().chain(world.template(&binding.workload).and_then(|template| template.claim.as_ref()))
}

fn wants(world: &World, policy: &Policy, binding: &Binding) -> bool {
    policy.live() && policy.selects(&binding.workload, world.labels(&binding.workload)) != Match::No
}

/// The live policy that claims the workload and still selects it.
pub fn owner<'a>(world: &'a World, binding: &'a Binding) -> Option<&'a Policy> {
    claims(world, binding).filter_map(|claim| world.rules.claimant(claim)).find(|policy| wants(world, policy, binding))
}

/// The live policy that it lives by: its own, or that of a workload that requires it.
pub fn governor<'a>(world: &'a World, binding: &'a Binding) -> Option<&'a Policy> {
    owner(world, binding).or_else(|| world.parents(binding).find_map(|parent| owner(world, parent)))
}

/// The live policy that Karmada would pick for the workload, whether or not it has claimed it yet.
pub fn successor<'a>(world: &'a World, binding: &Binding) -> Option<&'a Policy> {
    let (workload, labels) = (&binding.workload, world.labels(&binding.workload));
    let precision = |policy: &Policy| {
        let matching = policy.selectors.iter().filter(|selector| selector.matches(workload, labels) != Match::No);
        matching.map(Selector::precision).max()
    };
    let selecting = world.rules.policies_reaching(&workload.key.namespace).filter(|it| wants(world, it, binding));
    selecting.min_by_key(|it| (it.meta.key.cluster_wide(), Reverse(it.priority), Reverse(precision(it)), &it.meta.key))
}

/// What `policy` wants for this binding as things stand.
pub fn stamp(config: &Config, policy: &Policy, binding: &Binding) -> Stamp {
    let settings = config.with(&policy.settings);
    let relevant = policy.selectors.iter().filter(|selector| selector.matches(&binding.workload, None) != Match::No);
    let action = |setting| match settings.action(setting) {
        // Withdrawing preserved Works would detach them, which nobody asked for.
        Action::Withdraw if policy.preserves => Action::Keep,
        _ if policy.unreadable.is_some() => Action::Keep,
        action => action,
    };
    Stamp {
        policy: policy.meta.key.clone(),
        policy_uid: policy.meta.uid.clone(),
        template_uid: binding.template_uid.clone(),
        selectors: relevant.cloned().collect(),
        on_delete: action(&ON_DELETE),
        on_unmatch: action(&ON_UNMATCH),
        handover: settings.duration(&HANDOVER),
        observed: config.observing(),
        sealed: false,
    }
}

/// The policy outranks an unsealed stamp, except in defaults that were set only after it was deleted.
pub fn refreshed(config: &Config, policy: &Policy, binding: &Binding, before: Option<&Stamp>) -> Stamp {
    let mut now = stamp(config, policy, binding);
    let defaults_are_later = policy.meta.deleted.is_some_and(|deleted| deleted < config.written);
    if defaults_are_later {
        if !policy.settings.states(&ON_DELETE) && before.map(|it| it.on_delete) != Some(now.on_delete) {
            now.on_delete = Action::Keep;
        }
        if !policy.settings.states(&ON_UNMATCH) && before.map(|it| it.on_unmatch) != Some(now.on_unmatch) {
            now.on_unmatch = Action::Keep;
        }
    }
    now.observed |= (defaults_are_later || policy.live()) && before.is_some_and(|it| it.observed);
    now
}

/// How a workload without an [`owner`] came to be so.
pub enum History<'a> {
    Recorded(&'a Loss),
    /// Worked out just now, from this statement of the policy's wishes.
    Derived(Box<Loss>, Stamp),
    /// There is no stamp, the template has been replaced, or the stamped policy has merely not claimed it again.
    Unknown,
}

impl History<'_> {
    pub fn loss(&self) -> Option<&Loss> {
        match self {
            Self::Recorded(loss) => Some(loss),
            Self::Derived(loss, _) => Some(loss),
            Self::Unknown => None,
        }
    }
}

pub fn history<'a>(world: &'a World, binding: &'a Binding) -> History<'a> {
    let (rules, workload) = (&world.rules, &binding.workload);
    let (template, labels) = (world.template(workload), world.labels(workload));
    let same_template = |uid: &str| template.is_none_or(|template| *template.meta.uid == *uid);
    if !same_template(&binding.template_uid) {
        // After a restore, only what the user has picked since then counts.
        let picked =
            binding.records.loss.as_deref().filter(|it| it.cause == Cause::Cleanup && same_template(&it.template_uid));
        return picked.map_or(History::Unknown, History::Recorded);
    }
    let claimant = claims(world, binding).find_map(|claim| rules.claimant(claim));
    let is_latest = |uid: &str| claimant.is_none_or(|policy| *policy.meta.uid == *uid);
    let mut stamp =
        binding.records.stamp.as_deref().filter(|it| is_latest(&it.policy_uid) && same_template(&it.template_uid));
    let mut policy = claimant.or_else(|| stamp.and_then(|it| rules.recorded(&it.policy, &it.policy_uid)));

    if let Some(loss) =
        binding.records.loss.as_deref().filter(|it| is_latest(&it.policy_uid) && same_template(&it.template_uid))
    {
        // Both of these mean that the workload was claimed again while Moorline was away.
        let placed_again = loss.removed.is_some() && binding.placement.is_some();
        let selected_again = loss.cause == Cause::Unmatched
            && (placed_again || claimant.is_some())
            && policy.is_some_and(|it| !it.live() && it.selects(workload, labels) == Match::Yes);
        if !placed_again && !selected_again {
            return History::Recorded(loss);
        }
        (stamp, policy) = (None, policy.filter(|_| selected_again || claimant.is_some()));
    }

    let intent = match (stamp, policy) {
        (Some(stamp), _) if stamp.sealed => stamp.clone(),
        (stamp, Some(policy)) => refreshed(&rules.config, policy, binding, stamp),
        (Some(stamp), None) => stamp.clone(),
        (None, None) => return History::Unknown,
    };
    let (cause, action) = match policy {
        Some(policy) if wants(world, policy, binding) => return History::Unknown,
        Some(policy) if policy.live() => (Cause::Unmatched, intent.on_unmatch),
        _ if Selector::any(&intent.selectors, workload, labels) == Match::No => (Cause::Unmatched, intent.on_unmatch),
        _ => (Cause::Deleted, intent.on_delete),
    };
    let loss = Loss {
        cause,
        action,
        policy: intent.policy.clone(),
        policy_uid: intent.policy_uid.clone(),
        template_uid: intent.template_uid.clone(),
        handover: intent.handover,
        observed: intent.observed || rules.config.observing(),
        spared: false,
        due: None,
        budget: Budget::Unchecked,
        preserving: false,
        removed: None,
    };
    History::Derived(Box::new(loss), intent)
}

/// Why an object must not be removed by `action`, whatever its policy says.
pub fn protection(world: &World, binding: &Binding, action: Action) -> Option<&'static str> {
    let marked = world.template(&binding.workload).is_some_and(|it| world.rules.config.with(&it.settings).keeps());
    match action {
        Action::Keep => None,
        _ if marked => Some("its template is marked moorline.dev/keep, or has a setting that cannot be read"),
        Action::Withdraw if binding.workload.kind.holds_data() => Some("deleting it would take data along"),
        _ => None,
    }
}

/// Why the policy's `Withdraw` or `Detach` is not carried out.
pub fn obstacle(world: &World, binding: &Binding, loss: &Loss) -> Option<&'static str> {
    if loss.action == Action::Keep || loss.removed.is_some() {
        return None;
    }
    protection(world, binding, loss.action).or(match loss.action {
        _ if loss.spared => Some("it was marked to be kept when it lost its policy"),
        _ if loss.observed => Some("that happened in Observe mode"),
        Action::Withdraw if binding.preserves => Some("preserveResourcesOnDeletion is set"),
        Action::Detach if binding.suspended => Some("detaching would write its suspended manifest to the members"),
        _ => None,
    })
}

/// What will become of a workload that has no policy and is selected by none.
pub fn fate(world: &World, binding: &Binding, loss: &Loss) -> Action {
    if obstacle(world, binding, loss).is_some() { Action::Keep } else { loss.action }
}

/// The fate that the workload is heading for or has met, if it has no live policy.
pub fn prospect(world: &World, binding: &Binding) -> Option<Action> {
    if owner(world, binding).or_else(|| successor(world, binding)).is_some() {
        return None;
    }
    history(world, binding).loss().map(|loss| fate(world, binding, loss))
}
