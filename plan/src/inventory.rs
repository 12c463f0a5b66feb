//! The part of the control plane that one question touches, with whole objects where the world has only views.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use moorline_model::manifest::references::references;
use moorline_model::manifest::{items, text};
use moorline_model::names::binding_name;
use moorline_model::objects::{Key, Kind, Override, Selector, Target, Work, Workload};
use moorline_model::settings::Config;
use moorline_model::settings::catalog::{MAKE_BEFORE_BREAK, MODE, ON_DELETE, ON_UNMATCH};
use moorline_model::world::{Fact, Source, World};

/// On a binding: the dependencies that Karmada found for it, whatever its kind.
const DEPENDENCIES: &str = "resourcebinding.karmada.io/dependencies";

#[derive(Default)]
pub struct Inventory {
    pub world: World,
    /// Policies, overrides and templates.
    objects: BTreeMap<Target, Value>,
    /// The bindings that those read so far depend on, or are required by.
    neighbours: BTreeSet<Key>,
    pub unread: Vec<Unread>,
    /// Whole Works, by binding and cluster.
    works: BTreeMap<(Key, String), (Work, Value)>,
    /// They could be read.
    pub has_works: bool,
}

/// Something that the API server refused to list.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Unread {
    pub what: String,
    pub why: String,
    /// For templates: their kind and namespace. An empty namespace is every one.
    #[serde(skip)]
    pub templates: Option<(Kind, String)>,
}

/// How much has to be read.
#[derive(Debug, Default, PartialEq)]
pub struct Reach {
    /// Whole namespaces. An empty name stands for the whole fleet.
    pub namespaces: BTreeSet<String>,
    /// Kinds to read in those, beside the kinds that have bindings.
    pub kinds: BTreeSet<Kind>,
    /// Single templates, with their parents and dependencies.
    pub workloads: BTreeSet<Workload>,
}

impl Reach {
    /// Takes in all that these selectors of the policy or override `by` can select.
    pub(crate) fn add(&mut self, by: &Key, selectors: &[Selector]) {
        self.kinds.extend(selectors.iter().map(Selector::selected_kind));
        if !by.cluster_wide() || selectors.is_empty() {
            self.namespaces.insert(by.namespace.to_string());
        } else {
            self.namespaces.extend(selectors.iter().map(|it| it.namespace.clone()));
        }
    }

    pub(crate) fn add_override(&mut self, it: &Override) {
        self.add(&it.meta.key, &it.selectors);
        self.kinds.extend(it.namespace_selectors().iter().map(Selector::selected_kind));
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.namespaces.contains("") || self.namespaces.contains(namespace)
    }
}

impl Inventory {
    pub fn learn(&mut self, source: &Source, json: &str) -> serde_json::Result<()> {
        let (fact, whole) = (source.decode(json)?, || serde_json::from_str::<Value>(json));
        let key = fact.key().clone();
        match &fact {
            Fact::Policy(_) => _ = self.objects.insert(Target::Policy(key), whole()?),
            Fact::Override(_) => _ = self.objects.insert(Target::Override(key), whole()?),
            Fact::Template(kind, _) => {
                // The items of a list do not say what they are.
                let mut object = whole()?;
                json_patch::merge(&mut object, &json!(kind));
                let needed = references(&object).into_iter().map(|(kind, name)| binding_name(kind, name));
                self.neighbours.extend(needed.map(|name| Key::new(&key.namespace, &name)));
                self.objects.insert(Target::Template(Workload { kind: kind.clone(), key }), object);
            }
            Fact::Binding(binding) => {
                self.neighbours.extend(binding.required_by.iter().map(|entry| entry.key()));
                if binding.propagates_deps {
                    let listed = serde_json::from_str(text(&whole()?["metadata"]["annotations"][DEPENDENCIES]));
                    let key_of =
                        |it: &Value| Key::new(&key.namespace, &binding_name(text(&it["kind"]), text(&it["name"])));
                    self.neighbours.extend(items(&listed.unwrap_or_default()).iter().map(key_of));
                }
            }
            Fact::Work(_) | Fact::Cluster(_) | Fact::Namespace(_) | Fact::Config(..) | Fact::RenderFailure(..) => {}
        }
        self.world.suppose(fact);
        Ok(())
    }

    pub fn learn_work(&mut self, whole: Value) {
        let work: Option<Work> = serde_json::from_str(&whole.to_string()).ok();
        self.works.extend(work.and_then(|work| Some(((work.binding.clone()?, work.cluster().into()), (work, whole)))));
    }

    pub fn work(&self, binding: &Key, cluster: &str) -> Option<&(Work, Value)> {
        self.works.get(&(binding.clone(), cluster.into()))
    }

    pub(crate) fn object(&self, target: &Target) -> Option<&Value> {
        self.objects.get(target)
    }

    pub(crate) fn template(&self, workload: &Workload) -> Option<&Value> {
        self.object(&Target::Template(workload.clone()))
    }

    pub(crate) fn objects(&self) -> impl Iterator<Item = (&Target, &Value)> {
        self.objects.iter()
    }

    /// Asks for a binding to be read, as if it were a neighbour.
    pub fn want(&mut self, binding: Key) {
        self.neighbours.insert(binding);
    }

    pub fn neighbours(&self) -> &BTreeSet<Key> {
        &self.neighbours
    }

    /// Whether this template may exist although it is not here.
    pub fn is_unread(&self, workload: &Workload) -> bool {
        let mut refused = self.unread.iter().filter_map(|it| it.templates.as_ref());
        self.template(workload).is_none()
            && refused.any(|(kind, namespace)| {
                *kind == workload.kind && (namespace.is_empty() || **namespace == *workload.key.namespace)
            })
    }

    /// For a user who may not read Moorline's ConfigMap: takes its defaults from the stamps that they went into.
    pub fn infer_defaults(&mut self) {
        let mut defaults = json!({});
        for stamp in self.world.bindings().filter_map(|it| it.records.stamp.as_deref()) {
            let Some(policy) = self.world.rules.recorded(&stamp.policy, &stamp.policy_uid).filter(|it| it.live())
            else {
                continue;
            };
            let by_default = Config::default().of(policy).make_before_break();
            let stamped = [
                (&ON_DELETE, format!("{:?}", stamp.on_delete), !policy.preserves),
                (&ON_UNMATCH, format!("{:?}", stamp.on_unmatch), !policy.preserves),
                (&MAKE_BEFORE_BREAK, stamp.guarded.to_string(), stamp.make_before_break() != by_default),
                (&MODE, "Observe".into(), stamp.observed),
            ];
            for (setting, value, _) in
                stamped.into_iter().filter(|(setting, _, shows)| *shows && !policy.settings.states(setting))
            {
                defaults[setting.key] = value.into();
            }
        }
        self.world.rules.config = serde_json::from_value(json!({"data": defaults})).unwrap_or_default();
    }
}
