//! Range queries on the maps and indexes.

use std::collections::{BTreeMap, BTreeSet};

use crate::objects::Key;

/// The entries of `map` in one namespace.
pub(crate) fn within<'a, T>(map: &'a BTreeMap<Key, T>, namespace: &str) -> impl Iterator<Item = &'a T> + use<'a, T> {
    let first = Key::new(namespace, "");
    map.range(first.clone()..).take_while(move |(key, _)| key.namespace == first.namespace).map(|(_, value)| value)
}

/// The second keys that an index pairs with `first`.
pub(crate) fn paired<'a>(index: &'a BTreeSet<(Key, Key)>, first: &Key) -> impl Iterator<Item = &'a Key> + use<'a> {
    let first = first.clone();
    index.range((first.clone(), Key::default())..).take_while(move |(key, _)| *key == first).map(|(_, key)| key)
}
