//! An API server for one namespace: versions, generations, finalizers, a log for watches, and Moorline's admission.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::Deref;
use std::rc::Rc;

use jiff::Timestamp;
use moorline_model::World;
use moorline_model::admission::bindings;
use moorline_model::admission::policies;
use moorline_model::admission::review::{Context, Write};
use moorline_model::answer::Change;
use moorline_model::holding;
use moorline_model::names::{FINALIZER, REAPPLIED};
use moorline_model::objects::{Binding, Kind, RawMeta, Template};
use moorline_model::world::{Fact, Gone, Source};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::karmada::kind_of;
use crate::members::work_name;

pub const CLUSTERS: [&str; 3] = ["m0", "m1", "m2"];
pub const OVERRIDE: &str = "override";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Table {
    Policies,
    Overrides,
    Bindings,
    Works,
    Clusters,
    Templates,
    Dependencies,
    Namespaces,
}

impl Table {
    pub const ALL: [Self; 8] = {
        use Table::*;
        [Policies, Overrides, Bindings, Works, Clusters, Templates, Dependencies, Namespaces]
    };

    pub fn source(self, object: &Value) -> Source {
        match self {
            Self::Policies => Source::Policies,
            Self::Overrides => Source::Overrides,
            Self::Bindings => Source::Bindings,
            Self::Works => Source::Works,
            Self::Clusters => Source::Clusters,
            Self::Templates | Self::Dependencies => {
                let (version, kind) = kind_of(name(object));
                Source::Templates(Kind::new(version, kind))
            }
            Self::Namespaces => Source::Namespaces,
        }
    }
}

/// One revision of an object.
#[derive(Clone)]
pub struct Object {
    pub value: Value,
    table: Table,
    /// As Moorline reads it. Decoding is the largest cost of a history, so it is done once.
    fact: OnceCell<Fact>,
}

impl Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.value
    }
}

impl Object {
    pub fn fact(&self) -> &Fact {
        self.fact.get_or_init(|| match self.table {
            Table::Bindings => Fact::Binding(Deserialize::deserialize(&self.value).unwrap()),
            Table::Works => Fact::Work(Deserialize::deserialize(&self.value).unwrap()),
            table => table.source(self).decode(&text(self)).unwrap(),
        })
    }

    fn binding(&self) -> &Binding {
        let Fact::Binding(binding) = self.fact() else { unreachable!() };
        binding
    }
}

/// An object as a write left it, and whether that write removed it.
pub type Event = (Rc<Object>, bool);

/// A write as admission meets it.
pub type Request = (Table, Option<Rc<Object>>, Value);

#[derive(Clone)]
pub struct Api {
    pub now: Timestamp,
    pub revision: u64,
    pub webhook_is_up: bool,
    /// In an uninstall, it keeps only the gates.
    pub webhook_stands_by: bool,
    pub has_hooks: bool,
    pub ignores_gates: bool,
    pub prints_writes: bool,
    /// The Works that got the override only on their way out, since things were last at rest. Until the controller has
    /// seen that, one may go back to the manifest with which it began to leave.
    pub overridden_late: Vec<String>,
    /// Every write, if they are being collected.
    pub requests: Option<Vec<Request>>,
    pub logs: [Vec<Event>; 8],
    /// In the order of their names.
    objects: [Vec<(Rc<str>, Rc<Object>)>; 8],
    /// The settings and policies as the webhook knows them. It reads them live wherever a cache could mislead it.
    pub webhook: World,
}

/// Whether a merge patch would leave the value as it is.
fn has(value: &Value, patch: &Value) -> bool {
    match (value, patch) {
        (Value::Object(value), Value::Object(patch)) => {
            patch.iter().all(|(name, it)| value.get(name).map_or(it.is_null(), |known| !it.is_null() && has(known, it)))
        }
        _ => value == patch,
    }
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

pub fn text(object: &Value) -> String {
    serde_json::to_string(object).unwrap()
}

pub fn meta(object: &Value) -> RawMeta {
    RawMeta::deserialize(&object["metadata"]).unwrap()
}

pub fn is_live(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_null()
}

pub fn finalizers(object: &Value) -> Vec<&str> {
    items(&object["metadata"]["finalizers"]).iter().filter_map(Value::as_str).collect()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn key(object: &Value) -> moorline_model::Key {
    moorline_model::Key::new(object["metadata"]["namespace"].as_str().unwrap_or(""), name(object))
}

impl Api {
    pub fn new() -> Self {
        let now = Timestamp::from_second(1_800_000_000).unwrap();
        Self {
            now,
            revision: 0,
            webhook_is_up: true,
            webhook_stands_by: false,
            has_hooks: true,
            ignores_gates: false,
            prints_writes: false,
            overridden_late: Vec::new(),
            logs: Default::default(),
            objects: Default::default(),
            requests: None,
            webhook: World::default(),
        }
    }

    pub fn second(&self) -> Timestamp {
        Timestamp::from_second(self.now.as_second()).unwrap()
    }

    fn position(&self, table: Table, name: &str) -> Result<usize, usize> {
        self.objects[table as usize].binary_search_by(|(it, _)| it.bytes().cmp(name.bytes()))
    }

    pub fn get(&self, table: Table, name: &str) -> Option<Rc<Object>> {
        Some(self.objects[table as usize][self.position(table, name).ok()?].1.clone())
    }

    pub fn list(&self, table: Table) -> Vec<Rc<Object>> {
        self.objects[table as usize].iter().map(|(_, it)| it.clone()).collect()
    }

    /// Whether the hook for prunes refuses the deletion of this binding, whose template is gone.
    pub fn guards(&self, binding: &Object) -> bool {
        !self.ignores_gates && moorline_model::prune::admission::may_refuse(&self.webhook.rules, binding.binding())
    }

    /// A number that grows with every write to these tables.
    pub fn writes(&self, tables: &[Table]) -> u64 {
        tables.iter().map(|table| self.logs[*table as usize].len() as u64).sum()
    }

    /// Applies a merge patch, to nothing if there is no such object. `None` is a refusal.
    pub fn patch(&mut self, table: Table, id: &str, patch: &Value) -> Option<Rc<Object>> {
        let old = self.get(table, id);
        let fresh = || json!({"metadata": {"name": id, "namespace": "n", "uid": format!("u{}", self.revision), "creationTimestamp": self.second()}});
        // Karmada sends no write that changes nothing, but a user may.
        if table != Table::Overrides && old.as_ref().is_some_and(|old| has(old, patch)) {
            return old;
        }
        let mut new = old.as_ref().map_or_else(fresh, |old| old.value.clone());
        json_patch::merge(&mut new, patch);
        self.requests.iter_mut().for_each(|all| all.push((table, old.clone(), new.clone())));
        let mut untouched = None;
        // A write of the status alone meets no hook.
        if self.has_hooks && (table == Table::Clusters || patch.get("status").is_none()) {
            untouched = self.admit(table, old.as_deref(), &mut new)?;
            if untouched.is_none() && old.as_ref().is_some_and(|old| old.value == new) {
                return old;
            }
        }
        if self.prints_writes {
            let changes = json_patch::diff(old.as_ref().map_or(&Value::Null, |it| &it.value), &new);
            let changes = changes.iter().map(|it| json!(it)).map(|it| format!("{} {}", it["path"], it["value"]));
            println!("    {table:?} {id}: {}", changes.collect::<Vec<_>>().join(", ").replace(['"', '\\'], ""));
        }
        self.revision += 1;
        let changes_spec = |old: &Value| patch.get("status").is_none() && old["spec"] != new["spec"];
        let generation = old
            .as_ref()
            .map_or(1, |old| old["metadata"]["generation"].as_i64().unwrap() + i64::from(changes_spec(old)));
        (new["metadata"]["generation"], new["metadata"]["resourceVersion"]) =
            (generation.into(), self.revision.to_string().into());
        let fact = untouched.map_or_else(OnceCell::new, |mut it| {
            (it.generation, it.meta.version) = (generation, self.revision.to_string().into());
            it.scheduling.current = new["status"]["schedulerObservedGeneration"] == generation;
            Fact::Binding(it).into()
        });
        let (is_gone, new) =
            (!is_live(&new) && finalizers(&new).is_empty(), Rc::new(Object { value: new, table, fact }));
        let (position, objects) = (self.position(table, id), &mut self.objects[table as usize]);
        match position {
            Ok(at) if is_gone => _ = objects.remove(at),
            Ok(at) => objects[at].1 = new.clone(),
            Err(at) => objects.insert(at, (id.into(), new.clone())),
        }
        self.logs[table as usize].push((new.clone(), is_gone));
        match table {
            Table::Policies | Table::Overrides if is_gone => {
                _ = self.webhook.forget(Gone(&table.source(&new), &key(&new)))
            }
            Table::Policies | Table::Overrides | Table::Namespaces => self.webhook.suppose(new.fact().clone()),
            _ => {}
        }
        Some(new)
    }

    pub fn delete(&mut self, table: Table, id: &str) {
        if self.get(table, id).is_some_and(|object| is_live(&object)) {
            self.patch(table, id, &json!({"metadata": {"deletionTimestamp": self.second()}}));
        }
    }

    /// `None` is a refusal. A binding that it leaves as it is comes back decoded.
    fn admit(&mut self, table: Table, old: Option<&Object>, new: &mut Value) -> Option<Option<Binding>> {
        if matches!(table, Table::Policies | Table::Overrides) && self.webhook_is_up && !self.webhook_stands_by {
            let (rules, seen) = (&self.webhook.rules, meta(new));
            if policies::needs_finalizer(rules, &seen) {
                new["metadata"]["finalizers"] = json!([finalizers(new), vec![FINALIZER]].concat());
            } else if name(new) == OVERRIDE
                && old.is_some_and(|old| policies::is_applied_again(rules, &meta(old), &seen))
            {
                new["metadata"]["annotations"][REAPPLIED] = "true".into();
            }
        }
        if let Some(old) =
            old.filter(|old| table == Table::Works && holding::admission::is_reviewed(old, new) && !self.ignores_gates)
        {
            let edit = self.webhook_is_up.then(|| holding::admission::enforce(old, new))?;
            json_patch::merge(new, &edit.0);
        }
        if table != Table::Bindings {
            return Some(None);
        }
        let seen = Binding::deserialize(&*new).unwrap();
        let write = Write { old: old.map(Object::binding), new: &seen };
        if !self.webhook_is_up {
            return bindings::refusal(write).is_none().then_some(Some(seen));
        } else if !write.is_reviewed() || self.webhook_stands_by {
            return Some(Some(seen));
        }
        let rules = &self.webhook.rules;
        let policy = write.claim().and_then(|claim| rules.claimant(claim));
        let template = self.get(Table::Templates, &seen.workload.key.name).filter(|_| write.reads_template(policy));
        let template = template.map(|it| Template::new(&seen.workload.kind, meta(&it)));
        let parents = write.parents_to_read().filter_map(|key| self.get(Table::Bindings, &key.name));
        let context = Context {
            rules,
            policy,
            template: template.as_ref(),
            parents: &parents.map(|it| it.binding().clone()).collect::<Vec<_>>(),
            members: &BTreeSet::from(CLUSTERS.map(String::from)),
            controller_up: true,
            now: self.now,
        };
        let mutation = bindings::mutate(write, &context);
        json_patch::merge(new, &mutation.edit.0);
        for (cluster, terms) in mutation.gates {
            let id = work_name(&seen.workload.key.name, &cluster);
            let Some(work) = self.get(Table::Works, &id).filter(|work| is_live(work)) else { continue };
            let Fact::Work(work) = work.fact() else { unreachable!() };
            let before = old?.binding();
            if let Some(Change::Patch(edit)) =
                holding::admission::tighten(before, work, terms, holding::admission::ahead_of(before, self.now))
                    .map(|it| it.change)
            {
                self.patch(Table::Works, &id, &edit.0);
            }
        }
        Some(mutation.edit.is_empty().then_some(seen))
    }
}
