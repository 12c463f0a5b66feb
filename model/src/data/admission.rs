//! Keeps data in the write that would take it away. The controller has mostly held it beforehand, but it may be down,
//! and it cannot tell a move from a scaling once that has happened.

use crate::admission::review::Write;
use crate::data::by_kind;
use crate::objects::{Binding, Data, DataCopy, Eviction, Share, Storage};

/// The record of data after this write.
pub(crate) fn after(write: Write) -> Data {
    let (after, mut data) = (write.new, write.new.data().clone());
    // Moorline's own writes, a release among them, say what they mean.
    let Some(old) = write.old.filter(|old| old.records.data == after.records.data) else { return data };
    let divides = after.claim.is_some() && after.placement.as_ref().is_some_and(|it| it.divides());
    let brought = old.parents().flat_map(|entry| &entry.clusters).map(|share| (&share.name, 0));
    for (name, replicas) in old.clusters.iter().map(|share| (&share.name, share.replicas)).chain(brought) {
        let share = Share::of(&after.clusters, name);
        let scaled_away = divides && replicas > 0 && !write.moves() && !after.is_evicted_from(name);
        match (data.copies.get_mut(name), by_kind(&after.workload.kind)) {
            (Some(copy), _) if old.is_in(name) && share.is_none() => {
                *copy = DataCopy { replicas: if copy.shrunk { copy.replicas } else { replicas }, scaled_away, ..*copy };
            }
            (Some(copy), _)
                if copy.storage.goes_with_replicas() && share.is_some_and(|it| it < replicas) && write.moves() =>
            {
                *copy = DataCopy { replicas: replicas.max(copy.replicas), shrunk: true, ..*copy };
            }
            (None, Some(storage)) if !after.is_in(name) && !after.is_brought_to(name) && !after.preserves => {
                data.copies.insert(name.clone(), DataCopy { scaled_away, ..DataCopy::new(storage, replicas) });
            }
            (Some(_) | None, _) => {}
        }
    }
    // A copy that was left behind may come back into use with a smaller share.
    for share in after.clusters.iter().filter(|share| !old.is_in(&share.name)) {
        let returning =
            data.copies.get_mut(&share.name).filter(|it| it.storage.goes_with_replicas() && !it.scaled_away);
        returning.into_iter().for_each(|copy| copy.shrunk = share.replicas < copy.replicas);
    }
    data
}

/// Karmada renders nothing while a cluster that it purges directly has a Work, and a Work with data stays. The controller
/// mends that too, but an application's failover must not wait for it.
pub(crate) fn unpurged(binding: &Binding) -> Vec<Eviction> {
    let stays = |task: &Eviction| {
        let copy = binding.data().copies.get(&task.from_cluster).filter(|it| it.storage != Storage::Unchecked);
        task.purges_directly() && !task.is_for_taint() && copy.is_some_and(|it| it.storage.goes_with_the_copy())
    };
    binding.evictions.iter().map(|task| if stays(task) { task.unpurged() } else { task.clone() }).collect()
}
