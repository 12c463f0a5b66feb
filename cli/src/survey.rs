//! Reads only the part of the control plane that a question touches, so that its cost does not grow with the fleet.
//!
//! It takes only the right to list. What is refused is noted in the inventory, unless nothing could be said without it.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use moorline_model::names::binding_name;
use moorline_model::objects::{Key, Kind, MetaOnly, Workload, cause};
use moorline_model::summary::{Settings, adopt};
use moorline_model::world::{Fact, Source};
use moorline_plan::{Inventory, Reach, Unread};

use moorline_karmada::client::allowed;
use moorline_karmada::discovery::Discovery;
use moorline_karmada::snapshot::{may_read_works, namespace, works_of};
use moorline_karmada::summary::{self, Part};
use moorline_karmada::watch::Pages;
use moorline_karmada::{Client, Collection, Error};

const AT_ONCE: usize = 16;
/// Above this many objects of one namespace, lists of all of it are cheaper than a request for each.
const MOST_NAMED: usize = 24;
/// Above this many namespaces, lists of the whole fleet are cheaper.
const MOST_NAMESPACES: usize = 60;

pub struct Survey<'a> {
    pub inventory: Inventory,
    /// Moorline's ConfigMap could not be read, so its defaults are inferred.
    pub lacks_config: bool,
    /// The workloads whose Works had to be taken from a summary that is out of date.
    pub stale: Vec<Workload>,
    client: &'a Client,
    discovery: &'a Discovery,
    home: &'a str,
    progress: &'a (dyn Fn(usize) + Sync),
    asked: BTreeSet<String>,
    /// The namespaces that are read whole.
    whole: Reach,
}

struct Query {
    source: Source,
    collection: Collection,
    namespace: String,
}

impl Query {
    /// From a namespaced collection and its cluster-scoped twin, the one that has this key's objects.
    fn twin(source: Source, [namespaced, cluster_wide]: [Collection; 2], namespace: Option<&str>) -> Self {
        let collection = namespace.map_or(cluster_wide, |namespace| namespaced.within(namespace));
        Self { source, collection, namespace: namespace.unwrap_or_default().into() }
    }

    fn binding(key: &Key) -> Self {
        let all =
            Self::twin(Source::Bindings, Collection::bindings(), Some(&*key.namespace).filter(|it| !it.is_empty()));
        Self { collection: all.collection.named(&key.name), ..all }
    }

    fn rules(namespace: Option<&str>) -> [Self; 2] {
        [
            Self::twin(Source::Policies, Collection::policies(), namespace),
            Self::twin(Source::Overrides, Collection::overrides(), namespace),
        ]
    }
}

impl<'a> Survey<'a> {
    /// Reads the clusters, the settings, the cluster-wide rules, and the rules in these namespaces. An empty name is all.
    pub async fn start(
        discovery: &'a Discovery,
        client: &'a Client,
        home: &'a str,
        namespaces: &BTreeSet<String>,
        progress: &'a (dyn Fn(usize) + Sync),
    ) -> Result<Self, Error> {
        let (inventory, asked, whole) = Default::default();
        let mut survey =
            Self { inventory, lacks_config: false, stale: Vec::new(), client, discovery, home, progress, asked, whole };
        let fleet = [Source::Clusters, Source::Config].into_iter().flat_map(|source| survey.behind(source, ""));
        let fleet: Vec<Query> = fleet.chain(Query::rules(None)).collect();
        survey.read(fleet.into_iter().chain(few(namespaces).iter().flat_map(|it| Query::rules(Some(it))))).await?;
        survey.defaults(&few(namespaces)).await?;
        Ok(survey)
    }

    /// Reads the settings on these Namespaces. Their summaries stand in for those, and for the ConfigMap, where needed.
    async fn defaults(&mut self, namespaces: &BTreeSet<String>) -> Result<(), Error> {
        if namespaces.contains("") {
            return self.read(self.behind(Source::Namespaces, "")).await;
        }
        let (client, home, lacks_config) = (self.client, self.home, self.lacks_config);
        let names: Vec<&String> =
            namespaces.iter().filter(|it| self.asked.insert(format!("the Namespace {it}"))).collect();
        let read = async |name: &String| {
            let own = allowed(namespace(client, name).await)?;
            let published = match own.is_none() || lacks_config {
                true => allowed(summary::read(client, home, name, Part::All, drop).await)?.flatten(),
                false => None,
            };
            let own = own.flatten().map(|metadata| Fact::Namespace(MetaOnly { metadata }.into()));
            let config = published.as_ref().filter(|_| lacks_config).map(Settings::config);
            Ok::<_, Error>([own.or_else(|| Some(published.as_ref()?.namespace(name))), config])
        };
        let facts: Vec<_> = stream::iter(names).map(read).buffer_unordered(AT_ONCE).try_collect().await?;
        for fact in facts.into_iter().flatten().flatten() {
            self.lacks_config &= !matches!(fact, Fact::Config(..));
            self.inventory.world.suppose(fact);
        }
        Ok(())
    }

    /// Takes the Works of the bindings that have been read from the summaries. Says whether there are any.
    async fn summaries(&mut self) -> Result<bool, Error> {
        let (world, mut lines, mut is_published) = (&mut self.inventory.world, Vec::new(), false);
        for name in world.bindings().map(|it| it.meta.key.namespace.clone()).collect::<BTreeSet<_>>() {
            let read = summary::read(self.client, self.home, &name, Part::All, |line| lines.push(line)).await;
            is_published |= allowed(read)?.flatten().is_some();
        }
        lines.retain(|it| world.binding(&it.key()).is_some());
        self.stale = adopt(world, &lines);
        Ok(is_published)
    }

    fn behind(&self, source: Source, namespace: &str) -> Vec<Query> {
        let within = |it: Collection| if namespace.is_empty() { it } else { it.within(namespace) };
        let query = |it| Query { source: source.clone(), collection: within(it), namespace: namespace.into() };
        Collection::behind(&source, self.home).into_iter().map(query).collect()
    }

    /// Reads until every binding that is reached has its template, its parents and its dependencies.
    pub async fn reach(&mut self, reach: &Reach) -> Result<(), Error> {
        self.whole.namespaces = few(&self.whole.namespaces.union(&reach.namespaces).cloned().collect());
        self.whole.kinds.extend(reach.kinds.iter().cloned());
        for kind in reach.kinds.iter().chain(reach.workloads.iter().map(|it| &it.kind)).collect::<BTreeSet<_>>() {
            self.inventory
                .world
                .superseded
                .extend(self.discovery.better_than(kind).await?.map(|it| (kind.clone(), it)));
        }
        loop {
            let (known, mut queries) = (self.asked.len(), Vec::new());
            let bound = self.inventory.world.bindings().map(|it| &it.workload);
            let workloads: BTreeSet<Workload> = reach.workloads.iter().chain(bound).cloned().collect();
            let own = reach
                .workloads
                .iter()
                .map(|it| Key::new(&it.key.namespace, &binding_name(&it.kind.name, &it.key.name)));
            let bindings: BTreeSet<Key> = own.chain(self.inventory.neighbours().iter().cloned()).collect();
            let crowded =
                |key: &&Key| bindings.range(*key..).nth(MOST_NAMED).is_some_and(|it| it.namespace == key.namespace);
            let crowded: BTreeSet<String> =
                bindings.iter().filter(crowded).map(|key| key.namespace.to_string()).collect();
            self.whole.namespaces.extend(crowded.iter().filter(|it| !it.is_empty()).cloned());
            let lists_cluster_scope = crowded.contains("") || self.whole.covers("");
            let is_listed =
                |key: &Key| if key.cluster_wide() { lists_cluster_scope } else { self.whole.covers(&key.namespace) };

            queries.extend(bindings.iter().filter(|key| !is_listed(key)).map(Query::binding));
            queries.extend(lists_cluster_scope.then(|| Query::twin(Source::Bindings, Collection::bindings(), None)));
            let mut lists: BTreeSet<(&Kind, &str)> = BTreeSet::new();
            for namespace in &self.whole.namespaces {
                queries.extend(Query::rules(Some(namespace)));
                queries.push(Query::twin(Source::Bindings, Collection::bindings(), Some(namespace)));
                lists.extend(self.whole.kinds.iter().map(|kind| (kind, namespace.as_str())));
            }
            for Workload { kind, key } in &workloads {
                if is_listed(key) {
                    lists.insert((kind, if self.whole.covers("") { "" } else { &key.namespace }));
                } else {
                    // Such as a quota, which bears on every workload of its namespace.
                    let bearing = reach.kinds.iter().filter(|it| it.is_karmadas() && !key.cluster_wide());
                    lists.extend(bearing.map(|it| (it, &*key.namespace)));
                    let all = self.templates(kind, &key.namespace).await?;
                    queries.extend(all.map(|all| Query { collection: all.collection.named(&key.name), ..all }));
                }
            }
            for (kind, namespace) in lists {
                queries.extend(self.templates(kind, namespace).await?);
            }
            self.read(queries).await?;
            if self.asked.len() == known {
                break;
            }
        }
        let namespaces = Workload { kind: Kind::namespace(), key: Key::default() };
        if self.whole.covers("")
            && self.whole.kinds.contains(&namespaces.kind)
            && !self.inventory.is_unread(&namespaces)
        {
            self.inventory.world.complete(&namespaces.kind);
        }
        self.defaults(&self.whole.namespaces.clone()).await?;
        if self.lacks_config {
            self.inventory.infer_defaults();
        }
        Ok(())
    }

    /// `None` where no such template can exist.
    async fn templates(&self, kind: &Kind, namespace: &str) -> Result<Option<Query>, Error> {
        let resource = self.discovery.resource(kind).await?.filter(|it| it.namespaced || namespace.is_empty());
        let resource = resource.filter(|_| !self.inventory.world.superseded.contains_key(kind));
        Ok(resource.map(|it| Query {
            source: Source::Templates(kind.clone()),
            collection: Collection::new(&kind.api_version, &it.name).within(namespace),
            namespace: namespace.into(),
        }))
    }

    /// Adds the whole Works of the bindings that have been read, or where that is not allowed, their summaries.
    pub async fn copies(&mut self) -> Result<(), Error> {
        for works in works_of(self.inventory.world.bindings(), self.home) {
            match Pages::new(self.client, works.cached()).growing().collect().await {
                Ok(found) => found.into_iter().for_each(|work| self.inventory.learn_work(work)),
                Err(error) if error.is_denial() => return self.summaries().await.map(drop),
                Err(error) => return Err(error),
            }
        }
        self.inventory.has_works = true;
        Ok(())
    }

    /// Adds what Moorline's own waits rest on. Says whether the Works could be read.
    pub async fn progress_of_bindings(&mut self) -> Result<bool, Error> {
        let (world, gaps) = (&self.inventory.world, self.inventory.unread.len());
        let namespaces = few(&world.bindings().map(|it| it.meta.key.namespace.to_string()).collect());
        let reads_works = may_read_works(self.client).await?;
        let works = works_of(world.bindings().filter(|_| reads_works), self.home).into_iter();
        let mut queries: Vec<Query> = works
            .map(|it| Query { source: Source::Works, collection: it.cached(), namespace: String::new() })
            .collect();
        if world.bindings().any(|it| it.records.is_busy()) {
            queries.extend(namespaces.iter().flat_map(|it| self.behind(Source::RenderFailures, it)));
        }
        self.read(queries).await?;
        if !reads_works && !self.summaries().await? {
            let why = "you may not list them, and Moorline has published no summary that you may read".into();
            self.inventory.unread.push(Unread { what: "works".into(), why, templates: None });
        }
        Ok(self.inventory.unread.len() == gaps)
    }

    async fn read(&mut self, queries: impl IntoIterator<Item = Query>) -> Result<(), Error> {
        let queries: Vec<Query> =
            queries.into_iter().filter(|it| self.asked.insert(it.collection.query(&[]))).collect();
        let (client, progress) = (self.client, self.progress);
        let pages = |query| {
            let start = Pages::new(client, Query::collection(query));
            let pages = stream::try_unfold(start, async |mut pages| Ok(pages.next().await?.map(|page| (page, pages))));
            Box::pin(pages.inspect_ok(|page| progress(page.len())).map(move |page: Result<_, Error>| (query, page)))
        };
        let mut pages = stream::iter(&queries).flat_map_unordered(AT_ONCE, pages);
        while let Some((query, page)) = pages.next().await {
            match page {
                Ok(page) => {
                    for error in page
                        .iter()
                        .filter_map(|it| self.inventory.learn(&query.source, it.get()).err())
                        .collect::<Vec<_>>()
                    {
                        self.note(query, format!("one of them does not decode: {}", cause(&error)));
                    }
                }
                Err(error) if error.code() != Some(403) => return Err(error),
                Err(_) if query.source == Source::Config => self.lacks_config = true,
                Err(error) if query.is_essential() => return Err(error),
                Err(_) => self.note(query, "you may not list them".into()),
            }
        }
        Ok(())
    }

    fn note(&mut self, query: &Query, why: String) {
        let place = if query.namespace.is_empty() { String::new() } else { format!(" in {}", query.namespace) };
        let templates = if let Source::Templates(kind) = &query.source {
            Some((kind.clone(), query.namespace.clone()))
        } else {
            None
        };
        let unread = Unread { what: format!("{}{place}", query.collection.plural()), why, templates };
        if !self.inventory.unread.contains(&unread) {
            self.inventory.unread.push(unread);
        }
    }
}

impl Query {
    fn collection(&self) -> Collection {
        self.collection.clone()
    }

    /// Whether every answer would be wrong without it.
    fn is_essential(&self) -> bool {
        let is_cluster_wide = self.collection.plural().starts_with("cluster");
        matches!(self.source, Source::Policies | Source::Clusters)
            || (matches!(self.source, Source::Overrides | Source::Bindings) && !is_cluster_wide)
    }
}

/// The same namespaces, or the name that stands for all.
fn few(namespaces: &BTreeSet<String>) -> BTreeSet<String> {
    if namespaces.contains("") || namespaces.len() > MOST_NAMESPACES {
        [String::new()].into()
    } else {
        namespaces.clone()
    }
}
