//! Whether a claimed workload may be moved, and whether now is the time.

use jiff::{SignedDuration, Timestamp};

use crate::deletion::claim;
use crate::holding::works;
use crate::moves::{application, eligibility, hazards};
use crate::objects::records::{Goal, Move, Mover};
use crate::objects::{Affinity, Binding, Eviction, Placement, Policy, Share, Work};
use crate::settings::catalog::{MAX_MOVES, MOVE_TIMEOUT, STABLE_FOR};
use crate::settings::{Settings, later};
use crate::text::list;
use crate::world::World;

/// Workloads that fall due together all join the queue before the first one starts, so that no namespace gets ahead.
const GATHER: SignedDuration = SignedDuration::from_millis(300);
/// The longest wait after a move that failed.
pub const LONGEST_BACKOFF: SignedDuration = SignedDuration::from_hours(1);

/// A claimed binding with all that the rules for placement read.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub world: &'a World,
    pub binding: &'a Binding,
    pub placement: &'a Placement,
    pub settings: Settings<'a>,
    pub now: Timestamp,
}

impl<'a> Case<'a> {
    /// `None` if Karmada's scheduler would not act on the binding.
    pub fn of(world: &'a World, binding: &'a Binding, policy: &'a Policy, now: Timestamp) -> Option<Self> {
        // The scheduler does not queue a binding that lacks the claim, as under a Lazy policy.
        let is_scheduled = binding.claim.is_some() && !binding.scheduling.elsewhere && !claim::is_going(world, binding);
        let placement = binding.placement.as_deref().filter(|_| is_scheduled)?;
        Some(Self { world, binding, placement, settings: world.rules.config.of(policy), now })
    }

    /// The groups before the one that the scheduler last used, and the rest.
    pub fn groups(self) -> (&'a [Affinity], &'a [Affinity]) {
        self.placement.groups().split_at(self.placement.group_index(&self.binding.scheduling.group))
    }
}

/// Whether a move may start, or the first thing that it waits for.
pub enum Start<'a> {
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
    pub fn of(case: Case<'a>, goal: &'a Goal, since: Timestamp, by: Mover) -> Self {
        let (Case { world, binding, settings, now, .. }, course) = (case, case.binding.course());
        let down: Vec<&String> = goal.clusters.iter().filter(|name| !world.is_ready(name)).collect();
        let ready_since =
            goal.clusters.iter().filter_map(|name| world.cluster(name).and_then(|it| it.ready.max(it.retainted)));
        let stable = match by {
            Mover::Setting if course.asked.is_none() => {
                later(ready_since.fold(since, Timestamp::max), settings.duration(&STABLE_FOR))
            }
            Mover::Setting | Mover::Drain | Mover::Other => since,
        };
        let backoff = course.not_before.filter(|until| now < *until && course.drain_failed == (by == Mover::Drain));
        // An eviction that Moorline holds back lasts as long as the outage.
        let is_passing = |task: &Eviction| by != Mover::Drain || !course.suppressed.contains(&task.from_cluster);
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

/// Whether only a trigger would divide the replicas again, and that could take them to an earlier group. From Karmada
/// 1.19 a trigger starts the search at the first one.
pub(crate) fn would_fail_back(world: &World, binding: &Binding, placement: &Placement, goal: &Goal) -> bool {
    let earlier = &placement.groups()[..placement.group_index(&goal.group)];
    !placement.has_static_weights() && eligibility::first_fit(world, binding, placement, earlier).is_some()
}

fn hazard(Case { world, binding, placement, settings, .. }: Case, goal: &Goal, by: Mover) -> Option<&'static str> {
    hazards::against_moving(world, binding, goal).or(if by == Mover::Drain {
        None
    } else if would_fail_back(world, binding, placement, goal) {
        Some("without static weights, dividing it again could take it to an earlier group, against failback")
    } else if settings.is_bad(&STABLE_FOR) || settings.is_bad(&MOVE_TIMEOUT) {
        Some("stable-for or move-timeout has a bad value")
    } else {
        None
    })
}

/// The rest of an application that has yet to fail back to `goal`. Workloads that share no companion are not bound.
pub(crate) fn failing_back_with<'a>(world: &'a World, binding: &'a Binding, goal: &Goal) -> Vec<&'a Binding> {
    let (mut rest, workloads) = (application::companions(world, binding), application::workloads(world, binding));
    if !rest.is_empty() || application::is_companion(world, binding) {
        rest.extend(workloads);
    }
    let is_behind = |it: &Binding| {
        let group = it.records.moving.as_ref().map_or(&it.scheduling.group, |moving| &moving.from_group);
        it.placement.as_ref().is_some_and(|all| all.group_index(&goal.group) < all.group_index(group))
    };
    rest.retain(|it| is_behind(it) && !it.clusters.is_empty());
    rest
}

/// What in the rest of its application keeps a drain or a failback from starting.
fn tie<'a>(case: Case<'a>, goal: &Goal, by: Mover) -> Option<Start<'a>> {
    let Case { world, binding, placement, now, .. } = case;
    let fails_back = placement.group_index(&goal.group) < case.groups().0.len();
    if by == Mover::Setting && fails_back {
        let stuck = failing_back_with(world, binding, goal).into_iter().find_map(|it| {
            let backs_off = it.course().not_before.is_some_and(|until| now < until);
            let why = hazards::against_moving(world, it, goal).filter(|_| it.records.moving.is_none());
            let group = std::slice::from_ref(&placement.groups()[placement.group_index(&goal.group)]);
            let is_unfit = eligibility::first_fit(world, it, placement, group).is_none();
            let why = why.or(is_unfit.then_some("no cluster of that group fits it"));
            Some(Start::Tied(it, why.or(backs_off.then_some("its last move was rolled back"))?))
        });
        if stuck.is_some() {
            return stuck;
        }
    } else if by == Mover::Setting {
        return None;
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
        && moves.len() < world.rules.config.global().limit(&MAX_MOVES).unwrap_or(0)
        && !moves.contains(&binding.meta.key)
        && world.queue_heads().all(|head| here <= under_way(&head.namespace))
}

/// Whether an edit of the placement, made during the move, has ruled out a cluster that it started from.
pub(crate) fn is_way_back_closed(world: &World, binding: &Binding, moving: &Move) -> bool {
    let is_edited = binding.claim.is_some()
        && binding.applied_placement.is_some()
        && binding.applied_placement != moving.from_placement;
    let Some(placement) = binding.placement.as_ref().filter(|_| is_edited) else { return false };
    // A cluster that has lost its label is ruled out by no edit, and Karmada would have left the replicas there.
    let before = Placement::applied(moving.from_placement.as_deref());
    let mut old = moving.from.iter().filter_map(|share| world.cluster(&share.name));
    old.any(|cluster| !placement.allows(cluster) && before.as_ref().is_none_or(|before| before.allows(cluster)))
}
