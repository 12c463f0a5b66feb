//! The history is spread over a few ConfigMaps by namespace, so that a busy one cannot push out everyone's entries.

use std::collections::BTreeMap;

use super::entry::{Entry, digest};

/// The key in each ConfigMap: one entry in JSON on each line, the oldest first.
pub const FORMAT: &str = "history.v1";
pub const SHELVES: u32 = 8;
/// In bytes. A ConfigMap may have twice this, which leaves room for a later format beside it.
pub const LARGEST_SHELF: usize = 512 << 10;

pub fn shelf_of(namespace: &str) -> u32 {
    digest(namespace) % SHELVES
}

pub fn shelf_name(shelf: u32) -> String {
    format!("moorline-history-{shelf}")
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
    let mut room = LARGEST_SHELF;
    let fitting = lines
        .iter()
        .rev()
        .take_while(|(_, line)| room.checked_sub(line.len() + 1).map(|left| room = left).is_some())
        .count();
    lines[lines.len() - fitting..].iter().flat_map(|(_, line)| [line, "\n"]).collect()
}

/// The entries of these shelves by time, each with the actors of its cause, and the count of lines that were not understood.
pub fn read<'a>(shelves: impl IntoIterator<Item = &'a str>) -> (Vec<Entry>, usize) {
    let lines: Vec<Option<Entry>> =
        shelves.into_iter().flat_map(str::lines).map(|line| serde_json::from_str(line).ok()).collect();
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
