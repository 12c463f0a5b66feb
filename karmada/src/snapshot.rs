//! A [`World`] read once by paged lists, with no request for any single workload.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use jiff::Timestamp;
use moorline_model::commands::status::needing_works;
use moorline_model::objects::{Binding, Kind, Selector, cause};
use moorline_model::world::Source;
use moorline_model::{World, names};
use parking_lot::Mutex;
use serde_json::value::RawValue;

use crate::discovery::Discovery;
use crate::watch::Pages;
use crate::{Client, Collection, Error};

pub const RULES: [Source; 4] = [Source::Policies, Source::Overrides, Source::Config, Source::Namespaces];
pub const FLEET: [Source; 4] = [Source::Bindings, Source::Works, Source::Clusters, Source::RenderFailures];

/// Objects that one thread decodes.
const PART: usize = 4000;

pub struct Snapshot {
    pub world: World,
    /// What could not be read. Decisions keep whatever depends on it.
    pub gaps: Vec<String>,
}

struct Loader<'a> {
    client: &'a Client,
    depth: Depth,
    snapshot: Mutex<Snapshot>,
    progress: &'a (dyn Fn(usize) + Sync),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Everything, as it is now.
    Whole,
    /// Enough for reports, and quick on a large fleet: bindings and templates from the API server's cache, and only the
    /// Works that matter. No write may rest on it.
    Reports,
}

/// `progress` is told the size of each page.
pub async fn load(
    client: &Client,
    discovery: &Discovery,
    home: &str,
    depth: Depth,
    progress: &(dyn Fn(usize) + Sync),
) -> Result<Snapshot, Error> {
    let loader = Loader {
        client,
        depth,
        snapshot: Mutex::new(Snapshot { world: World::default(), gaps: Vec::new() }),
        progress,
    };
    // Rules first: bindings share their policies' placements.
    for sources in [RULES, FLEET] {
        let sources = sources.iter().filter(|source| depth == Depth::Whole || **source != Source::Works);
        let lists = sources.flat_map(|source| Collection::behind(source, home).into_iter().map(move |it| (source, it)));
        try_join_all(lists.map(|(source, collection)| loader.list(source, collection))).await?;
    }
    let kinds: BTreeSet<Kind> = {
        let world = &loader.snapshot.lock().world;
        // A report is also due for a template that is selected and has no binding yet.
        let policies = world.rules.policies().filter(|it| depth == Depth::Reports && it.live());
        let selected = policies.flat_map(|it| &it.selectors).map(Selector::selected_kind);
        world
            .kinds()
            .into_iter()
            .chain(world.rules.overrides_namespaces().then(Kind::namespace))
            .chain(selected)
            .collect()
    };
    futures::future::join_all(kinds.into_iter().map(|kind| loader.templates(discovery, kind))).await;
    if depth == Depth::Reports {
        let lists = works_of(needing_works(&loader.snapshot.lock().world, Timestamp::now()), home);
        for works in lists {
            loader.list(&Source::Works, works).await?;
        }
    }
    Ok(loader.snapshot.into_inner())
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
    async fn list(&self, source: &Source, collection: Collection) -> Result<(), Error> {
        let is_large = matches!(source, Source::Bindings | Source::Works | Source::Templates(_));
        let collection = if is_large && self.depth == Depth::Reports { collection.cached() } else { collection };
        let mut pages = Pages::new(self.client, collection.clone()).growing();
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
            (self.progress)(count);
        }
        Ok(())
    }

    async fn templates(&self, discovery: &Discovery, kind: Kind) {
        let listed =
            async { self.list(&Source::Templates(kind.clone()), discovery.templates(&kind).await?).await }.await;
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
