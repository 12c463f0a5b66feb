//! `moorline doctor`: what in the fleet calls for a person.

use jiff::{SignedDuration, Timestamp};

use crate::answer::{Report, State};
use crate::deletion::claim::owner;
use crate::objects::{Binding, Policy};
use crate::settings::Failback;
use crate::world::World;

/// Longer than `wait-for-members`, the longest wait that Moorline sets itself.
const STUCK: SignedDuration = SignedDuration::from_mins(11);

pub fn is_stuck(report: &Report, now: Timestamp) -> bool {
    let is_overdue = report.state.is_pending()
        && report.until.is_none_or(|until| until <= now)
        && report.since.is_some_and(|since| now.duration_since(since) > STUCK);
    is_overdue || matches!(report.state, State::OverBudget | State::Frozen | State::NotCopied | State::Stalled)
}

pub fn relies_on_failover(world: &World, policy: &Policy) -> bool {
    policy.placement.groups().len() > 1 && world.rules.config.of(policy).failback() != Failback::Off
}

/// Whether the workload sits in a cluster that is down, with no eviction, although its policy relies on failover.
pub fn has_not_failed_over(world: &World, binding: &Binding) -> bool {
    owner(world, binding).is_some_and(|policy| relies_on_failover(world, policy))
        && binding.evictions.is_empty()
        && binding.clusters.iter().any(|share| !world.is_ready(&share.name))
}
