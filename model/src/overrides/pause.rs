//! Why a pause lasts.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::data;
use crate::deletion::claim::{effective_policy, is_foreign, owner};
use crate::deletion::removal::{expected_fate, protection};
use crate::objects::records::{Pause, PauseReason, Why};
use crate::objects::{Binding, Override, Policy};
use crate::overrides::exposure;
use crate::settings::{Action, Settings, later};
use crate::world::{LONGEST_BATCH, World};

/// The binding's pause, or a fresh one, lasting at least until `until`.
pub(crate) fn extended(binding: &Binding, why: PauseReason, until: Timestamp, now: Timestamp) -> Pause {
    let fresh = || Pause {
        why,
        since: now,
        until,
        overrides: BTreeMap::new(),
        own: binding.suspended,
        rechecked: None,
        awaits: Default::default(),
    };
    let pause = binding.records.pause.as_deref().cloned().unwrap_or_else(fresh);
    Pause { until: pause.until.max(until), ..pause }
}

/// Whether the user wants dispatching suspended, pause or no pause.
pub(crate) fn is_suspended_by_user(world: &World, binding: &Binding) -> bool {
    binding.records.pause.as_ref().is_some_and(|pause| pause.own)
        || owner(world, binding).is_some_and(|policy| policy.suspends)
}

/// What a pause waits for, once its overrides have gone.
pub(crate) enum Outlook<'a> {
    /// It ends under this live policy, when its time is up.
    Resumes(&'a Policy),
    /// It ends when its time is up, since some other controller places the workload.
    Foreign,
    /// The workload has no cluster and can get none, so there is nothing left to protect.
    Spent,
    AwaitsClaim(&'a Policy),
    AwaitsWithdrawal,
    /// The workload is withdrawn, and has a Work again only so that Karmada deletes a copy that it missed.
    AwaitsRetry,
    /// Nothing that is under way will end it.
    Frozen,
}

impl<'a> Outlook<'a> {
    /// `lost_override` says whether ending the pause would take an override off the members' copies.
    pub(crate) fn of(world: &'a World, binding: &'a Binding, lost_override: bool) -> Self {
        // A dependency may also be kept in clusters that a deleted policy gave it. Ending the pause would revert those
        // copies too, so the policy of its parent is not enough.
        let needs_owner = lost_override && !binding.clusters.is_empty();
        if let Some(policy) = if needs_owner { owner(world, binding) } else { effective_policy(world, binding) } {
            return Self::Resumes(policy);
        } else if world.parents(binding).chain([binding]).any(|it| is_foreign(world, it)) {
            return Self::Foreign;
        } else if !binding.is_placed() && binding.targets().is_empty() {
            return Self::Spent;
        } else if binding.holds().has(Why::Retry) {
            return Self::AwaitsRetry;
        } else if !binding.is_placed() && data::unchecked(binding).next().is_some() {
            return Self::AwaitsWithdrawal;
        }
        let mut sources = world.parents(binding).chain(binding.is_placed().then_some(binding)).peekable();
        let is_withdrawn = sources.peek().is_some()
            && protection(world, binding, Action::Withdraw).is_none()
            && sources.all(|it| expected_fate(world, it) == Some(Action::Withdraw));
        match exposure::user(world, binding).filter(|_| effective_policy(world, binding).is_none()) {
            Some(policy) => Self::AwaitsClaim(policy),
            None if is_withdrawn => Self::AwaitsWithdrawal,
            None => Self::Frozen,
        }
    }
}

pub(crate) fn has_lost_override(binding: &Binding) -> bool {
    binding.records.pause.as_ref().is_some_and(|pause| match pause.why {
        PauseReason::DeletedOverride | PauseReason::UnmatchedOverride | PauseReason::DeletedTemplate => true,
        PauseReason::NewPolicy | PauseReason::NewWorkload => false,
    })
}

/// When the pause has lasted long enough, under a policy with these settings.
pub(crate) fn over(world: &World, binding: &Binding, pause: &Pause, settings: Settings) -> Timestamp {
    let batch = world.rules.batch(&binding.workload);
    // A new workload that an override has selected from the start does not wait for its neighbours' overrides.
    let came_first = |it: &Override| it.meta.created <= pause.since && exposure::uses(world, binding, it);
    let open_until = match pause.why {
        PauseReason::DeletedOverride | PauseReason::UnmatchedOverride | PauseReason::DeletedTemplate => {
            batch.open_until
        }
        PauseReason::NewWorkload if world.rules.overrides_reaching(&binding.meta.key.namespace).any(came_first) => {
            pause.until
        }
        PauseReason::NewWorkload | PauseReason::NewPolicy => settings.settled_after(batch.created),
    };
    pause.until.max(open_until.min(later(pause.since, LONGEST_BATCH)))
}

/// Whether the pause ends by itself, with the workload still in the members.
pub(crate) fn resumes(world: &World, binding: &Binding) -> bool {
    matches!(Outlook::of(world, binding, has_lost_override(binding)), Outlook::Resumes(_) | Outlook::Foreign)
}
