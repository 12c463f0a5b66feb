//! A [`World`] that watches keep current.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use moorline_model::objects::{Kind, cause};
use moorline_model::world::{Fact, Gone, Source, Wakes};
use moorline_model::{Key, Task, World};
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use crate::discovery::Discovery;
use crate::watch::{Backoff, Update, Watch};
use crate::{Client, Collection};

pub struct Cache {
    pub world: RwLock<World>,
    pub discovery: Discovery,
    client: Client,
    /// It follows the fleet, and not only the rules.
    has_templates: bool,
    /// Told what each change may affect, and whether it came with a list.
    wake: Box<dyn Fn(Wakes, bool) + Send + Sync>,
    feeds: Mutex<BTreeMap<(Source, String), Feed>>,
    feed_changed: Notify,
}

#[derive(Default)]
struct Feed {
    filled: bool,
    error: Option<String>,
}

impl Cache {
    /// Starts to watch `sources`. The kinds that bindings name are added as they turn up.
    pub fn start(
        client: &Client,
        home: &str,
        sources: &[Source],
        wake: impl Fn(Wakes, bool) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let cache = Arc::new(Self {
            world: RwLock::default(),
            discovery: Discovery::new(client),
            client: client.clone(),
            has_templates: sources.contains(&Source::Bindings),
            wake: Box::new(wake),
            feeds: Mutex::default(),
            feed_changed: Notify::new(),
        });
        for source in sources {
            for collection in Collection::behind(source, home) {
                let (cache, feed) = (cache.clone(), (source.clone(), collection.plural().to_owned()));
                cache.feeds.lock().insert(feed.clone(), Feed::default());
                tokio::spawn(cache.watch(source, collection).run(move |event| cache.take(&feed, event)));
            }
        }
        cache
    }

    fn watch(self: &Arc<Self>, source: &Source, collection: Collection) -> Watch {
        // The two kinds of binding are one source.
        let only = Collection::bindings().iter().position(|it| *source == Source::Bindings && *it == collection);
        let (watch, cache, source) = (Watch::new(&self.client, collection), self.clone(), source.clone());
        if World::default().keys(&source).is_none() {
            return watch;
        }
        watch.stored_in(move || {
            let mut keys = cache.world.read().keys(&source).unwrap_or_default();
            keys.retain(|key| only.is_none_or(|twin| key.cluster_wide() == (twin == 1)));
            keys
        })
    }

    /// Waits until decisions have what they need. Templates and Events that cannot be read only make them cautious.
    pub async fn filled(&self) {
        let optional = |source: &Source| matches!(source, Source::Templates(_) | Source::RenderFailures);
        loop {
            let changed = self.feed_changed.notified();
            if self.feeds.lock().iter().all(|((it, _), feed)| feed.filled || (optional(it) && feed.error.is_some())) {
                return;
            }
            changed.await;
        }
    }

    /// Why it should not be relied on. Once filled, an outage of the cluster API does not count: an unready Pod would
    /// take the webhook out of service too.
    pub fn problem(&self) -> Option<String> {
        self.feeds.lock().iter().find_map(|((source, name), feed)| match (source, &feed.error) {
            (Source::Templates(_) | Source::RenderFailures, _) => None,
            (Source::Clusters, _) if feed.filled => None,
            (_, Some(error)) => Some(error.clone()),
            (_, None) => (!feed.filled).then(|| format!("{name} are still being listed")),
        })
    }

    /// Stores the reply to a write, so that the next decision need not wait for the watch. Says whether it was news.
    pub fn written(&self, fact: Fact) -> bool {
        let wakes = {
            let mut world = self.world.write();
            world.is_behind(&fact).then(|| world.learn(fact, Timestamp::now()))
        };
        wakes.map(|wakes| (self.wake)(wakes, false)).is_some()
    }

    /// Notes that these bindings had ready replicas when an earlier process last saw them.
    pub fn have_served(&self, bindings: &[Key]) {
        let mut world = self.world.write();
        bindings.iter().for_each(|key| world.note_replicas(key, true));
        let now = bindings.iter().filter(|key| world.has_stopped(key)).cloned().map(Task::Binding).collect();
        drop(world);
        (self.wake)(Wakes { now, ..Wakes::default() }, false);
    }

    fn take(self: &Arc<Self>, feed: &(Source, String), event: Update) {
        let (source, listed) = (&feed.0, matches!(event, Update::Listed(..)));
        let wakes = match event {
            Update::Listed(key, json) | Update::Changed(key, json) => self.store(source, key, json, listed),
            Update::Gone(key) => self.world.write().forget(Gone(source, key)),
            Update::Current => {
                let wakes = if let Source::Templates(kind) = source {
                    self.world.write().complete(kind)
                } else {
                    Wakes::default()
                };
                self.feeds.lock().insert(feed.clone(), Feed { filled: true, error: None });
                self.feed_changed.notify_waiters();
                wakes
            }
            Update::Failed(error) => {
                if *source == Source::Overrides {
                    self.world.write().rules.unreachable(Timestamp::now());
                }
                self.feeds.lock().entry(feed.clone()).or_default().error = Some(error.to_string());
                self.feed_changed.notify_waiters();
                return;
            }
        };
        (self.wake)(wakes, listed);
    }

    fn store(self: &Arc<Self>, source: &Source, key: &Key, json: &str, listed: bool) -> Wakes {
        let fact = match source.decode(json) {
            Ok(fact) => fact,
            Err(error) => {
                tracing::warn!(?source, object = %key, error = cause(&error), "skipping an object that does not decode");
                return self.world.write().forget(Gone(source, key));
            }
        };
        if let Fact::Binding(binding) = &fact {
            self.follow_templates(&binding.workload.kind);
        }
        if matches!(&fact, Fact::Override(it) if self.has_templates && !it.namespace_selectors().is_empty()) {
            self.follow_templates(&Kind::namespace());
        }
        let mut world = self.world.write();
        if !listed && world.is_ahead_of(&fact) { Wakes::default() } else { world.learn(fact, Timestamp::now()) }
    }

    fn follow_templates(self: &Arc<Self>, kind: &Kind) {
        let feed = (Source::Templates(kind.clone()), String::new());
        let mut feeds = self.feeds.lock();
        if !feeds.contains_key(&feed) {
            feeds.insert(feed.clone(), Feed::default());
            tokio::spawn(self.clone().watch_templates(kind.clone(), feed));
        }
    }

    /// Ends when the kind cannot be read and has no binding left, as after its CRD was deleted.
    async fn watch_templates(self: Arc<Self>, kind: Kind, feed: (Source, String)) {
        let (mut backoff, mut watch) = (Backoff::default(), None);
        loop {
            let error = match self.discovery.templates(&kind).await {
                Ok(collection) => {
                    let watch = watch.get_or_insert_with(|| self.watch(&feed.0, collection));
                    watch.until_failure(&mut |event| self.take(&feed, event), &mut backoff).await
                }
                Err(error) => error,
            };
            self.take(&feed, Update::Failed(&error));
            self.discovery.forget(&kind);
            if self.world.write().drop_unused(&kind) {
                self.feeds.lock().remove(&feed);
                return;
            }
            backoff.wait(&kind.name, &error).await;
        }
    }
}
