//! One run's connection: reading the world, naming objects as kubectl does, and carrying out decisions.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use jiff::Timestamp;
use moorline_karmada::Client;
use moorline_karmada::act::Actor;
use moorline_karmada::discovery::Discovery;
use moorline_karmada::snapshot::{self, Depth};
use moorline_model::objects::{Key, Kind, Target, Workload};
use moorline_model::text::{list, quoted};
use moorline_model::{Decision, Task, World};

use crate::Common;
use crate::output::{self, Format};

/// How often a write may lose a race before it is given up.
pub const ATTEMPTS: usize = 20;

pub struct Session {
    pub actor: Actor,
    pub home: String,
    pub format: Format,
    /// From `-n`, or else the context.
    pub namespace: String,
    pub namespace_is_given: bool,
    pub all_namespaces: bool,
}

impl Session {
    pub async fn open(common: Common) -> anyhow::Result<Self> {
        let client = Client::connect(common.kubeconfig.as_deref(), common.context.as_deref()).await?;
        let given = common.namespace.as_deref().map(str::trim).filter(|namespace| !namespace.is_empty());
        Ok(Self {
            namespace: given.unwrap_or(client.default_namespace()).into(),
            namespace_is_given: given.is_some() && !common.all_namespaces,
            all_namespaces: common.all_namespaces,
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
        snapshot::load(self.client(), &self.actor.discovery, &self.home, depth, &count).await.map_err(|error| {
            match error.code() {
                Some(404) => anyhow!(error)
                    .context("this does not look like Karmada's API server; check --kubeconfig and --context"),
                _ => error.into(),
            }
        })
    }

    /// The world, after a warning for each part that could not be read.
    pub async fn world(&self) -> anyhow::Result<World> {
        let snapshot = self.snapshot().await?;
        snapshot.gaps.iter().for_each(|gap| output::remark(&format!("warning: {gap}")));
        Ok(snapshot.world)
    }

    /// Finds `KIND/NAME`. The kind may be singular, plural or short, in any case, and may end in `.GROUP`.
    pub async fn find(&self, world: &World, reference: &str) -> anyhow::Result<Task> {
        let parts = reference.split_once('/').map(|(kind, name)| (kind.trim().to_lowercase(), name.trim()));
        let (word, name) =
            parts.with_context(|| format!("{} is not KIND/NAME, such as deployment/web", quoted(reference)))?;
        let (word, group) = word.split_once('.').map_or((&*word, None), |(word, group)| (word, Some(group)));
        let keys = || [Key::new(&self.namespace, name), Key::new("", name)].into_iter();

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
            let initials: String = kind.name.chars().filter(char::is_ascii_uppercase).collect();
            let named = kind.name.eq_ignore_ascii_case(word)
                || resource.plural == word
                || resource.short_names.iter().any(|short| short == word)
                || (kind.group().ends_with(".karmada.io") && initials.eq_ignore_ascii_case(word));
            if named && group.is_none_or(|group| kind.group().starts_with(group)) {
                found.push((kind, task));
            }
        }
        match found.len() {
            0 => bail!(
                "no policy, override or propagated object is {} in the namespace {}",
                quoted(reference),
                self.namespace
            ),
            1 => Ok(found.remove(0).1),
            _ => bail!(
                "{} needs a group, one of {}",
                quoted(reference),
                list(found.iter().map(|(kind, _)| kind.group()))
            ),
        }
    }

    /// Carries out what `next` decides until it has no write left and no time to wait for.
    pub async fn drive(&self, world: &mut World, next: impl Fn(&World) -> Decision) -> anyhow::Result<()> {
        let mut races = 0;
        loop {
            let Decision { step, wake, .. } = next(world);
            match (step, wake) {
                (Some(step), _) => match self.actor.apply(&step).await {
                    Ok(Some(fact)) => {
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

/// A binding goes by the name of its workload.
pub fn subject(world: &World, task: &Task) -> Target {
    match task {
        Task::Binding(key) => world.binding(key).map_or(task.target(), |it| Target::Template(it.workload.clone())),
        Task::Policy(_) | Task::Override(_) => task.target(),
    }
}
