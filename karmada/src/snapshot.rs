//! A [`World`] read once by paged lists, with no request for any single workload.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use moorline_model::World;
use moorline_model::objects::{Kind, cause};
use moorline_model::world::Source;
use parking_lot::Mutex;

use crate::discovery::Discovery;
use crate::watch::Pages;
use crate::{Client, Collection, Error};

pub const RULES: [Source; 4] = [Source::Policies, Source::Overrides, Source::Config, Source::Namespaces];
pub const FLEET: [Source; 4] = [Source::Bindings, Source::Works, Source::Clusters, Source::RenderFailures];

pub struct Snapshot {
    pub world: World,
    /// What could not be read. Decisions keep whatever depends on it.
    pub gaps: Vec<String>,
}

struct Loader<'a> {
    client: &'a Client,
    snapshot: Mutex<Snapshot>,
    progress: &'a (dyn Fn(usize) + Sync),
}

/// `progress` is told the size of each page.
pub async fn load(
    client: &Client,
    discovery: &Discovery,
    home: &str,
    progress: &(dyn Fn(usize) + Sync),
) -> Result<Snapshot, Error> {
    let loader =
        Loader { client, snapshot: Mutex::new(Snapshot { world: World::default(), gaps: Vec::new() }), progress };
    // Rules first: bindings share their policies' placements.
    for sources in [RULES, FLEET] {
        let lists =
            sources.iter().flat_map(|source| Collection::behind(source, home).into_iter().map(move |it| (source, it)));
        try_join_all(lists.map(|(source, collection)| loader.list(source, collection))).await?;
    }
    let kinds: BTreeSet<Kind> = loader.snapshot.lock().world.kinds();
    futures::future::join_all(kinds.into_iter().map(|kind| loader.templates(discovery, kind))).await;
    Ok(loader.snapshot.into_inner())
}

impl Loader<'_> {
    async fn list(&self, source: &Source, collection: Collection) -> Result<(), Error> {
        let mut pages = Pages::new(self.client, collection.clone());
        let mut page = pages.next().await?;
        while let Some(objects) = page {
            // The server prepares the next page while this one is decoded.
            let (decoding, count) = (source.clone(), objects.len());
            let facts = tokio::task::spawn_blocking(move || {
                objects.iter().map(|it| decoding.decode(it.get())).collect::<Vec<_>>()
            });
            page = pages.next().await?;
            let facts =
                facts.await.map_err(|error| Error::Decode { request: collection.path(), cause: error.to_string() })?;
            let mut snapshot = self.snapshot.lock();
            for fact in facts {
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
        let mut snapshot = self.snapshot.lock();
        match listed {
            Ok(()) => _ = snapshot.world.complete(&kind),
            Err(error) => snapshot.gaps.push(format!("{} templates cannot be read: {error}", kind.name)),
        }
    }
}
