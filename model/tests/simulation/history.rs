//! A history is a list of things that happen. Playing one ends with everything at rest, and with a verdict.

use jiff::SignedDuration;
use moorline_model::decide;
use moorline_model::names::{POLICY_FINALIZERS, POLICY_ID};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::api::{Api, Table, is_live};
use crate::controller::{Controller, Loses, Sabotage};
use crate::judge::{Judge, Verdict};
use crate::karmada::{self, CLUSTERS, Karmada, OVERRIDE, WORKLOADS};

const POLICIES: [&str; 2] = ["p", "q"];

#[derive(Clone, Debug)]
pub enum Happening {
    /// Creates or edits it.
    Policy {
        name: &'static str,
        on_delete: &'static str,
        on_unmatch: &'static str,
        by_label: bool,
        divided: bool,
    },
    DeletePolicy(&'static str),
    CreateOverride,
    DeleteOverride,
    Relabel(&'static str, bool),
    LabelCluster(&'static str, bool),
    Wait(i64),
    /// Up to so many turns for everyone, except those whose bit is set in `idle`.
    Run {
        turns: u8,
        idle: u16,
        loses: Loses,
    },
    ComeToRest,
    Crash,
    Webhook(bool),
}

pub fn histories() -> impl Strategy<Value = Vec<Happening>> {
    use proptest::sample::select;
    let (action, policy) = (|| select(&["Keep", "Withdraw", "Withdraw", "Detach"][..]), || select(&POLICIES[..]));
    let idle = prop_oneof![
        Just(0_u16),
        (0..13_u16).prop_map(|bit| 1_u16 << bit),
        (any::<u16>(), any::<u16>()).prop_map(|(a, b)| a & b)
    ];
    let loses = select(&[Loses::Nothing, Loses::Nothing, Loses::Nothing, Loses::Request, Loses::Reply][..]);
    let happening = prop_oneof![
        5 => (policy(), action(), action(), any::<bool>(), any::<bool>())
            .prop_map(|(name, on_delete, on_unmatch, by_label, divided)| Happening::Policy { name, on_delete, on_unmatch, by_label, divided }),
        4 => policy().prop_map(Happening::DeletePolicy),
        2 => Just(Happening::CreateOverride),
        2 => Just(Happening::DeleteOverride),
        2 => (select(&WORKLOADS[..]), any::<bool>()).prop_map(|(name, ships)| Happening::Relabel(name, ships)),
        3 => (select(&CLUSTERS[..]), any::<bool>()).prop_map(|(name, used)| Happening::LabelCluster(name, used)),
        4 => select(&[400, 3000, 7000, 16_000, 700_000][..]).prop_map(Happening::Wait),
        12 => (1..8_u8, idle, loses).prop_map(|(turns, idle, loses)| Happening::Run { turns, idle, loses }),
        2 => Just(Happening::ComeToRest),
        1 => Just(Happening::Crash),
        1 => proptest::bool::weighted(0.7).prop_map(Happening::Webhook),
    ];
    proptest::collection::vec(happening, 0..40)
}

struct Fleet {
    api: Api,
    karmada: Karmada,
    controller: Controller,
    judge: Judge,
}

pub fn play(history: &[Happening], sabotage: Option<Sabotage>) -> Verdict {
    let mut api = Api::new();
    let conditions = ["Ready", "CompleteAPIEnablements"]
        .map(|it| json!({"type": it, "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}));
    let status = json!({"conditions": conditions, "apiEnablements": [{"groupVersion": "apps/v1", "resources": [{"kind": "Deployment"}]}]});
    for cluster in CLUSTERS {
        let labels = json!({"use": if cluster == "m2" { "no" } else { "yes" }});
        api.patch(
            Table::Clusters,
            cluster,
            &json!({"metadata": {"namespace": null, "labels": labels}, "status": status}),
        );
    }
    for workload in WORKLOADS {
        api.patch(Table::Templates, workload, &json!({"metadata": {"labels": {"ship": "yes"}}}));
    }
    let mut fleet = Fleet {
        controller: Controller::start(&api, sabotage),
        api,
        karmada: Karmada::default(),
        judge: Judge::default(),
    };
    history.iter().chain([&Happening::ComeToRest]).try_for_each(|happening| fleet.happen(happening))?;

    let orphans = fleet.judge.orphans(&fleet.api);
    CLUSTERS.into_iter().try_for_each(|cluster| fleet.happen(&Happening::LabelCluster(cluster, true)))?;
    WORKLOADS.into_iter().for_each(|workload| fleet.karmada.schedule(&mut fleet.api, workload));
    fleet.judge.stayed_put(&fleet.api, &orphans)
}

impl Fleet {
    fn happen(&mut self, happening: &Happening) -> Verdict {
        let Self { api, karmada, controller, judge } = self;
        let word = |yes: bool| if yes { "yes" } else { "no" };
        let live = |table, name| api.get(table, name).filter(|object| is_live(object));
        match *happening {
            Happening::Policy { name, on_delete, on_unmatch, by_label, divided } => {
                let mut selector = json!({"apiVersion": "apps/v1", "kind": "Deployment"});
                if by_label {
                    selector["labelSelector"] = json!({"matchLabels": {"ship": "yes"}});
                }
                let settings = json!({"moorline.dev/on-delete": on_delete, "moorline.dev/on-unmatch": on_unmatch, "moorline.dev/rebalance": "Auto", "moorline.dev/stable-for": "2s"});
                let mut policy =
                    json!({"metadata": {"annotations": settings}, "spec": {"resourceSelectors": [selector]}});
                match api.get(Table::Policies, name) {
                    Some(old) if !is_live(&old) => return Ok(()),
                    Some(_) => {}
                    None => {
                        let id = api.revision.to_string();
                        (policy["metadata"]["labels"], policy["metadata"]["finalizers"]) =
                            (json!({POLICY_ID: id}), json!([POLICY_FINALIZERS[0]]));
                        let division = if divided { json!({"replicaSchedulingType": "Divided"}) } else { Value::Null };
                        policy["spec"]["placement"] = json!({"clusterAffinity": {"labelSelector": {"matchLabels": {"use": "yes"}}}, "replicaScheduling": division});
                        judge.policy_created(api, id);
                    }
                }
                judge.disturbed();
                let policy = api.patch(Table::Policies, name, &policy).unwrap();
                judge.observe(api, karmada)?;
                karmada::drop_unmatched(api, &policy);
            }
            Happening::DeletePolicy(name) => {
                live(Table::Policies, name).inspect(|policy| judge.policy_deleted(api, policy));
                judge.disturbed();
                api.delete(Table::Policies, name);
            }
            Happening::CreateOverride => _ = api.patch(Table::Overrides, OVERRIDE, &json!({"spec": {}})),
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
        self.judge.observe(&self.api, &self.karmada)
    }

    /// Says whether anything happened.
    fn turn(&mut self, idle: u16, loses: Loses) -> Result<bool, String> {
        let Self { api, karmada, controller, judge } = self;
        let (acts, revision) = (|bit: usize| idle & (1 << bit) == 0, api.revision);
        api.now += SignedDuration::from_millis(50);
        judge.observe(api, karmada)?;
        for workload in WORKLOADS {
            acts(6).then(|| karmada::detect(api, workload));
            judge.observe(api, karmada)?;
            acts(7).then(|| karmada.schedule(api, workload));
            acts(8).then(|| karmada.render(api, workload, judge.may_be_bare(workload)));
            for cluster in CLUSTERS.into_iter().filter(|_| acts(9)) {
                let written = karmada.execute(api, workload, cluster);
                written.map_or(Ok(()), |(before, after)| judge.member_written(api, workload, before, after))?;
            }
        }
        acts(10).then(|| karmada::finalize_policies(api));
        let started = acts(11) && karmada.start_pods();
        Table::ALL.into_iter().filter(|table| acts(*table as usize)).for_each(|table| controller.catch_up(api, table));
        for task in acts(12).then(|| controller.due(api.now)).into_iter().flatten() {
            if let Some(step) = controller.prepare(api, &task) {
                judge.moorline_writes(api, &step)?;
                controller.send(api, &step, loses);
            }
        }
        judge.observe(api, karmada)?;
        Ok(started || api.revision != revision || !controller.queue.is_empty())
    }

    fn come_to_rest(&mut self) -> Verdict {
        self.api.webhook_is_up = true;
        for _ in 0..400 {
            if self.turn(0, Loses::Nothing)? {
                continue;
            }
            let (world, now) = (&self.controller.world, self.api.now);
            // Asking everyone also shows a wake-up that was missed.
            let early = |task: &_| self.controller.timers.get(task).is_none_or(|at| now < *at);
            let write = world.tasks().filter(early).find_map(|task| decide(world, &task, now).step);
            if let Some(step) = write.filter(|_| self.controller.sabotage.is_none()) {
                return Err(format!("a second pass writes {step:?}"));
            }
            match self.controller.timers.values().min() {
                Some(at) => self.api.now = now.max(*at),
                None => return self.judge.at_rest(&self.api, &self.karmada),
            }
        }
        Err("it never comes to rest".into())
    }
}
