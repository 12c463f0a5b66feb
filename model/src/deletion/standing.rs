//! Where a workload stands with its policy. This decides which rules apply to it.

use jiff::Timestamp;

use crate::deletion::claim::{is_foreign, is_going, owner, successor};
use crate::deletion::loss::{KnownLoss, known_loss};
use crate::deletion::removal::{fate, is_being_removed, protection};
use crate::objects::records::{Loss, Stamp};
use crate::objects::{Binding, Match, Policy, Task, Template};
use crate::settings::{Action, later};
use crate::world::World;

pub(crate) enum Standing<'a> {
    Claimed(&'a Policy),
    /// Some other controller places it, and no policy can.
    Foreign,
    /// It has no policy, and its template or its namespace is going.
    Going,
    /// It has no policy, and nothing says what the last one wanted. Every attached dependency stands so.
    Unexplained,
    /// Its policy is deleted, and Karmada has yet to take the claim off the binding.
    BeingUnclaimed(Box<Loss>),
    /// It has lost its policy, and its template cannot be read. The stamp is there if no loss is recorded yet.
    TemplateUnread(Option<Stamp>),
    Lost(Box<Lost<'a>>),
}

/// All that is known of a workload that has lost its policy.
pub(crate) struct Lost<'a> {
    pub template: &'a Template,
    /// The policy that it lost, if that still exists.
    pub policy: Option<&'a Policy>,
    pub successor: Option<&'a Policy>,
    pub known: KnownLoss<'a>,
    /// The record as it should be now.
    pub loss: Loss,
}

impl<'a> Standing<'a> {
    pub(crate) fn of(world: &'a World, binding: &'a Binding, now: Timestamp) -> Self {
        if let Some(policy) = owner(world, binding) {
            return Self::Claimed(policy);
        } else if is_foreign(world, binding) {
            return Self::Foreign;
        } else if is_going(world, binding) {
            return Self::Going;
        }
        let known = known_loss(world, binding);
        let Some(mut loss) = known.loss().cloned() else { return Self::Unexplained };
        let policy = world.rules.recorded(&loss.policy, &loss.policy_uid);
        let is_unclaiming = policy.is_some_and(Policy::is_unclaiming);
        if is_unclaiming && binding.claim.is_some() {
            return Self::BeingUnclaimed(Box::new(loss));
        }
        let Some(template) = world.template(&binding.workload) else {
            return Self::TemplateUnread(if let KnownLoss::Derived(_, stamp) = known { Some(stamp) } else { None });
        };
        let successor = successor(world, binding);
        if loss.removed.is_none() && loss.action != Action::Keep {
            loss.observed |= world.rules.config.observing();
            loss.spared |= protection(world, binding, loss.action).is_some();
            let proceeds = fate(world, binding, &loss) != Action::Keep && successor.is_none();
            loss.due = (proceeds && !is_unclaiming).then(|| loss.due.unwrap_or(later(now, loss.handover)));
            loss.preserving &= proceeds;
        }
        Self::Lost(Box::new(Lost { template, policy, successor, known, loss }))
    }
}

/// Whether it runs somewhere, and no policy has it, selects it or is removing it. `moorline cleanup` offers these.
pub fn is_orphan(world: &World, binding: &Binding) -> bool {
    binding.meta.deleted.is_none()
        && !(binding.clusters.is_empty() && binding.evictions.is_empty())
        && binding.records.unreadable.is_empty()
        && world.template(&binding.workload).is_some()
        && owner(world, binding).or_else(|| successor(world, binding)).is_none()
        && !is_foreign(world, binding)
        && !is_being_removed(world, binding)
}

/// Whether a deletion, a pause or a move may concern this task, judged without making its decision.
pub fn is_unsettled(world: &World, task: &Task) -> bool {
    let Task::Binding(key) = task else { return true };
    world.binding(key).is_some_and(|binding| {
        let mut deleted = world.rules.deleted_overrides_reaching(&key.namespace);
        binding.records.is_busy()
            || binding.records.staged.is_some()
            || (binding.is_placed() && owner(world, binding).is_none())
            || deleted.any(|it| it.selects(&binding.workload, None) != Match::No)
    })
}
