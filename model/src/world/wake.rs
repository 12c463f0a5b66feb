//! Which decisions a change can affect. Only a real change of a cluster or of the ConfigMap reaches every binding.

use jiff::Timestamp;

use super::state::World;
use crate::objects::records::Why;
use crate::objects::{Binding, Key, Kind, Match, Override, Policy, Selector, Task};

#[derive(Debug, Default)]
pub struct Wakes {
    pub now: Vec<Task>,
    /// Part of a pass over many objects, which gives way to the rest.
    pub sweep: Vec<Task>,
    /// A Cluster or the ConfigMap has changed.
    pub fleet: bool,
    pub departures: Vec<Departure>,
}

/// Karmada has begun to delete a copy.
#[derive(Debug)]
pub struct Departure {
    pub binding: Binding,
    pub cluster: String,
    pub at: Timestamp,
    /// The cluster is not being unjoined.
    pub is_member: bool,
}

impl Wakes {
    pub(crate) fn join(&mut self, other: Self) {
        self.now.extend(other.now);
        self.sweep.extend(other.sweep);
        self.fleet |= other.fleet;
        self.departures.extend(other.departures);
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
        Wakes {
            sweep: bindings.into_iter().flat_map(|it| self.wake_around(it).now).collect(),
            ..self.wake_unbound(kind)
        }
    }

    /// A deleted override may be waiting for Namespaces, which have no bindings.
    pub(super) fn wake_unbound(&self, kind: &Kind) -> Wakes {
        let waiting = self.rules.deleted_overrides_reaching("").filter(|_| *kind == Kind::namespace());
        Wakes { now: waiting.map(|it| Task::Override(it.meta.key.clone())).collect(), ..Wakes::default() }
    }

    pub(super) fn wake_queue(&self) -> Wakes {
        Wakes { now: self.queue_heads().cloned().map(Task::Binding).collect(), ..Wakes::default() }
    }

    pub(super) fn wake_namespace(&self, namespace: &str) -> Wakes {
        let policies = self.rules.policies_reaching(namespace).map(|it| Task::Policy(it.meta.key.clone()));
        let overrides = self.rules.overrides_reaching(namespace).map(|it| Task::Override(it.meta.key.clone()));
        let bindings = self.bindings.within(namespace).map(|it| &it.meta.key).chain(self.outlived_in(namespace));
        let bindings = bindings.cloned().map(Task::Binding);
        Wakes { now: policies.chain(overrides).collect(), sweep: bindings.collect(), ..Wakes::default() }
    }

    pub(super) fn wake_failure(&self, event: &Key) -> Wakes {
        let waiting = self.rules.deleted_overrides_reaching(&event.namespace);
        Wakes { now: waiting.map(|it| Task::Override(it.meta.key.clone())).collect(), ..Wakes::default() }
    }

    /// The binding, and whatever may be waiting for it.
    pub(super) fn wake_around(&self, binding: &Binding) -> Wakes {
        let busy = |it: &&Binding| it.records.is_busy();
        let namespace = &binding.meta.key.namespace;
        let mut now = vec![task(binding)];
        let deleted_overrides = self.rules.deleted_overrides_reaching(namespace);
        now.extend(deleted_overrides.map(|it| Task::Override(it.meta.key.clone())));
        let overrides_wait = now.len() > 1;
        // The gates of a dependency follow its parent's policy.
        let may_be_gated = |it: &Binding| self.works(&it.meta.key).iter().any(|work| work.gate.is_some());
        let lacks_policy = binding.claim.is_none() || binding.records.loss.is_some();
        let waits = |it: &&Binding| {
            let is_guarded = !(binding.guard().is_off() && it.guard().is_off());
            overrides_wait
                || lacks_policy
                || is_guarded
                || binding.records.staged.is_some()
                || busy(it)
                || may_be_gated(it)
                || self.template_is_gone(&it.workload)
        };
        now.extend(self.dependencies(binding).filter(waits).map(task));
        let parents = binding.required_by.iter().filter_map(|it| self.binding(&it.key()));
        let parents: Vec<&Binding> = parents.filter(|it| busy(it) || self.template_is_gone(&it.workload)).collect();
        now.extend(parents.iter().copied().map(task));
        let policies = parents.iter().copied().chain([binding]).flat_map(Binding::policies_named);
        let deleted = policies.filter(|key| self.rules.policy(key).is_some_and(|policy| !policy.live()));
        now.extend(deleted.cloned().map(Task::Policy));
        if binding.records.staged.is_some() {
            let claims = self.parents(binding).chain([binding]).filter_map(|it| it.claim.as_ref());
            now.extend(claims.map(|it| Task::Policy(it.policy.clone())));
        }
        if binding.records.moving.is_some() {
            let pins = self.rules.pins().filter(|pin| pin.pin_of.as_ref() == Some(&binding.meta.key));
            now.extend(pins.map(|pin| Task::Override(pin.meta.key.clone())));
        }
        now.extend(self.application_around(binding).into_iter().map(task));
        Wakes { now, ..Wakes::default() }
    }

    /// The objects of the binding's application that may be waiting for it, or have to follow its move.
    fn application_around(&self, binding: &Binding) -> Vec<&Binding> {
        let (key, claim) = (&binding.meta.key, binding.claim.as_ref());
        let policy = claim.and_then(|it| self.rules.claimant(it)).filter(|it| it.ships_application);
        let is_led =
            (binding.records.moving.is_some() || binding.fails_over_alone) && !binding.workload.kind.is_inert();
        let followers = policy.filter(|_| is_led).map(|it| self.near(it, binding, Kind::may_be_inert));
        let of = |namespace: &str| {
            let first = Key::new(namespace, "");
            self.attentive.range(first.clone()..).take_while(move |it| it.namespace == first.namespace)
        };
        let attentive: Vec<&Key> = if key.cluster_wide() {
            self.attentive.iter().collect()
        } else {
            of("").chain(of(&key.namespace)).collect()
        };
        // One that accompanies a workload does so across a change of policy too, and one that has lost its policy is
        // still waited for.
        let ships = |key: &&Key| self.rules.policy(key).is_some_and(|it| it.ships_application);
        let named: Vec<&Key> = binding.policies_named().filter(ships).collect();
        let waits = |it: &&Binding| {
            it.holds().has(Why::Application) || it.claim.as_ref().is_some_and(|claim| named.contains(&&claim.policy))
        };
        attentive
            .into_iter()
            .filter_map(|it| self.binding(it))
            .filter(waits)
            .chain(followers.into_iter().flatten())
            .collect()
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
        // An edit that changes neither selectors nor settings, such as adding the finalizer, is not urgent. Its
        // bindings must not get ahead of a deletion in the queue.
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
            } else if let Some(original) = it.original() {
                wakes.now.push(Task::Override(original));
            } else if it.meta.deleted.is_some() {
                wakes.now.extend(self.candidates(key, &it.selectors).into_iter().map(task));
            } else if it.rules.iter().any(|rule| rule.sets_replicas) {
                // A floor gives way to it.
                wakes.now.extend(self.moving().filter(|binding| key.reaches(&binding.meta.key.namespace)).map(task));
            }
            // A pause may be waiting for it to be made anew, or for its Works to show it.
            if it.pin_of.is_none() {
                let paused = self.paused.iter().filter(|binding| key.reaches(&binding.namespace));
                let selected = paused
                    .filter_map(|key| self.binding(key))
                    .filter(|binding| it.selects(&binding.workload, None) != Match::No);
                wakes.now.extend(selected.map(task));
            }
        }
        let spares = self.rules.spares_reaching(&key.namespace).filter(|spare| spare.original().as_ref() == Some(key));
        wakes.now.extend(spares.map(|spare| Task::Override(spare.meta.key.clone())));
        wakes
    }
}
