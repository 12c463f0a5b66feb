//! The history is spread over a few ConfigMaps by namespace, so that a busy one cannot push out everyone's entries.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::Entry;
use crate::text::digest;

/// The key in each ConfigMap: one entry in JSON on each line, the oldest first.
pub const FORMAT: &str = "history.v1";
pub const SHARDS: u32 = 8;
/// In bytes. A ConfigMap may have twice this, which leaves room for a later format beside it.
pub(crate) const LARGEST_SHARD: usize = 512 << 10;

/// The part of a shard that is kept for the causes of its entries, which are older than those and would go first.
const FOR_CAUSES: usize = 16 << 10;

pub fn shard_of(namespace: &str) -> u32 {
    digest(namespace) % SHARDS
}

pub fn shard_name(shard: u32) -> String {
    format!("moorline-history-{shard}")
}

/// The text with these entries in it, and without the oldest ones if it is full. Lines that are not understood stay.
pub fn append(text: &str, new: &[Entry]) -> String {
    let mut lines: Vec<(Option<Entry>, String)> =
        text.lines().map(|line| (serde_json::from_str(line).ok(), line.into())).collect();
    for entry in new {
        let known = lines.iter().rposition(|(it, _)| it.as_ref().is_some_and(|it| it.id == entry.id));
        let mut kept = known.and_then(|index| lines[index].0.clone()).unwrap_or_else(|| entry.clone());
        let more: Vec<String> =
            entry.actors.iter().filter(|it| !kept.actors.contains(it) && kept.actors.len() < 2).cloned().collect();
        if known.is_some() && more.is_empty() {
            continue;
        }
        kept.actors.extend(more);
        known.into_iter().for_each(|index| _ = lines.remove(index));
        let at = lines
            .iter()
            .rposition(|(it, _)| it.as_ref().is_none_or(|it| it.time <= kept.time))
            .map_or(0, |index| index + 1);
        let line = serde_json::to_string(&kept).unwrap_or_default();
        lines.insert(at, (Some(kept), line));
    }
    let (mut size, mut is_full, mut wanted) = (0, false, BTreeSet::new());
    let kept = lines.iter().rev().filter(|(entry, line)| {
        let (actors, links) = entry.as_ref().map_or((0, &[][..]), |it| (it.actors.len(), &it.links[..]));
        is_full |= size + line.len() >= LARGEST_SHARD - FOR_CAUSES;
        let is_wanted = actors > 0 && links.iter().any(|link| wanted.contains(link));
        let stays = !is_full || (is_wanted && size + line.len() < LARGEST_SHARD);
        wanted.extend(links.iter().filter(|_| stays && actors == 0));
        size += if stays { line.len() + 1 } else { 0 };
        stays
    });
    kept.collect::<Vec<_>>().into_iter().rev().flat_map(|(_, line)| [line, "\n"]).collect()
}

/// The entries of these shards by time, each with the actors of its cause, and the count of lines that were not understood.
pub fn read<'a>(shards: impl IntoIterator<Item = &'a str>) -> (Vec<Entry>, usize) {
    let lines: Vec<Option<Entry>> =
        shards.into_iter().flat_map(str::lines).map(|line| serde_json::from_str(line).ok()).collect();
    let (all, mut entries): (usize, Vec<Entry>) = (lines.len(), lines.into_iter().flatten().collect());
    let causes = entries.iter().filter(|it| !it.actors.is_empty());
    let actors: BTreeMap<String, Vec<String>> =
        causes.flat_map(|it| it.links.iter().map(|link| (link.clone(), it.actors.clone()))).collect();
    for entry in entries.iter_mut().filter(|it| it.actors.is_empty()) {
        entry.actors = entry.links.iter().find_map(|link| actors.get(link)).cloned().unwrap_or_default();
    }
    entries.sort_by_key(|it| it.time);
    let damaged = all - entries.len();
    (entries, damaged)
}
