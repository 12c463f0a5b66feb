//! A team's part of the history, which the controller publishes in its namespace.

use std::collections::BTreeMap;

use super::entry::{Entry, What};
use crate::summary::LARGEST_PAGE;
use crate::world::World;

/// By namespace, its latest entries. Those from before it was created may be another team's.
pub fn excerpts<'a>(world: &World, entries: &'a [Entry]) -> BTreeMap<&'a str, String> {
    let mut lines = BTreeMap::<&str, (usize, Vec<String>)>::new();
    let is_own = |it: &&Entry| world.rules.open_since(&it.object.key.namespace).is_some_and(|since| since <= it.time);
    for entry in entries.iter().rev().filter(is_own) {
        let line = Entry { links: Vec::new(), counts_for: None, ..entry.clone() };
        let line = serde_json::to_string(&line).unwrap_or_default() + "\n";
        let (size, kept) = lines.entry(&entry.object.key.namespace).or_default();
        *size += line.len();
        kept.extend((*size <= LARGEST_PAGE).then_some(line));
    }
    lines.into_iter().map(|(namespace, (_, kept))| (namespace, kept.into_iter().rev().collect())).collect()
}

/// Of the entries that a team has handed in, those that its own commands can have made about its own objects.
pub fn handed_in(text: &str, namespace: &str) -> Vec<Entry> {
    let is_own = |it: &Entry| {
        *it.object.key.namespace == *namespace
            && matches!(it.action, What::Picked | What::Released | What::Rebalanced)
            && [&it.id].into_iter().chain(&it.links).all(|it| it.starts_with("hand/") || it.starts_with("cleanup/"))
    };
    let entries = text.lines().filter_map(|line| serde_json::from_str::<Entry>(line).ok()).filter(is_own);
    entries.map(|it| Entry { counts_for: None, ..it }).collect()
}
