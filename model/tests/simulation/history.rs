//! A history is a list of things that happen. Playing one ends with everything at rest, and with a verdict.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use moorline_model::answer::State;
use moorline_model::commands::release::Release;
use moorline_model::names::{CLUSTER_POLICY_ID, DRAIN, POLICY_FINALIZERS, POLICY_ID, REAPPLIED};
use moorline_model::{Task, decide};
use serde_json::{Value, json};

use crate::api::{Api, CLUSTERS, OVERRIDE, Table, is_live, key};
use crate::controller::{Controller, Loses, Sabotage};
use crate::happenings::{Actor, Happening};
use crate::judge::{Judge, Verdict, is_claimed, is_companion_frozen};
use crate::karmada::{
    self, CLUSTER_WIDE, DEPENDENCY, DEPLOYMENTS, EVICTION_TIMEOUT, Karmada, SERVICE, SHIPPED, VOLUME_CLAIM, WORKLOADS,
    kind_of,
};
use crate::members::{Effect, Members};

#[derive(Clone)]
pub struct Fleet {
    pub api: Api,
    pub karmada: Karmada,
    pub members: Members,
    pub controller: Controller,
    pub judge: Judge,
}

fn cluster_status(api: &Api, is_down: bool) -> Value {
    let condition = |name, holds: bool| json!({"type": name, "status": if holds { "True" } else { "False" }, "lastTransitionTime": api.second()});
    let apis = json!([
        {"groupVersion": "apps/v1", "resources": [{"kind": "Deployment"}]},
        {"groupVersion": "v1", "resources": [{"kind": "Service"}, {"kind": "PersistentVolumeClaim"}]},
    ]);
    let status = json!({"conditions": [condition("Ready", !is_down), condition("CompleteAPIEnablements", true)], "apiEnablements": apis});
    json!({"spec": {}, "status": status})
}

pub fn play(history: &[Happening], sabotage: Option<Sabotage>) -> Verdict {
    Fleet::new(Api::new(), sabotage).play(history)
}

impl Fleet {
    pub fn new(mut api: Api, sabotage: Option<Sabotage>) -> Self {
        for cluster in CLUSTERS {
            let mut object = cluster_status(&api, false);
            object["metadata"] =
                json!({"namespace": null, "labels": {"use": if cluster == "m2" { "no" } else { "yes" }}});
            api.patch(Table::Clusters, cluster, &object);
        }
        api.now += SignedDuration::from_hours(1);
        for workload in WORKLOADS {
            let spec = json!({"replicas": DEPLOYMENTS.contains(&workload).then_some(6)});
            api.patch(Table::Templates, workload, &json!({"metadata": {"labels": {"ship": "yes"}}, "spec": spec}));
        }
        api.patch(Table::Dependencies, DEPENDENCY, &json!({}));
        let (controller, (karmada, members, judge)) = (Controller::start(&api, sabotage), Default::default());
        let mut fleet = Self { api, karmada, members, controller, judge };
        fleet.karmada.ignores_holds = sabotage == Some(Sabotage::IgnoreHolds);
        fleet.api.ignores_gates = sabotage == Some(Sabotage::IgnoreGates);
        fleet
    }

    /// Plays the rest of a history, and its end.
    pub fn play(&mut self, history: &[Happening]) -> Verdict {
        history.iter().try_for_each(|happening| self.happen(happening))?;
        if history.last().is_some_and(Happening::is_an_ending) {
            return Ok(());
        }
        self.come_to_rest()?;
        let orphans = self.judge.orphans(&self.api);
        if !orphans.is_empty() {
            CLUSTERS.into_iter().try_for_each(|cluster| self.happen(&Happening::LabelCluster(cluster, true)))?;
            WORKLOADS.into_iter().for_each(|workload| _ = self.karmada.schedule(&mut self.api, workload));
        }
        self.judge.stayed_put(&self.api, &orphans)
    }

    pub fn happen(&mut self, happening: &Happening) -> Verdict {
        let Self { api, karmada, members, controller, judge } = self;
        if api.prints_writes {
            println!("  {happening:?}");
        }
        let word = |yes: bool| if yes { "yes" } else { "no" };
        let live = |table, name| api.get(table, name).filter(|object| is_live(object));
        match *happening {
            Happening::Policy { name, on_delete, on_unmatch, by_label, divided } => {
                let labels = by_label.then(|| json!({"matchLabels": {"ship": "yes"}}));
                let selectors: Vec<_> = WORKLOADS[1..]
                    .iter()
                    .map(|it| kind_of(it))
                    .map(|(version, kind)| json!({"apiVersion": version, "kind": kind, "labelSelector": labels}))
                    .collect();
                let mut settings = json!({"moorline.dev/on-delete": on_delete, "moorline.dev/on-unmatch": on_unmatch});
                if name != CLUSTER_WIDE {
                    let tuned = json!({"moorline.dev/rebalance": "Auto", "moorline.dev/failback": "Auto", "moorline.dev/stable-for": "2s", "moorline.dev/keep-last-copy": (name == "p").then_some("false")});
                    json_patch::merge(&mut settings, &tuned);
                }
                let mut policy =
                    json!({"metadata": {"annotations": settings}, "spec": {"resourceSelectors": selectors}});
                match api.get(Table::Policies, name) {
                    Some(old) if !is_live(&old) => return Ok(()),
                    Some(_) => {}
                    None => {
                        let id = api.revision.to_string();
                        let is_wide = name == CLUSTER_WIDE;
                        let (metadata, label) =
                            (&mut policy["metadata"], if is_wide { CLUSTER_POLICY_ID } else { POLICY_ID });
                        metadata["namespace"] = json!((!is_wide).then_some("n"));
                        metadata["labels"] = json!({label: id});
                        metadata["finalizers"] = json!([POLICY_FINALIZERS[usize::from(is_wide)]]);
                        let division = if divided { json!({"replicaSchedulingType": "Divided"}) } else { Value::Null };
                        policy["spec"]["placement"] = json!({"clusterAffinity": {"labelSelector": {"matchLabels": {"use": "yes"}}}, "replicaScheduling": division});
                        judge.policy_created(api, id);
                    }
                }
                judge.disturbed();
                let policy = api.patch(Table::Policies, name, &policy).unwrap();
                judge.observe(api, members)?;
                karmada::drop_unmatched(api, &policy);
            }
            Happening::Place(name, clusters) if live(Table::Policies, name).is_some() => {
                let by_label = clusters.is_empty().then(|| json!({"matchLabels": {"use": "yes"}}));
                let affinity =
                    json!({"clusterNames": by_label.is_none().then_some(clusters), "labelSelector": by_label});
                api.patch(
                    Table::Policies,
                    name,
                    &json!({"spec": {"placement": {"clusterAffinity": affinity, "clusterAffinities": null}}}),
                );
            }
            Happening::Prefer(name, order) if live(Table::Policies, name).is_some() => {
                let terms = order.map(|cluster| json!({"affinityName": cluster, "clusterNames": [cluster]}));
                api.patch(
                    Table::Policies,
                    name,
                    &json!({"spec": {"placement": {"clusterAffinity": null, "clusterAffinities": terms}}}),
                );
            }
            Happening::Tolerate(name, does) if live(Table::Policies, name).is_some() => {
                let tolerations = does.then(|| json!([{"key": "unused"}]));
                api.patch(Table::Policies, name, &json!({"spec": {"placement": {"clusterTolerations": tolerations}}}));
            }
            Happening::Place(..) | Happening::Prefer(..) | Happening::Tolerate(..) => {}
            Happening::DeletePolicy(name) => {
                live(Table::Policies, name).inspect(|policy| judge.policy_deleted(api, policy));
                judge.disturbed();
                api.delete(Table::Policies, name);
            }
            Happening::CreateOverride => {
                let applied = api.patch(Table::Overrides, OVERRIDE, &json!({"spec": {}})).unwrap();
                if !is_live(&applied) && !applied["metadata"]["annotations"][REAPPLIED].is_null() {
                    judge.deletion_is_void();
                }
            }
            Happening::CreateLabelledOverride if api.get(Table::Overrides, OVERRIDE).is_none() => {
                let rule = json!({"targetCluster": {"labelSelector": {"matchLabels": {"use": "yes"}}}});
                api.patch(Table::Overrides, OVERRIDE, &json!({"spec": {"overrideRules": [rule]}}));
            }
            Happening::CreateLabelledOverride => {}
            Happening::Edit(workload) => {
                let edits = api.revision;
                api.patch(Table::Templates, workload, &json!({"spec": {"edits": edits}}));
            }
            Happening::Scale(workload, replicas) => {
                judge.scaled(workload, replicas);
                api.patch(Table::Templates, workload, &json!({"spec": {"replicas": replicas}}));
            }
            Happening::ReleaseMove(workload) => {
                let mut command = Controller::start(api, None);
                let release = karmada::binding(api, workload)
                    .and_then(|it| Release::of(&command.world, &Task::Binding(key(&it))));
                let step = release
                    .filter(|it| matches!(it, Release::Move(_)))
                    .and_then(|it| it.next(&command.world, api.now).step);
                if let Some(step) = step {
                    judge.released(api, workload);
                    command.send(api, &step, Loses::Nothing);
                }
            }
            Happening::ReleaseData => {
                let mut command = Controller::start(api, None);
                let release = karmada::binding(api, VOLUME_CLAIM)
                    .and_then(|it| Release::of(&command.world, &Task::Binding(key(&it))));
                let step = release
                    .filter(|it| matches!(it, Release::Holds(_)))
                    .and_then(|it| it.next(&command.world, api.now).step);
                if let Some(step) = step {
                    judge.data_released(api);
                    command.send(api, &step, Loses::Nothing);
                }
            }
            Happening::RestartKarmada => karmada.restart(),
            Happening::Stall(cluster) => _ = members.stalled.insert(cluster),
            Happening::Fail(cluster, fails) => {
                if if fails { members.down.insert(cluster) } else { members.down.remove(cluster) } {
                    judge.disturbed();
                    api.patch(Table::Clusters, cluster, &cluster_status(api, fails));
                    karmada.taint(api, cluster, ("down", "NoExecute"), fails);
                }
            }
            Happening::Drain(cluster, is) => karmada.taint(api, cluster, (DRAIN, "NoSchedule"), is),
            Happening::MissADeletion => members.misses_a_deletion = true,
            Happening::DeleteNamespace => return self.delete_namespace(),
            Happening::Prune(ref meanwhile) => return self.prune(meanwhile),
            Happening::Uninstall => return self.uninstall(),
            Happening::DeleteTemplate(_) | Happening::ApplyTemplate(_) => unreachable!("only within a prune"),
            Happening::DeleteOverride => {
                live(Table::Overrides, OVERRIDE).inspect(|it| judge.override_deleted(api, it));
                api.delete(Table::Overrides, OVERRIDE);
            }
            Happening::Relabel(workload, ships) => {
                judge.relabelled(workload);
                judge.disturbed();
                api.patch(Table::Templates, workload, &json!({"metadata": {"labels": {"ship": word(ships)}}}));
            }
            Happening::LabelCluster(cluster, used) => {
                api.patch(Table::Clusters, cluster, &json!({"metadata": {"labels": {"use": word(used)}}}));
                karmada.queued = WORKLOADS.into();
            }
            Happening::Wait(milliseconds) => api.now += SignedDuration::from_millis(milliseconds),
            Happening::Run { turns, idle, loses } => {
                return (0..turns).try_for_each(|_| self.turn(idle, loses).map(drop));
            }
            Happening::ComeToRest => return self.come_to_rest(),
            Happening::Crash => *controller = Controller::start(api, controller.sabotage),
            Happening::Webhook(up) => api.webhook_is_up = up,
        }
        self.judge.observe(&self.api, &self.members)
    }

    /// Says whether anything happened.
    pub fn turn(&mut self, idle: u16, loses: Loses) -> Result<bool, String> {
        let Self { api, karmada, members, controller, judge } = self;
        let (acts, revision) = (|actor: Actor| idle & actor.bit() == 0, api.revision);
        api.now += SignedDuration::from_millis(50);
        judge.observe(api, members)?;
        for workload in WORKLOADS {
            acts(Actor::Detector).then(|| karmada.detect(api, workload));
            judge.observe(api, members)?;
            acts(Actor::Finalizer).then(|| karmada::collect_garbage(api, workload));
            acts(Actor::Scheduler).then(|| karmada::evict(api, workload));
            if let Some(before) = acts(Actor::Scheduler).then(|| karmada.schedule(api, workload)).flatten() {
                judge.scheduled(api, workload, &before);
            }
        }
        acts(Actor::Distributor).then(|| karmada.distribute(api));
        judge.observe(api, members)?;
        for workload in SHIPPED {
            acts(Actor::Renderer).then(|| karmada.render(api, workload, judge.leeway(workload)));
            for cluster in CLUSTERS.into_iter().filter(|_| acts(Actor::Executor)) {
                match members.execute(api, (workload, cluster)) {
                    Some(Effect::Written(before, after)) => {
                        judge.member_written(api, (workload, cluster), before, after)?
                    }
                    Some(Effect::Deleted(last)) => judge.member_deleted(api, members, (workload, cluster), last)?,
                    None => {}
                }
            }
        }
        acts(Actor::Finalizer).then(|| karmada::finalize_policies(api));
        let started = acts(Actor::Pods) && members.start_pods();
        Table::ALL
            .into_iter()
            .filter(|table| acts(Actor::Watch(*table)))
            .for_each(|table| controller.catch_up(api, table));
        for task in acts(Actor::Controller).then(|| controller.due(api.now)).into_iter().flatten() {
            if let Some(step) = controller.prepare(api, members, &task) {
                judge.moorline_writes(api, &step)?;
                controller.send(api, &step, loses);
            }
        }
        judge.observe(api, members)?;
        Ok(started || api.revision != revision || !controller.queue.is_empty())
    }

    /// Everything that was down or stalled gets well, and time passes until nobody has anything left to do.
    pub fn come_to_rest(&mut self) -> Verdict {
        self.api.webhook_is_up = true;
        self.members.stalled.clear();
        self.members.down.clone().into_iter().try_for_each(|cluster| self.happen(&Happening::Fail(cluster, false)))?;
        // By task and revision. One that keeps waking up and never writes only looks on.
        let mut wakes = BTreeMap::<(Task, u64), u8>::new();
        for _ in 0..600 {
            if self.turn(0, Loses::Nothing)? {
                continue;
            }
            let (world, now) = (&self.controller.world, self.api.now);
            // Asking everyone also shows a wake-up that was missed.
            let early = |task: &_| self.controller.timers.get(task).is_none_or(|at| now < *at);
            // In a drain, a Service that waits for its workloads looks again every few seconds instead.
            let service = karmada::binding(&self.api, SERVICE).map(|it| Task::Binding(key(&it)));
            let is_draining = CLUSTERS.iter().any(|it| karmada::is_tainted(&self.api, it, "NoSchedule"));
            let polls = service.filter(|it| is_draining && self.controller.timers.contains_key(it));
            let write = world
                .tasks()
                .filter(early)
                .filter(|it| Some(it) != polls.as_ref())
                .find_map(|task| decide(world, &task, now).step);
            if let Some(step) = write.filter(|_| self.controller.sabotage.is_none()) {
                return Err(format!("a second pass writes: {step:?}"));
            }
            let is_evicted = world.bindings().flat_map(|it| &it.evictions).any(|task| task.suppress_deletion.is_none());
            let (timers, revision) = (&self.controller.timers, self.api.revision);
            let awaited = timers.iter().filter(|(task, _)| wakes.get(&((*task).clone(), revision)) < Some(&3));
            // One that only looks on may have a pause that ends later.
            let reports = timers.keys().flat_map(|task| decide(world, task, now).reports);
            let pause_ends = || reports.filter(|it| it.state == State::Paused).filter_map(|it| it.until).max();
            let next = awaited.map(|(_, at)| *at).chain(is_evicted.then_some(now + EVICTION_TIMEOUT)).min();
            match next.or_else(|| pause_ends().filter(|at| now < *at)) {
                Some(at) => {
                    let due = timers.iter().filter(|(_, due)| **due <= at);
                    due.for_each(|(task, _)| *wakes.entry((task.clone(), revision)).or_default() += 1);
                    self.api.now = now.max(at);
                }
                None => {
                    self.api.overridden_late.clear();
                    return self.judge.at_rest(&self.api, &self.members);
                }
            }
        }
        // A move that Moorline starts is tried again for good, with a backoff.
        if is_companion_frozen(&self.api) && !(is_claimed(&self.api, VOLUME_CLAIM) && is_claimed(&self.api, SERVICE)) {
            return Ok(());
        }
        Err(format!("it never comes to rest: {:?} {:?}", self.controller.queue, self.controller.timers))
    }
}
