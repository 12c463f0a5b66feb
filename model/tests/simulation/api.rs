//! An API server for one namespace: versions, generations, finalizers, a log for watches, and Moorline's admission.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use jiff::Timestamp;
use moorline_model::World;
use moorline_model::admission::bindings::{self, Context, Write};
use moorline_model::names::FINALIZER;
use moorline_model::objects::{Binding, Kind, MetaOnly, Template};
use moorline_model::world::{Gone, Source};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Table {
    Policies,
    Overrides,
    Bindings,
    Works,
    Clusters,
    Templates,
}

impl Table {
    pub const ALL: [Self; 6] =
        [Self::Policies, Self::Overrides, Self::Bindings, Self::Works, Self::Clusters, Self::Templates];

    pub fn source(self) -> Source {
        match self {
            Self::Policies => Source::Policies,
            Self::Overrides => Source::Overrides,
            Self::Bindings => Source::Bindings,
            Self::Works => Source::Works,
            Self::Clusters => Source::Clusters,
            Self::Templates => Source::Templates(Kind::new("apps/v1", "Deployment")),
        }
    }
}

/// An object as a write left it, and whether that write removed it.
pub type Event = (Rc<Value>, bool);

pub struct Api {
    pub now: Timestamp,
    pub revision: u64,
    pub webhook_is_up: bool,
    pub logs: [Vec<Event>; 6],
    objects: BTreeMap<(Table, String), Rc<Value>>,
    /// The policies as the webhook knows them. It reads them live wherever a cache could mislead it.
    webhook: World,
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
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
            logs: Default::default(),
            objects: BTreeMap::new(),
            webhook: World::default(),
        }
    }

    pub fn second(&self) -> Timestamp {
        Timestamp::from_second(self.now.as_second()).unwrap()
    }

    pub fn get(&self, table: Table, name: &str) -> Option<Rc<Value>> {
        self.objects.get(&(table, name.into())).cloned()
    }

    pub fn list(&self, table: Table) -> Vec<Rc<Value>> {
        self.objects.iter().filter(|((it, _), _)| *it == table).map(|(_, object)| object.clone()).collect()
    }

    /// Applies a merge patch, to nothing if there is no such object. `None` is a refusal.
    pub fn patch(&mut self, table: Table, id: &str, patch: &Value) -> Option<Rc<Value>> {
        let old = self.get(table, id);
        let fresh = || json!({"metadata": {"name": id, "namespace": "n", "uid": format!("u{}", self.revision), "creationTimestamp": self.second()}});
        let mut new = old.as_deref().cloned().unwrap_or_else(fresh);
        json_patch::merge(&mut new, patch);
        if old.as_deref() == Some(&new) {
            return old;
        }
        self.admit(table, old.as_deref(), &mut new)?;
        if old.as_deref() == Some(&new) {
            return old;
        }
        self.revision += 1;
        let generation = old
            .as_ref()
            .map_or(1, |old| old["metadata"]["generation"].as_u64().unwrap() + u64::from(old["spec"] != new["spec"]));
        (new["metadata"]["generation"], new["metadata"]["resourceVersion"]) =
            (generation.into(), self.revision.to_string().into());
        let (is_gone, new) = (!is_live(&new) && finalizers(&new).is_empty(), Rc::new(new));
        if is_gone {
            self.objects.remove(&(table, id.into()))
        } else {
            self.objects.insert((table, id.into()), new.clone())
        };
        self.logs[table as usize].push((new.clone(), is_gone));
        match table {
            Table::Policies if is_gone => _ = self.webhook.forget(Gone(&Source::Policies, &key(&new))),
            Table::Policies => self.webhook.suppose(Source::Policies.decode(&new.to_string()).unwrap()),
            _ => {}
        }
        Some(new)
    }

    pub fn delete(&mut self, table: Table, id: &str) {
        if self.get(table, id).is_some_and(|object| is_live(&object)) {
            self.patch(table, id, &json!({"metadata": {"deletionTimestamp": self.second()}}));
        }
    }

    fn admit(&self, table: Table, old: Option<&Value>, new: &mut Value) -> Option<()> {
        let is_rule = matches!(table, Table::Policies | Table::Overrides) && !name(new).starts_with("moorline-pin");
        if is_rule && self.webhook_is_up && is_live(new) && !finalizers(new).contains(&FINALIZER) {
            new["metadata"]["finalizers"] = json!([finalizers(new), vec![FINALIZER]].concat());
        }
        let (Table::Bindings, true) = (
            table,
            old.is_none_or(|old| {
                (&old["metadata"]["labels"], &old["spec"]["suspension"])
                    != (&new["metadata"]["labels"], &new["spec"]["suspension"])
            }),
        ) else {
            return Some(());
        };
        let view = |object: &Value| serde_json::from_str::<Binding>(&object.to_string()).unwrap();
        let (old, seen) = (old.map(view), view(new));
        let write = Write { old: old.as_ref(), new: &seen };
        if !self.webhook_is_up {
            return bindings::refusal(write).is_none().then_some(());
        }
        let rules = &self.webhook.rules;
        let policy = write.claim().and_then(|claim| rules.claimant(claim));
        let template = self.get(Table::Templates, &seen.workload.key.name).filter(|_| write.unclaims());
        let template =
            template.map(|it| Template::new(&seen.workload.kind, MetaOnly::deserialize(&*it).unwrap().metadata));
        let context = Context {
            rules,
            policy,
            template: template.as_ref(),
            parents: &[],
            members: &BTreeSet::new(),
            controller_up: true,
            now: self.now,
        };
        json_patch::merge(new, &bindings::mutate(write, &context).0);
        Some(())
    }
}
