//! `moorline drain`: what leaves a cluster and what has to stay, and what an unjoin would delete there.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use crate::crds::distribute;
use crate::deletion::claim;
use crate::holding::works;
use crate::last_copy::LastCopy;
use crate::moves::case::Case;
use crate::moves::command::why_nothing_moves;
use crate::moves::start::Start;
use crate::moves::{application, readiness};
use crate::objects::records::{Mover, Why};
use crate::objects::{Binding, Share, Taint, Workload};
use crate::settings::Action;
use crate::world::{Fact, World};
use crate::{data, drain};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub enum Fate {
    /// The scheduler chooses among these clusters.
    Leave { to: Vec<String> },
    Stay {
        reason: String,
        /// Where it gets a further copy, with the workloads that leave.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        to: Vec<String>,
    },
}

/// The ready replicas of a workload whose copy no cluster replaces.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Ready {
    pub before: i64,
    pub after: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Item {
    pub workload: Workload,
    #[serde(flatten)]
    pub fate: Fate,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready: Option<Ready>,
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
    // A CRD that Moorline distributes is meant for every member, drained or not.
    let is_distributed = |it: &Binding| {
        world.template(&it.workload).is_some_and(|crd| it.workload.kind.is_crd() && distribute::is_wanted(world, crd))
    };
    world.bindings().filter(move |it| application::occupies(world, it, cluster) && !is_distributed(it))
}

/// Everything that Karmada still has in a cluster which has the taint.
pub fn items(world: &World, cluster: &str, now: Timestamp) -> Vec<Item> {
    let item = |it: &Binding| {
        let fate = fate(world, it, cluster, now, DEEPEST);
        Item { workload: it.workload.clone(), ready: unreplaced(world, it, cluster, &fate), fate }
    };
    present(world, cluster).map(item).collect()
}

/// The scheduler divides replicas among the clusters that are left. It does not make up for a whole copy, nor for one
/// whose count its member decides.
fn unreplaced(world: &World, binding: &Binding, cluster: &str, fate: &Fate) -> Option<Ready> {
    let Fate::Leave { to } = fate else { return None };
    let staying: Vec<Share> = binding.clusters.iter().filter(|it| it.name != cluster).cloned().collect();
    let [before, after] = [&binding.clusters, &staying].map(|shares| readiness::within(world, binding, shares));
    let is_sure_of_a_share = |name: &String| {
        let weight =
            binding.placement.as_ref().zip(world.cluster(name)).and_then(|(it, cluster)| it.static_weight(cluster));
        !binding.is_divided() || staying.is_empty() || weight > Some(0)
    };
    let is_made_up = (binding.is_divided() && !readiness::is_autoscaled(world, binding))
        || to.iter().any(|it| !binding.is_in(it) && is_sure_of_a_share(it));
    (!is_made_up && after < before).then_some(Ready { before, after })
}

/// A dependency needs its parent, and that may be the companion of a workload.
const DEEPEST: u8 = 2;

fn fate(world: &World, binding: &Binding, cluster: &str, now: Timestamp, depth: u8) -> Fate {
    let to = match alone(world, binding, cluster, now) {
        Fate::Leave { to } if depth > 0 => to,
        decided @ (Fate::Leave { .. } | Fate::Stay { .. }) => return decided,
    };
    let holds = binding.holds();
    if holds.kept().any(|it| it == cluster) {
        return stay("it is kept without the workload that brought it");
    } else if holds.of(Why::Inherited).any(|it| it == cluster) {
        return stay("an earlier installation left it there; `moorline release` removes it");
    } else if let Some(why) = data::why_it_stays(world, binding, cluster) {
        return stay(format!("{why}; `moorline release` deletes it once nothing else needs it"));
    }
    let goes_along = application::is_companion(world, binding)
        && (binding.is_in(cluster) || holds.of(Why::Application).any(|it| it == cluster));
    let leaders = if goes_along { application::workloads(world, binding) } else { Vec::new() };
    let mut users = application::users(world, binding);
    users.retain(|it| application::uses_in(world, it, binding, cluster));
    // It goes where the workloads go that bring it along, and only stays for the others.
    let bringing = world.parents(binding).chain(leaders).filter(|it| application::occupies(world, it, cluster));
    let (mut brought, mut reason) = (BTreeSet::new(), None);
    for (user, brings) in users.iter().map(|it| (*it, false)).chain(bringing.map(|it| (it, true))) {
        let needs = !brings || binding.required_by.iter().any(|entry| entry.is(&user.meta.key));
        match fate(world, user, cluster, now, depth - 1) {
            Fate::Leave { to } => brought.extend(to.into_iter().filter(|_| brings)),
            Fate::Stay { .. } if needs => _ = reason.get_or_insert(format!("{} needs it, and stays", user.workload)),
            Fate::Stay { .. } => {
                _ = reason.get_or_insert(format!("it goes with {} of the same policy, which stays", user.workload))
            }
        }
    }
    match reason {
        Some(reason) => {
            Fate::Stay { reason, to: brought.into_iter().filter(|it| !binding.targets().contains(&**it)).collect() }
        }
        None => leave(&brought.into_iter().chain(to).collect()),
    }
}

fn stay(reason: impl Into<String>) -> Fate {
    Fate::Stay { reason: reason.into(), to: Vec::new() }
}

/// Its fate, if nothing else needed it there.
fn alone(world: &World, binding: &Binding, cluster: &str, now: Timestamp) -> Fate {
    let mut tasks = binding.evictions.iter().filter(|task| task.from_cluster == cluster);
    let is_spare = matches!(LastCopy::of(world, binding, true), LastCopy::Spare);
    let is_stalled = binding.records.moving.as_ref().is_some_and(|it| it.is_guarded() && it.deadline <= now);
    if !binding.records.unreadable.is_empty() {
        return stay("one of Moorline's annotations on its binding cannot be read");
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
    let start = Start::of(case, &goal, now, Mover::Drain);
    // The Works of a move that is under way show counts which pass for a hazard.
    let obstacle = if binding.records.moving.is_some() && matches!(start, Start::Hazard(_) | Start::BackingOff(_)) {
        None
    } else if let Start::BackingOff(until) = start {
        Some(format!("its move was rolled back, as its Events say, and is tried again at {until:.0}"))
    } else {
        start.obstacle()
    };
    why_nothing_moves(world).map(String::from).or(obstacle).map_or_else(|| leave(&goal.clusters), stay)
}

fn leave(to: &BTreeSet<String>) -> Fate {
    Fate::Leave { to: to.iter().cloned().collect() }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Risk {
    LastCopy,
    Detached,
    Data,
}

/// Something that exists nowhere else, and that the fleet would lose by an unjoin.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AtRisk {
    pub workload: Workload,
    pub stake: Risk,
    pub reason: &'static str,
}

/// What an unjoin would delete or leave behind as things stand, before any drain.
pub fn at_risk(world: &World, cluster: &str) -> Vec<AtRisk> {
    let mut found = Vec::new();
    for binding in world.bindings() {
        let mut add = |stake, reason| found.push(AtRisk { workload: binding.workload.clone(), stake, reason });
        let works = || world.works(&binding.meta.key).iter().filter(|work| !work.terminating());
        let Some(work) = works().find(|work| work.cluster() == cluster) else {
            match was_detached(world, binding, cluster).filter(|_| !binding.meta.key.cluster_wide()) {
                Some(true) => add(Risk::Detached, "it stays in that cluster, as its Namespace does"),
                None => {}
                Some(false) => add(Risk::Detached, "it may be there, and then stays, as its Namespace does"),
            }
            continue;
        };
        if binding.workload.kind.stores_data() || work.has_volumes {
            add(Risk::Data, "what it stores stays in that cluster, and is not copied anywhere");
        } else if !works().any(|other| other.cluster() != cluster && other.applied) {
            add(Risk::LastCopy, "it is deleted there, and no other cluster has a copy");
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
