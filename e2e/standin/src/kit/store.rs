//! The objects of one resource in memory, indexed by label.
//!
//! Both a watch and the answers to the process's own writes feed it, in either order, so it goes by revision.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use serde_json::Value;

use super::{Json, Key};

pub enum Change {
    Added(Arc<Value>),
    Updated { old: Arc<Value>, new: Arc<Value> },
    Removed(Arc<Value>),
}

impl Change {
    /// The last known state.
    pub fn object(&self) -> &Value {
        match self {
            Self::Added(object) | Self::Updated { new: object, .. } | Self::Removed(object) => object,
        }
    }

    /// The states before and after, as far as they exist.
    pub fn states(&self) -> Vec<&Value> {
        match self {
            Self::Updated { old, new } => vec![old, new],
            _ => vec![self.object()],
        }
    }

    /// Whether the object came or went, or the given part of it changed.
    pub fn touches(&self, part: impl Fn(&Value) -> &Value) -> bool {
        match self {
            Self::Updated { old, new } => part(old) != part(new),
            _ => true,
        }
    }

    /// The filter of most of Karmada's controllers, which is why they miss changes to labels and annotations.
    pub fn touches_generation(&self) -> bool {
        self.touches(|object| &object["metadata"]["generation"])
    }
}

#[derive(Default)]
pub struct Store {
    objects: BTreeMap<Key, Arc<Value>>,
    labelled: HashMap<(String, String), BTreeSet<Key>>,
    /// How far the watch has come.
    watched: u64,
}

impl Store {
    pub fn get(&self, key: &Key) -> Option<Arc<Value>> {
        self.objects.get(key).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Value>> {
        self.objects.values().cloned().collect()
    }

    pub fn labelled(&self, label: &str, value: &str) -> Vec<Arc<Value>> {
        let keys = self.labelled.get(&(label.to_owned(), value.to_owned()));
        keys.into_iter().flatten().filter_map(|key| self.get(key)).collect()
    }

    pub fn watched(&mut self, object: Value, exists: bool) -> Vec<Change> {
        let revision = object.revision();
        self.watched = revision;
        if exists { self.insert(object) } else { self.remove(&object.key(), revision).into_iter().collect() }
    }

    /// Takes the answer to a write, unless the watch is past it: the object may have been deleted since.
    pub fn written(&mut self, object: Value) -> Vec<Change> {
        if object.revision() > self.watched { self.insert(object) } else { Vec::new() }
    }

    pub fn listed(&mut self, objects: Vec<Value>, revision: u64) -> Vec<Change> {
        self.watched = revision;
        let present: BTreeSet<_> = objects.iter().map(Json::key).collect();
        let gone: Vec<_> = self.objects.keys().filter(|key| !present.contains(key)).cloned().collect();
        let mut changes: Vec<_> = gone.iter().filter_map(|key| self.remove(key, revision)).collect();
        changes.extend(objects.into_iter().flat_map(|object| self.insert(object)));
        changes
    }

    fn insert(&mut self, mut object: Value) -> Vec<Change> {
        let key = object.key();
        if self.objects.get(&key).is_some_and(|held| held.revision() >= object.revision()) {
            return Vec::new();
        }
        object.unset(&["metadata", "managedFields"]);
        let (old, new) = (self.take(&key), Arc::new(object));
        for label in labels(&new) {
            self.labelled.entry(label).or_default().insert(key.clone());
        }
        self.objects.insert(key, new.clone());
        match old {
            None => vec![Change::Added(new)],
            Some(old) if old.uid() == new.uid() => vec![Change::Updated { old, new }],
            Some(old) => vec![Change::Removed(old), Change::Added(new)],
        }
    }

    fn remove(&mut self, key: &Key, revision: u64) -> Option<Change> {
        if self.objects.get(key)?.revision() > revision {
            return None;
        }
        self.take(key).map(Change::Removed)
    }

    fn take(&mut self, key: &Key) -> Option<Arc<Value>> {
        let object = self.objects.remove(key)?;
        for label in labels(&object) {
            self.labelled.entry(label).or_default().remove(key);
        }
        Some(object)
    }
}

fn labels(object: &Value) -> impl Iterator<Item = (String, String)> {
    object["metadata"]["labels"].entries().map(|(label, value)| (label.clone(), value.text().to_owned()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn at(revision: u64) -> Value {
        json!({"metadata": {"name": "a", "resourceVersion": revision.to_string(), "labels": {"k": "v"}}})
    }

    #[test]
    fn a_late_answer_does_not_bring_a_deleted_object_back() {
        let mut store = Store::default();
        store.watched(at(1), true);
        store.watched(at(3), false);
        assert!(store.written(at(2)).is_empty());
        assert!(store.labelled("k", "v").is_empty());
    }

    #[test]
    fn a_late_deletion_spares_the_successor() {
        let mut store = Store::default();
        store.written(at(5));
        assert!(store.watched(at(4), false).is_empty());
        assert_eq!(store.labelled("k", "v").len(), 1);
    }
}
