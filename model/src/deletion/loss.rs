//! How a workload lost its policy, and what that policy wanted.

use std::collections::{BTreeMap, BTreeSet};

use crate::deletion::claim::{claims, is_foreign, wants};
use crate::objects::records::{Budget, Cause, Limit, Loss, Stamp};
use crate::objects::{Binding, Guard, Labels, Match, Policy, Selector};
use crate::prune;
use crate::settings::catalog::{ON_DELETE, ON_UNMATCH};
use crate::settings::{Action, Config, MakeBeforeBreak};
use crate::world::World;

/// What `policy` wants for this binding as things stand.
pub(crate) fn stamp(config: &Config, policy: &Policy, binding: &Binding) -> Stamp {
    let (settings, observed) = (config.of(policy), config.observing());
    let relevant = policy.selectors.iter().filter(|selector| selector.matches(&binding.workload, None) != Match::No);
    let action = |asked| match asked {
        // Withdrawing preserved Works would detach them, which nobody asked for.
        Action::Withdraw if policy.preserves => Action::Keep,
        _ if policy.unreadable.is_some() => Action::Keep,
        action @ (Action::Keep | Action::Withdraw | Action::Detach) => action,
    };
    let (on_delete, on_unmatch) = (action(settings.on_delete()), action(settings.on_unmatch()));
    Stamp {
        policy: policy.meta.key.clone(),
        policy_uid: policy.meta.uid.clone(),
        template_uid: binding.template_uid.clone(),
        selectors: relevant.cloned().collect(),
        on_delete,
        on_unmatch,
        max_withdraw: settings.max_withdraw().filter(|_| [on_delete, on_unmatch].contains(&Action::Withdraw)),
        handover: settings.handover(),
        observed,
        sealed: false,
        guarded: settings.make_before_break() != MakeBeforeBreak::Off,
        if_it_surges: settings.make_before_break() == MakeBeforeBreak::IfItSurges,
        on_prune: if observed { Guard::default() } else { prune::by_settings(config, settings) },
        dropped: Box::default(),
    }
}

/// A stamp made anew from the policy, which is more current than the stamp `before`. A default that was put into the
/// ConfigMap only after the policy was deleted does not count, since nobody meant it for that deletion.
pub(crate) fn refreshed(config: &Config, policy: &Policy, binding: &Binding, before: Option<&Stamp>) -> Stamp {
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

/// How a workload without an owner came to be so.
pub enum KnownLoss<'a> {
    Recorded(&'a Loss),
    /// Worked out just now, from this statement of the policy's wishes.
    Derived(Box<Loss>, Stamp),
    /// There is no stamp, the template has been replaced, or the stamped policy has merely not claimed it again.
    Unknown,
}

impl KnownLoss<'_> {
    pub(crate) fn loss(&self) -> Option<&Loss> {
        match self {
            Self::Recorded(loss) => Some(loss),
            Self::Derived(loss, _) => Some(loss),
            Self::Unknown => None,
        }
    }
}

/// Whether the loss says that the policy stopped selecting the workload, although it selected it when it was deleted.
/// A template keeps its claim when it is relabelled, so no write to the binding shows that the labels changed back.
pub(crate) fn is_outdated(loss: &Loss, policy: &Policy, binding: &Binding, labels: Option<&Labels>) -> bool {
    loss.cause == Cause::Unmatched && !policy.live() && policy.selects(&binding.workload, labels) == Match::Yes
}

pub fn known_loss<'a>(world: &'a World, binding: &'a Binding) -> KnownLoss<'a> {
    let (rules, workload) = (&world.rules, &binding.workload);
    let (template, labels) = (world.template(workload), world.labels(workload));
    if is_foreign(world, binding) {
        return KnownLoss::Unknown;
    }
    let same_template = |uid: &str| template.is_none_or(|template| *template.meta.uid == *uid);
    if !same_template(&binding.template_uid) {
        // After a restore, only what the user has picked since then counts.
        let picked =
            binding.records.loss.as_deref().filter(|it| it.cause == Cause::Cleanup && same_template(&it.template_uid));
        return picked.map_or(KnownLoss::Unknown, KnownLoss::Recorded);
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
        let selected_again =
            (placed_again || claimant.is_some()) && policy.is_some_and(|it| is_outdated(loss, it, binding, labels));
        if !placed_again && !selected_again {
            return KnownLoss::Recorded(loss);
        }
        (stamp, policy) = (None, policy.filter(|_| selected_again || claimant.is_some()));
    }

    let intent = match (stamp, policy) {
        (Some(stamp), _) if stamp.sealed => stamp.clone(),
        (stamp, Some(policy)) => refreshed(&rules.config, policy, binding, stamp),
        (Some(stamp), None) => stamp.clone(),
        (None, None) => return KnownLoss::Unknown,
    };
    let (cause, action) = match policy {
        Some(policy) if wants(world, policy, binding) => return KnownLoss::Unknown,
        Some(policy) if policy.live() => (Cause::Unmatched, intent.on_unmatch),
        _ if Selector::any(&intent.selectors, workload, labels) == Match::No => (Cause::Unmatched, intent.on_unmatch),
        _ => (Cause::Deleted, intent.on_delete),
    };
    // Karmada leaves its claim on a relabelled template. That is no edit of the policy, so `max-withdraw` does not count it.
    let is_relabelled =
        binding.claim.is_some() && stamp.is_some_and(|it| Selector::any(&it.selectors, workload, labels) == Match::No);
    let edit = policy.filter(|_| cause == Cause::Unmatched).map_or(0, |policy| policy.generation);
    let most = intent.max_withdraw.filter(|_| action == Action::Withdraw && !is_relabelled);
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
        limit: most.map(|most| Limit { most, edit }),
        unconfirmed: BTreeMap::new(),
        detached_in: BTreeSet::new(),
    };
    KnownLoss::Derived(Box::new(loss), intent)
}
