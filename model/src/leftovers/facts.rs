//! Tells a leftover from what Karmada still looks after.

use crate::answer::{Report, State};
use crate::names::{WORK_NAME, WORK_NAMESPACE, binding_name};
use crate::objects::{Key, Kind, RawMeta, Work, Workload};
use crate::world::World;

#[derive(Clone, Debug, PartialEq)]
pub struct Leftover {
    pub workload: Workload,
    pub cluster: String,
    /// Its Work, or the one that the copy names. A summary has no names of Works, and leaves this empty.
    pub work: Key,
    pub has_work: bool,
}

impl Leftover {
    pub fn report(&self) -> Report {
        let cluster = &self.cluster;
        let reason = match self.has_work {
            true => format!(
                "its Work for {cluster} has outlived its binding; an administrator's `moorline cleanup` removes it"
            ),
            false => format!(
                "Karmada once placed it in {cluster}, and has no Work for it; place it there again, or delete it there"
            ),
        };
        Report::new(State::Leftover, reason)
    }
}

/// The Works that name this binding and that Karmada will never come back to. It finds them by the binding's permanent
/// ID, and takes over those of an earlier binding only in the clusters that it renders for.
pub(crate) fn stray_works<'a>(world: &'a World, key: &'a Key) -> impl Iterator<Item = &'a Work> {
    let is_stray = |work: &Work| {
        world.binding(key).is_none_or(|it| {
            it.id.as_deref().is_some_and(|id| work.is_from_before(id))
                && it.scheduling.current
                && !it.is_rendered_for(work.cluster())
        })
    };
    world.works(key).iter().filter(move |it| !it.terminating() && it.key != *key && is_stray(it))
}

/// A binding's name ends in its kind.
pub(crate) fn workload_of(world: &World, key: &Key) -> Option<Workload> {
    let by_work = || {
        let kind = world.works(key).first()?.kind.clone();
        let name = key.name.strip_suffix(&binding_name(&kind.name, "")).unwrap_or(&key.name);
        Some(Workload { key: Key::new(&key.namespace, name), kind })
    };
    world.binding(key).map(|it| it.workload.clone()).or_else(by_work)
}

/// Among the Works that have been read.
pub fn all(world: &World) -> impl Iterator<Item = Leftover> {
    let keys = world.bindings().map(|it| &it.meta.key).chain(world.outlived());
    keys.flat_map(move |key| {
        stray_works(world, key).filter_map(move |work| {
            let (workload, cluster) = (workload_of(world, key)?, work.cluster().into());
            Some(Leftover { workload, cluster, work: work.key.clone(), has_work: true })
        })
    })
}

/// A member's object with Karmada's label, if nothing here accounts for it. It is a leftover once its Work is seen to be gone.
pub fn unmanaged(world: &World, cluster: &str, kind: &Kind, copy: &RawMeta) -> Option<Leftover> {
    let work = Key::new(copy.annotation(WORK_NAMESPACE)?, copy.annotation(WORK_NAME)?);
    let binding = world.binding(&Key::new(&copy.namespace, &binding_name(&kind.name, &copy.name)));
    // A controller in the member may hand its object's marks down. A withdrawal looks after its own copies.
    let is_explained = copy.deletion_timestamp.is_some()
        || !copy.owner_references.is_empty()
        || binding.is_some_and(|it| {
            it.is_rendered_for(cluster)
                || it.records.loss.as_ref().is_some_and(|it| it.unconfirmed.contains_key(cluster))
        });
    let workload = Workload { kind: kind.clone(), key: copy.key() };
    (!is_explained).then(|| Leftover { workload, cluster: cluster.into(), work, has_work: false })
}
