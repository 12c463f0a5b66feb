//! One run's connection: reading the world, naming objects as kubectl does, and carrying out decisions.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::Duration;

use crate::survey::Survey;
use anyhow::{Context, anyhow};
use jiff::Timestamp;
use moorline_karmada::act::Actor;
use moorline_karmada::client::allowed;
use moorline_karmada::discovery::Discovery;
use moorline_karmada::lease::Lease;
use moorline_karmada::snapshot::{Depth, Reading, Snapshot};
use moorline_karmada::{Client, Error, summary};
use moorline_model::answer::Change;
use moorline_model::commands::status::Presence;
use moorline_model::history::{self, Entry};
use moorline_model::objects::{Key, Kind, Target, Workload};
use moorline_model::text::list;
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
    /// As it was when the command began.
    pub presence: Presence,
    /// The one namespace that is read, or an empty name for the whole fleet.
    reach: RefCell<String>,
    /// The command needs the whole fleet, so a user who may not read that gets an error.
    is_fleet_wide: Cell<bool>,
    /// The user may not read Works.
    pub is_from_summary: Cell<bool>,
    /// What the steps of this run add to the history.
    effects: RefCell<Vec<Entry>>,
}

impl Session {
    /// With `tells_presence`, it warns if Moorline is not installed or not running.
    pub async fn open(common: Common, is_fleet_wide: bool, tells_presence: bool) -> anyhow::Result<Self> {
        let client = Client::connect(common.kubeconfig.as_deref(), common.context.as_deref()).await?;
        let given = common.namespace.as_deref().map(str::trim).filter(|namespace| !namespace.is_empty());
        let mut session = Self {
            namespace: given.unwrap_or(client.default_namespace()).into(),
            namespace_is_given: given.is_some() && !common.all_namespaces,
            all_namespaces: common.all_namespaces,
            presence: Presence::Unknown,
            reach: RefCell::new(given.filter(|_| !common.all_namespaces && !is_fleet_wide).unwrap_or_default().into()),
            is_fleet_wide: Cell::new(is_fleet_wide || common.all_namespaces),
            is_from_summary: Cell::default(),
            effects: RefCell::default(),
            home: common.moorline_namespace,
            format: common.output,
            actor: Actor { discovery: Discovery::new(&client), client },
        };
        session.presence = session.presence_now().await?;
        if let Some(problem) = session.presence.problem().filter(|_| tells_presence) {
            session.check_karmada().await?;
            output::remark(&format!("warning: {problem}, going by the Lease {}/moorline", session.home));
        }
        Ok(session)
    }

    pub async fn presence_now(&self) -> anyhow::Result<Presence> {
        let lease = allowed(Lease::read(self.client(), &self.home).await)?;
        Ok(lease.map(|it| it.presence(Timestamp::now())).unwrap_or_default())
    }

    /// From now on, reads this namespace alone, or with an empty name, the whole fleet.
    pub fn reach(&self, namespace: &str) {
        self.reach.replace(namespace.into());
        self.is_fleet_wide.set(namespace.is_empty());
    }

    pub fn client(&self) -> &Client {
        &self.actor.client
    }

    /// Cluster-scoped objects count unless a namespace was asked for by name.
    pub fn covers(&self, key: &Key) -> bool {
        self.all_namespaces || *key.namespace == self.namespace || (key.cluster_wide() && !self.namespace_is_given)
    }

    pub async fn snapshot(&self) -> anyhow::Result<Snapshot> {
        self.read(Depth::Whole).await
    }

    /// Someone who may not read the whole fleet gets the namespace of their context.
    pub async fn read(&self, depth: Depth) -> anyhow::Result<Snapshot> {
        let bar = output::progress("Objects read");
        let (progress, namespace) = (&|objects: usize| bar.inc(objects as u64), &self.reach.borrow().clone());
        let reading = Reading {
            client: self.client(),
            discovery: &self.actor.discovery,
            home: &self.home,
            depth,
            namespace,
            progress,
        };
        let snapshot = match reading.load().await {
            Err(error) if error.code() == Some(403) && namespace.is_empty() && !self.is_fleet_wide.get() => {
                self.reach(&self.namespace);
                Reading { namespace: &self.namespace, ..reading }.load().await.map_err(explained)
            }
            result => result.map_err(explained),
        }?;
        self.is_from_summary.set(snapshot.is_from_summary);
        Ok(snapshot)
    }

    /// Reads the namespace, and the whole fleet only if these references call for it: `is_enough` fails, or one of them
    /// is cluster-wide or not found. Warns of each part that could not be read.
    pub async fn snapshot_for(
        &self,
        references: &[String],
        is_enough: impl Fn(&Snapshot) -> bool,
    ) -> anyhow::Result<Snapshot> {
        let mut snapshot = self.snapshot().await?;
        let mut is_enough = is_enough(&snapshot);
        for reference in references {
            is_enough &= self.find(&snapshot.world, reference).await.is_ok_and(|it| !it.target().key().cluster_wide());
        }
        if snapshot.world.is_partial && !snapshot.is_from_summary && !is_enough {
            self.reach.take();
            snapshot = self.snapshot().await?;
        }
        warn(&snapshot);
        Ok(snapshot)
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
            "the ConfigMap {}/moorline cannot be read, so its defaults are taken from Moorline's annotations on the bindings",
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
        let stored = match moorline_karmada::history::store(self.client(), &self.home, &entries).await {
            Err(error) if error.code() == Some(403) && !self.reach.borrow().is_empty() => {
                summary::hand_in(self.client(), &self.namespace, &entries).await
            }
            stored => stored,
        };
        if let Err(error) = stored {
            output::remark(&format!("warning: this is not in the history: {error}"));
        }
    }

    /// The world, after a warning for each part that could not be read.
    pub async fn world(&self) -> anyhow::Result<World> {
        Ok(self.snapshot_for(&[], |_| true).await?.world)
    }

    /// Of one namespace, or with none, all. Also counts the lines that are damaged.
    pub async fn history(&self, namespace: Option<&str>) -> Result<(Vec<Entry>, usize), Error> {
        match moorline_karmada::history::load(self.client(), &self.home, namespace).await {
            Err(error) if error.code() == Some(403) && !self.all_namespaces => {
                summary::history(self.client(), namespace.filter(|it| !it.is_empty()).unwrap_or(&self.namespace)).await
            }
            result => result,
        }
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
                // A team may write neither a Work nor a status, so the rest is left to the controller.
                (Some(step), _)
                    if self.is_from_summary.get()
                        && (matches!(step.target, Target::Work(_))
                            || matches!(step.change, Change::PatchStatus(_))) =>
                {
                    return Ok(());
                }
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

pub const STALE: &str = "what Moorline has published for this namespace is stale or missing, so its controller may be down or not installed";

pub fn warn(snapshot: &Snapshot) {
    let stale = (!snapshot.stale.is_empty()).then(|| format!("{STALE}: {}", list(&snapshot.stale)));
    snapshot.gaps.iter().chain(&stale).for_each(|gap| output::remark(&format!("warning: {gap}")));
}

fn explained(error: Error) -> anyhow::Error {
    match error.code() {
        Some(404) => anyhow!(error).context(NOT_KARMADA),
        Some(403) => anyhow!(error).context(
            "could not read something that every answer rests on; with rights in one namespace, name it with -n",
        ),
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
