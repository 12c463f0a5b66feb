//! Holds keep Works in clusters that a binding would otherwise leave.
//!
//! A hold is a `requiredBy` entry that names the binding itself. Karmada's detector and scheduler leave that list
//! alone, and its dependency distributor stalls on any name that is not a real binding.

use std::collections::BTreeSet;

use super::{keep, standing};
use crate::decision::{Decision, Edit, Report, State, Step};
use crate::objects::{Binding, Requirer, Share};
use crate::records::{Holds, Move};
use crate::text::list;
use crate::world::World;

/// Writes the holds record, and the entry that carries it out together with the binding's own move.
pub fn edit(binding: &Binding, holds: &Holds, moving: Option<&Move>) -> Edit {
    let key = &binding.meta.key;
    let mut clusters = moving.map(|moving| moving.from.clone()).unwrap_or_default();
    for name in holds.clusters() {
        if Share::of(&clusters, name).is_none() {
            clusters.push(Share { name: name.into(), replicas: binding.replicas });
        }
    }
    let mut entries: Vec<Requirer> = binding.required_by.iter().filter(|entry| !entry.is(key)).cloned().collect();
    if !clusters.is_empty() {
        let (namespace, name) = (key.namespace.to_string(), key.name.to_string());
        entries.push(Requirer { namespace, name, clusters, ..Requirer::default() });
    }
    Edit::default().list("requiredBy", &entries).update(holds)
}

pub fn of(binding: &Binding) -> Holds {
    binding.records.holds.as_deref().cloned().unwrap_or_default()
}

/// The write that makes `holds` the binding's holds, unless they are.
pub fn change(binding: &Binding, holds: &Holds) -> Option<Step> {
    (*holds != of(binding)).then(|| Step::on(binding, edit(binding, holds, binding.records.moving.as_deref())))
}

/// Holds a dependency in `clusters` until the parent's own Works have left them.
pub fn passing(dependency: &Binding, parent: &Binding, clusters: BTreeSet<String>) -> Option<Step> {
    let mut holds = of(dependency);
    if !clusters.is_empty() {
        holds.passing.entry(parent.meta.key.name.to_string()).or_default().extend(clusters);
    }
    change(dependency, &holds)
}

/// Holds a dependency in `clusters` until the parent returns to them.
pub fn lasting(dependency: &Binding, parent: &Binding, clusters: BTreeSet<String>) -> Option<Step> {
    let mut holds = of(dependency);
    if !clusters.is_empty() {
        holds.lasting.entry(parent.meta.key.name.to_string()).or_default().extend(clusters);
    }
    change(dependency, &holds)
}

/// Drops the holds that have served their purpose.
pub fn decide(world: &World, binding: &Binding) -> Decision {
    if binding.records.holds.is_none() {
        return Decision::default();
    }
    let parent = |name: &str| world.binding(&crate::Key::new(&binding.meta.key.namespace, name));
    let requires = |parent: &Binding, cluster: &str| {
        parent.is_in(cluster) && Share::of(binding.required_for(&parent.meta.key), cluster).is_some()
    };
    let mut holds = of(binding);
    holds.passing.retain(|name, clusters| {
        clusters.retain(|cluster| {
            parent(name).is_some_and(|parent| {
                parent.records.moving.is_some()
                    || (world.work(parent, cluster).is_some() && !requires(parent, cluster) && world.is_member(cluster))
            })
        });
        !clusters.is_empty()
    });
    holds.lasting.retain(|name, clusters| {
        let returned = parent(name).filter(|parent| standing::owner(world, parent).is_some());
        let placed = |cluster: &str| binding.is_in(cluster) && standing::owner(world, binding).is_some();
        clusters.retain(|it| {
            !keep::departed(world, binding, it) && !placed(it) && !returned.is_some_and(|parent| requires(parent, it))
        });
        !clusters.is_empty()
    });
    let kept = holds.lasting.iter().map(|(parent, clusters)| {
        let reason = format!(
            "it stays in {} without {parent}, which brought it; `moorline release` removes it there",
            list(clusters)
        );
        Report::new(State::Kept, reason)
    });
    Decision { reports: kept.collect(), step: change(binding, &holds), ..Decision::default() }
}
