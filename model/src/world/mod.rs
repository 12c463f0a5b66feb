//! The observed state that decisions read, with the indexes that keep one decision independent of the fleet's size.
//!
//! It is assembled from separate watches, so its parts can be of different ages. Decisions allow for that: writes
//! are conditional, and those that remove something confirm what they rest on.

mod rules;
mod update;
mod wake;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

pub use rules::Rules;
pub use update::{Fact, Gone, Source};
pub use wake::Wakes;

use crate::decision::{Target, Task};
use crate::objects::{Binding, Cluster, Key, Kind, Labels, Match, Meta, Selector, Template, Work, Workload};

/// The span over which `withdraw-budget` counts.
pub const BUDGET_WINDOW: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Debug, Default)]
pub struct World {
    pub rules: Rules,
    bindings: BTreeMap<Key, Arc<Binding>>,
    /// By binding.
    works: BTreeMap<Key, Vec<Work>>,
    /// Each Work's binding, for a Work that is known to be gone by its name alone.
    work_owners: BTreeMap<Key, Key>,
    templates: BTreeMap<Kind, Shelf>,
    clusters: BTreeMap<Arc<str>, Arc<Cluster>>,
    /// Karmada's `SyncWorkFailed` Events by their own key: the binding's UID, and when it last failed.
    render_failures: BTreeMap<Key, (Box<str>, Timestamp)>,

    by_workload: BTreeMap<Workload, Key>,
    /// Policy and binding, for each policy that a binding's claim or records name.
    by_policy: BTreeSet<(Key, Key)>,
    /// Parent and dependency.
    by_parent: BTreeSet<(Key, Key)>,
    moving: BTreeSet<Key>,
    /// Bindings without a claim whose Works are, or may become, preserved.
    preserved: BTreeSet<Key>,
    /// Outlives the records that it is filled from, so that a workload that returns does not refund the budget.
    withdrawals: BTreeSet<(Timestamp, Key)>,
    /// Bindings that wait for a place among `max-moves`.
    queued: BTreeSet<Key>,
}

/// The templates of one kind.
#[derive(Clone, Debug, Default)]
struct Shelf {
    /// Every one of them has been listed, so one that is not here does not exist.
    whole: bool,
    templates: BTreeMap<Key, Arc<Template>>,
}

/// The entries of `map` in one namespace.
fn within<'a, T>(map: &'a BTreeMap<Key, T>, namespace: &str) -> impl Iterator<Item = &'a T> + use<'a, T> {
    let first = Key::new(namespace, "");
    map.range(first.clone()..).take_while(move |(key, _)| key.namespace == first.namespace).map(|(_, value)| value)
}

/// The second keys that an index pairs with `first`.
fn paired<'a>(index: &'a BTreeSet<(Key, Key)>, first: &Key) -> impl Iterator<Item = &'a Key> + use<'a> {
    let first = first.clone();
    index.range((first.clone(), Key::default())..).take_while(move |(key, _)| *key == first).map(|(_, key)| key)
}

impl World {
    pub fn new(rules: Rules) -> Self {
        Self { rules, ..Self::default() }
    }

    pub fn binding(&self, key: &Key) -> Option<&Binding> {
        self.bindings.get(key).map(|binding| &**binding)
    }

    pub fn bindings(&self) -> impl Iterator<Item = &Binding> {
        self.bindings.values().map(|binding| &**binding)
    }

    pub fn binding_of(&self, workload: &Workload) -> Option<&Binding> {
        self.binding(self.by_workload.get(workload)?)
    }

    /// The bindings whose claim or records name a policy with this key.
    pub fn bindings_naming(&self, policy: &Key) -> impl Iterator<Item = &Binding> + use<'_> {
        paired(&self.by_policy, policy).filter_map(|key| self.binding(key))
    }

    /// The bindings that these selectors of the policy or override `owner` could match, whatever the labels.
    pub fn candidates<'a>(&'a self, owner: &Key, selectors: &[Selector]) -> Vec<&'a Binding> {
        if selectors.is_empty() && owner.cluster_wide() {
            return self.bindings().collect();
        } else if selectors.is_empty() {
            return within(&self.bindings, &owner.namespace).map(|binding| &**binding).collect();
        }
        let mut keys = BTreeSet::new();
        for selector in selectors {
            let namespace = if owner.cluster_wide() { &selector.namespace } else { &*owner.namespace };
            // A name narrows the range only within one namespace.
            let name = if namespace.is_empty() { "" } else { &*selector.name };
            let first =
                Workload { kind: Kind::new(&selector.api_version, &selector.kind), key: Key::new(namespace, name) };
            let range = self.by_workload.range(&first..).take_while(|(workload, _)| {
                workload.kind == first.kind
                    && (namespace.is_empty() || workload.key.namespace == first.key.namespace)
                    && (name.is_empty() || workload.key.name == first.key.name)
            });
            let named = range.filter(|(workload, _)| selector.name.is_empty() || *workload.key.name == selector.name);
            keys.extend(named.map(|(_, key)| key));
        }
        keys.into_iter().filter_map(|key| self.binding(key)).collect()
    }

    pub fn preserved(&self) -> impl Iterator<Item = &Binding> {
        self.preserved.iter().filter_map(|key| self.binding(key))
    }

    pub fn dependencies(&self, parent: &Binding) -> impl Iterator<Item = &Binding> + use<'_> {
        paired(&self.by_parent, &parent.meta.key).filter_map(|key| self.binding(key))
    }

    pub fn parents<'a>(&'a self, binding: &'a Binding) -> impl Iterator<Item = &'a Binding> {
        binding.parents().filter_map(|entry| self.binding(&entry.key()))
    }

    pub fn works(&self, binding: &Key) -> &[Work] {
        self.works.get(binding).map_or(&[], Vec::as_slice)
    }

    pub fn work(&self, binding: &Binding, cluster: &str) -> Option<&Work> {
        self.works(&binding.meta.key).iter().find(|work| work.cluster() == cluster)
    }

    pub fn template(&self, workload: &Workload) -> Option<&Template> {
        self.templates.get(&workload.kind)?.templates.get(&workload.key).map(|template| &**template)
    }

    /// The templates of the kinds that have been read, whether or not they have a binding.
    pub fn templates(&self) -> impl Iterator<Item = (&Kind, &Template)> {
        self.templates.iter().flat_map(|(kind, shelf)| shelf.templates.values().map(move |it| (kind, &**it)))
    }

    /// Whether the template is known not to exist, as opposed to not having been read.
    pub fn template_is_gone(&self, workload: &Workload) -> bool {
        self.templates
            .get(&workload.kind)
            .is_some_and(|shelf| shelf.whole && !shelf.templates.contains_key(&workload.key))
    }

    pub fn labels(&self, workload: &Workload) -> Option<&Labels> {
        self.template(workload).map(|template| &template.labels)
    }

    pub fn has_bindings_of(&self, kind: &Kind) -> bool {
        let first = Workload { kind: kind.clone(), key: Key::default() };
        self.by_workload.range(first..).next().is_some_and(|(workload, _)| workload.kind == *kind)
    }

    /// The kinds that have bindings.
    pub fn kinds(&self) -> BTreeSet<Kind> {
        self.by_workload.keys().map(|workload| &workload.kind).collect::<BTreeSet<_>>().into_iter().cloned().collect()
    }

    pub fn cluster(&self, name: &str) -> Option<&Cluster> {
        self.clusters.get(name).map(|cluster| &**cluster)
    }

    pub fn clusters(&self) -> impl Iterator<Item = &Cluster> {
        self.clusters.values().map(|cluster| &**cluster)
    }

    /// Whether the cluster is registered and not on its way out.
    pub fn is_member(&self, name: &str) -> bool {
        self.cluster(name).is_some_and(|cluster| cluster.meta.deleted.is_none())
    }

    pub fn is_ready(&self, name: &str) -> bool {
        self.is_member(name) && self.cluster(name).is_some_and(|cluster| cluster.ready.is_some())
    }

    /// When Karmada last said that it could not render this binding.
    pub fn render_failed(&self, binding: &Binding) -> Option<Timestamp> {
        // An Event is named after its object, and lives beside it, or in `default` for a cluster-scoped one.
        let key = &binding.meta.key;
        let first = Key::new(if key.cluster_wide() { "default" } else { &key.namespace }, &format!("{}.", key.name));
        let events = self.render_failures.range(&first..).take_while(|(event, _)| event.name.starts_with(&*first.name));
        events.filter(|(_, (uid, _))| *uid == binding.meta.uid).map(|(_, (_, at))| *at).max()
    }

    pub fn recent_withdrawals(&self, now: Timestamp) -> usize {
        self.withdrawals.range((now - BUDGET_WINDOW, Key::default())..).count()
    }

    /// The bindings with a move under way. One counts until its pin is gone too.
    pub fn moves(&self) -> BTreeSet<&Key> {
        self.moving.iter().chain(self.rules.pins().filter_map(|pin| pin.pin_of.as_ref())).collect()
    }

    /// The first binding of each namespace that waits for a place among `max-moves`.
    pub fn queue_heads(&self) -> impl Iterator<Item = &Key> {
        std::iter::successors(self.queued.first(), |head| {
            self.queued.range(Key::new(&format!("{}\0", head.namespace), "")..).next()
        })
    }

    /// Notes whether a binding's last decision was to wait for such a place. Returns who should look again.
    pub fn set_queued(&mut self, binding: &Key, queued: bool) -> Vec<Task> {
        if queued {
            self.queued.insert(binding.clone());
        } else if self.queued.remove(binding) {
            return self.queue_heads().cloned().map(Task::Binding).collect();
        }
        Vec::new()
    }

    pub fn clear_queue(&mut self) {
        self.queued.clear();
    }

    pub fn meta(&self, target: &Target) -> Option<&Meta> {
        match target {
            Target::Policy(key) => self.rules.policy(key).map(|it| &it.meta),
            Target::Override(key) => self.rules.overriding(key).map(|it| &it.meta),
            Target::Binding(key) => self.binding(key).map(|it| &it.meta),
            Target::Template(workload) => self.template(workload).map(|it| &it.meta),
            Target::Work(_) => None,
        }
    }

    /// Whether a deletion, a pause or a move may concern this task, judged without making its decision.
    pub fn is_unsettled(&self, task: &Task) -> bool {
        let Task::Binding(key) = task else { return true };
        self.binding(key).is_some_and(|binding| {
            let mut deleted = self.rules.deleted_overrides_reaching(&key.namespace);
            binding.is_paused()
                || binding.records.moving.is_some()
                || (binding.is_placed() && crate::lifecycle::standing::owner(self, binding).is_none())
                || deleted.any(|it| it.selects(&binding.workload, None) != Match::No)
        })
    }

    /// The bad settings of the objects that have no decision of their own. `home` is the ConfigMap's namespace.
    pub fn stray_problems(&self, home: &str) -> Vec<(Kind, Key, String)> {
        let config =
            (Kind::new("v1", "ConfigMap"), Key::new(home, crate::names::MOORLINE), &self.rules.config.settings);
        let stated = self.clusters().map(|it| (Kind::cluster(), it.meta.key.clone(), &it.settings)).chain([config]);
        stated
            .flat_map(|(kind, key, it)| it.problems.iter().map(move |it| (kind.clone(), key.clone(), it.clone())))
            .collect()
    }

    /// Every object that has a decision, policies and overrides first.
    pub fn tasks(&self) -> impl Iterator<Item = Task> {
        let policies = self.rules.policies().map(|policy| Task::Policy(policy.meta.key.clone()));
        let overrides = self.rules.overrides().map(|it| Task::Override(it.meta.key.clone()));
        let outlived = self.works.keys().filter(|key| !self.bindings.contains_key(key));
        overrides.chain(policies).chain(self.bindings.keys().chain(outlived).cloned().map(Task::Binding))
    }
}
