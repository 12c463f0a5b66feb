//! One run's connection: reading the world, naming objects as kubectl does, and carrying out decisions.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, anyhow};
use jiff::Timestamp;
use moorline_karmada::act::Actor;
use moorline_karmada::discovery::Discovery;
use moorline_karmada::snapshot::{self, Depth};
use moorline_karmada::survey::Survey;
use moorline_karmada::{Client, Error};
use moorline_model::history::{self, Entry};
use moorline_model::objects::{Key, Kind, Target, Workload};
use moorline_model::{Decision, Task, World};
use serde_json::{Value, json};

use crate::Common;
use crate::output::{self, Format};
use crate::reference::Reference;

/// How often a write may lose a race before it is given up.
pub const ATTEMPTS: usize = 20;

const NOT_KARMADA: &str = "this does not look like Karmada's API server; check --kubeconfig and --context";

pub struct Session {
    pub actor: Actor,
    pub home: String,
    pub format: Format,
    /// From `-n`, or else the context.
    pub namespace: String,
    pub namespace_is_given: bool,
    pub all_namespaces: bool,
    /// What the steps of this run add to the history.
    effects: RefCell<Vec<Entry>>,
}

impl Session {
    pub async fn open(common: Common) -> anyhow::Result<Self> {
        let client = Client::connect(common.kubeconfig.as_deref(), common.context.as_deref()).await?;
        let given = common.namespace.as_deref().map(str::trim).filter(|namespace| !namespace.is_empty());
        Ok(Self {
            namespace: given.unwrap_or(client.default_namespace()).into(),
            namespace_is_given: given.is_some() && !common.all_namespaces,
            all_namespaces: common.all_namespaces,
            effects: RefCell::default(),
            home: common.moorline_namespace,
            format: common.output,
            actor: Actor { discovery: Discovery::new(&client), client },
        })
    }

    pub fn client(&self) -> &Client {
        &self.actor.client
    }

    /// Cluster-scoped objects count unless a namespace was asked for by name.
    pub fn covers(&self, key: &Key) -> bool {
        self.all_namespaces || *key.namespace == self.namespace || (key.cluster_wide() && !self.namespace_is_given)
    }

    pub async fn snapshot(&self) -> anyhow::Result<snapshot::Snapshot> {
        self.read(Depth::Whole).await
    }

    pub async fn read(&self, depth: Depth) -> anyhow::Result<snapshot::Snapshot> {
        let progress = output::progress("Objects read");
        let count = |objects: usize| progress.inc(objects as u64);
        snapshot::load(self.client(), &self.actor.discovery, &self.home, depth, &count).await.map_err(explained)
    }

    /// Starts to read no more than a question needs.
    pub async fn survey<'a>(
        &'a self,
        namespaces: &BTreeSet<String>,
        progress: &'a (dyn Fn(usize) + Sync),
    ) -> anyhow::Result<Survey<'a>> {
        Survey::start(&self.actor.discovery, self.client(), &self.home, namespaces, progress).await.map_err(explained)
    }

    pub async fn check_karmada(&self) -> anyhow::Result<()> {
        let kind = Target::Policy(Key::default()).kind();
        self.actor.discovery.resource(&kind).await?.map(drop).context(NOT_KARMADA)
    }

    pub fn config_gap(&self) -> String {
        format!(
            "the ConfigMap {}/moorline cannot be read, so its defaults are taken from the records on the bindings",
            self.home
        )
    }

    /// The name that the API server knows the user by.
    pub async fn user(&self) -> Option<String> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let answer = self.client().create("/apis/authentication.k8s.io/v1/selfsubjectreviews", &review).await;
        let answer: Value = answer.ok().and_then(|it| serde_json::from_str(&it).ok()).unwrap_or_default();
        answer["status"]["userInfo"]["username"].as_str().map(String::from)
    }

    /// Adds what the user has done to the history.
    pub async fn record(&self, entries: Vec<Entry>) {
        let user = self.user().await;
        let own = entries.into_iter().map(|it| it.by(user.as_deref()));
        let entries: Vec<Entry> = own.chain(self.effects.take()).collect();
        if let Err(error) = moorline_karmada::history::store(self.client(), &self.home, &entries).await {
            output::remark(&format!("warning: this is not in the history: {error}"));
        }
    }

    /// The world, after a warning for each part that could not be read.
    pub async fn world(&self) -> anyhow::Result<World> {
        let snapshot = self.snapshot().await?;
        snapshot.gaps.iter().for_each(|gap| output::remark(&format!("warning: {gap}")));
        Ok(snapshot.world)
    }

    pub async fn find(&self, world: &World, reference: &str) -> anyhow::Result<Task> {
        let reference = Reference::parse(reference)?;
        let keys = || [Key::new(&self.namespace, &reference.name), Key::new("", &reference.name)].into_iter();

        let own = keys().flat_map(|key| [Task::Policy(key.clone()), Task::Override(key.clone()), Task::Binding(key)]);
        let mut known: Vec<(Kind, Option<Task>)> =
            own.map(|task| (task.target().kind(), world.meta(&task.target()).map(|_| task))).collect();
        for kind in world.kinds() {
            let binding = keys().find_map(|key| world.binding_of(&Workload { kind: kind.clone(), key }));
            known.push((kind, binding.map(|binding| Task::Binding(binding.meta.key.clone()))));
        }
        let mut found = Vec::new();
        for (kind, task) in known.into_iter().filter_map(|(kind, task)| Some((kind, task?))) {
            let resource = self.actor.discovery.resource(&kind).await.ok().flatten().unwrap_or_default();
            found.extend(reference.names(&kind, &resource).then_some((kind, task)));
        }
        reference.only(found, &self.namespace)
    }

    /// Carries out what `next` decides until it has no write left and no time to wait for.
    pub async fn drive(&self, world: &mut World, next: impl Fn(&World) -> Decision) -> anyhow::Result<()> {
        let mut races = 0;
        loop {
            let Decision { step, wake, .. } = next(world);
            match (step, wake) {
                (Some(step), _) => match self.actor.apply(&step).await {
                    Ok(Some(fact)) => {
                        self.effects.borrow_mut().extend(history::of_step(world, &step, Timestamp::now()));
                        world.suppose(fact);
                        continue;
                    }
                    Ok(None) => {}
                    Err(error) if error.is_race() && races < ATTEMPTS => races += 1,
                    Err(error) => return Err(error.into()),
                },
                (None, Some(at)) => {
                    tokio::time::sleep(Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default())
                        .await;
                }
                (None, None) => return Ok(()),
            }
            *world = self.snapshot().await?.world;
        }
    }
}

fn explained(error: Error) -> anyhow::Error {
    match error.code() {
        Some(404) => anyhow!(error).context(NOT_KARMADA),
        Some(403) => anyhow!(error).context("could not read something that every answer rests on"),
        _ => error.into(),
    }
}

/// A binding goes by the name of its workload.
pub fn subject(world: &World, task: &Task) -> Target {
    match task {
        Task::Binding(key) => world.binding(key).map_or(task.target(), |it| Target::Template(it.workload.clone())),
        Task::Policy(_) | Task::Override(_) => task.target(),
    }
}
