//! Whether a claimed workload may be moved, and whether now is the time.

use jiff::{SignedDuration, Timestamp};

use crate::failback;
use crate::holding::works;
use crate::moves::case::Case;
use crate::moves::{application, hazards};
use crate::objects::records::{Goal, Mover};
use crate::objects::{Binding, Eviction, Share, Work};
use crate::scheduling::eligibility;
use crate::settings::catalog::{MOVE_TIMEOUT, STABLE_FOR};
use crate::settings::later;
use crate::text::list;

/// Workloads that fall due together all join the queue before the first one starts, so that no namespace gets ahead.
const GATHER: SignedDuration = SignedDuration::from_millis(300);
/// The longest wait after a move that failed.
pub(crate) const LONGEST_BACKOFF: SignedDuration = SignedDuration::from_hours(1);

/// Whether a move may start, or the first thing that it waits for.
pub(crate) enum Start<'a> {
    /// It is never moved by choice, for this reason.
    Hazard(&'static str),
    ClustersDown(Vec<&'a String>),
    /// It has a NoExecute taint that the policy tolerates only for a while.
    Evicting(&'a String),
    BackingOff(Timestamp),
    /// This part of its application cannot fail back, for this reason.
    Tied(&'a Binding, &'static str),
    /// It is a companion, and goes once this workload has.
    Follows(&'a Binding),
    OldWork(&'a Work),
    /// `stable-for` runs until this time.
    Unstable(Timestamp),
    /// A pause, an eviction or its first dispatch is under way.
    Occupied,
    Gathering(Timestamp),
    /// `max-moves` are under way, or another namespace's turn comes first.
    Full,
    Open,
}

impl<'a> Start<'a> {
    /// `since` is when the move was first called for. A drain waits neither for `stable-for` nor for another move's backoff.
    pub(crate) fn of(case: Case<'a>, goal: &'a Goal, since: Timestamp, by: Mover) -> Self {
        let (Case { world, binding, settings, now, .. }, notes) = (case, case.binding.notes());
        let down: Vec<&String> = goal.clusters.iter().filter(|name| !world.is_ready(name)).collect();
        let ready_since =
            goal.clusters.iter().filter_map(|name| world.cluster(name).and_then(|it| it.ready.max(it.retainted)));
        let stable = match by {
            Mover::Setting if notes.next.asked.is_none() => {
                later(ready_since.fold(since, Timestamp::max), settings.stable_for())
            }
            Mover::Setting | Mover::Drain | Mover::Other => since,
        };
        let backoff = notes.backoff.until(now).filter(|_| notes.backoff.drain_failed == (by == Mover::Drain));
        // An eviction that Moorline holds back lasts as long as the outage.
        let is_passing = |task: &Eviction| by != Mover::Drain || !binding.is_suppressed_in(&task.from_cluster);
        let is_rendered = |share: &Share| world.work(binding, &share.name).is_some() || !world.is_member(&share.name);
        if let Some(hazard) = hazard(case, goal, by) {
            Self::Hazard(hazard)
        } else if !down.is_empty() {
            Self::ClustersDown(down)
        } else if let Some(name) = goal.clusters.iter().find(|it| !eligibility::is_lasting(world, case.placement, it)) {
            Self::Evicting(name)
        } else if let Some(until) = backoff {
            Self::BackingOff(until)
        } else if let Some(tie) = tie(case, goal, by) {
            tie
        } else if let Some(work) = works::terminating(world, binding, |name| goal.clusters.contains(name)) {
            Self::OldWork(work)
        } else if now < stable {
            Self::Unstable(stable)
        } else if binding.is_paused()
            || binding.evictions.iter().any(is_passing)
            || !binding.clusters.iter().all(is_rendered)
        {
            Self::Occupied
        } else if now < later(stable, GATHER) {
            Self::Gathering(later(stable, GATHER))
        } else if has_place(case) {
            Self::Open
        } else {
            Self::Full
        }
    }

    /// What no short wait will get out of the way.
    pub(crate) fn obstacle(&self) -> Option<String> {
        match self {
            Self::Hazard(why) => Some((*why).into()),
            Self::ClustersDown(down) => Some(format!("{} is not ready", list(down))),
            Self::Evicting(name) => Some(format!("{name} has a NoExecute taint that would evict it again")),
            Self::Tied(other, why) => Some(format!("{} of the same policy stays: {why}", other.workload)),
            Self::BackingOff(_) | Self::Follows(_) | Self::OldWork(_) | Self::Unstable(_) => None,
            Self::Occupied | Self::Gathering(_) | Self::Full | Self::Open => None,
        }
    }
}

fn hazard(Case { world, binding, placement, settings, .. }: Case, goal: &Goal, by: Mover) -> Option<&'static str> {
    hazards::against_moving(world, binding, goal).or(if by == Mover::Drain {
        None
    } else if failback::may_be_triggered(world, binding, placement, goal) {
        Some("without static weights, dividing it again could take it to an earlier group, against failback")
    } else if settings.is_bad(&STABLE_FOR) || settings.is_bad(&MOVE_TIMEOUT) {
        Some("stable-for or move-timeout has a bad value")
    } else {
        None
    })
}

/// What in the rest of its application keeps a drain or a failback from starting.
fn tie<'a>(case: Case<'a>, goal: &Goal, by: Mover) -> Option<Start<'a>> {
    let Case { world, binding, .. } = case;
    if by == Mover::Setting
        && let Some((other, why)) = failback::leads_back(case, goal).then(|| failback::left_behind(case, goal))?
    {
        return Some(Start::Tied(other, why));
    }
    let is_left = |name: &str| {
        binding.is_in(name) && if by == Mover::Drain { world.is_draining(name) } else { !goal.clusters.contains(name) }
    };
    let leaders = application::is_companion(world, binding).then(|| application::workloads(world, binding))?;
    leaders.into_iter().find(|it| it.targets().into_iter().any(is_left)).map(Start::Follows)
}

/// A free place goes to a waiting namespace with the fewest moves under way.
fn has_place(Case { world, binding, .. }: Case) -> bool {
    let moves = world.moves();
    let under_way = |namespace: &str| moves.iter().filter(|key| *key.namespace == *namespace).count();
    let here = under_way(&binding.meta.key.namespace);
    !world.is_partial
        && moves.len() < world.rules.config.global().max_moves()
        && !moves.contains(&binding.meta.key)
        && world.queue_heads().all(|head| here <= under_way(&head.namespace))
}
