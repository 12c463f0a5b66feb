//! How the copies in a stage are doing.

use std::collections::{BTreeMap, BTreeSet};

use super::facts::takes_part;
use crate::holding::works::is_healthy;
use crate::moves::{application, readiness};
use crate::objects::rollout::Rollout;
use crate::objects::{Binding, Work};
use crate::text::digest;
use crate::world::World;

/// A copy by which an edit is judged.
#[derive(Clone, Copy)]
pub(super) struct JudgedCopy<'a> {
    pub binding: &'a Binding,
    pub work: &'a Work,
}

/// The copies of the edited objects, and of the workloads that use them. What runs nothing and is not mounted, such as a
/// Service, is judged by the workloads of its policy.
pub(super) fn judged_copies<'a>(
    world: &'a World,
    edited: &[&'a Binding],
    clusters: &BTreeSet<String>,
) -> Vec<JudgedCopy<'a>> {
    let (mut bindings, mut has_workloads) = (BTreeMap::new(), false);
    for binding in
        edited.iter().copied().filter(|it| it.run().is_some_and(|run| run.due().any(|it| clusters.contains(it))))
    {
        let mut others: Vec<&Binding> = world.parents(binding).chain(application::users(world, binding)).collect();
        if others.is_empty() && !has_workloads && application::is_companion(world, binding) {
            (others, has_workloads) = (application::workloads(world, binding), true);
        }
        bindings.extend(others.into_iter().chain([binding]).map(|it| (&it.meta.key, it)));
    }
    let copies = bindings
        .into_values()
        .flat_map(|binding| world.works(&binding.meta.key).iter().map(move |work| JudgedCopy { binding, work }));
    copies.filter(|it| clusters.contains(it.work.cluster()) && takes_part(it.binding, it.work)).collect()
}

impl JudgedCopy<'_> {
    pub(crate) fn id(self) -> u32 {
        digest(&format!("{}/{}", self.work.key.namespace, self.work.key.name))
    }

    /// Changes when it is scaled.
    pub(crate) fn shape(self) -> u32 {
        digest(&format!(
            "{} {:?} {:?}",
            self.id(),
            self.work.replicas,
            self.work.marked.as_ref().and_then(|it| it.generation)
        ))
    }

    /// Whether its status says which manifest it is about. Any other may speak of the last one for a moment.
    pub(crate) fn is_exact(self) -> bool {
        ["Deployment", "DaemonSet"].iter().any(|name| self.binding.workload.kind.is(name))
    }

    /// Whether it has its replicas, of whichever revision.
    pub(crate) fn serves(self, world: &World) -> bool {
        let (Self { binding, work }, kind) = (self, &self.binding.workload.kind);
        let most = if readiness::is_autoscaled(world, binding) { 1 } else { i32::MAX };
        match work.replicas.filter(|_| kind.is_known()) {
            Some(wanted) => work.applied && work.ready_replicas.unwrap_or(0) >= wanted.min(most),
            None => work.applied && (kind.is_inert() || is_healthy(binding, work)),
        }
    }

    pub(crate) fn rollout(self) -> Rollout {
        let (Self { binding, work }, marked) = (self, self.work.marked.as_deref());
        let is_unseen = marked.is_some_and(|it| it.mark.after.is_some() && it.generation <= it.mark.after);
        match marked.and_then(|it| it.rollout.clone()) {
            _ if work.refused => Rollout::Waiting("the member refuses it".into()),
            _ if !work.applied || is_unseen => Rollout::Waiting("the member has yet to report on it".into()),
            Some(rollout) => rollout,
            None if binding.workload.kind.is_inert() || is_healthy(binding, work) => Rollout::Done,
            None => Rollout::Waiting("Karmada does not call it healthy".into()),
        }
    }
}
