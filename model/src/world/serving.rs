//! Which workloads have lost their last ready replica. A Work says only how many are ready now.

use super::state::World;
use crate::objects::{Binding, Key};

impl World {
    /// Whether it is meant to have replicas, as opposed to being scaled to zero, withdrawn or deleted.
    pub(crate) fn wants_replicas(&self, binding: &Binding) -> bool {
        let mut live = self.works(&binding.meta.key).iter().filter(|it| !it.terminating()).peekable();
        let is_due = live.peek().is_none() && binding.is_placed() && binding.replicas > 0;
        let is_leaving = binding.meta.deleted.is_some() || (!binding.is_placed() && binding.targets().is_empty());
        !is_leaving && (is_due || live.any(|it| it.wanted() != Some(0)))
    }

    /// Whether no Work reports a ready replica, although it is meant to have some.
    pub(crate) fn lacks_replicas(&self, binding: &Binding) -> bool {
        self.wants_replicas(binding) && !self.works(&binding.meta.key).iter().any(|it| it.serves() && !it.terminating())
    }

    pub fn has_stopped(&self, binding: &Key) -> bool {
        self.stopped.contains(binding)
    }

    /// `has_served` says that the workload had a ready replica before the latest change.
    pub fn note_replicas(&mut self, key: &Key, has_served: bool) {
        if !has_served && !self.has_stopped(key) {
            return;
        }
        if self.binding(key).is_some_and(|it| self.lacks_replicas(it)) {
            self.stopped.insert(key.clone());
        } else {
            self.stopped.remove(key);
        }
    }
}
