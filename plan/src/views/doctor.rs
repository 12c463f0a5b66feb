//! `moorline doctor`: what in the fleet calls for a person.

use jiff::{SignedDuration, Timestamp};

use moorline_model::answer::{Report, State};
use moorline_model::deletion::claim::owner;
use moorline_model::objects::{Binding, Policy};
use moorline_model::settings::Failback;
use moorline_model::world::World;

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
