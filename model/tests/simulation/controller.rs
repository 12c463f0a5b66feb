//! Moorline's controller: caches that lag each on their own, a queue that only wake-ups fill, and writes that get lost.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use moorline_model::answer::{Change, Confirm, Step};
use moorline_model::objects::{Kind, Target};
use moorline_model::world::{Gone, Wakes};
use moorline_model::{Task, World, decide};
use serde_json::json;

use crate::api::{Api, Object, Table, key, meta};
use crate::karmada::{SHIPPED, kind_of};
use crate::members::Members;

/// A rule that is broken on purpose, to show that the judge notices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    SkipPause,
    TrustCache,
    ForgetToConfine,
    IgnoreHolds,
    IgnoreGates,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loses {
    Nothing,
    Request,
    Reply,
}

#[derive(Clone, Default)]
pub struct Controller {
    pub world: World,
    pub sabotage: Option<Sabotage>,
    cursors: [usize; 8],
    pub queue: BTreeSet<Task>,
    pub timers: BTreeMap<Task, Timestamp>,
}

fn table(target: &Target) -> Table {
    match target {
        Target::Policy(_) => Table::Policies,
        Target::Override(_) => Table::Overrides,
        Target::Binding(_) => Table::Bindings,
        Target::Work(_) => Table::Works,
        Target::Template(_) => Table::Templates,
    }
}

impl Controller {
    /// A new process, which knows only what it lists.
    pub fn start(api: &Api, sabotage: Option<Sabotage>) -> Self {
        let mut it = Self { sabotage, cursors: api.logs.each_ref().map(Vec::len), ..Self::default() };
        it.world.rules.config = api.webhook.rules.config.clone();
        for table in Table::ALL {
            api.list(table).iter().for_each(|object| it.learn(api, object));
        }
        for (version, kind) in SHIPPED.map(kind_of) {
            it.world.complete(&Kind::new(version, kind));
        }
        it.queue = it.world.tasks().collect();
        it
    }

    fn wake(&mut self, wakes: Wakes) {
        self.queue.extend(wakes.now.into_iter().chain(wakes.sweep));
    }

    fn learn(&mut self, api: &Api, object: &Object) {
        let fact = object.fact();
        if !self.world.is_ahead_of(fact) {
            let wakes = self.world.learn(fact.clone(), api.now);
            self.wake(wakes);
        }
    }

    /// Delivers what one watch has been holding back.
    pub fn catch_up(&mut self, api: &Api, table: Table) {
        let log = &api.logs[table as usize];
        for (object, is_gone) in &log[std::mem::replace(&mut self.cursors[table as usize], log.len())..] {
            if *is_gone {
                let wakes = self.world.forget(Gone(&table.source(object), &key(object)));
                self.wake(wakes);
            } else {
                self.learn(api, object);
            }
        }
    }

    /// Takes the tasks that are queued or due.
    pub fn due(&mut self, now: Timestamp) -> BTreeSet<Task> {
        self.queue.extend(self.timers.extract_if(.., |_, at| *at <= now).map(|(task, _)| task));
        std::mem::take(&mut self.queue)
    }

    /// Decides, and returns the step if the API server would take it.
    pub fn prepare(&mut self, api: &Api, members: &Members, task: &Task) -> Option<Step> {
        let mut decision = decide(&self.world, task, api.now);
        if let Some(look) = decision.look.take().filter(|_| decision.step.is_none()) {
            let found = members.read(&look.workload.key.name, &look.cluster);
            decision = decision.then(look.answer(found));
        }
        self.timers.remove(task);
        self.queue.extend(decision.also_wake);
        self.timers.extend(decision.wake.map(|at| (task.clone(), at)));
        let step = self.sabotaged(task, decision.step)?;
        self.queue.insert(task.clone());
        let confirmed = step.confirm.iter().all(|fact| {
            let live = api.list(match fact {
                Confirm::Policy(_) | Confirm::Policies(..) => Table::Policies,
                Confirm::Template(..) | Confirm::Deleted(..) | Confirm::Unserved(_) => Table::Templates,
                Confirm::Reach(..) | Confirm::Binding(..) => Table::Bindings,
            });
            fact.is_true_of(&live.iter().map(|it| meta(it)).collect::<Vec<_>>())
        });
        let live = api.get(table(&step.target), &step.target.key().name);
        (confirmed
            && live.as_ref().map_or("", |it| it["metadata"]["resourceVersion"].as_str().unwrap()) == &*step.version)
            .then_some(step)
    }

    pub fn send(&mut self, api: &mut Api, step: &Step, loses: Loses) {
        let (table, name) = (table(&step.target), &step.target.key().name);
        let reply = match &step.change {
            _ if loses == Loses::Request => None,
            Change::Patch(edit) | Change::PatchStatus(edit) => api.patch(table, name, &edit.0),
            Change::Create(object) => api.patch(table, name, object).and(None),
            Change::Delete => return api.delete(table, name),
        };
        let fact = reply.as_ref().filter(|_| loses == Loses::Nothing).map(|it| it.fact());
        if let Some(fact) = fact.filter(|fact| self.world.is_behind(fact)) {
            let wakes = self.world.learn(fact.clone(), api.now);
            self.wake(wakes);
        }
    }

    fn sabotaged(&self, task: &Task, step: Option<Step>) -> Option<Step> {
        let without = |mut step: Step, field: &str, matching: &str| {
            if let Change::Patch(edit) = &mut step.change
                && edit.0["spec"][field].to_string().contains(matching)
            {
                edit.0["spec"].as_object_mut().unwrap().remove(field);
                return (edit.0 != json!({"spec": {}})).then_some(step);
            }
            Some(step)
        };
        match (self.sabotage, task) {
            (Some(Sabotage::SkipPause), Task::Override(key)) => {
                let held = self.world.rules.overriding(key).filter(|it| it.meta.deleted.is_some() && it.is_users());
                held.map(|it| {
                    moorline_model::answer::writes::set_finalizer(task.target(), &it.meta, &it.finalizers, false)
                })
                .or(step)
            }
            (Some(Sabotage::TrustCache), Task::Binding(_)) => step.map(|step| Step { confirm: Vec::new(), ..step }),
            (Some(Sabotage::ForgetToConfine), _) => without(step?, "placement", "clusterNames"),
            _ => step,
        }
    }
}
