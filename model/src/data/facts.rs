//! Which copies hold data. One that does leaves its member only when its template is deleted, or on `moorline release`.

use std::collections::BTreeMap;

use crate::holding::works;
use crate::moves::application;
use crate::objects::{Binding, Data, DataCopy, Kind, Share, Storage, Work};
use crate::world::World;

/// How data hangs on a copy of this kind, as far as the kind alone says.
pub(crate) fn by_kind(kind: &Kind) -> Option<Storage> {
    if kind.stores_data() { Some(Storage::Itself) } else { (!kind.is_known()).then_some(Storage::Unchecked) }
}

/// The same for the copy that a Work makes. Karmada deletes neither a preserved copy nor an object that is not its own.
pub(crate) fn of_work(kind: &Kind, work: &Work) -> Option<Storage> {
    by_kind(kind).or(work.claims()).filter(|_| !work.preserves && !work.collides && !work.terminating())
}

/// The record as it should be now.
pub fn current(world: &World, binding: &Binding) -> Data {
    let (before, kind) = (binding.data(), &binding.workload.kind);
    let copy = |work: &Work| {
        let (cluster, storage) = (work.cluster(), of_work(kind, work)?);
        let known = before.copies.get(cluster).copied();
        if !binding.is_wanted_in(cluster) {
            // What has been released has no entry, and gets none again.
            let known =
                known.filter(|_| storage.goes_with_the_copy() && !works::is_undispatched(world, binding, cluster))?;
            let storage = if storage == Storage::Unchecked { known.storage } else { storage };
            return Some(DataCopy { storage, shrunk: false, ..known });
        }
        // Such a failover waits for the old copy to go, and so would wait for a Moorline that is down. The webhook adds
        // the entry with the eviction instead.
        let delays_failover = storage == Storage::Unchecked && binding.purges_directly && binding.claim.is_some();
        if delays_failover && binding.is_in(cluster) {
            return None;
        } else if !works::was_sent(world, binding, cluster) {
            // Once the binding is dispatched, the Work is about to be, and the cache may lag behind.
            return known.filter(|_| !binding.suspended && !binding.is_suspended_in(cluster));
        }
        let (share, had) = (Share::of(&binding.clusters, cluster), known.map(|it| it.replicas.min(binding.replicas)));
        Some(match known.zip(had) {
            Some((known, had)) if known.shrunk && storage.goes_with_replicas() && share < Some(had) => {
                DataCopy { shrunk: true, ..DataCopy::new(storage, had) }
            }
            Some(_) | None => DataCopy::new(storage, share.or(had).unwrap_or(binding.replicas)),
        })
    };
    let works = world.works(&binding.meta.key).iter();
    let mut copies: BTreeMap<_, _> = works.filter_map(|work| Some((work.cluster().to_owned(), copy(work)?))).collect();
    // A Work that someone has deleted leaves its copy in place, and Karmada makes it again.
    let awaits_work = |name: &String| world.work(binding, name).is_none() && world.is_member(name);
    copies.extend(before.copies.iter().filter(|(name, _)| awaits_work(name)).map(|(name, it)| (name.clone(), *it)));
    Data { copies }
}

/// The copies that nothing but their data keeps.
pub fn left_behind(binding: &Binding) -> impl Iterator<Item = (&String, &DataCopy)> {
    let copies = binding.records.data.iter().flat_map(|data| &data.copies);
    copies.filter(|(name, copy)| copy.storage.goes_with_the_copy() && !binding.is_wanted_in(name))
}

/// The clusters that a custom resource leaves, unless a look into the member finds data of its own.
pub(crate) fn unchecked(binding: &Binding) -> impl Iterator<Item = &String> {
    left_behind(binding).filter(|(_, copy)| copy.storage == Storage::Unchecked).map(|(name, _)| name)
}

/// The clusters where `moorline release` would let data go.
pub(crate) fn releasable(binding: &Binding) -> Vec<&String> {
    let shrunk = binding.records.data.iter().flat_map(|data| &data.copies).filter(|(_, copy)| copy.shrunk);
    left_behind(binding).chain(shrunk).map(|(name, _)| name).collect()
}

/// Why the copy in a cluster is sure to stay when the workload is taken from there.
pub fn why_it_stays(world: &World, binding: &Binding, cluster: &str) -> Option<&'static str> {
    let recorded = || binding.records.data.as_ref()?.copies.get(cluster).map(|copy| copy.storage);
    let by_work = || world.work(binding, cluster)?.claims();
    let storage = recorded().or_else(|| by_kind(&binding.workload.kind)).or_else(by_work);
    reason(storage.filter(|_| !binding.preserves && !world.rules.config.observing())?)
}

pub(crate) fn reason(storage: Storage) -> Option<&'static str> {
    match storage {
        Storage::Itself => Some("deleting it would take data along"),
        Storage::ClaimsWhenDeleted | Storage::ClaimsAlways => {
            Some("deleting it would take its volume claims along, by its persistentVolumeClaimRetentionPolicy")
        }
        Storage::Owned => Some("it owns volume claims or other data there"),
        Storage::Unreadable(_) => {
            Some("Moorline cannot read that member, so it cannot tell whether it owns data there")
        }
        Storage::ClaimsWhenScaled | Storage::Unchecked => None,
    }
}

/// What is still open about taking a workload out of a member.
pub fn doubt(world: &World, binding: &Binding) -> Option<String> {
    let kind = &binding.workload.kind;
    let unread = if application::is_marked_movable(world, binding) { "" } else { ", or where Moorline cannot look" };
    (!kind.is_known()).then(|| format!("a {} stays in each member where it owns volume claims{unread}", kind.name))
}
