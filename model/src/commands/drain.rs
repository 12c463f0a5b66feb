//! `moorline drain`: what leaves a cluster and what has to stay, and what an unjoin would delete there.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use crate::facts::last_copy::LastCopy;
use crate::facts::moving::{Case, Gate};
use crate::facts::{application, claim, drain, works};
use crate::objects::records::Mover;
use crate::objects::{Binding, Share, Taint, Workload};
use crate::settings::Action;
use crate::settings::catalog::MAX_MOVES;
use crate::text::list;
use crate::world::{Fact, World};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub enum Fate {
    /// The scheduler chooses among these clusters.
    Leave {
        to: Vec<String>,
    },
    Stay {
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Item {
    pub workload: Workload,
    #[serde(flatten)]
    pub fate: Fate,
}

/// The world as it is once the cluster has the taint.
pub fn supposing(world: &World, cluster: &str) -> World {
    let mut world = world.clone();
    if let Some(mut cluster) = world.cluster(cluster).filter(|it| it.drain_taint().is_none()).cloned() {
        cluster.taints.push(Taint::drain());
        world.suppose(Fact::Cluster(cluster));
    }
    world
}

fn present<'a>(world: &'a World, cluster: &'a str) -> impl Iterator<Item = &'a Binding> {
    world.bindings().filter(move |it| application::occupies(world, it, cluster))
}

/// Everything that Karmada still has in a cluster which has the taint.
pub fn items(world: &World, cluster: &str, now: Timestamp) -> Vec<Item> {
    present(world, cluster)
        .map(|it| Item { workload: it.workload.clone(), fate: fate(world, it, cluster, now, DEEPEST) })
        .collect()
}

/// A dependency needs its parent, and that may be the companion of a workload.
const DEEPEST: u8 = 2;

fn fate(world: &World, binding: &Binding, cluster: &str, now: Timestamp, depth: u8) -> Fate {
    let mut to = match alone(world, binding, cluster, now) {
        Fate::Leave { to } if depth > 0 => to,
        decided @ (Fate::Leave { .. } | Fate::Stay { .. }) => return decided,
    };
    let holds = binding.holds();
    if holds.lasting.values().any(|clusters| clusters.contains(cluster)) {
        return stay("it is kept without the workload that brought it");
    }
    let goes_along =
        application::is_companion(world, binding) && (binding.is_in(cluster) || holds.accompanying.contains(cluster));
    let leaders = if goes_along { application::workloads(world, binding) } else { Vec::new() };
    for user in world.parents(binding).chain(leaders).filter(|it| application::occupies(world, it, cluster)) {
        match fate(world, user, cluster, now, depth - 1) {
            Fate::Leave { to: theirs } => to.extend(theirs),
            Fate::Stay { .. } => return stay(format!("{} needs it, and stays", user.workload)),
        }
    }
    Fate::Leave { to: BTreeSet::from_iter(to).into_iter().collect() }
}

fn stay(reason: impl Into<String>) -> Fate {
    Fate::Stay { reason: reason.into() }
}

/// Its fate, if nothing else needed it there.
fn alone(world: &World, binding: &Binding, cluster: &str, now: Timestamp) -> Fate {
    let mut tasks = binding.evictions.iter().filter(|task| task.from_cluster == cluster);
    let is_spare = matches!(LastCopy::of(world, binding, true), LastCopy::Spare);
    let is_stalled = binding.records.moving.as_ref().is_some_and(|it| it.is_guarded() && it.deadline <= now);
    if !binding.records.unreadable.is_empty() {
        return stay("one of Moorline's records on it cannot be read");
    } else if tasks.any(|task| task.suppress_deletion == Some(true)) && !is_spare {
        return stay("its eviction is held back, since no cluster has replaced it");
    } else if is_stalled {
        return stay("an earlier move of it has stalled; `moorline status` says why");
    } else if works::terminating(world, binding, |name| name == cluster).is_some() && !world.is_ready(cluster) {
        return stay(format!("{cluster} is not ready, so Karmada cannot delete it there"));
    } else if !binding.is_in(cluster) {
        let moving_to = binding.records.moving.iter().filter(|_| binding.clusters.is_empty());
        let moving_to = moving_to.flat_map(|moving| moving.goal.clusters.iter().cloned());
        return Fate::Leave { to: Share::names(&binding.clusters).into_iter().chain(moving_to).collect() };
    }
    let Some(policy) = claim::owner(world, binding) else {
        return stay(if claim::is_foreign(world, binding) {
            "another controller places it"
        } else {
            "it has no policy"
        });
    };
    let Some(case) = Case::of(world, binding, policy, now) else {
        return stay("Karmada's scheduler does not act on it: its scheduling is suspended, lazy or left to another");
    };
    let goal = match drain::way_out(world, binding, case.placement) {
        Ok(goal) => goal,
        Err(why) => return stay(why),
    };
    match Gate::of(case, &goal, now, Mover::Drain) {
        _ if world.rules.config.observing() => stay("mode is Observe"),
        _ if world.rules.config.global().limit(&MAX_MOVES) == Some(0) => stay("max-moves is 0"),
        // The Works of a move that is under way show counts which pass for a hazard.
        Gate::Hazard(why) if binding.records.moving.is_none() => stay(why),
        Gate::ClustersDown(down) => stay(format!("{} is not ready", list(down))),
        Gate::Evicting(name) => stay(format!("{name} has a NoExecute taint that would evict it again")),
        Gate::BackingOff(until) if binding.records.moving.is_none() => {
            stay(format!("its move was rolled back, as its Events say, and is tried again at {until:.0}"))
        }
        Gate::Hazard(_) | Gate::BackingOff(_) | Gate::Tied(..) | Gate::Follows(_) | Gate::OldWork(_) => {
            leave(&goal.clusters)
        }
        Gate::Unstable(_) | Gate::Occupied | Gate::Gathering(_) | Gate::Full | Gate::Open => leave(&goal.clusters),
    }
}

fn leave(to: &BTreeSet<String>) -> Fate {
    Fate::Leave { to: to.iter().cloned().collect() }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stake {
    LastCopy,
    Detached,
    Data,
}

/// Something that an unjoin would delete, and that exists nowhere else.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Casualty {
    pub workload: Workload,
    pub stake: Stake,
    pub reason: &'static str,
}

/// What an unjoin would delete as things stand, before any drain.
pub fn casualties(world: &World, cluster: &str) -> Vec<Casualty> {
    let mut found = Vec::new();
    for binding in world.bindings() {
        let mut add = |stake, reason| found.push(Casualty { workload: binding.workload.clone(), stake, reason });
        let works = || world.works(&binding.meta.key).iter().filter(|work| !work.terminating());
        let Some(work) = works().find(|work| work.cluster() == cluster) else {
            match was_detached(world, binding, cluster).filter(|_| !binding.meta.key.cluster_wide()) {
                Some(true) => add(Stake::Detached, "it goes with its Namespace, if Karmada copied that there"),
                None => {}
                Some(false) => add(Stake::Detached, "it may be there, and goes with a Namespace that Karmada copied"),
            }
            continue;
        };
        if binding.workload.kind.stores_data() || work.has_volumes {
            add(Stake::Data, "what it stores there is not copied anywhere");
        } else if !works().any(|other| other.cluster() != cluster && other.applied) {
            add(Stake::LastCopy, "no other cluster has a copy");
        }
    }
    found
}

/// `Some` if it or a parent was detached in this cluster, with `false` where the record does not say in which.
fn was_detached(world: &World, binding: &Binding, cluster: &str) -> Option<bool> {
    let parents = binding.required_by.iter().filter_map(|entry| world.binding(&entry.key()));
    let losses = [binding].into_iter().chain(parents).filter_map(|it| it.records.loss.as_deref());
    let detached = losses.filter(|loss| loss.action == Action::Detach && loss.removed.is_some());
    let there = detached.filter(|loss| loss.detached_in.is_empty() || loss.detached_in.contains(cluster));
    there.map(|loss| !loss.detached_in.is_empty()).max()
}
