//! Reads the bindings that one policy or override concerns, in small batches and against a deadline. The fleet is never
//! in memory at once, and the answer comes in time however large it is.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::time::Duration;

use futures::{StreamExt, stream};
use moorline_karmada::watch::Pages;
use moorline_karmada::{Collection, Error, act};
use moorline_model::decision::Target;
use moorline_model::objects::{Binding, Cluster, Key, Override, Policy, Workload};
use moorline_model::world::{Fact, Gone, Source};
use moorline_model::{World, names};
use tokio::time::Instant;

use crate::app::App;

const BATCH: usize = 64;
const READS_AT_ONCE: usize = 16;
const PAGE: usize = 250;
/// A deadline is there for large fleets. A small answer from a busy API server may overrun it, up to this long.
const FOR_FIRST_PAGES: Duration = Duration::from_secs(4);

pub struct Scan<'a> {
    app: &'a App,
    /// The object under review, which the cache may not have in this state.
    subject: Fact,
    bindings: Vec<Collection>,
    deadline: Instant,
}

impl<'a> Scan<'a> {
    pub fn of_policy(app: &'a App, policy: &Policy, time: Duration) -> Self {
        let label = if policy.meta.key.cluster_wide() { names::CLUSTER_POLICY_ID } else { names::POLICY_ID };
        let bindings = Collection::bindings_in(&policy.meta.key.namespace)
            .into_iter()
            .map(|it| if policy.lazy { it } else { it.with_label(label, &policy.id) })
            .collect();
        Self { app, subject: Fact::Policy(policy.clone()), bindings, deadline: Instant::now() + time }
    }

    pub fn of_override(app: &'a App, it: &Override, time: Duration) -> Self {
        let bindings = Collection::bindings_under(it);
        Self { app, subject: Fact::Override(it.clone()), bindings, deadline: Instant::now() + time }
    }

    /// Whether there are surely no more bindings than this, counted from their metadata.
    pub async fn has_at_most(&self, limit: usize) -> bool {
        let count = async {
            let mut count = 0;
            for collection in &self.bindings {
                let mut pages = Pages::new(&self.app.reader.client, collection.clone().metadata());
                while let Some(page) = pages.next().await.ok()? {
                    count = Some(count + page.len()).filter(|count| *count <= limit)?;
                }
            }
            Some(count)
        };
        matches!(tokio::time::timeout_at(self.deadline, count).await, Ok(Some(_)))
    }

    /// Shows `visit` a world for each batch of the `wanted` bindings, and says whether it saw them all. A refusal must
    /// not rest on a cache, so `fresh` reads the policies anew.
    pub async fn run(
        self,
        fresh: bool,
        wanted: impl Fn(&Binding) -> bool,
        mut visit: impl FnMut(&World) -> ControlFlow<()>,
    ) -> bool {
        let (app, deadline) = (self.app, self.deadline);
        let last_moment = deadline.max(Instant::now() + FOR_FIRST_PAGES);
        let is_late = || Instant::now() > deadline;
        let batches = async {
            let (mut base, mut subject) = (None, Some(self.subject));
            for (index, collection) in self.bindings.iter().enumerate() {
                let mut pages = Pages::new(&app.reader.client, collection.clone()).of_size(PAGE);
                while let Some(page) = pages.next().await? {
                    let decoded = page.into_iter().filter_map(|it| serde_json::from_str::<Binding>(it.get()).ok());
                    let mut bindings: Vec<Binding> = decoded.filter(&wanted).collect();
                    while !bindings.is_empty() {
                        if let Some(subject) = subject.take() {
                            base = Some(background(app, subject, fresh).await?);
                        }
                        let batch = bindings.split_off(bindings.len().saturating_sub(BATCH));
                        if visit(&populated(app, base.clone().unwrap_or_default(), batch).await?).is_break()
                            || (is_late() && !bindings.is_empty())
                        {
                            return Ok(bindings.is_empty() && pages.is_done() && index + 1 == self.bindings.len());
                        }
                    }
                    if is_late() && !pages.is_done() {
                        return Ok(false);
                    }
                }
            }
            Ok::<_, Error>(true)
        };
        let ended = tokio::time::timeout_at(last_moment, batches).await.unwrap_or(Ok(false));
        ended.inspect_err(|error| tracing::warn!(%error, "a review could not see every workload")).unwrap_or(false)
    }
}

/// The rules, and for an override, the clusters that its rules aim at.
async fn background(app: &App, subject: Fact, fresh: bool) -> Result<World, Error> {
    let (client, key) = (&app.reader.client, subject.key().clone());
    let mut world = World::new(app.cache.world.read().rules.clone());
    if fresh {
        let cached: Vec<Key> = world.rules.policies().map(|policy| policy.meta.key.clone()).collect();
        cached.iter().for_each(|key| _ = world.forget(Gone(&Source::Policies, key)));
        let [namespaced, cluster_wide] = Collection::policies();
        for collection in [namespaced.within(&key.namespace), cluster_wide] {
            Pages::new(client, collection).collect().await?.into_iter().for_each(|it| world.suppose(Fact::Policy(it)));
        }
    }
    if matches!(subject, Fact::Override(_)) {
        // Without them the override counts as aiming at every cluster.
        let clusters: Vec<Cluster> =
            Pages::new(client, Collection::clusters()).of_size(25).collect().await.unwrap_or_default();
        clusters.into_iter().for_each(|cluster| world.suppose(Fact::Cluster(cluster)));
    }
    world.suppose(subject);
    Ok(world)
}

/// Adds these bindings, the parents of the attached ones, and all their templates.
async fn populated(app: &App, mut world: World, mut batch: Vec<Binding>) -> Result<World, Error> {
    let attached = batch.iter().filter(|binding| binding.claim.is_none());
    let mut parents: BTreeSet<Key> =
        attached.flat_map(|it| it.parents().take(BATCH).map(|entry| entry.key())).collect();
    batch.iter().for_each(|binding| _ = parents.remove(&binding.meta.key));
    let parent = |key: Key| async move { app.reader.client.get::<Binding>(&act::path(&Target::Binding(key))).await };
    for found in stream::iter(parents).map(parent).buffer_unordered(READS_AT_ONCE).collect::<Vec<_>>().await {
        batch.extend(found?);
    }
    let workloads: Vec<Workload> = batch.iter().map(|binding| binding.workload.clone()).collect();
    // One that cannot be read counts as selected and as unprotected, which errs toward refusing.
    let template =
        |it: Workload| async move { Some(Fact::Template(it.kind.clone(), app.reader.template(&it).await.ok()??)) };
    let templates = stream::iter(workloads).map(template).buffer_unordered(READS_AT_ONCE).collect::<Vec<_>>().await;
    templates.into_iter().flatten().chain(batch.into_iter().map(Fact::Binding)).for_each(|fact| world.suppose(fact));
    Ok(world)
}
