//! The stored objects, and the ways to look them up.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::index::Index;
use super::ranges::paired;
use super::rules::Rules;
use super::shared::Shared;
use crate::objects::records::{Mover, Why};
use crate::objects::{
    Binding, Cluster, Key, Kind, Labels, Match, Meta, Policy, Selector, Shape, Target, Task, Template, Work, Workload,
};

/// The span over which `withdraw-budget` counts.
pub(crate) const BUDGET_WINDOW: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Debug, Default)]
pub struct World {
    pub rules: Rules,
    /// Kinds that are served in a better version too, with that. Karmada sees every object in that version alone. Only
    /// the command line fills this in, since a binding never has any other.
    pub superseded: BTreeMap<Kind, Kind>,
    /// It has one namespace alone, and so cannot tell what is left of a limit that the fleet shares.
    pub is_partial: bool,
    pub(super) bindings: Index<Key, Binding>,
    /// By binding.
    pub(super) works: BTreeMap<Key, Vec<Work>>,
    /// A Work's name, which is the same in every cluster, and its binding. A Work that is gone is known by its key alone.
    pub(super) work_names: BTreeSet<(Arc<str>, Key)>,
    pub(super) templates: BTreeMap<Kind, OfKind>,
    pub(super) clusters: BTreeMap<Arc<str>, Arc<Cluster>>,
    /// Karmada's `SyncWorkFailed` Events by key: the binding's UID, and when it last failed.
    pub(super) render_failures: BTreeMap<Key, (Box<str>, Timestamp)>,

    pub(super) by_workload: Index<Workload, Binding>,
    /// For each policy, the bindings whose claim or records name it.
    pub(super) by_policy: BTreeMap<Key, Index<Key, Binding>>,
    /// Parent and dependency.
    pub(super) by_parent: BTreeSet<(Key, Key)>,
    pub(super) moving: BTreeSet<Key>,
    pub(super) pruned: BTreeSet<Key>,
    pub(super) paused: BTreeSet<Key>,
    /// Bindings that may be waiting for the rest of their application: they move, want to, or accompany a workload.
    pub(super) attentive: BTreeSet<Key>,
    /// Bindings that a pause cannot protect: those without a claim whose Works are or may become preserved, and those
    /// with a record that cannot be read.
    pub(super) preserved: BTreeSet<Key>,
    /// When each workload was withdrawn or pruned, with the UID of its policy. An entry outlives its loss record, or a workload that gets a new policy
    /// would give its share of `withdraw-budget` back.
    pub(super) withdrawals: BTreeMap<(Timestamp, Key), Box<str>>,
    /// Bindings that wait for a place among `max-moves`.
    pub(super) queued: BTreeSet<Key>,
    /// Bindings that were seen to lose their last ready replica, and have had none since.
    pub(super) stopped: BTreeSet<Key>,
    pub(super) texts: Shared<str>,
    pub(super) shapes: Shared<Shape>,
}

/// The templates of one kind.
#[derive(Clone, Debug, Default)]
pub(super) struct OfKind {
    /// Every one of them has been listed, so one that is not here does not exist.
    pub(super) whole: bool,
    pub(super) templates: Index<Key, Template>,
}

impl World {
    pub fn new(rules: Rules) -> Self {
        Self { rules, ..Self::default() }
    }

    pub fn binding(&self, key: &Key) -> Option<&Binding> {
        self.bindings.get(key)
    }

    pub fn bindings(&self) -> impl Iterator<Item = &Binding> {
        self.bindings.values()
    }

    pub fn bindings_in(&self, namespace: &str) -> impl Iterator<Item = &Binding> + use<'_> {
        self.bindings.within(namespace)
    }

    pub fn binding_of(&self, workload: &Workload) -> Option<&Binding> {
        self.by_workload.get(workload)
    }

    /// The bindings whose claim or records name a policy with this key.
    pub fn bindings_naming(&self, policy: &Key) -> impl Iterator<Item = &Binding> + use<'_> {
        self.by_policy.get(policy).into_iter().flat_map(Index::values)
    }

    /// The bindings that these selectors of the policy or override `by` could match, whatever the labels.
    pub fn candidates<'a>(&'a self, by: &Key, selectors: &[Selector]) -> Vec<&'a Binding> {
        if selectors.is_empty() && by.cluster_wide() {
            return self.bindings().collect();
        } else if selectors.is_empty() {
            return self.bindings.within(&by.namespace).collect();
        }
        let mut found = BTreeMap::new();
        for selector in selectors {
            let namespace = if by.cluster_wide() { &selector.namespace } else { &*by.namespace };
            // A name narrows the range only within one namespace.
            let name = if namespace.is_empty() { "" } else { &*selector.name };
            let first =
                Workload { kind: Kind::new(&selector.api_version, &selector.kind), key: Key::new(namespace, name) };
            let range = self.by_workload.starting_at(&first).take_while(|Binding { workload, .. }| {
                workload.kind == first.kind
                    && (namespace.is_empty() || workload.key.namespace == first.key.namespace)
                    && (name.is_empty() || workload.key.name == first.key.name)
            });
            let named = range.filter(|it| selector.name.is_empty() || *it.workload.key.name == selector.name);
            found.extend(named.map(|it| (&it.meta.key, it)));
        }
        found.into_values().collect()
    }

    pub(crate) fn preserved(&self) -> impl Iterator<Item = &Binding> {
        self.preserved.iter().filter_map(|key| self.binding(key))
    }

    pub fn dependencies(&self, parent: &Binding) -> impl Iterator<Item = &Binding> + use<'_> {
        paired(&self.by_parent, &parent.meta.key).filter_map(|key| self.binding(key))
    }

    /// The workloads that bring it into some cluster, or for whose sake alone it is held in one.
    pub fn parents<'a>(&'a self, binding: &'a Binding) -> impl Iterator<Item = &'a Binding> {
        let holders =
            binding.holds().iter().filter(|it| matches!(it.why, Why::Parent(_))).filter_map(|it| it.why.parent());
        let holders = BTreeSet::from_iter(holders).into_iter().map(|name| Key::new(&binding.meta.key.namespace, name));
        let holders = holders.filter(|key| binding.required_for(key).is_empty());
        binding.parents().map(|entry| entry.key()).chain(holders).filter_map(|key| self.binding(&key))
    }

    pub fn works(&self, binding: &Key) -> &[Work] {
        self.works.get(binding).map_or(&[], Vec::as_slice)
    }

    /// The bindings that are gone, and still have Works.
    pub fn outlived(&self) -> impl Iterator<Item = &Key> {
        self.works.keys().filter(|key| self.binding(key).is_none())
    }

    pub(crate) fn outlived_in(&self, namespace: &str) -> impl Iterator<Item = &Key> + use<'_> {
        let first = Key::new(namespace, "");
        let keys = self.works.range(first.clone()..).map(|(key, _)| key);
        keys.take_while(move |key| key.namespace == first.namespace).filter(|key| self.binding(key).is_none())
    }

    pub fn work(&self, binding: &Binding, cluster: &str) -> Option<&Work> {
        self.works(&binding.meta.key).iter().find(|work| work.cluster() == cluster)
    }

    pub fn template(&self, workload: &Workload) -> Option<&Template> {
        self.templates.get(&workload.kind)?.templates.get(&workload.key)
    }

    /// The templates of the kinds that have been read, whether or not they have a binding.
    pub fn templates(&self) -> impl Iterator<Item = (&Kind, &Template)> {
        self.templates.iter().flat_map(|(kind, of_kind)| of_kind.templates.values().map(move |it| (kind, it)))
    }

    /// `None` until all of them have been read.
    pub(crate) fn templates_of(&self, kind: &Kind) -> Option<impl Iterator<Item = &Template> + use<'_>> {
        Some(self.templates.get(kind).filter(|of_kind| of_kind.whole)?.templates.values())
    }

    /// Whether the template is known not to exist, as opposed to not having been read.
    pub(crate) fn template_is_gone(&self, workload: &Workload) -> bool {
        self.templates
            .get(&workload.kind)
            .is_some_and(|of_kind| of_kind.whole && of_kind.templates.get(&workload.key).is_none())
    }

    /// Whether some copy reports an older generation of the template than the present one.
    pub fn is_edited_since_applied(&self, binding: &Binding) -> bool {
        binding.delivery.generation.zip(self.template(&binding.workload)).is_some_and(|(sent, it)| sent < it.generation)
    }

    pub fn labels(&self, workload: &Workload) -> Option<&Labels> {
        self.template(workload).map(|template| &template.labels)
    }

    pub fn has_bindings_of(&self, kind: &Kind) -> bool {
        let first = Workload { kind: kind.clone(), key: Key::default() };
        self.by_workload.starting_at(&first).next().is_some_and(|it| it.workload.kind == *kind)
    }

    /// The kinds that have bindings.
    pub fn kinds(&self) -> BTreeSet<Kind> {
        self.bindings().map(|it| &it.workload.kind).collect::<BTreeSet<_>>().into_iter().cloned().collect()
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

    pub fn is_draining(&self, name: &str) -> bool {
        self.cluster(name).is_some_and(|cluster| cluster.drain_taint().is_some())
    }

    /// Whether the cluster has been unjoined. One that is missing from the cache but has a Work may only just have joined.
    pub(crate) fn has_departed(&self, binding: &Binding, cluster: &str) -> bool {
        match self.cluster(cluster) {
            Some(cluster) => cluster.meta.deleted.is_some(),
            None => self.work(binding, cluster).is_none_or(Work::terminating),
        }
    }

    /// When Karmada last said that it could not render this binding.
    pub fn render_failed(&self, binding: &Binding) -> Option<Timestamp> {
        // An Event is named after its object, and lives beside it, or in `default` for a cluster-scoped one.
        let key = &binding.meta.key;
        let first = Key::new(if key.cluster_wide() { "default" } else { &key.namespace }, &format!("{}.", key.name));
        let events = self.render_failures.range(&first..).take_while(|(event, _)| event.name.starts_with(&*first.name));
        events.filter(|(_, (uid, _))| *uid == binding.meta.uid).map(|(_, (_, at))| *at).max()
    }

    /// The policy of each removal that counts against the budgets.
    pub(crate) fn withdrawals(&self, now: Timestamp) -> impl Iterator<Item = &str> {
        self.withdrawals.range((now - BUDGET_WINDOW, Key::default())..).map(|(_, policy)| &**policy)
    }

    /// Counts a removal that an earlier controller made, whose binding may be gone.
    pub(crate) fn recall_withdrawal(&mut self, at: Timestamp, binding: Key, policy_uid: &str) {
        // An entry in the history is made a moment after the record that it tells of.
        let before =
            (at - SignedDuration::from_secs(10), Key::default())..(at + SignedDuration::from_secs(1), Key::default());
        if !self.withdrawals.range(before).any(|((_, known), _)| *known == binding) {
            self.withdrawals.insert((at, binding), policy_uid.into());
        }
    }

    /// The bindings whose move takes a place among `max-moves`.
    pub(crate) fn moves(&self) -> BTreeSet<&Key> {
        let is_ours = |key: &&Key| {
            self.binding(key).and_then(|it| it.records.moving.as_ref()).is_none_or(|it| it.by != Mover::Other)
        };
        self.moving.iter().filter(is_ours).collect()
    }

    /// The bindings with a move under way, whoever started it.
    pub(crate) fn moving(&self) -> impl Iterator<Item = &Binding> {
        self.moving.iter().filter_map(|key| self.binding(key))
    }

    /// The bindings of the kinds that pass `wanted`, which the policy could select and which can share an application
    /// with `of`.
    pub(crate) fn near<'a>(&'a self, policy: &Policy, of: &Binding, wanted: fn(&Kind) -> bool) -> Vec<&'a Binding> {
        let selectors = policy.selectors.iter().filter(|it| wanted(&it.selected_kind()));
        let selectors: Vec<Selector> = selectors.cloned().collect();
        if selectors.is_empty() {
            return Vec::new();
        }
        let namespace = &of.meta.key.namespace;
        let mut found = self.candidates(&Key::new(namespace, ""), &selectors);
        if policy.meta.key.cluster_wide() && !namespace.is_empty() {
            let cluster_wide = self.bindings.within("");
            found.extend(cluster_wide.filter(|it| Selector::any(&selectors, &it.workload, None) != Match::No));
        }
        found
    }

    /// The first binding of each namespace that waits for a place among `max-moves`.
    pub(crate) fn queue_heads(&self) -> impl Iterator<Item = &Key> {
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

    /// The bindings whose template is deleted under a guard.
    pub(crate) fn pruned(&self) -> impl Iterator<Item = &Binding> {
        self.pruned.iter().filter_map(|key| self.binding(key))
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

    /// The bad settings of the objects that are no [`Task`]. `home` is the ConfigMap's namespace.
    pub fn stray_problems(&self, home: &str) -> Vec<(Kind, Key, String)> {
        let config =
            (Kind::new("v1", "ConfigMap"), Key::new(home, crate::names::MOORLINE), &self.rules.config.settings);
        let namespaces = self.rules.config.namespaces.iter();
        let namespaces = namespaces.map(|(name, it)| (Kind::namespace(), Key::new("", name), &it.settings));
        let clusters = self.clusters().map(|it| (Kind::cluster(), it.meta.key.clone(), &it.settings));
        let stated = clusters.chain(namespaces).chain([config]);
        stated
            .flat_map(|(kind, key, it)| it.problems.iter().map(move |it| (kind.clone(), key.clone(), it.clone())))
            .collect()
    }

    /// Every object that has a decision, policies and overrides first.
    pub fn tasks(&self) -> impl Iterator<Item = Task> {
        let policies = self.rules.policies().map(|policy| Task::Policy(policy.meta.key.clone()));
        let overrides = self.rules.overrides().map(|it| Task::Override(it.meta.key.clone()));
        overrides
            .chain(policies)
            .chain(self.bindings().map(|it| &it.meta.key).chain(self.outlived()).cloned().map(Task::Binding))
    }
}
