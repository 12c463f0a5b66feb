//! Reads the bindings that one policy or override concerns, in small batches and against a deadline. The fleet is never
//! in memory at once, and the answer comes in time however large it is.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, stream};
use moorline_karmada::watch::Pages;
use moorline_karmada::{Collection, Error, act};
use moorline_model::objects::{
    Binding, Cluster, Key, Kind, Match, MetaOnly, Override, Policy, Selector, Target, Template, Workload,
};
use moorline_model::world::{Fact, Gone, Source};
use moorline_model::{World, names};
use tokio::time::Instant;

use crate::app::App;

const BATCH: usize = 64;
const READS_AT_ONCE: usize = 16;
const PAGE: usize = 250;
/// The pages and batches, after the first, that a warning about an override may read.
const MOST_STEPS: usize = 1;
/// A deadline is there for large fleets. A small answer from a busy API server may overrun it, up to this long.
const FOR_FIRST_PAGES: Duration = Duration::from_secs(4);

pub struct Scan<'a> {
    app: &'a App,
    /// The object under review, which the cache may not have in this state.
    subject: Fact,
    bindings: Vec<Collection>,
    /// For an override: the same, with its label selectors turned into names where that was possible.
    narrowed: Option<Override>,
    deadline: Instant,
    /// The clusters are read too, and the Works of whatever may mount a volume.
    judges_placement: bool,
}

impl<'a> Scan<'a> {
    pub fn of_policy(app: &'a App, policy: &Policy, time: Duration) -> Self {
        let label = if policy.meta.key.cluster_wide() { names::CLUSTER_POLICY_ID } else { names::POLICY_ID };
        let bindings = Collection::bindings_in(&policy.meta.key.namespace)
            .into_iter()
            .map(|it| if policy.lazy { it } else { it.with_label(label, &policy.id) })
            .collect();
        let (subject, deadline) = (Fact::Policy(policy.clone()), Instant::now() + time);
        Self { app, subject, bindings, narrowed: None, deadline, judges_placement: false }
    }

    /// The bindings that a new policy may select, whoever claims them.
    pub fn of_new_policy(app: &'a App, policy: &Policy, time: Duration) -> Self {
        let bindings = Collection::bindings_under(&policy.meta.key, &policy.selectors);
        Self { bindings, ..Self::of_policy(app, policy, time) }
    }

    pub fn for_placement(self) -> Self {
        Self { judges_placement: true, ..self }
    }

    pub async fn of_override(app: &'a App, it: &Override, time: Duration) -> Self {
        let deadline = Instant::now() + time;
        let named = join_all(it.selectors.iter().enumerate().map(|(index, selector)| async move {
            let lookup = tokio::time::timeout_at(deadline, by_name(app, &it.meta.key, selector));
            let named = if index < READS_AT_ONCE { lookup.await.ok().flatten() } else { None };
            named.unwrap_or_else(|| vec![selector.clone()])
        }));
        let narrowed = Override { selectors: named.await.concat(), ..it.clone() };
        let selects_nothing = narrowed.selectors.is_empty() && !it.selectors.is_empty();
        let bindings = if selects_nothing {
            Vec::new()
        } else {
            Collection::bindings_under(&narrowed.meta.key, &narrowed.selectors)
        };
        Self {
            app,
            subject: Fact::Override(it.clone()),
            bindings,
            narrowed: Some(narrowed),
            deadline,
            judges_placement: false,
        }
    }

    /// A world with every Namespace, if the override may apply to one. They have no bindings to find them by.
    pub async fn namespaces(&self, it: &Override) -> Result<Option<World>, Error> {
        if it.namespace_selectors().is_empty() {
            return Ok(None);
        }
        let (kind, mut world) =
            (Kind::namespace(), background(self.app, Fact::Override(it.clone()), false, true).await?);
        for it in Pages::new(&self.app.reader.client, Collection::new("v1", "namespaces").metadata())
            .collect::<MetaOnly>()
            .await?
        {
            world.suppose(Fact::Template(kind.clone(), Template::new(&kind, it.metadata)));
        }
        world.complete(&kind);
        Ok(Some(world))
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
    /// not rest on a cache, so `fresh` reads the policies anew. A mere warning about an override costs no more in a
    /// large namespace: overrides are deleted by the dozen.
    pub async fn run(
        self,
        fresh: bool,
        wanted: impl Fn(&Binding) -> bool,
        mut visit: impl FnMut(&World) -> ControlFlow<()>,
    ) -> bool {
        let (app, deadline) = (self.app, self.deadline);
        let last_moment = deadline.max(Instant::now() + FOR_FIRST_PAGES);
        let (is_glance, spent) = (!fresh && self.narrowed.is_some(), AtomicUsize::new(0));
        let is_late =
            || Instant::now() > deadline || (is_glance && spent.fetch_add(1, Ordering::Relaxed) >= MOST_STEPS);
        let wanted = |it: &Binding| {
            wanted(it) && self.narrowed.as_ref().is_none_or(|by| by.selects(&it.workload, None) != Match::No)
        };
        let batches = async {
            let (mut base, mut subject, mut has_gaps) = (None, Some(self.subject), false);
            for (index, collection) in self.bindings.iter().enumerate() {
                let mut pages = Pages::new(&app.reader.client, collection.clone()).of_size(PAGE);
                while let Some(page) = pages.next().await? {
                    let decoded = page.iter().map(|it| serde_json::from_str::<Binding>(it.get()));
                    let decoded: Vec<Binding> =
                        decoded.filter_map(|it| it.inspect_err(|_| has_gaps = true).ok()).collect();
                    let mut bindings: Vec<Binding> = decoded.into_iter().filter(&wanted).collect();
                    while !bindings.is_empty() {
                        if let Some(subject) = subject.take() {
                            base = Some(
                                background(app, subject, fresh, self.judges_placement || self.narrowed.is_some())
                                    .await?,
                            );
                        }
                        let batch = bindings.split_off(bindings.len().saturating_sub(BATCH));
                        let (world, is_whole) =
                            populated(app, base.clone().unwrap_or_default(), batch, self.judges_placement).await?;
                        has_gaps |= !is_whole;
                        if visit(&world).is_break() || (is_late() && !bindings.is_empty()) {
                            let is_last = bindings.is_empty() && pages.is_done() && index + 1 == self.bindings.len();
                            return Ok(is_last && !has_gaps);
                        }
                    }
                    if is_late() && !pages.is_done() {
                        return Ok(false);
                    }
                }
            }
            Ok::<_, Error>(!has_gaps)
        };
        let ended = tokio::time::timeout_at(last_moment, batches).await.unwrap_or(Ok(false));
        ended.inspect_err(|error| tracing::warn!(%error, "a review could not see every workload")).unwrap_or(false)
    }
}

/// A selector for each template that a label selector matches, unless they are many or cannot be listed.
async fn by_name(app: &App, by: &Key, selector: &Selector) -> Option<Vec<Selector>> {
    let query = selector.label_selector.as_ref().filter(|_| selector.name.is_empty())?.query()?;
    let templates = app.reader.discovery.templates(&Kind::new(&selector.api_version, &selector.kind)).await.ok()?;
    let namespace = if by.cluster_wide() { &selector.namespace } else { &*by.namespace };
    let mut pages = Pages::new(&app.reader.client, templates.within(namespace).matching(&query)).of_size(BATCH);
    let page = pages.next().await.ok()?.filter(|_| pages.is_done())?;
    let named =
        |it: MetaOnly| Selector { namespace: it.metadata.namespace, name: it.metadata.name, ..selector.clone() };
    page.iter().map(|it| serde_json::from_str(it.get()).ok().map(named)).collect()
}

/// The rules, and if wanted, the clusters.
async fn background(app: &App, subject: Fact, fresh: bool, with_clusters: bool) -> Result<World, Error> {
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
    if with_clusters {
        let clusters: Vec<Cluster> = Pages::new(client, Collection::clusters()).of_size(25).collect().await?;
        clusters.into_iter().for_each(|cluster| world.suppose(Fact::Cluster(cluster)));
    }
    world.suppose(subject);
    Ok(world)
}

/// Adds these bindings, the parents of the attached ones, and all their templates. Says whether it could read them all.
async fn populated(
    app: &App,
    mut world: World,
    mut batch: Vec<Binding>,
    with_volumes: bool,
) -> Result<(World, bool), Error> {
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
    let template = |it: Workload| async move {
        app.reader.template(&it).await.map(|found| found.map(|found| Fact::Template(it.kind.clone(), found)))
    };
    let templates = stream::iter(workloads).map(template).buffer_unordered(READS_AT_ONCE).collect::<Vec<_>>().await;
    // Only its Works say whether a workload has volume claims, and whether a StatefulSet takes them along.
    let has_a_say = |kind: &Kind| *kind.name == *"StatefulSet" || (with_volumes && !kind.is_inert());
    let sets = batch.iter().filter(|it| has_a_say(&it.workload.kind)).filter_map(|it| it.id.as_deref());
    let (ids, mut works) = (sets.collect::<Vec<_>>().join(","), Vec::new());
    for all in Collection::behind(&Source::Works, "").into_iter().filter(|_| !ids.is_empty()) {
        works = Pages::new(&app.reader.client, all.matching(&format!("{} in ({ids})", names::binding_id(false))))
            .collect()
            .await?;
    }
    let is_whole = templates.iter().all(|it| matches!(it, Ok(_) | Err(Error::NotServed(_))));
    let facts = templates.into_iter().flatten().flatten().chain(batch.into_iter().map(Fact::Binding));
    facts.chain(works.into_iter().map(Fact::Work)).for_each(|fact| world.suppose(fact));
    Ok((world, is_whole))
}
