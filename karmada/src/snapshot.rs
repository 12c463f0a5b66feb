//! A [`World`] read once by paged lists, with no request for any single workload.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::try_join_all;
use jiff::Timestamp;
use moorline_model::commands::status::needing_works;
use moorline_model::leftovers::{self, Leftover};
use moorline_model::objects::{Binding, Kind, MetaOnly, RawMeta, Selector, Workload, cause};
use moorline_model::summary::{Line, adopt};
use moorline_model::world::{Fact, Source};
use moorline_model::{World, names};
use parking_lot::Mutex;
use serde_json::value::RawValue;

use crate::client::allowed;
use crate::discovery::Discovery;
use crate::summary::{self, Part};
use crate::watch::Pages;
use crate::{Client, Collection, Error};

pub const RULES: [Source; 4] = [Source::Policies, Source::Overrides, Source::Config, Source::Namespaces];
pub const FLEET: [Source; 4] = [Source::Bindings, Source::Works, Source::Clusters, Source::RenderFailures];

/// Objects that one thread decodes.
const PART: usize = 4000;

/// How often, and how far apart, a summary that is stale is read again. The controller publishes within about a second.
const REREADS: (usize, Duration) = (6, Duration::from_millis(250));

#[derive(Default)]
pub struct Snapshot {
    pub world: World,
    /// What could not be read. Decisions keep whatever depends on it.
    pub gaps: Vec<String>,
    /// The user may not read Works, so they are as the controller has published them.
    pub is_from_summary: bool,
    /// The workloads for which that is out of date, or missing.
    pub stale: Vec<Workload>,
    /// The Works that have outlived their bindings.
    pub leftovers: Vec<Leftover>,
}

/// What to read.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub client: &'a Client,
    pub discovery: &'a Discovery,
    pub home: &'a str,
    pub depth: Depth,
    /// Only this one, at a cost that does not grow with the fleet. An empty name is the whole fleet.
    pub namespace: &'a str,
    /// It is told the size of each page.
    pub progress: &'a (dyn Fn(usize) + Sync),
}

struct Loader<'a> {
    of: Reading<'a>,
    snapshot: Mutex<Snapshot>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Everything, as it is now.
    Whole,
    /// Enough for reports, and quick on a large fleet: bindings and templates from the API server's cache, and only the
    /// Works that matter. No write may rest on it.
    Reports,
}

impl Reading<'_> {
    pub async fn load(self) -> Result<Snapshot, Error> {
        for _ in 0..REREADS.0 {
            match self.load_once().await? {
                snapshot if snapshot.stale.is_empty() => return Ok(snapshot),
                _ => tokio::time::sleep(REREADS.1).await,
            }
        }
        self.load_once().await
    }

    async fn load_once(self) -> Result<Snapshot, Error> {
        let loader = Loader { of: self, snapshot: Mutex::default() };
        loader.snapshot.lock().world.is_partial = !self.namespace.is_empty();
        // Rules first: bindings share their policies' placements.
        let has_config = tokio::try_join!(loader.rules(), loader.defaults())?.1;
        let fleet = [Source::Bindings, Source::Clusters, Source::RenderFailures];
        let is_all = self.depth == Depth::Whole && self.namespace.is_empty();
        let works = async {
            match is_all {
                true => loader.list(&Source::Works, Collection::works()).await.map(|()| true),
                false => may_read_works(self.client).await,
            }
        };
        let reads_works = tokio::try_join!(loader.sources(&fleet), works)?.1;
        let kinds: BTreeSet<Kind> = {
            let world = &loader.snapshot.lock().world;
            // A report is also due for a template that is selected and has no binding yet.
            let policies = world.rules.policies().filter(|it| self.depth == Depth::Reports && it.live());
            let selected = policies.flat_map(|it| &it.selectors).map(Selector::selected_kind);
            world
                .kinds()
                .into_iter()
                .chain(world.rules.overrides_namespaces().then(Kind::namespace))
                .chain(selected)
                .collect()
        };
        let templates = futures::future::join_all(kinds.into_iter().map(|kind| loader.templates(kind)));
        if is_all {
            templates.await;
            let snapshot = loader.snapshot.into_inner();
            return Ok(Snapshot { leftovers: leftovers::all(&snapshot.world).collect(), ..snapshot });
        }
        tokio::join!(templates, loader.summary(reads_works, has_config)).1?;
        let lists = {
            let world = &loader.snapshot.lock().world;
            match self.depth {
                _ if !reads_works => Vec::new(),
                Depth::Whole => works_of(world.bindings(), self.home),
                Depth::Reports => works_of(needing_works(world, Timestamp::now()), self.home),
            }
        };
        // A search of all Works for a label is quick only in the API server's cache. Writes are conditional anyway.
        try_join_all(lists.into_iter().map(|works| loader.list(&Source::Works, works.cached()))).await?;
        Ok(loader.snapshot.into_inner())
    }
}

/// Asks for those of a namespace that has none, which costs nothing.
pub async fn may_read_works(client: &Client) -> Result<bool, Error> {
    Ok(allowed(Pages::new(client, Collection::works().within("karmada-es-0").metadata()).of_size(1).next().await)?
        .is_some())
}

/// One Namespace's metadata. A Role in it can allow a `get`, but no `list`.
pub async fn namespace(client: &Client, name: &str) -> Result<Option<RawMeta>, Error> {
    match allowed(Pages::new(client, Collection::namespaces().metadata().named(name)).collect::<MetaOnly>().await)? {
        Some(mut found) => Ok(found.pop().map(|it| it.metadata)),
        None => client.get_metadata(&Collection::namespaces().item(name)).await,
    }
}

/// Lists that hold the Works of these bindings.
pub fn works_of<'a>(bindings: impl Iterator<Item = &'a Binding>, home: &str) -> Vec<Collection> {
    /// Keeps a request's URL under 8 KiB.
    const IDS_AT_ONCE: usize = 150;
    const MOST_IDS: usize = 20 * IDS_AT_ONCE;
    let (all, mut ids) = (Collection::behind(&Source::Works, home), [BTreeSet::new(), BTreeSet::new()]);
    for binding in bindings {
        let ids = &mut ids[usize::from(binding.meta.key.cluster_wide())];
        match binding.id.as_deref().filter(|id| !id.is_empty() && ids.len() < MOST_IDS) {
            Some(id) => _ = ids.insert(id),
            None => return all,
        }
    }
    let lists = ids.into_iter().zip([false, true]).flat_map(|(ids, cluster_wide)| {
        let ids = Vec::from_iter(ids);
        let selector = |ids: &[&str]| format!("{} in ({})", names::binding_id(cluster_wide), ids.join(","));
        ids.chunks(IDS_AT_ONCE).map(|ids| all[0].clone().matching(&selector(ids))).collect::<Vec<_>>()
    });
    lists.collect()
}

impl Loader<'_> {
    async fn rules(&self) -> Result<(), Error> {
        self.sources(&[Source::Policies, Source::Overrides]).await
    }

    async fn sources(&self, sources: &[Source]) -> Result<(), Error> {
        let namespace = self.of.namespace;
        let lists = sources
            .iter()
            .flat_map(|source| Collection::behind(source, self.of.home).into_iter().map(move |it| (source, it)));
        let lists = lists.filter_map(|(source, all)| match all.plural() {
            "clusterresourcebindings" if !namespace.is_empty() => None,
            plural if plural.starts_with("cluster") => Some((source, all)),
            _ => Some((source, all.within(namespace))),
        });
        let list = async |(source, collection): (&Source, Collection)| match self.list(source, collection).await {
            Err(error) if error.code() == Some(403) && *source == Source::RenderFailures => {
                self.snapshot
                    .lock()
                    .gaps
                    .push("Events cannot be read, so an override that fails may go unnoticed".into());
                Ok(())
            }
            result => result,
        };
        try_join_all(lists.map(list)).await.map(drop)
    }

    /// Reads the ConfigMap and the Namespaces. Says whether the user may.
    async fn defaults(&self) -> Result<bool, Error> {
        let Reading { client, namespace: name, home, .. } = self.of;
        if name.is_empty() {
            return self.sources(&[Source::Config, Source::Namespaces]).await.map(|()| true);
        }
        let config = Collection::behind(&Source::Config, home).remove(0);
        let (config, own) = tokio::join!(self.list(&Source::Config, config), namespace(client, name));
        let (config, own) = (allowed(config)?, allowed(own)?);
        let is_read = config.is_some() && own.is_some();
        own.flatten()
            .into_iter()
            .for_each(|metadata| self.snapshot.lock().world.suppose(Fact::Namespace(MetaOnly { metadata }.into())));
        Ok(is_read)
    }

    /// Takes from the controller's summary what the user may not read, and the leftovers, which no selector can find.
    async fn summary(&self, reads_works: bool, has_config: bool) -> Result<(), Error> {
        let (Reading { client, namespace, home, .. }, mut lines) = (self.of, Vec::new());
        let part = if reads_works && has_config { Part::Leftovers } else { Part::All };
        let read = summary::read(client, home, namespace, part, |line| lines.push(line)).await;
        let settings = if part == Part::Leftovers { allowed(read)?.flatten() } else { read? };
        let snapshot = &mut *self.snapshot.lock();
        lines.retain(|it| namespace.is_empty() || *it.workload.key.namespace == *namespace);
        if let Some(settings) = settings.filter(|_| !has_config) {
            snapshot.world.suppose(settings.config());
            if snapshot.world.rules.open_since(namespace).is_none() && !snapshot.world.rules.is_closing(namespace) {
                snapshot.world.suppose(settings.namespace(namespace));
            }
        }
        snapshot.leftovers =
            lines.iter().filter(|it| it.is_current(&snapshot.world)).flat_map(Line::leftovers).collect();
        if !reads_works {
            (snapshot.is_from_summary, snapshot.stale) = (true, adopt(&mut snapshot.world, &lines));
        }
        Ok(())
    }

    async fn list(&self, source: &Source, collection: Collection) -> Result<(), Error> {
        let is_large = matches!(source, Source::Bindings | Source::Works | Source::Templates(_));
        let collection = if is_large && self.of.depth == Depth::Reports && self.of.namespace.is_empty() {
            collection.cached()
        } else {
            collection
        };
        let mut pages = Pages::new(self.of.client, collection.clone()).growing();
        let mut page = pages.next().await?;
        while let Some(mut objects) = page {
            // The server prepares the next page while this one is decoded, on as many cores as there are.
            let count = objects.len();
            let parts = std::iter::from_fn(|| {
                (!objects.is_empty()).then(|| objects.split_off(objects.len().saturating_sub(PART)))
            });
            let decode = |part: Vec<Box<RawValue>>| {
                let source = source.clone();
                tokio::task::spawn_blocking(move || {
                    part.into_iter().map(|it| source.decode(it.get())).collect::<Vec<_>>()
                })
            };
            let facts = try_join_all(parts.map(decode).collect::<Vec<_>>());
            page = pages.next().await?;
            let facts =
                facts.await.map_err(|error| Error::Decode { request: collection.path(), cause: error.to_string() })?;
            let mut snapshot = self.snapshot.lock();
            for fact in facts.into_iter().flatten() {
                match fact {
                    Ok(fact) => snapshot.world.suppose(fact),
                    Err(error) => snapshot.gaps.push(format!(
                        "one of the {} does not decode: {}",
                        collection.plural(),
                        cause(&error)
                    )),
                }
            }
            (self.of.progress)(count);
        }
        Ok(())
    }

    async fn templates(&self, kind: Kind) {
        let Reading { discovery, namespace, .. } = self.of;
        if !namespace.is_empty() && discovery.resource(&kind).await.is_ok_and(|it| it.is_some_and(|it| !it.namespaced))
        {
            return;
        }
        let source = Source::Templates(kind.clone());
        let listed = async { self.list(&source, discovery.templates(&kind).await?.within(namespace)).await }.await;
        let better = discovery.better_than(&kind).await.ok().flatten();
        let mut snapshot = self.snapshot.lock();
        snapshot.world.superseded.extend(better.map(|better| (kind.clone(), better)));
        match listed {
            Ok(()) => _ = snapshot.world.complete(&kind),
            Err(Error::NotServed(_)) if !snapshot.world.has_bindings_of(&kind) => {}
            Err(error) => snapshot.gaps.push(format!("{} templates cannot be read: {error}", kind.name)),
        }
    }
}
