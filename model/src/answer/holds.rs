//! Holds keep Works in clusters that a binding would otherwise leave.
//!
//! A hold is a `requiredBy` entry that names the binding itself. Karmada's detector and scheduler leave that list
//! alone, and its dependency distributor stalls on any name that is not a real binding.

use std::collections::BTreeSet;

use super::edit::Edit;
use super::step::Step;
use crate::objects::records::{Holds, Move};
use crate::objects::{Binding, Data, Requirer, Share};

/// What the `requiredBy` entry should list.
pub fn clusters(binding: &Binding, holds: &Holds, moving: Option<&Move>) -> Vec<Share> {
    let mut clusters = moving.map(|moving| binding.held_by(moving)).unwrap_or_default();
    for name in holds.clusters() {
        if Share::of(&clusters, name).is_none() {
            let replicas =
                Share::of(&holds.unscheduled, name).or(Share::of(&holds.inherited, name)).unwrap_or(binding.replicas);
            clusters.push(Share { name: name.into(), replicas });
        }
    }
    let data = binding.records.data.iter().flat_map(|data| data.held());
    clusters.extend(data.filter(|held| Share::of(&clusters, &held.name).is_none()).collect::<Vec<_>>());
    clusters
}

/// Writes the holds record, and one `requiredBy` entry with its clusters, those that `moving` started from, and those
/// that have data.
pub fn edit(binding: &Binding, holds: &Holds, moving: Option<&Move>) -> Edit {
    Edit::default().list("requiredBy", &entries(binding, holds, moving)).update(holds)
}

/// The whole of `requiredBy`, with that entry.
pub fn entries(binding: &Binding, holds: &Holds, moving: Option<&Move>) -> Vec<Requirer> {
    let key = &binding.meta.key;
    let clusters = clusters(binding, holds, moving);
    let mut entries: Vec<Requirer> = binding.required_by.iter().filter(|entry| !entry.is(key)).cloned().collect();
    if !clusters.is_empty() {
        let (namespace, name) = (key.namespace.to_string(), key.name.to_string());
        entries.push(Requirer { namespace, name, clusters, ..Requirer::default() });
    }
    entries
}

/// Writes a move's record, with the hold that it calls for.
pub(crate) fn for_move(binding: &Binding, moving: &Move) -> Edit {
    edit(binding, &binding.holds(), Some(moving)).record(moving)
}

/// The write that makes `holds` the binding's holds, unless they are.
pub fn change(binding: &Binding, holds: &Holds) -> Option<Step> {
    (*holds != binding.holds()).then(|| Step::on(binding, edit(binding, holds, binding.records.moving.as_deref())))
}

/// Writes the record of its data as well as `holds`.
pub fn with_data(binding: &Binding, holds: &Holds, data: &Data) -> Edit {
    let mut after = binding.clone();
    after.records.data = Some(Box::new(data.clone()));
    edit(&after, holds, binding.records.moving.as_deref()).update(data)
}

/// The write that makes the `requiredBy` entry list what the records say, unless it does.
pub fn mend(binding: &Binding) -> Option<Step> {
    let (holds, moving) = (binding.holds(), binding.records.moving.as_deref());
    let is_current = binding.required_for(&binding.meta.key) == clusters(binding, &holds, moving);
    (!is_current).then(|| Step::on(binding, edit(binding, &holds, moving)))
}

/// Keeps of the binding's holds for its own sake only those that pass `stays`. The edit is empty if all do.
pub fn retaining(binding: &Binding, stays: impl Fn(&Share) -> bool) -> Edit {
    let mut holds = binding.holds();
    holds.unscheduled.retain(stays);
    if holds == binding.holds() { Edit::default() } else { edit(binding, &holds, binding.records.moving.as_deref()) }
}

/// Holds a dependency in `clusters` until the parent's Works have left them.
pub fn passing(dependency: &Binding, parent: &Binding, clusters: BTreeSet<String>) -> Option<Step> {
    let mut holds = dependency.holds();
    if !clusters.is_empty() {
        holds.passing.entry(parent.meta.key.name.to_string()).or_default().extend(clusters);
    }
    change(dependency, &holds)
}

/// Holds a dependency in `clusters` until the parent returns to them.
pub(crate) fn lasting(dependency: &Binding, parent: &Binding, clusters: BTreeSet<String>) -> Option<Step> {
    let mut holds = dependency.holds();
    if !clusters.is_empty() {
        holds.lasting.entry(parent.meta.key.name.to_string()).or_default().extend(clusters);
    }
    change(dependency, &holds)
}
