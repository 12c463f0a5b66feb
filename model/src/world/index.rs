//! A sorted set of shared objects, looked up by a key that each has in it. A map would hold a second copy of that key,
//! in nodes that are half empty, which comes to a tenth of a large fleet's memory.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::objects::{Binding, Key, Template, Workload};

pub(super) trait Has<K> {
    fn key(&self) -> &K;
}

impl Has<Key> for Binding {
    fn key(&self) -> &Key {
        &self.meta.key
    }
}

impl Has<Workload> for Binding {
    fn key(&self) -> &Workload {
        &self.workload
    }
}

impl Has<Key> for Template {
    fn key(&self) -> &Key {
        &self.meta.key
    }
}

#[derive(Clone, Debug)]
pub(super) struct Index<K, T>(BTreeSet<Entry<K, T>>);

#[derive(Clone, Debug)]
struct Entry<K, T>(Arc<T>, PhantomData<K>);

impl<K, T> Default for Index<K, T> {
    fn default() -> Self {
        Self(BTreeSet::new())
    }
}

impl<K: Ord, T: Has<K>> Index<K, T> {
    pub(crate) fn get(&self, key: &K) -> Option<&T> {
        self.0.get(key).map(|entry| &*entry.0)
    }

    pub(crate) fn insert(&mut self, object: Arc<T>) {
        self.0.replace(Entry(object, PhantomData));
    }

    pub(crate) fn remove(&mut self, key: &K) -> Option<Arc<T>> {
        self.0.take(key).map(|entry| entry.0)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|entry| &*entry.0)
    }

    pub(crate) fn starting_at<'a>(&'a self, first: &K) -> impl Iterator<Item = &'a T> + use<'a, K, T> {
        self.0.range::<K, _>(first..).map(|entry| &*entry.0)
    }
}

impl<T: Has<Key>> Index<Key, T> {
    pub(crate) fn within<'a>(&'a self, namespace: &str) -> impl Iterator<Item = &'a T> + use<'a, T> {
        let first = Key::new(namespace, "");
        self.starting_at(&first).take_while(move |it| it.key().namespace == first.namespace)
    }
}

impl<K, T: Has<K>> Borrow<K> for Entry<K, T> {
    fn borrow(&self) -> &K {
        self.0.key()
    }
}

impl<K: Ord, T: Has<K>> Ord for Entry<K, T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.key().cmp(other.0.key())
    }
}

impl<K: Ord, T: Has<K>> PartialOrd for Entry<K, T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<K: Ord, T: Has<K>> PartialEq for Entry<K, T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<K: Ord, T: Has<K>> Eq for Entry<K, T> {}
