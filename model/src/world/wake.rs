//! Which decisions a change can affect. Only a real change of a cluster or of the ConfigMap reaches every binding.

use super::World;
use crate::decision::Task;
use crate::objects::{Binding, Key, Kind, Override, Policy, Selector};

#[derive(Debug, Default)]
pub struct Wakes {
    pub now: Vec<Task>,
    /// Part of a pass over many objects, which gives way to the rest.
    pub sweep: Vec<Task>,
    /// A Cluster or the ConfigMap has changed.
    pub fleet: bool,
}

impl Wakes {
    pub fn join(&mut self, other: Self) {
        self.now.extend(other.now);
        self.sweep.extend(other.sweep);
        self.fleet |= other.fleet;
    }
}

fn task(binding: &Binding) -> Task {
    Task::Binding(binding.meta.key.clone())
}

impl World {
    pub(super) fn wake_all(&self) -> Wakes {
        Wakes { sweep: self.tasks().collect(), fleet: true, ..Wakes::default() }
    }

    pub(super) fn wake_kind(&self, kind: &Kind) -> Wakes {
        let whole_kind =
            Selector { api_version: kind.api_version.to_string(), kind: kind.name.to_string(), ..Selector::default() };
        let bindings = self.candidates(&Key::default(), &[whole_kind]);
        Wakes { sweep: bindings.into_iter().flat_map(|it| self.wake_around(it).now).collect(), ..Wakes::default() }
    }

    pub(super) fn wake_queue(&self) -> Wakes {
        Wakes { now: self.queue_heads().cloned().map(Task::Binding).collect(), ..Wakes::default() }
    }

    pub(super) fn wake_namespace(&self, namespace: &str) -> Wakes {
        let policies = self.rules.policies_reaching(namespace).map(|it| Task::Policy(it.meta.key.clone()));
        let overrides = self.rules.overrides_reaching(namespace).map(|it| Task::Override(it.meta.key.clone()));
        let bindings = super::within(&self.bindings, namespace).map(|binding| task(binding));
        Wakes { now: policies.chain(overrides).collect(), sweep: bindings.collect(), fleet: false }
    }

    pub(super) fn wake_failure(&self, event: &Key) -> Wakes {
        let waiting = self.rules.deleted_overrides_reaching(&event.namespace);
        Wakes { now: waiting.map(|it| Task::Override(it.meta.key.clone())).collect(), ..Wakes::default() }
    }

    /// The binding, and whatever may be waiting for it.
    pub(super) fn wake_around(&self, binding: &Binding) -> Wakes {
        let busy = |it: &&Binding| {
            let records = &it.records;
            records.loss.is_some() || records.pause.is_some() || records.holds.is_some() || records.moving.is_some()
        };
        let namespace = &binding.meta.key.namespace;
        let mut now = vec![task(binding)];
        let deleted_overrides = self.rules.deleted_overrides_reaching(namespace);
        now.extend(deleted_overrides.map(|it| Task::Override(it.meta.key.clone())));
        let overrides_wait = now.len() > 1;
        now.extend(self.dependencies(binding).filter(|it| overrides_wait || busy(it)).map(task));
        let parents: Vec<&Binding> =
            binding.required_by.iter().filter_map(|it| self.binding(&it.key())).filter(busy).collect();
        now.extend(parents.iter().copied().map(task));
        let policies = parents.iter().copied().chain([binding]).flat_map(Binding::policies_named);
        let deleted = policies.filter(|key| self.rules.policy(key).is_some_and(|policy| !policy.live()));
        now.extend(deleted.cloned().map(Task::Policy));
        let pin = binding.records.moving.as_ref().and_then(|moving| moving.pin.as_ref());
        now.extend(pin.map(|name| Task::Override(Key::new(namespace, name))));
        Wakes { now, ..Wakes::default() }
    }

    pub(super) fn wake_policy(&self, key: &Key, old: Option<&Policy>) -> Wakes {
        let new = self.rules.policy(key);
        let mut bindings: Vec<&Binding> = self.bindings_naming(key).collect();
        for policy in old.into_iter().chain(new) {
            let reached = self.candidates(key, &policy.selectors).into_iter();
            // A workload that has a live policy is not affected by any other.
            bindings.extend(reached.filter(|binding| binding.claim.is_none() || binding.records.loss.is_some()));
        }
        let tasks = bindings.into_iter().flat_map(|binding| self.wake_around(binding).now).collect();
        // Taking a policy under Moorline's finalizer must not put all its bindings before a deletion.
        let same = |(old, new): (&Policy, &Policy)| {
            new.live() && (&old.selectors, &old.settings) == (&new.selectors, &new.settings)
        };
        let mut wakes = if old.zip(new).is_some_and(same) {
            Wakes { sweep: tasks, ..Wakes::default() }
        } else {
            Wakes { now: tasks, ..Wakes::default() }
        };
        wakes.now.insert(0, Task::Policy(key.clone()));
        wakes
    }

    pub(super) fn wake_override(&self, key: &Key, old: Option<&Override>) -> Wakes {
        let mut wakes = Wakes { now: vec![Task::Override(key.clone())], ..Wakes::default() };
        for it in old.into_iter().chain(self.rules.overriding(key)) {
            if let Some(binding) = &it.pin_of {
                wakes.now.push(Task::Binding(binding.clone()));
                wakes.join(self.wake_queue());
            } else if it.meta.deleted.is_some() {
                wakes.now.extend(self.candidates(key, &it.selectors).into_iter().map(task));
            }
        }
        wakes
    }
}
