//! The change that a plan is asked about, and what it comes to once the files are laid over the live objects.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::inventory::{Inventory, Reach};
use crate::manifest::apply::{Applied, Schema, applied};
use crate::manifest::diff::{Difference, differences};
use moorline_model::manifest::references::{KINDS, references};
use moorline_model::manifest::text;
use moorline_model::names::{MOORLINE, PIN_LABEL};
use moorline_model::objects::{Binding, Cluster, Key, Kind, MetaOnly, Override, Policy, Target, Template, Workload};
use moorline_model::preview::Proposal;
use moorline_model::prune;
use moorline_model::settings::Config;
use moorline_model::world::World;

/// Above this many templates in one namespace, a few lists are cheaper than requests for each.
const MOST_NAMED: usize = 4;

#[derive(Default)]
pub struct Request {
    /// The objects of the files, each with its namespace filled in.
    pub apply: BTreeMap<Target, Value>,
    /// The same before the change.
    pub base: BTreeMap<Target, Value>,
    pub delete: BTreeSet<Target>,
    /// Moorline's own ConfigMap, if the files have it.
    pub config: Option<(Workload, Config)>,
    /// Cluster-wide rules that the files lack, and that may belong to some other repository.
    pub spared: BTreeSet<Target>,
    /// Objects in the files whose kind the API server does not serve.
    pub unserved: Vec<Workload>,
    /// Objects that the files have in another version than Karmada ships, so that only their metadata can be compared.
    pub converted: BTreeSet<Workload>,
}

/// The objects that a request really changes, as they would be afterwards.
#[derive(Default)]
pub(super) struct Edits {
    pub objects: BTreeMap<Target, Value>,
    pub deleted: BTreeSet<Target>,
    /// Deleted templates whose copies stay until they are released, with the reason. They are not among `deleted`.
    pub kept: BTreeMap<Workload, String>,
    /// Fields that the apply may remove, and that are taken to stay.
    pub unsure: BTreeMap<Workload, Vec<String>>,
    /// For admission, which reviews an apply that changes nothing too.
    pub proposals: Vec<Proposal>,
}

impl Edits {
    pub(crate) fn touches(&self, target: &Target) -> bool {
        self.objects.contains_key(target) || self.deleted.contains(target)
    }

    /// The edited Clusters that have joined already.
    pub(crate) fn clusters(&self) -> impl Iterator<Item = Cluster> {
        let edited = self
            .objects
            .iter()
            .filter(|(it, object)| it.kind() == Kind::cluster() && !object["metadata"]["uid"].is_null());
        edited.filter_map(|(_, object)| decode(object))
    }
}

pub(super) fn quota() -> Kind {
    Kind::new("policy.karmada.io/v1alpha1", "FederatedResourceQuota")
}

fn decode<T: serde::de::DeserializeOwned>(object: &Value) -> Option<T> {
    serde_json::from_str(&object.to_string()).ok()
}

impl Request {
    /// Adds the deletion of the live policies and overrides that pass `in_scope`, and that the files lack.
    pub fn prune(&mut self, inventory: &Inventory, in_scope: impl Fn(&Target) -> bool) {
        let is_ours = |object: &Value| {
            let labels = &object["metadata"]["labels"];
            labels.get(PIN_LABEL).is_some() || labels["app.kubernetes.io/managed-by"] == MOORLINE
        };
        let rules = inventory.objects().filter(|(it, object)| !matches!(it, Target::Template(_)) && !is_ours(object));
        self.delete.extend(rules.map(|(it, _)| it).filter(|it| in_scope(it) && !self.apply.contains_key(it)).cloned());
    }

    /// What to read, given an inventory that has the rules. Ask again after reading: a template may turn out to be new.
    pub fn reach(&self, inventory: &Inventory, has_read_templates: bool) -> Reach {
        let (mut reach, rules, edits) = (Reach::default(), &inventory.world.rules, self.edits(inventory));
        for proposal in &edits.proposals {
            match proposal {
                Proposal::Policy(it) if edits.touches(&Target::Policy(it.meta.key.clone())) => {
                    reach.add(&it.meta.key, &it.selectors)
                }
                Proposal::Override(it) if edits.touches(&Target::Override(it.meta.key.clone())) => {
                    reach.add_override(it)
                }
                Proposal::Policy(_)
                | Proposal::Override(_)
                | Proposal::Template(..)
                | Proposal::Config(_)
                | Proposal::Namespace(_) => {}
                Proposal::DeletePolicy(_) | Proposal::DeleteOverride(_) | Proposal::DeleteTemplate(_) => {}
            }
        }
        for cluster in edits.clusters() {
            if inventory.world.cluster(cluster.name()).is_some_and(|it| !it.is_selected_as(&cluster)) {
                reach.namespaces.insert(String::new());
            }
        }
        reach.kinds.insert(quota());
        let is_new =
            |it: &Policy, name: &String| edits.touches(&Target::Override(Key::new(&it.meta.key.namespace, name)));
        let waiting = rules.policies().filter(|it| it.dependent_overrides.iter().any(|name| is_new(it, name)));
        waiting.for_each(|it| reach.add(&it.meta.key, &it.selectors));
        let mut named = BTreeMap::<&str, usize>::new();
        for target in self.apply.keys().chain(&self.delete) {
            let (namespace, is_deleted) = (&*target.key().namespace, self.delete.contains(target));
            match target {
                Target::Policy(key) if edits.touches(target) => {
                    rules.policy(key).iter().for_each(|it| reach.add(key, &it.selectors))
                }
                Target::Override(key) if edits.touches(target) => {
                    rules.overriding(key).iter().for_each(|it| reach.add_override(it))
                }
                Target::Policy(_) | Target::Override(_) | Target::Binding(_) | Target::Work(_) => {}
                Target::Template(workload) => {
                    let count = named.entry(namespace).or_default();
                    *count += 1;
                    // Any workload in the namespace may refer to it.
                    let comes_or_goes = is_deleted || (has_read_templates && inventory.object(target).is_none());
                    if !namespace.is_empty()
                        && (*count > MOST_NAMED || (comes_or_goes && KINDS.contains(&&*workload.kind.name)))
                    {
                        reach.namespaces.insert(namespace.into());
                    } else if is_deleted && workload.kind == Kind::namespace() {
                        reach.namespaces.insert(workload.key.name.to_string());
                    } else if is_deleted && workload.kind.is_crd() {
                        reach.namespaces.insert(String::new());
                    }
                    reach.workloads.insert(workload.clone());
                }
            }
        }
        // What a template is made to refer to has no binding yet.
        for (target, object) in &self.apply {
            let needed = references(object).into_iter();
            let key = |name| Key::new(&target.key().namespace, name);
            reach.workloads.extend(needed.map(|(kind, name)| Workload { kind: Kind::new("v1", kind), key: key(name) }));
        }
        let is_new_parent = |it: &Proposal| matches!(it, Proposal::Policy(it) if it.propagates_deps);
        let has_parents = rules.policies().any(|it| it.propagates_deps) || edits.proposals.iter().any(is_new_parent);
        reach.kinds.extend(KINDS.iter().filter(|_| has_parents).map(|kind| Kind::new("v1", kind)));
        reach.workloads.retain(|it| has_parents || self.names(it));
        reach
    }

    /// The objects that the apply would create or change, as they would be sent.
    pub fn writes(&self, inventory: &Inventory) -> BTreeMap<Target, Value> {
        let mut writes = self.edits(inventory).objects;
        writes.retain(|target, _| !matches!(target, Target::Template(it) if self.converted.contains(it)));
        // Karmada's admission also checks fields of a policy that change nothing in a plan.
        for (target, file) in self.apply.iter().filter(|(it, _)| !matches!(it, Target::Template(_))) {
            let live = inventory.object(target);
            let object = applied(Schema::Rule, live, self.base.get(target), file).object;
            let is_stated = |it: &Difference| !it.after.is_null();
            if !writes.contains_key(target) && live.is_some_and(|live| differences(live, &object).iter().any(is_stated))
            {
                writes.insert(target.clone(), object);
            }
        }
        writes
    }

    fn names(&self, workload: &Workload) -> bool {
        let target = Target::Template(workload.clone());
        self.apply.contains_key(&target) || self.delete.contains(&target)
    }

    pub(super) fn edits(&self, inventory: &Inventory) -> Edits {
        let mut edits = Edits { deleted: self.deleted(inventory), ..Edits::default() };
        edits.kept = Self::kept(&inventory.world, &edits.deleted);
        edits.deleted.retain(|it| !matches!(it, Target::Template(it) if edits.kept.contains_key(it)));
        edits.proposals.extend(self.config.clone().map(|(_, config)| Proposal::Config(config)));
        edits.proposals.extend(edits.deleted.iter().filter_map(Proposal::deleting));
        for (target, file) in &self.apply {
            let (live, rules) = (inventory.object(target), &inventory.world.rules);
            let schema = match target {
                Target::Template(workload) if inventory.is_unread(workload) => continue,
                Target::Template(workload) if workload.kind.is_known() => Schema::BuiltIn,
                Target::Template(_) | Target::Binding(_) | Target::Work(_) => Schema::Custom,
                Target::Policy(_) | Target::Override(_) => Schema::Rule,
            };
            let Applied { mut object, mut unsure } = applied(schema, live, self.base.get(target), file);
            match (target, live) {
                (Target::Template(it), Some(live)) if self.converted.contains(it) => {
                    let metadata = object["metadata"].take();
                    (object, unsure) = (live.clone(), Vec::new());
                    object["metadata"] = metadata;
                }
                (Target::Template(it), Some(live)) if it.kind == Kind::cluster() => {
                    object["status"] = live["status"].clone()
                }
                _ => {}
            }
            if schema == Schema::Rule {
                confine_selectors(&mut object, &target.key().namespace);
            }
            let (proposal, is_same) = match target {
                Target::Policy(key) => {
                    let Some(new) = decode::<Policy>(&object) else { continue };
                    let is_same = rules.policy(key).is_some_and(|old| old.live() && old.acts_as(&new));
                    (Proposal::Policy(new), is_same)
                }
                Target::Override(key) => {
                    let Some(mut new) = decode::<Override>(&object) else { continue };
                    // One that is applied again while it terminates is made anew.
                    new.meta.deleted = None;
                    let is_same = rules
                        .overriding(key)
                        .is_some_and(|old| (&old.selectors, &old.rules) == (&new.selectors, &new.rules));
                    (Proposal::Override(new), is_same)
                }
                Target::Template(workload) => {
                    let Some(MetaOnly { metadata }) = decode(&object) else { continue };
                    edits.proposals.extend(
                        decode(&object).filter(|_| workload.kind == Kind::namespace()).map(Proposal::Namespace),
                    );
                    edits.unsure.extend((!unsure.is_empty()).then(|| (workload.clone(), unsure)));
                    if live.is_some_and(|live| differences(live, &object).is_empty()) {
                        continue;
                    }
                    (Proposal::Template(workload.kind.clone(), Template::new(&workload.kind, metadata)), false)
                }
                Target::Binding(_) | Target::Work(_) => continue,
            };
            edits.proposals.push(proposal);
            edits.objects.extend((!is_same).then(|| (target.clone(), object)));
        }
        edits
    }

    fn kept(world: &World, deleted: &BTreeSet<Target>) -> BTreeMap<Workload, String> {
        let is_deleted =
            |it: &&Binding| deleted.contains(&Target::Template(it.workload.clone())) && !it.targets().is_empty();
        let is_marked = |it: &&Binding| {
            prune::by_others(world, it).is_some_and(|it| it.keep) && !it.preserves && !world.rules.config.observing()
        };
        let mut kept = BTreeMap::new();
        for binding in world.bindings().filter(is_deleted).filter(is_marked) {
            let needed = world.dependencies(binding).filter(is_deleted);
            kept.extend(needed.map(|it| (it.workload.clone(), format!("{} needs it, and is kept", binding.workload))));
            kept.insert(binding.workload.clone(), "it is marked moorline.dev/keep".into());
        }
        kept
    }

    /// What exists of the objects to delete, with all that goes with a Namespace or a CRD.
    fn deleted(&self, inventory: &Inventory) -> BTreeSet<Target> {
        let world = &inventory.world;
        let mut deleted: BTreeSet<Target> =
            self.delete.iter().filter(|it| inventory.object(it).is_some()).cloned().collect();
        let crds = deleted.iter().filter(|it| it.kind().is_crd()).filter_map(|it| inventory.object(it));
        let kinds: Vec<(&str, &str)> =
            crds.map(|it| (text(&it["spec"]["group"]), text(&it["spec"]["names"]["kind"]))).collect();
        // A binding has the version that Karmada prefers, and a file may have another.
        let unversioned = |it: &Workload| (it.kind.group().to_owned(), it.kind.name.clone(), it.key.clone());
        let named = self
            .delete
            .iter()
            .filter_map(|it| if let Target::Template(it) = it { Some(unversioned(it)) } else { None });
        let named: BTreeSet<_> = named.collect();
        let goes = |workload: &&Workload| {
            let namespace = Workload { kind: Kind::namespace(), key: Key::new("", &workload.key.namespace) };
            self.delete.contains(&Target::Template(namespace))
                || kinds.contains(&(workload.kind.group(), &workload.kind.name))
                || named.contains(&unversioned(workload))
        };
        deleted.extend(world.bindings().map(|it| &it.workload).filter(goes).cloned().map(Target::Template));
        deleted
    }
}

/// Karmada's admission gives the selectors of a namespaced policy or override its namespace.
fn confine_selectors(object: &mut Value, namespace: &str) {
    let selectors = object.pointer_mut("/spec/resourceSelectors").and_then(Value::as_array_mut).into_iter().flatten();
    for selector in selectors.filter(|it| it.is_object() && text(&it["namespace"]).is_empty() && !namespace.is_empty())
    {
        selector["namespace"] = namespace.into();
    }
}
