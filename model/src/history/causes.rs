//! Entries for what people do.

use jiff::Timestamp;

use super::entry::{Entry, What, cleanup_link, deletion_link, drain_link, edit_link};
use crate::objects::{Binding, Cluster, Kind, Meta, Policy, Selector, Target, Workload};
use crate::text::digest;

/// An edit that drops more selectors than this leaves the actor unknown for the workloads of the rest.
const MOST_LINKS: usize = 50;

pub fn deleted(target: &Target, meta: &Meta, now: Timestamp) -> Entry {
    let link = deletion_link(&meta.uid);
    Entry { links: vec![link.clone()], ..Entry::new(link, meta.deleted.unwrap_or(now), What::Deleted, target, "") }
}

/// `None` for an edit that can neither remove nor move a workload.
pub fn edited(old: &Policy, new: &Policy, now: Timestamp) -> Option<Entry> {
    let (uid, generation) = (&new.meta.uid, new.generation);
    let dropped: Vec<&Selector> =
        old.selectors.iter().filter(|it| !new.selectors.contains(it)).take(MOST_LINKS).collect();
    let moves = old.placement.canonical() != new.placement.canonical();
    let reason = match (dropped.is_empty(), moves) {
        (true, false) => return None,
        (true, true) => "its placement",
        (false, false) => "its selectors",
        (false, true) => "its selectors and its placement",
    };
    let links = dropped.iter().map(|it| edit_link(uid, generation, it));
    let links = links.chain(moves.then(|| edit_link(uid, generation, &old.placement.canonical()))).collect();
    Some(Entry {
        links,
        ..Entry::new(
            format!("edit/{uid}/{generation}"),
            now,
            What::Edited,
            &Target::Policy(new.meta.key.clone()),
            reason,
        )
    })
}

/// A GitOps tool retries for as long as it is refused, so the same refusal is kept once for each hour.
pub fn refused(target: &Target, verb: &str, why: &str, actor: &str, now: Timestamp) -> Entry {
    let id = format!("refuse/{}/{:x}", now.as_second() / 3600, digest(&format!("{target} {verb} {why} {actor}")));
    Entry::new(id, now, What::Refused, target, &format!("{verb}: {why}")).by(Some(actor))
}

/// For a binding that `moorline cleanup` has just marked.
pub fn picked(binding: &Binding) -> Option<Entry> {
    let loss = binding.records.loss.as_ref()?;
    let (link, reason) =
        (cleanup_link(&binding.meta.uid, loss.due), format!("for {:?}, in `moorline cleanup`", loss.action));
    let target = Target::Template(binding.workload.clone());
    Some(Entry { links: vec![link.clone()], ..Entry::new(link, loss.due?, What::Picked, &target, &reason) })
}

/// For a Cluster as `moorline drain` or `undrain` has just written it.
pub fn retainted(cluster: &Cluster, now: Timestamp) -> Entry {
    let target = Target::Template(Workload { kind: Kind::cluster(), key: cluster.meta.key.clone() });
    let action = if cluster.drain_taint().is_some() { What::Drained } else { What::Undrained };
    Entry { links: vec![drain_link(cluster)], ..by_hand(action, &target, "", now) }
}

/// For what a command does by itself.
pub fn by_hand(action: What, target: &Target, reason: &str, now: Timestamp) -> Entry {
    Entry::new(format!("hand/{}/{:x}", now.as_millisecond(), digest(&target.to_string())), now, action, target, reason)
}
